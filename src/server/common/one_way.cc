#include "server/common/one_way.h"

#include <fmt/format.h>

#include <atomic>

#include "rules/spec.h"
#include "server/log/log.h"
#include "support/text.h"

namespace sluice::server {
namespace {

// Such a rule may still be useful, since other callers can lower the same counter's limit.
void warn_of_missing_pushback(const detail::Check& check, std::string_view via) {
  if (static std::atomic_flag has_warned; has_warned.test_and_set()) return;
  log(LogLevel::warning,
      "this rule adapts, but a hook never learns that a call was throttled; only calls through the "
      "proxy or /v1/settle will lower its limit",
      {{"rule", check.label.name}, {"via", via}});
}

}  // namespace

std::optional<std::string> find_unsettled(detail::Checks& checks, std::string_view via,
                                          bool knows_costs) {
  for (auto* check = checks.begin(); check != checks.end();) {
    if (!check->is_lease() && check->label.count != Count::successes &&
        check->label.count != Count::failures &&
        (knows_costs || check->label.unit == detail::kRequests)) {
      if (check->claim.adapts()) warn_of_missing_pushback(*check, via);
      ++check;
    } else if (check->claim.shadow) {
      check = checks.erase(check);
    } else {
      std::string complaint = fmt::format(
          "rule {} needs settling when a call ends, which this hook is never told; use the proxy "
          "or /v1/acquire, or give the rule when: {{via: {{not: {}}}}}",
          detail::in_quotes(check->label.name), via);
      if (static LogSampler sampler; sampler.count() > 0) log(LogLevel::error, complaint);
      return complaint;
    }
  }
  return std::nullopt;
}

}  // namespace sluice::server
