#include "replay/messages.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "wire/json_fields.h"

namespace sluice::replay {
namespace {

using wire::text_at;

std::string without_colours(std::string_view line) {
  static const RE2 colour(R"(\x1b\[[\d;]*m)", RE2::Latin1);
  std::string plain(line);
  RE2::GlobalReplace(&plain, colour, "");
  return plain;
}

}  // namespace

bool is_caddys(const boost::json::object& entry) {
  const boost::json::value* const request = entry.if_contains("request");
  return request != nullptr && request->is_object() && request->get_object().contains("uri");
}

bool is_message(const boost::json::object& entry, bool has_used_fields) {
  // Envoy logs TCP connections too.
  if (entry.contains("response_flags") && entry.contains("method"))
    return text_at(entry, "method").empty() || text_at(entry, "method") == "-";
  if (!entry.contains("level") || (!entry.contains("msg") && !entry.contains("message")))
    return false;
  // Caddy's errors repeat a request that the access log has too, and its admin API logs its own.
  static const RE2 caddys_other_loggers(
      R"(admin\.api.*|tls(\..*)?|http\.(log\.error|handlers|auto_https|acme_client|stdlib).*)");
  if (entry.contains("ts") && RE2::FullMatch(text_at(entry, "logger"), caddys_other_loggers))
    return true;
  constexpr auto kSignsOfRequest = std::to_array<std::string_view>(
      {"request", "req", "method", "uri", "url", "status", "ip", "client_ip", "remote_addr", "user",
       "user_id", "RequestMethod", "ClientHost", "StartUTC"});
  return !has_used_fields && std::ranges::none_of(kSignsOfRequest, [&](std::string_view key) {
    return entry.contains(key);
  });
}

std::optional<std::string> console_request_as_json(std::string_view line) {
  static const RE2 request(R"(([\w/:.+ -]+)\t[A-Za-z]+\thttp\.log\.access[^\t]*\t[^\t]*\t\{(.*))",
                           RE2::Latin1);
  std::string time;
  std::string fields;
  if (!RE2::FullMatch(without_colours(line), request, &time, &fields)) return std::nullopt;
  // It writes dates with slashes in UTC, and does not say so.
  return fmt::format(R"({{"ts":"{}{}",{})", time, time.find('/') == 4 ? " UTC" : "", fields);
}

bool TextMessages::includes(std::string_view line) {
  static const RE2 start(
      // nginx, and the scripts that start it in a container
      R"(\d{4}/\d\d/\d\d [\d:]+ \[[a-z]+\] |nginx: \[[a-z]+\] |[\w/.-]+\.(env)?sh: )"
      // Traefik 3, and Traefik 2
      R"(|\d\S+ (TRC|DBG|INF|WRN|ERR|FTL|PNC)( |$)|time="[^"]+" level=)"
      // Envoy
      R"(|\[\d{4}-\d\d-\d\d [\d:.]+\]\[\d+\]\[[a-z]+\])"
      // Istio, and Caddy's console format
      R"(|\d[\d/:.TZ+ -]+\t(?i:debug|info|warn|warning|error|critical|fatal)\t)",
      RE2::Latin1);
  static const RE2 text_follows(R"(\S+ [A-Z]{3} *)", RE2::Latin1);
  const std::string plain = without_colours(line);
  if (plain.empty() || start.Match(plain, 0, plain.size(), RE2::ANCHOR_START, nullptr, 0)) {
    open_ = RE2::FullMatch(plain, text_follows) ? Open::any : Open::indented;
    return true;
  }
  return open_ == Open::any || (open_ == Open::indented && plain.find_first_of(" \t") == 0);
}

}  // namespace sluice::replay
