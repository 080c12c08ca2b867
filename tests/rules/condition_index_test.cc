#include "rules/condition_index.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "rules/resolve.h"
#include "rules/rule_set.h"
#include "support/access.h"
#include "tests/simulation/dice.h"

namespace sluice::test {
namespace {

using detail::ConditionIndex;
using detail::MatchSpec;
using When = ConditionIndex::When;

/// Draws conditions and requests from few values, so that they often meet.
class ConditionDice {
 public:
  explicit ConditionDice(std::uint32_t seed) : dice_(seed) {}

  std::size_t list_size() { return dice_.one_of<std::size_t>({1, 2, 3, 8, 40, 120}); }

  When when(std::int64_t fewest) {
    When conditions;
    for (std::int64_t left = dice_.between(fewest, 4); left > 0; --left)
      conditions.push_back({.attribute = attribute(), .match = match(2)});
    return conditions;
  }

  Attributes request() {
    Attributes attributes;
    for (std::int64_t left = dice_.between(0, 8); left > 0; --left)
      attributes.set(attribute(), value());
    auto& extras = detail::Access::extras(attributes);
    extras.has_usual_forms = dice_.percent(50);
    for (const std::string& name : attributes.names()) {
      for (int left = dice_.percent(15) ? 3 : 0; left > 0; --left)
        extras.items.emplace_back(name, value());
    }
    return attributes;
  }

 private:
  using Kind = MatchSpec::Kind;

  std::string attribute() { return dice_.one_of({"a", "a", "b", "b", "c", "d"}); }

  std::string value() {
    if (dice_.percent(20))
      return dice_.one_of({"/", "/x", "/X/", "/x;a/y", "//x/z", "/y/y", "/xy"});
    if (dice_.percent(50)) return dice_.one_of({"", "x", "X", "xy", "xyz", "y", "1", "\xFF"});
    return dice_.one_of({"10.0.0.1", "10.0.1.1", "10.128.0.1", "::ffff:10.0.0.1", "0.0.0.0",
                         "::", "::1", "2001:db8::1", "2001:DB8:8000::", "10.0.0.1/8"});
  }

  std::string network() {
    return dice_.one_of({"0.0.0.0/0", "10.0.0.0/8", "10.0.0.9/9", "10.0.0.0/24", "10.0.0.1",
                         "::ffff:10.0.0.0/112", "::/0", "::/127", "::1", "2001:db8::/32",
                         "2001:db8::/33"});
  }

  MatchSpec match(int depth) {
    const Kind kind = depth > 0 && dice_.percent(35)
                          ? dice_.one_of({Kind::any_of, Kind::any_of, Kind::all_of, Kind::negate})
                          : dice_.one_of({Kind::equals, Kind::equals, Kind::prefix, Kind::cidr,
                                          Kind::regex, Kind::route});
    MatchSpec spec{.kind = kind};
    switch (kind) {
      case Kind::equals:
        spec.text = value();
        if (dice_.percent(20)) spec.usual = value();
        break;
      case Kind::route:
        spec.text = dice_.one_of({"/", "/x", "/X/y/", "/x/*", "/*/y", "/*"});
        break;
      case Kind::prefix:
        spec.text = value().substr(0, dice_.index(6));
        break;
      case Kind::regex:
        spec.text = dice_.one_of({"^x", "1$", "^$", ":"});
        break;
      case Kind::cidr:
        spec.text = network();
        break;
      case Kind::negate:
        spec.parts = {match(depth - 1)};
        break;
      case Kind::any_of:
      case Kind::all_of:
        for (std::int64_t left = dice_.between(1, kind == Kind::any_of ? 6 : 2); left > 0; --left)
          spec.parts.push_back(match(depth - 1));
        break;
    }
    return spec;
  }

