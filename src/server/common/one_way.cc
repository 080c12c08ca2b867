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

bool needs_settling(const detail::Check& check, bool knows_costs) {
  return check.depends_on_ending() || (!knows_costs && check.label.unit != detail::kRequests);
}

std::string complaint_of_settling(const detail::Check& check, std::string_view via) {
  return fmt::format(
      "rule {} needs settling when a call ends, which this hook is never told; use the proxy or "
      "/v1/acquire, or give the rule when: {{via: {{not: {}}}}}",
      detail::in_quotes(check.label.name), via);
}

std::optional<std::string> drop_unsettled(detail::Checks& checks, std::string_view via,
                                          bool knows_costs) {
  std::optional<std::string> complaint;
  for (auto* check = checks.begin(); check != checks.end();) {
    if (!needs_settling(*check, knows_costs)) {
      if (check->claim.adapts()) warn_of_missing_pushback(*check, via);
      ++check;
      continue;
    }
    if (!check->claim.shadow && !complaint) {
      complaint = complaint_of_settling(*check, via);
      if (static LogSampler sampler; sampler.count() > 0) log(LogLevel::error, *complaint);
    }
    check = checks.erase(check);
  }
  return complaint;
}

}  // namespace sluice::server
