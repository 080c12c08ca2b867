#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "algorithms/quota.h"
#include "sluice/rule.h"

// Rules as their author wrote them, in code or YAML, before any checking.
namespace sluice::detail {

inline constexpr std::string_view kRequests = "requests";
/// Counts millionths of a currency.
inline constexpr std::string_view kMoney = "money";
inline constexpr Amount kMillionths = 1'000'000;

struct MatchSpec {
  /// Stored tickets depend on the numbers, so a new kind goes last.
  enum class Kind : std::uint8_t { equals, prefix, regex, cidr, any_of, all_of, negate, route };

  Kind kind = Kind::equals;
  std::string text;
  std::vector<MatchSpec> parts;
  /// Unless empty, `text` in the form that the server gives the attribute. It matches too, in
  /// requests that the server has read itself.
  std::string usual;
};

struct ConditionSpec {
  std::string attribute;
  MatchSpec match;
  /// In the rules file; 0 for a rule made in code.
  int line = 0;
};

struct WindowSpec {
  /// For months, 30 days each.
  std::chrono::milliseconds length{0};
  Calendar::Unit unit = Calendar::Unit::none;
};

inline constexpr std::chrono::days kUsualMonth{30};

/// Conditions with the numbers that apply under them: an override, or the rule's own.
struct OverrideSpec {
  std::vector<ConditionSpec> when;
  std::optional<Amount> limit;
  std::optional<WindowSpec> window;
  std::optional<Amount> burst;
  std::optional<std::chrono::milliseconds> max_wait;
  std::optional<Amount> queue;
  std::optional<std::chrono::milliseconds> lease;
};

struct LocalSpec {
  struct Guard {
    Amount limit = 0;
    std::chrono::milliseconds window{0};
  };
  std::optional<Guard> guard;
  std::chrono::milliseconds denials{0};
  bool prefetch = false;
  std::optional<Amount> most_prefetched;
};

struct FairSpec {
  std::string by;
  std::vector<std::pair<std::string, double>> weights;
  double headroom = 0.1;
};

struct AdaptSpec {
  std::optional<Amount> floor;
};

/// The options that stores never see. They reach the limiter's stages as Check::label.policy, so a
/// new one needs only its field here, its setter, its word in the rules file and its use.
struct Policy {
  OnFailure on_failure = OnFailure::local;
};

struct RuleSpec {
  std::string name;
  Algorithm algorithm = Algorithm::fixed_window;
  std::vector<std::string> key;
  OverrideSpec base;
  std::vector<OverrideSpec> overrides;
  std::string unit{kRequests};
  Count count = Count::admitted;
  Missing missing = Missing::skip;
  bool shadow = false;
  Policy policy;
  std::vector<std::string> ignore_case;
  std::optional<std::string> limit_from;
  std::optional<std::string> anchor_from;
  bool clear_on_success = false;
  std::optional<std::vector<std::chrono::milliseconds>> block;
  std::optional<Align> align;
  std::optional<std::string> timezone;
  std::optional<std::int64_t> buckets;
  std::optional<bool> strict;
  LocalSpec local;
  std::int64_t shards = 1;
  std::optional<FairSpec> fair;
  std::optional<AdaptSpec> adapt;
};

}  // namespace sluice::detail
