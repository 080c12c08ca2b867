#include "tests/conformance/history.h"

#include <fmt/format.h>

#include <array>
#include <random>

namespace sluice::test {
namespace {

using Flavour = History::Flavour;
using Kind = Step::Kind;

constexpr std::int64_t kMostAmount = 1'000'000'000'000'000;
constexpr std::int64_t kYearMs = 366LL * 86'400'000;

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(int times) { return between(1, times) == 1; }
  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

 private:
  std::mt19937_64 random_;
};

ModelRule random_rule(Dice& dice, std::int64_t limit, std::int64_t window_ms, bool accounting) {
  ModelRule rule{.algorithm = dice.pick({"fixed_window", "sliding_log", "sliding_window",
                                         "weighted_window", "token_bucket", "leaky_bucket",
                                         accounting ? "concurrency" : "sliding_log"}),
                 .limit = dice.one_in(40) ? 0 : dice.between((limit + 1) / 2, limit),
                 .window = 1000 * (dice.one_in(2) ? window_ms : dice.between(1, window_ms)),
                 .shadow = dice.one_in(8)};
  rule.burst = dice.one_in(2) ? rule.limit : dice.between(0, std::min(kMostAmount, 3 * limit));
  rule.buckets = dice.pick<std::int64_t>({1, 2, 7, 60, 1000});
  rule.strict = dice.one_in(2);
  rule.first_request = rule.algorithm == "fixed_window" && dice.one_in(2);
  if (dice.one_in(2)) rule.queue = dice.between(0, limit);
  if (dice.one_in(2)) rule.max_wait = 1000 * dice.between(0, rule.window / 1000);
  if (rule.algorithm != "concurrency" && dice.one_in(5)) {
    rule.count = accounting && dice.one_in(2) ? "successes" : "attempts";
  }
  if (accounting && !dice.one_in(4)) rule.unit = "tokens";
  return rule;
}

void add_lockout(Dice& dice, ModelRule& rule, bool accounting) {
  if (rule.algorithm == "concurrency") return;
  if (accounting && dice.one_in(2)) rule.count = "failures";
  rule.clear_on_success = rule.count == "failures" && dice.one_in(2);
  for (auto steps = dice.between(0, 3); steps > 0; --steps)
    rule.block.push_back(1000 * dice.between(1, 1 + (rule.window / dice.pick({2000, 30'000}))));
}

/// Puts some changes of limits and some bans among the steps. The model does not know which ended
/// ones the store has removed, so they have ends only where the clock does not run backwards.
void add_amendments(Dice& dice, History& history, std::int64_t limit, bool with_ends) {
  for (ModelRule& rule : history.rules) {
    // A settlement uses its request's limit, which matters to the other algorithms.
    rule.takes_limit = rule.algorithm.ends_with("window") && dice.one_in(2);
  }
  for (int i = 0; i < 6; ++i) {
    Step step{.kind = with_ends ? dice.pick({Kind::state_limit, Kind::store_limit, Kind::credit,
                                             Kind::credit, Kind::ban})
                                : dice.pick({Kind::state_limit, Kind::store_limit}),
              .amount = dice.between(dice.one_in(4) ? 0 : 1, limit),
              .number = static_cast<std::size_t>(dice.between(0, 99))};
    if (step.kind == Kind::ban)
      step.amount = dice.between(0, history.rules.front().window / 10'000);
    history.steps.insert(history.steps.begin() + dice.between(0, 99), step);
  }
}

void add_sharing(Dice& dice, History& history, Flavour flavour) {
  const bool accounting = flavour != Flavour::backward_clock;
  for (ModelRule& rule : history.rules) {
    if (&rule != history.rules.data() && dice.one_in(2)) continue;
    rule = {.algorithm = accounting && dice.one_in(3) ? "concurrency" : "token_bucket",
            .limit = rule.limit,
            .window = rule.window,
            .burst = rule.burst,
            .shadow = rule.shadow,
            .unit = rule.unit,
            .fair = !accounting || !dice.one_in(3)};
    rule.adapts = accounting && (!rule.fair || dice.one_in(2));
    if (rule.adapts && dice.one_in(3)) rule.floor = rule.limit / 2;
  }
  const int members = flavour == Flavour::everything ? dice.pick({2, 3, 40}) : 1;
  const std::int64_t window_ms = history.rules.front().window / 1000;
  for (Step& step : history.steps) {
    step.member = step.id > 0 ? 0 : static_cast<int>(dice.between(1, members)) - 1;
    if (step.kind == Kind::settle && dice.one_in(4))
      step.pause_ms = dice.pick<std::int64_t>({0, 0, dice.between(0, window_ms / 10)});
  }
}

std::int64_t random_cost(Dice& dice, std::int64_t limit) {
  return dice.pick<std::int64_t>(
      {0, 1, 1, dice.between(0, 1 + (limit / 16)), dice.between(0, 1 + (limit / 16)),
       dice.between(0, 1 + (limit / 4)), dice.between(0, std::min(kMostAmount, limit + 1))});
}

Step random_step(Dice& dice, const ModelRule& rule, std::int64_t limit, Flavour flavour) {
  const bool accounting = flavour != Flavour::backward_clock;
  const std::int64_t roll = dice.between(0, 99);
  const auto which = static_cast<std::size_t>(dice.between(0, 99));
  if (roll < 4 && flavour != Flavour::accounting) {
    return {.amount = -dice.between(1, std::min<std::int64_t>(900'000, 2 * rule.window))};
  }
  if (roll < 30) {
    return {.amount = dice.pick<std::int64_t>({1, dice.between(0, rule.window / 30),
                                               dice.between(0, rule.window / 30),
                                               dice.between(0, rule.window / 5), rule.window / 2,
                                               dice.one_in(2) ? rule.window : rule.window - 1})};
  }
  if (roll < 31) return {.kind = Kind::reset};
  if (roll < 33)
    return {.kind = Kind::change_limit, .amount = dice.between(1, limit), .number = which};
  if (roll < 40) return {.kind = Kind::peek, .amount = random_cost(dice, limit)};
  if (roll < 44 && accounting) return {.kind = Kind::renew, .number = which};
  if (roll < 64 && accounting) {
    return {.kind = Kind::settle,
            .amount = random_cost(dice, limit),
            .number = which,
            .success = !dice.one_in(4)};
  }
  Step step{.kind = Kind::acquire, .amount = random_cost(dice, limit)};
  if (dice.one_in(4)) step.number = static_cast<std::size_t>(dice.between(2, 9));
  if (accounting && dice.one_in(6)) step.id = static_cast<int>(dice.between(1, 4));
  return step;
}

}  // namespace

History History::random(std::uint64_t seed, Flavour flavour) {
  Dice dice(seed);
  const auto limit =
      dice.pick<std::int64_t>({3, 10, 100, 99'991, dice.between(1, kMostAmount), kMostAmount});
  const auto window_ms =
      dice.pick<std::int64_t>({1, 7, 1000, 60'000, dice.between(1, kYearMs), kYearMs});
  History history;
  for (auto rules = dice.pick({1, 1, 2, 3}); rules > 0; --rules) {
    history.rules.push_back(
        random_rule(dice, limit, window_ms, flavour != Flavour::backward_clock));
  }
  for (int i = 0; i < 100; ++i) {
    history.steps.push_back(random_step(dice, history.rules.front(), limit, flavour));
  }
  for (ModelRule& rule : history.rules) {
    if (dice.one_in(3)) add_lockout(dice, rule, flavour != Flavour::backward_clock);
    // Redis's record of an id has no blocks, so a repeat does not show that of a shadow rule.
    if (!rule.shadow || rule.block.empty()) continue;
    for (Step& step : history.steps) step.id = 0;
  }
  if (dice.one_in(3)) add_amendments(dice, history, limit, flavour != Flavour::backward_clock);
  if (dice.one_in(flavour == Flavour::backward_clock ? 8 : 3)) add_sharing(dice, history, flavour);
  return history;
}

std::string History::to_string() const {
  constexpr std::array kNames = {"wait",        "acquire", "peek",         "settle",
                                 "renew",       "reset",   "change_limit", "state_limit",
                                 "store_limit", "credit",  "ban"};
  std::string text = to_yaml(rules);
  for (const Step& step : steps) {
    text += fmt::format("{} amount={} number={} id={} success={} member={} pause={}\n",
                        kNames.at(static_cast<std::size_t>(step.kind)), step.amount, step.number,
                        step.id, step.success, step.member, step.pause_ms.value_or(-1));
  }
  return text;
}

namespace {

std::string rule_as_yaml(const ModelRule& rule, const std::string& name) {
  const std::string& algorithm = rule.algorithm;
  std::string yaml =
      fmt::format("name: {}, algorithm: {}, limit: {}, {}: {}ms, shadow: {}, count: {}, unit: {}",
                  name, algorithm, rule.limit, algorithm == "concurrency" ? "lease" : "window",
                  rule.window / 1000, rule.shadow, rule.count, rule.unit);
  if (rule.takes_limit) yaml += ", limit_from: " + name;
  if (rule.clear_on_success) yaml += ", clear_on_success: true";
  std::string steps;
  for (const std::int64_t step : rule.block) steps += fmt::format("{}ms, ", step / 1000);
  if (!steps.empty()) yaml += ", block: [" + steps + "]";
  if (rule.fair) yaml += ", fair: {by: member, weights: {m1: 3, m2: 0.5}}";
  if (rule.floor > 0) yaml += fmt::format(", adapt: {{floor: {}}}", rule.floor);
  if (rule.adapts && rule.floor == 0) yaml += ", adapt: true";
  if (rule.first_request) yaml += ", align: first_request";
  if (algorithm == "token_bucket") yaml += fmt::format(", burst: {}", rule.burst);
  if (algorithm == "sliding_window") {
    yaml += fmt::format(", buckets: {}, strict: {}", rule.buckets, rule.strict);
  }
  if (algorithm == "leaky_bucket" && rule.queue >= 0)
    yaml += fmt::format(", queue: {}", rule.queue);
  if (algorithm == "leaky_bucket" && rule.max_wait >= 0) {
    yaml += fmt::format(", max_wait: {}ms", rule.max_wait / 1000);
  }
  return "{" + yaml + "}";
}

}  // namespace

std::string to_yaml(const std::vector<ModelRule>& rules) {
  std::string yaml = "rules:\n";
  for (int number = 0; const ModelRule& rule : rules)
    yaml += fmt::format("- {}\n", rule_as_yaml(rule, fmt::format("r{}", number++)));
  return yaml;
}

}  // namespace sluice::test
