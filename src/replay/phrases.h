#pragma once

#include <absl/time/time.h>

#include <string>
#include <string_view>

#include "replay/report.h"

namespace sluice::replay {

// What the table and the page both say. All of it is plain text, which the page must escape.
// Scripts read the table, so numbers have no separators and times are in RFC 3339.

/// Like 400,000, for the page's own tables and labels.
std::string with_commas(std::int64_t number);
/// Like "1 request" or "2 requests".
std::string count_of(std::int64_t count, std::string_view noun);
/// Never rounded: 61 minutes are "61m".
std::string span_text(detail::Micros span);
/// With its offset, so that it names one instant even when the clocks go back.
std::string local_time_text(detail::Micros time, absl::TimeZone zone);

std::string key_text(const std::string& key);
std::string member_text(const MemberFigures& member);
/// A shadow rule denies nothing, so its figures must not read as denials.
std::string_view denied_heading(bool shadow);

std::string trace_text(const Report& report);
std::string limit_text(const RuleReport& rule);
/// Accounts for every request that the rule matched.
std::string outcome_text(const RuleReport& rule);
std::string burst_text(const RuleReport& rule, absl::TimeZone zone);
std::string suggestion_text(const Suggestion& suggestion, const Goal& goal);

inline constexpr std::string_view kComparedAlone =
    "Each row takes this rule alone, as if there were no other rules";
inline constexpr std::string_view kComparedBuckets =
    "A bucket tried in place of the rule's algorithm gets a burst or queue equal to the limit";
inline constexpr std::string_view kNoKeyStandsOut =
    "Too many different keys were denied to tell which were denied most";

}  // namespace sluice::replay
