#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sluice {
namespace detail {
struct Access;
struct MatchSpec;
struct OverrideSpec;
struct RuleSpec;
}  // namespace detail

/// Which requests a rule counts.
enum class Count : std::uint8_t {
  admitted,
  /// Denied requests count too.
  attempts,
  /// Quota is held while the work runs, and returned if it is settled as a failure.
  successes,
  /// Quota is held while the work runs, and returned if it is settled as a success.
  failures,
};

/// What to do with a request that lacks one of a rule's key attributes.
enum class Missing : std::uint8_t { skip, reject };

/// What a rule does while Redis gives no answer.
enum class OnFailure : std::uint8_t {
  /// Enforces this instance's share of the limit in memory.
  local,
  deny,
  /// Lets requests through for a bounded time and count, then denies.
  allow,
};

/// Where fixed windows start.
enum class Align : std::uint8_t { clock, first_request };

/// Weeks start on Monday.
enum class CalendarUnit : std::uint8_t { day, week, month };

/// A test of one attribute's value. An absent attribute passes only a negated test.
class Match final {
 public:
  /// Matches exactly this text.
  Match(std::string value);
  Match(const char* value);

  [[nodiscard]] static Match any_of(const std::vector<Match>& choices);
  [[nodiscard]] static Match prefix(std::string text);
  /// RE2 syntax, found anywhere in the value unless anchored with ^ and $.
  [[nodiscard]] static Match regex(std::string pattern);
  /// A whole path, where `*` stands for one segment. Letter case, a final slash and ;parameters do
  /// not matter.
  [[nodiscard]] static Match route(std::string pattern);
  /// An IPv4 or IPv6 network, such as "10.0.0.0/8".
  [[nodiscard]] static Match cidr(std::string network);
  [[nodiscard]] static Match negate(const Match& match);

 private:
  friend detail::Access;
  explicit Match(detail::MatchSpec spec);
  std::shared_ptr<const detail::MatchSpec> impl_;
};

/// Other numbers for some of a rule's requests. Those left unset stay as in the rule.
class Override final {
 public:
  Override();

  Override& when(std::string attribute, const Match& match);
  Override& limit(std::int64_t value);
  Override& window(std::chrono::milliseconds value);
  Override& burst(std::int64_t value);
  Override& max_wait(std::chrono::milliseconds value);
  Override& queue(std::int64_t value);
  Override& lease(std::chrono::milliseconds value);

 private:
  friend detail::Access;
  std::shared_ptr<const detail::OverrideSpec> impl_;
};

/// One limit. A value: copies are independent. It is checked when a Limiter is made from it.
///
/// Limits go from 0 to 10^15 and windows from 1 ms to 366 days. docs/rules.md has every option.
class Rule final {
 public:
  using Window = std::chrono::milliseconds;

  [[nodiscard]] static Rule fixed_window(std::string name, std::int64_t limit, Window window);
  /// Follows the calendar in `timezone`.
  [[nodiscard]] static Rule fixed_window(std::string name, std::int64_t limit, CalendarUnit unit);
  [[nodiscard]] static Rule sliding_log(std::string name, std::int64_t limit, Window window);
  [[nodiscard]] static Rule sliding_window(std::string name, std::int64_t limit, Window window);
  [[nodiscard]] static Rule weighted_window(std::string name, std::int64_t limit, Window window);
  [[nodiscard]] static Rule token_bucket(std::string name, std::int64_t limit, Window window);
  [[nodiscard]] static Rule leaky_bucket(std::string name, std::int64_t limit, Window window);
  [[nodiscard]] static Rule concurrency(std::string name, std::int64_t limit);

  [[nodiscard]] const std::string& name() const;

  /// One counter per combination of these attributes; with none, one counter for all.
  Rule& key(std::vector<std::string> attributes);
  /// The rule applies only where every such condition holds.
  Rule& when(std::string attribute, const Match& match);
  /// The first override whose conditions hold changes the numbers.
  Rule& add_override(const Override& numbers);
  /// The part of a request's cost that this rule counts. Default: "requests".
  Rule& unit(std::string name);
  Rule& count(Count value);
  Rule& missing(Missing value);
  /// Counts and reports, but never denies or delays.
  Rule& shadow(bool value = true);
  Rule& on_failure(OnFailure value);

  /// Key attributes whose letter case does not matter.
  Rule& ignore_case(std::vector<std::string> attributes);
  /// An attribute that holds the limit, if the request has it. Never one that an end client sets.
  Rule& limit_from(std::string attribute);

  /// With Count::failures: a success also clears the key's counter and its blocks.
  Rule& clear_on_success(bool value = true);
  /// A denial blocks the key: for the first step, the next time for the second, and so on. Up to 16
  /// steps, of which the last repeats. Not for concurrency.
  Rule& block(std::vector<std::chrono::milliseconds> steps);

  // These are for token buckets and concurrency; see docs/sharing.md.

  /// Shares each counter between the values of an attribute, by weight; one that is not listed has
  /// 1. `headroom` is the part, up to 0.5, that those over their share leave to the others.
  Rule& fair(std::string attribute, const std::map<std::string, double>& weights = {},
             double headroom = 0.1);
  /// Lowers the limit when calls are settled as throttled, and raises it again. It stays at or
  /// above `floor`, or without that a hundredth of the limit.
  Rule& adapt();
  Rule& adapt(std::int64_t floor);

  /// For fixed windows.
  Rule& align(Align value);
  /// For calendar windows: an IANA name. Default: "UTC".
  Rule& timezone(std::string name);
  /// For windows of months: an attribute with the date or time that they run from.
  Rule& anchor_from(std::string attribute);
  /// For sliding windows: the number of sub-windows. Default: 60.
  Rule& buckets(std::int64_t value);
  /// For sliding windows: counts one more sub-window, so that no span exceeds the limit.
  Rule& strict(bool value = true);
  /// For token buckets: the capacity. Default: the limit.
  Rule& burst(std::int64_t value);
  /// For leaky buckets: the longest wait for a turn.
  Rule& max_wait(std::chrono::milliseconds value);
  /// For leaky buckets: the most cost that may be ahead of a request.
  Rule& queue(std::int64_t value);
  /// For concurrency: how long a slot stays held without renewal. Default: 30 s.
  Rule& lease(std::chrono::milliseconds value);

  // These trade a stated amount of precision for less work in Redis; see docs/speed.md.

  /// Each instance admits at most this much for a key, and denies the rest without asking Redis.
  Rule& local_guard(std::int64_t limit, Window window);
  /// Repeats a denial without asking Redis, until its retry time or for this long (up to a minute).
  Rule& remember_denials(std::chrono::milliseconds span = std::chrono::seconds(1));
  /// Takes quota from Redis in blocks. An instance holds at most `most` of a key's quota, or
  /// without it a tenth of the capacity.
  Rule& prefetch();
  Rule& prefetch(std::int64_t most);
  /// Splits each counter into up to 64 parts, in different Cluster slots.
  Rule& shards(std::int64_t count);

 private:
  friend detail::Access;
  explicit Rule(detail::RuleSpec spec);
  std::shared_ptr<const detail::RuleSpec> impl_;
};

}  // namespace sluice
