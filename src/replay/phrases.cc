#include "replay/phrases.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "rules/keys.h"
#include "rules/names.h"

namespace sluice::replay {
namespace {

/// Has enough decimals that only none reads as 0%, and only all as 100%.
std::string percent(std::int64_t part, std::int64_t whole) {
  if (part == 0) return "0.00%";
  if (part == whole) return "100.00%";
  const double share = 100 * static_cast<double>(part) / static_cast<double>(whole);
  const int zeros = -static_cast<int>(std::ceil(std::log10(std::min(share, 100 - share))));
  return fmt::format("{:.{}f}%", share, std::max(2, zeros + 2));
}

/// For a cost, whose unit is the user's own word unless it is requests.
std::string amount_text(detail::Amount amount, const std::string& unit) {
  return unit == detail::kRequests ? count_of(amount, "request")
                                   : fmt::format("{} {}", amount, unit);
}

std::string period_text(detail::Micros start, detail::Micros end, absl::TimeZone zone) {
  if (start == end) return "at " + local_time_text(start, zone);
  return fmt::format("from {} to {}", local_time_text(start, zone), local_time_text(end, zone));
}

}  // namespace

std::string with_commas(std::int64_t number) { return fmt::to_string(fmt::group_digits(number)); }

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string span_text(detail::Micros span) {
  constexpr auto kUnits = std::to_array<std::pair<detail::Micros, const char*>>(
      {{86'400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}});
  for (const auto& [seconds, name] : kUnits) {
    if (span > 0 && span % (seconds * detail::kSecond) == 0)
      return fmt::format("{}{}", span / seconds / detail::kSecond, name);
  }
  return fmt::format("{}s", static_cast<double>(span) / detail::kSecond);
}

std::string local_time_text(detail::Micros time, absl::TimeZone zone) {
  return absl::FormatTime(
      zone == absl::UTCTimeZone() ? "%Y-%m-%dT%H:%M:%E*SZ" : "%Y-%m-%dT%H:%M:%E*S%Ez",
      absl::FromUnixMicros(time), zone);
}

std::string key_text(const std::string& key) {
  return key.empty() ? "(shared)" : detail::readable_values(key);
}

std::string member_text(const MemberFigures& member) {
  return member.name ? detail::readable_values(*member.name) : "(no value)";
}

std::string_view denied_heading(bool shadow) { return shadow ? "Would deny" : "Denied"; }

std::string trace_text(const Report& report) {
  const std::int64_t requests = report.all.admitted + report.all.denied;
  if (requests == 0) return "No requests";
  const std::string traffic =
      fmt::format("{} {}", count_of(requests, "request"),
                  period_text(report.first_time, report.last_time, report.zone));
  if (!report.has_matches()) return traffic + "; none matches a rule";
  const bool has_shadow_denials = std::ranges::any_of(report.rules, [](const RuleReport& rule) {
    return rule.shadow && rule.figures.tally.denied > 0;
  });
  return fmt::format("{}; {} denied ({}){}", traffic, percent(report.all.denied, requests),
                     report.all.denied,
                     has_shadow_denials ? ", not counting what shadow rules would deny" : "");
}

std::string limit_text(const RuleReport& rule) {
  const detail::Quota& quota = rule.quota;
  std::string out =
      fmt::format("{}, {} per {}", name_of(quota.algorithm), amount_text(quota.limit, rule.unit),
                  quota.calendar.months > 0 ? fmt::format("{}mo", quota.calendar.months)
                                            : span_text(quota.window));
  if (quota.calendar.in_use()) out += " in " + quota.calendar.zone->name();
  if (quota.is_bucket()) {
    out += fmt::format(", {} {}",
                       quota.algorithm == detail::Algorithm::token_bucket ? "burst" : "queue",
                       quota.depth);
  }
  if (rule.has_other_limits) out += "; overrides or limit_from can change this";
  if (rule.shadow) out += "; a shadow rule, which denies nothing";
  return out;
}

std::string outcome_text(const RuleReport& rule) {
  const std::int64_t matched = rule.figures.matched;
  const auto [admitted, denied] = rule.figures.tally;
  std::string out =
      fmt::format("{} matched: {} admitted, {} {} ({})", count_of(matched, "request"), admitted,
                  denied, rule.shadow ? "would be denied" : "denied", percent(denied, matched));
  if (const std::int64_t rest = matched - admitted - denied; rest > 0)
    out += fmt::format(", {} denied only by other rules", rest);
  return out;
}

std::string burst_text(const RuleReport& rule, absl::TimeZone zone) {
  const Burst& burst = rule.figures.worst_burst;
  if (burst.cost == 0) return "none";
  return fmt::format("{} by {}, {}", amount_text(burst.cost, rule.unit), key_text(burst.key),
                     period_text(burst.start, burst.end, zone));
}

std::string suggestion_text(const Suggestion& suggestion, const Goal& goal) {
  return fmt::format(
      "This denies {} of {} ({}); the goal is at most {:g}%. It takes the rule alone",
      suggestion.denied, count_of(suggestion.total, goal.of_keys ? "key" : "request"),
      percent(suggestion.denied, suggestion.total), 100 * goal.share);
}

}  // namespace sluice::replay
