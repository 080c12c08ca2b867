#include "wire/replies.h"

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "support/access.h"
#include "support/append.h"
#include "support/text.h"

namespace sluice::wire {
namespace {

using detail::append_all;

constexpr std::size_t kUsualObjectBytes = 160;

std::int64_t in_ms(std::chrono::microseconds span) {
  return std::chrono::ceil<std::chrono::milliseconds>(span).count();
}

std::string_view json_flag(bool value) { return value ? "true" : "false"; }

bool needs_care(unsigned char byte) {
  return byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
}

void add_limit(std::string& out, const LimitStatus& limit) {
  append_all(out, R"({"name":)", json_string(limit.name()), R"(,"allowed":)",
             json_flag(limit.allowed()), R"(,"limit":)", limit.limit(), R"(,"used":)", limit.used(),
             R"(,"remaining":)", limit.remaining(), R"(,"reset_after_ms":)",
             in_ms(limit.reset_after()));
  if (limit.shadow()) out += R"(,"shadow":true)";
  out += '}';
}

void add_attributes(std::string& out, const Attributes& attributes) {
  out += R"("attributes":{)";
  for (const auto& [name, value] : detail::Access::data(attributes)) {
    if (out.back() != '{') out += ',';
    append_all(out, json_string(name), ":", json_string(value));
  }
  out += '}';
}

void add_lifetime(std::string& out, std::optional<std::chrono::milliseconds> lifetime) {
  if (lifetime) append_all(out, R"(,"for_ms":)", lifetime->count());
}

void add_fields(std::string& out, const StoredOverride& item) {
  append_all(out, R"("rule":)", json_string(item.rule()), ",");
  add_attributes(out, item.attributes());
  const std::optional<std::int64_t> limit = item.limit();
  append_all(out, R"(,"limit":)", limit ? std::to_string(*limit) : "null");
  if (const auto burst = item.burst()) append_all(out, R"(,"burst":)", *burst);
  add_lifetime(out, item.lifetime());
}

void add_fields(std::string& out, const Ban& item) {
  add_attributes(out, item.attributes());
  add_lifetime(out, item.lifetime());
  if (!item.note().empty()) append_all(out, R"(,"note":)", json_string(item.note()));
}

void add_fields(std::string& out, const KeyUsage& item) {
  add_attributes(out, item.attributes());
  append_all(out, R"(,"limit":)", item.limit(), R"(,"used":)", item.used(), R"(,"remaining":)",
             item.remaining(), R"(,"reset_after_ms":)", in_ms(item.reset_after()));
  if (item.blocked()) out += R"(,"blocked":true)";
  if (item.limit_assumed()) out += R"(,"limit_assumed":true)";
  if (const std::optional<double> share = item.share())
    out += fmt::format(R"(,"share":{})", *share);
}

template <typename Item>
std::string write_items(const Page<Item>& page) {
  std::string out = R"({"items":[)";
  for (const Item& item : page.items()) {
    out += out.back() == '[' ? "{" : ",{";
    add_fields(out, item);
    out += '}';
  }
  append_all(out, R"(],"cursor":)", page.cursor().empty() ? "null" : json_string(page.cursor()),
             "}");
  return out;
}

}  // namespace

std::string json_string(std::string_view text) {
  if (std::ranges::any_of(text, needs_care)) {
    if (detail::is_utf8(text)) return boost::json::serialize(boost::json::string_view(text));
    std::string escaped = "\"";
    detail::append_escaped(escaped, text);
    return escaped + '"';
  }
  std::string quoted(text.size() + 2, '"');
  text.copy(&quoted[1], text.size());
  return quoted;
}

std::string write_decision(const Decision& decision, const DetachedTicket& ticket) {
  std::string out;
  out.reserve(ticket.text.size() + (kUsualObjectBytes * (1 + decision.limits().size())));
  append_all(out, R"({"allowed":)", json_flag(decision.allowed()), R"(,"reason":")",
             to_string(decision.reason()), R"(","retry_after_ms":)");
  if (decision.allowed() || decision.retryable()) {
    append_all(out, in_ms(decision.retry_after()));
  } else {
    out += "null";
  }
  append_all(out, R"(,"wait_ms":)", in_ms(decision.wait()), R"(,"degraded":)",
             json_flag(decision.degraded()));
  if (!ticket.text.empty()) {
    append_all(out, R"(,"ticket":")", ticket.text, R"(","renew_after_ms":)",
               in_ms(ticket.renew_after));
  }
  if (!decision.message().empty())
    append_all(out, R"(,"detail":)", json_string(decision.message()));
  out += R"(,"limits":[)";
  for (const LimitStatus& limit : decision.limits()) {
    if (out.back() != '[') out += ',';
    add_limit(out, limit);
  }
  out += "]}";
  return out;
}

std::string write_page(const Page<StoredOverride>& page) { return write_items(page); }
std::string write_page(const Page<Ban>& page) { return write_items(page); }
std::string write_page(const Page<KeyUsage>& page) { return write_items(page); }

}  // namespace sluice::wire
