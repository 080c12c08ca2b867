#include "wire/replies.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <boost/json/serialize.hpp>

namespace sluice::wire {
namespace {

std::int64_t in_ms(std::chrono::microseconds span) {
  return std::chrono::ceil<std::chrono::milliseconds>(span).count();
}

}  // namespace

std::string json_string(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

std::string write_decision(const Decision& decision, std::string_view ticket) {
  fmt::memory_buffer text;
  const fmt::appender out(text);
  const bool never = !decision.allowed() && !decision.retryable();
  fmt::format_to(
      out,
      FMT_COMPILE(
          R"({{"allowed":{},"reason":"{}","retry_after_ms":{},"wait_ms":{},"degraded":{},)"),
      decision.allowed(), to_string(decision.reason()),
      never ? "null" : fmt::to_string(in_ms(decision.retry_after())), in_ms(decision.wait()),
      decision.degraded());
  if (!ticket.empty()) fmt::format_to(out, FMT_COMPILE(R"("ticket":"{}",)"), ticket);
  if (!decision.message().empty()) {
    fmt::format_to(out, R"("detail":{},)", json_string(decision.message()));
  }
  text.append(std::string_view(R"("limits":[)"));
  std::string_view separator;
  for (const LimitStatus& limit : decision.limits()) {
    fmt::format_to(
        out,
        FMT_COMPILE(
            R"({}{{"name":{},"allowed":{},"limit":{},"remaining":{},"reset_after_ms":{}{}}})"),
        std::exchange(separator, ","), json_string(limit.name()), limit.allowed(), limit.limit(),
        limit.remaining(), in_ms(limit.reset_after()), limit.shadow() ? R"(,"shadow":true)" : "");
  }
  text.append(std::string_view("]}"));
  return fmt::to_string(text);
}

}  // namespace sluice::wire
