#pragma once

#include <absl/time/time.h>
#include <fmt/format.h>

#include <string>

#include "replay/report.h"
#include "replay/times.h"
#include "rules/keys.h"
#include "rules/names.h"

namespace sluice::replay {

// What the table and the page both say.

inline std::string span_text(detail::Micros span) {
  constexpr auto kUnits = std::to_array<std::pair<detail::Micros, const char*>>(
      {{86'400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}});
  for (const auto& [seconds, name] : kUnits) {
    if (span > 0 && span % (seconds * detail::kSecond) == 0)
      return fmt::format("{}{}", span / seconds / detail::kSecond, name);
  }
  return fmt::format("{:g}s", static_cast<double>(span) / detail::kSecond);
}

inline std::string percent(std::int64_t part, std::int64_t whole) {
  return fmt::format("{:.2f}%", 100 * static_cast<double>(part) /
                                    static_cast<double>(std::max<std::int64_t>(1, whole)));
}

inline std::string key_text(const std::string& key) {
  return key.empty() ? "(shared)" : detail::readable_values(key);
}

inline std::string member_text(const MemberFigures& member) {
  return member.name ? detail::readable_values(*member.name) : "(no value)";
}

inline std::string trace_text(const Report& report) {
  const std::int64_t requests = report.all.admitted + report.all.denied;
  if (requests == 0) return "No requests";
  return fmt::format("{} requests from {} to {}; {}", requests, time_text(report.first_time),
                     time_text(report.last_time),
                     report.has_matches() ? percent(report.all.denied, requests) + " denied"
                                          : "none matches a rule");
}

inline std::string limit_text(const RuleReport& rule) {
  return fmt::format(
      "{}, {} {} per {}{}", name_of(rule.quota.algorithm), rule.quota.limit, rule.unit,
      rule.quota.calendar.months > 0 ? fmt::format("{}mo", rule.quota.calendar.months)
                                     : span_text(rule.quota.window),
      rule.shadow ? ", shadow" : "");
}

inline std::string burst_text(const RuleReport& rule) {
  const Burst& burst = rule.figures.worst_burst;
  if (burst.cost == 0) return "none";
  return fmt::format("{} {} by {}, from {} to {}", burst.cost, rule.unit, key_text(burst.key),
                     time_text(burst.start), time_text(burst.end));
}

inline std::string suggestion_text(const Suggestion& suggestion, const Goal& goal) {
  return fmt::format("This denies {} of {} {} ({}); the goal is at most {:g}%", suggestion.denied,
                     suggestion.total, goal.of_keys ? "keys" : "requests",
                     percent(suggestion.denied, suggestion.total), 100 * goal.share);
}

}  // namespace sluice::replay