  simulation::Dice dice_;
};

detail::RuleSpec rule_named(std::string name) {
  const Rule rule = Rule::fixed_window(std::move(name), 1, std::chrono::seconds(1));
  return *detail::Access::impl(rule);
}

constexpr std::uint32_t kIndexSeeds = 200;
constexpr int kRequestsPerSeed = 60;

TEST(ConditionIndex, FindsTheRulesThatAScanFinds) {
  std::size_t matches = 0;
  for (std::uint32_t seed = 0; seed < kIndexSeeds; ++seed) {
    ConditionDice dice(seed);
    detail::RuleSet::Builder builder(detail::RegexPool::Cost::unlimited);
    for (std::size_t left = dice.list_size(); left > 0; --left) {
      detail::RuleSpec rule = rule_named(fmt::to_string(left));
      rule.base.when = dice.when(0);
      builder.add(std::move(rule));
    }
    const detail::RuleSet rules = std::move(builder).finish();
    for (int request = 0; request < kRequestsPerSeed; ++request) {
      const Attributes attributes = dice.request();
      ConditionIndex::Places scanned;
      for (std::uint32_t place = 0; place < rules.rules().size(); ++place) {
        if (!rules.rules()[place].applies_to(attributes)) continue;
        scanned.push_back(place);
        if (!rules.rules()[place].spec().base.when.empty()) ++matches;
      }
      ASSERT_EQ(rules.applying_to(attributes), scanned) << "seed " << seed;
    }
  }
  EXPECT_GT(matches, 5000);
}

TEST(ConditionIndex, FindsTheOverrideThatAScanFindsFirst) {
  detail::RegexPool regexes(detail::RegexPool::Cost::unlimited);
  std::size_t matches = 0;
  for (std::uint32_t seed = 0; seed < kIndexSeeds; ++seed) {
    ConditionDice dice(seed);
    detail::RuleSpec spec = rule_named("r");
    for (std::size_t left = dice.list_size(); left > 0; --left)
      spec.overrides.push_back({.when = dice.when(1), .limit = 2});
    const detail::CompiledRule rule(std::move(spec), regexes);
    for (int request = 0; request < kRequestsPerSeed; ++request) {
      const Attributes attributes = dice.request();
      std::size_t scanned = 0;
      for (std::size_t place = 1; scanned == 0 && place < rule.variants().size(); ++place) {
        if (rule.variants()[place].when.hold_for(attributes)) scanned = place;
      }
      if (scanned > 0) ++matches;
      ASSERT_EQ(resolve_variant(rule, attributes), scanned) << "seed " << seed;
    }
  }
  EXPECT_GT(matches, 2000);
}

TEST(Overrides, AddedToARuleLeaveItsCopiesAlone) {
  Rule rule = Rule::fixed_window("r", 1, std::chrono::seconds(1));
  rule.add_override(Override().when("user", "a").limit(2));
  const Rule copy = rule;
  rule.add_override(Override().when("user", "b").limit(3));
  rule.add_override(Override().when("user", "c").limit(4));
  EXPECT_EQ(detail::Access::impl(copy)->overrides.size(), 1);
  EXPECT_EQ(detail::Access::impl(rule)->overrides.size(), 3);
}

/// The places that an index leaves for its caller to test.
ConditionIndex::Places candidates_among(const std::vector<When>& whens,
                                        const Attributes& attributes) {
  std::vector<const When*> list;
  list.reserve(whens.size());
  for (const When& when : whens) list.push_back(&when);
  return ConditionIndex(list).all(attributes, [](std::size_t /*place*/) { return true; });
}

TEST(ConditionIndex, LeavesOneOfAThousandToTest) {
  using Kind = MatchSpec::Kind;
  const std::vector<std::function<When(int)>> shapes = {
      [](int i) { return When{{"user", {.text = fmt::to_string(i)}}}; },
      [](int i) { return When{{fmt::format("flag{}", i), {.text = "on"}}}; },
      [](int i) { return When{{"path", {Kind::prefix, fmt::format("/{}/", i)}}}; },
      [](int i) {
        return When{{"ip", {Kind::cidr, fmt::format("10.{}.{}.0/24", i / 100, i % 100)}}};
      },
      [](int i) {
        return When{{"user", {Kind::any_of, "", {{.text = "root"}, {.text = fmt::to_string(i)}}}}};
      },
      [](int i) {
        return When{{"path", {Kind::regex, "items"}},
                    {"plan", {.text = "pro"}},
                    {"user", {.text = fmt::to_string(i)}}};
      },
      [](int i) {
        return When{{"team", {.text = fmt::to_string(i / 100)}},
                    {"model", {.text = fmt::to_string(i % 100)}}};
      }};
  const Attributes request{{"user", "742"},     {"flag742", "on"}, {"path", "/742/items"},
                           {"ip", "10.7.42.9"}, {"plan", "pro"},   {"team", "7"},
                           {"model", "42"}};
  for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
    std::vector<When> whens(1000);
    std::ranges::generate(whens, [&, i = 0]() mutable { return shapes[shape](i++); });
    EXPECT_THAT(candidates_among(whens, request), testing::ElementsAre(742)) << "shape " << shape;
  }
}

}  // namespace
}  // namespace sluice::test
