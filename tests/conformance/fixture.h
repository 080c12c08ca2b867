#pragma once

#include <gmock/gmock.h>

#include <optional>

#include "tests/support/timed_store.h"

namespace sluice {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name
inline void PrintTo(Reason reason, std::ostream* out) { *out << to_string(reason); }

}  // namespace sluice

namespace sluice::test {

using namespace std::chrono_literals;

/// One rule of each rate algorithm. The leaky bucket's queue lets `limit` requests pass at once.
inline std::vector<Rule> each_algorithm(std::int64_t limit, std::chrono::milliseconds window) {
  return {Rule::fixed_window("fixed", limit, window),
          Rule::sliding_log("log", limit, window),
          Rule::sliding_window("sliding", limit, window),
          Rule::weighted_window("weighted", limit, window),
          Rule::token_bucket("token", limit, window),
          Rule::leaky_bucket("leaky", limit, window).queue(std::max<std::int64_t>(0, limit - 1))};
}

inline AcquireOptions unheld() { return AcquireOptions().hold(false); }

/// Runs each test on both stores, on a manual clock.
class Conformance : public testing::TestWithParam<StoreKind> {
 protected:
  /// Starts a limiter on the same store, as a reload or another instance would.
  void use(const std::vector<Rule>& rules, const LimiterOptions& options = {}) {
    limiter = Limiter(timed.store(), rules, options);
  }
  /// Empties the store first, and names the rule in failures.
  void use_alone(const Rule& rule) {
    timed.clear();
    use({rule});
    trace_.emplace(__FILE__, __LINE__, "rule " + rule.name());
  }

  void at(std::chrono::microseconds since_start) { timed.set(TimedStore::kStart + since_start); }

  Decision ask(const Cost& cost = {}, const Attributes& attributes = {}) {
    return limiter.acquire(attributes, cost, unheld());
  }
  bool passes(const Cost& cost = {}, const Attributes& attributes = {}) {
    return ask(cost, attributes).allowed();
  }
  int passed_of(int requests, const Attributes& attributes = {}) {
    int passed = 0;
    for (int i = 0; i < requests; ++i) passed += passes({}, attributes) ? 1 : 0;
    return passed;
  }
  /// Admits a request and returns its detached ticket.
  std::string start(const Cost& cost = {}) {
    Decision decision = ask(cost);
    EXPECT_EQ(decision.reason(), Reason::ok);
    return decision.ticket().detach();
  }
  std::int64_t left(std::size_t rule = 0, const Attributes& attributes = {}) {
    return limiter.peek(attributes).limits().at(rule).remaining();
  }

  TimedStore timed{GetParam()};
  Limiter limiter{std::vector<Rule>()};

 private:
  std::optional<testing::ScopedTrace> trace_;
};

}  // namespace sluice::test
