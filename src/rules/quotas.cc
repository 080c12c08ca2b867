#include "rules/quotas.h"

#include <fmt/format.h>

#include "algorithms/time_zones.h"
#include "rules/names.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

using std::chrono::milliseconds;
using Unit = Calendar::Unit;

constexpr std::chrono::seconds kDefaultLease{30};
constexpr std::chrono::days kLongest{366};

OverrideSpec laid_over(const OverrideSpec& base, const OverrideSpec& changes) {
  const auto pick = [&](auto field) { return changes.*field ? changes.*field : base.*field; };
  return {.limit = pick(&OverrideSpec::limit),
          .window = pick(&OverrideSpec::window),
          .burst = pick(&OverrideSpec::burst),
          .max_wait = pick(&OverrideSpec::max_wait),
          .queue = pick(&OverrideSpec::queue),
          .lease = pick(&OverrideSpec::lease)};
}

Amount checked_amount(Amount amount, const std::string& field) {
  if (amount < 0 || amount > kMaxAmount) {
    throw ConfigError(field, "must be a whole number from 0 to 10^15");
  }
  return amount;
}

Micros checked_span(milliseconds span, milliseconds least, const std::string& field) {
  if (span < least || span > kLongest) {
    throw ConfigError(field, fmt::format("must be from {}ms to 366d", least.count()));
  }
  return span.count() * kMillisecond;
}

void check_options_belong(const RuleSpec& rule, const OverrideSpec& numbers,
                          const std::string& path) {
  const auto only_for = [&](Algorithm owner, bool given, const std::string& field) {
    if (!given || rule.algorithm == owner) return;
    throw ConfigError(field, fmt::format("belongs to {}, not {}; remove it or change the algorithm",
                                         name_of(owner), name_of(rule.algorithm)));
  };
  only_for(Algorithm::fixed_window, rule.align.has_value(), "align");
  only_for(Algorithm::fixed_window, rule.timezone.has_value(), "timezone");
  only_for(Algorithm::fixed_window, rule.anchor_from.has_value(), "anchor_from");
  only_for(Algorithm::sliding_window, rule.buckets.has_value(), "buckets");
  only_for(Algorithm::sliding_window, rule.strict.has_value(), "strict");
  only_for(Algorithm::token_bucket, numbers.burst.has_value(), path + "burst");
  only_for(Algorithm::leaky_bucket, numbers.max_wait.has_value(), path + "max_wait");
  only_for(Algorithm::leaky_bucket, numbers.queue.has_value(), path + "queue");
  only_for(Algorithm::concurrency, numbers.lease.has_value(), path + "lease");
}

Calendar make_calendar(const RuleSpec& rule, WindowSpec window, const std::string& path) {
  const bool on_clock = rule.algorithm == Algorithm::fixed_window &&
                        rule.align.value_or(Align::clock) == Align::clock;
  if (!on_clock) {
    if (rule.timezone) throw ConfigError("timezone", "needs align: clock; remove one of them");
    if (window.unit != Unit::month) return {};
    throw ConfigError(path + "window",
                      "months need fixed_window with align: clock; otherwise use days, like 30d");
  }
  const TimeZone* zone = find_time_zone(rule.timezone.value_or("UTC"));
  if (zone == nullptr) {
    if (const auto missing = missing_time_zone_data()) throw ConfigError("timezone", *missing);
    throw ConfigError("timezone", fmt::format("{} is not a known time zone; use an IANA name with "
                                              "its capitals, like Europe/Paris",
                                              in_quotes(rule.timezone.value_or(""))));
  }
  const bool utc = zone->name() == "UTC";
  // A day in UTC is a plain window from the epoch, which costs Redis less.
  if (window.length == std::chrono::days(1)) window.unit = utc ? Unit::none : Unit::day;
  if (window.unit == Unit::none && !utc) {
    throw ConfigError(path + "window", "must be 1d, 1w or a number of months in a timezone");
  }
  const auto months = window.unit == Unit::month ? window.length / kUsualMonth : 0;
  return {.unit = window.unit, .months = static_cast<std::uint8_t>(months), .zone = zone};
}

void check_anchor(const RuleSpec& rule, const Calendar& calendar, const std::string& path) {
  if (!rule.anchor_from || calendar.unit == Unit::month) return;
  if (path.empty()) throw ConfigError("anchor_from", "needs a window of months, like window: 1mo");
  throw ConfigError(path + "window", "must be a number of months, since the rule has anchor_from");
}

void set_sub_windows(Quota& quota, const RuleSpec& rule) {
  const std::int64_t buckets = rule.buckets.value_or(kDefaultBuckets);
  const std::int64_t most = std::min<std::int64_t>(kMaxBuckets, quota.window);
  if (buckets < 1 || buckets > most) {
    throw ConfigError("buckets", fmt::format("must be from 1 to {}", most));
  }
  quota.buckets = static_cast<std::int32_t>(buckets);
  quota.strict = rule.strict.value_or(false);
}

void set_queue(Quota& quota, const OverrideSpec& numbers, const std::string& path) {
  const Amount unstated = numbers.max_wait ? kMaxAmount : 0;
  quota.depth = checked_amount(numbers.queue.value_or(unstated), path + "queue");
  if (numbers.max_wait) {
    quota.limit_wait(checked_span(*numbers.max_wait, milliseconds(0), path + "max_wait"));
  }
}

}  // namespace

Quota make_quota(const RuleSpec& rule, const OverrideSpec& changes, const std::string& path) {
  const OverrideSpec numbers = laid_over(rule.base, changes);
  check_options_belong(rule, numbers, path);
  if (!numbers.limit) throw ConfigError("limit", "is missing; add one, like limit: 100");
  Quota quota{.algorithm = rule.algorithm, .limit = checked_amount(*numbers.limit, path + "limit")};

  if (rule.algorithm == Algorithm::concurrency) {
    if (numbers.window) throw ConfigError(path + "window", "concurrency has none; use lease");
    quota.window =
        checked_span(numbers.lease.value_or(kDefaultLease), milliseconds(1), path + "lease");
    return quota;
  }
  if (!numbers.window) throw ConfigError("window", "is missing; add one, like window: 1m");
  quota.window = checked_span(numbers.window->length, milliseconds(1), path + "window");
  quota.calendar = make_calendar(rule, *numbers.window, path);
  check_anchor(rule, quota.calendar, path);
  quota.from_first_request = rule.align == Align::first_request;
  if (rule.algorithm == Algorithm::sliding_window) set_sub_windows(quota, rule);
  if (rule.algorithm == Algorithm::leaky_bucket) set_queue(quota, numbers, path);
  if (rule.algorithm == Algorithm::token_bucket) {
    quota.depth = checked_amount(numbers.burst.value_or(quota.limit), path + "burst");
  }
  return quota;
}

Quota with_limit(Quota quota, const RuleSpec& rule, const OverrideSpec& changes, Amount limit,
                 Amount burst) {
  quota.limit = limit;
  if (!quota.is_bucket()) return quota;
  const OverrideSpec numbers = laid_over(rule.base, changes);
  if (rule.algorithm == Algorithm::token_bucket) {
    quota.depth = burst >= 0 ? burst : numbers.burst.value_or(limit);
  } else {
    quota.depth_fraction = 0;
    set_queue(quota, numbers, "");
  }
  return quota;
}

}  // namespace sluice::detail
