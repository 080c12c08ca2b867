#include "wire/replies.h"

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "support/append.h"

namespace sluice::wire {
namespace {

using detail::append_all;

constexpr std::size_t kUsualObjectBytes = 160;

std::int64_t in_ms(std::chrono::microseconds span) {
  return std::chrono::ceil<std::chrono::milliseconds>(span).count();
}

std::string_view json_flag(bool value) { return value ? "true" : "false"; }

bool needs_escape(unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; }

void add_limit(std::string& out, const LimitStatus& limit) {
  append_all(out, R"({"name":)", json_string(limit.name()), R"(,"allowed":)",
             json_flag(limit.allowed()), R"(,"limit":)", limit.limit(), R"(,"used":)", limit.used(),
             R"(,"remaining":)", limit.remaining(), R"(,"reset_after_ms":)",
             in_ms(limit.reset_after()));
  if (limit.shadow()) out += R"(,"shadow":true)";
  out += '}';
}

}  // namespace

std::string json_string(std::string_view text) {
  if (std::ranges::any_of(text, needs_escape))
    return boost::json::serialize(boost::json::string_view(text));
  std::string quoted(text.size() + 2, '"');
  text.copy(&quoted[1], text.size());
  return quoted;
}

std::string write_decision(const Decision& decision, std::string_view ticket) {
  std::string out;
  out.reserve(ticket.size() + (kUsualObjectBytes * (1 + decision.limits().size())));
  append_all(out, R"({"allowed":)", json_flag(decision.allowed()), R"(,"reason":")",
             to_string(decision.reason()), R"(","retry_after_ms":)");
  if (decision.allowed() || decision.retryable()) {
    append_all(out, in_ms(decision.retry_after()));
  } else {
    out += "null";
  }
  append_all(out, R"(,"wait_ms":)", in_ms(decision.wait()), R"(,"degraded":)",
             json_flag(decision.degraded()));
  if (!ticket.empty()) append_all(out, R"(,"ticket":")", ticket, R"(")");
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

}  // namespace sluice::wire
