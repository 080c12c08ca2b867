#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "tests/conformance/players.h"

namespace sluice::test {
namespace {

using Flavour = History::Flavour;

/// Random histories on the C++ algorithms, the Lua script, the module and the model.
/// SLUICE_TEST_HISTORIES sets how many of each flavour.
class HistoriesOnMemoryRedisAndModel : public testing::Test {
 protected:
  void check(Flavour flavour) {
    const char* wanted = std::getenv("SLUICE_TEST_HISTORIES");  // NOLINT(concurrency-mt-unsafe)
    const std::uint64_t count = wanted != nullptr ? std::stoull(wanted) : 150;
    for (std::uint64_t seed = 1; seed <= count; ++seed) {
      const History history = History::random(seed, flavour);
      if (difference(history, flavour).empty()) continue;
      const History small = shrunk(history, flavour);
      FAIL() << "seed " << seed << ":\n" << small.to_string() << difference(small, flavour);
    }
    // A model that gave up early everywhere would agree with anything.
    if (flavour != Flavour::everything) {
      EXPECT_GT(answers_modelled_, 50 * count);
    }
  }

 private:
  static std::string compare(const Transcript& memory, const Transcript& other, const char* name) {
    const auto [ours, theirs] = std::ranges::mismatch(memory, other);
    if (theirs == other.end()) return "";
    return "memory: " + (ours == memory.end() ? "nothing" : *ours) + "\n" + name + ": " + *theirs;
  }

  std::string difference(const History& history, Flavour flavour) {
    const Transcript memory = play(history, memory_);
    std::string found = compare(memory, play(history, redis_), "redis");
    found += compare(memory, play(history, module_), "module");
    found += stored_difference();
    if (!found.empty() || flavour == Flavour::everything) return found;
    const Transcript model = play_on_model(history);
    answers_modelled_ += model.size();
    return compare(memory, model, "model");
  }

  /// Every counter, byte for byte, with its expiry. Records have random names, and the notes of
  /// limits are written in the background.
  static std::string stored(RedisServer& redis) {
    std::vector<std::string> keys = redis.keys();
    std::ranges::sort(keys);
    std::string all;
    for (const std::string& key : keys) {
      if (key.find("}#") != std::string::npos || key.ends_with("#limit")) continue;
      const bool text = redis.call({"TYPE", key}) == "string";
      const auto value = redis.list(text ? Arguments{"GET", key}
                                         : Arguments{"ZRANGE", key, "0", "-1", "WITHSCORES"});
      all += key + testing::PrintToString(value) + redis.call({"PEXPIRETIME", key}) + "\n";
    }
    return all;
  }

  std::string stored_difference() {
    const std::string script = stored(redis_.redis());
    const std::string module = stored(module_.redis());
    return script == module ? "" : "the script stored\n" + script + "the module stored\n" + module;
  }

  History shrunk(History history, Flavour flavour) {
    for (std::size_t i = history.steps.size(); i-- > 0;) {
      History shorter = history;
      shorter.steps.erase(shorter.steps.begin() + static_cast<std::ptrdiff_t>(i));
      if (!difference(shorter, flavour).empty()) history = shorter;
    }
    return history;
  }

  TimedStore memory_{StoreKind::memory};
  TimedStore redis_{StoreKind::redis};
  TimedStore module_{StoreKind::module};
  std::size_t answers_modelled_ = 0;
};

TEST_F(HistoriesOnMemoryRedisAndModel, WithAClockThatRunsBackwards) {
  check(Flavour::backward_clock);
}
TEST_F(HistoriesOnMemoryRedisAndModel, WithTicketsAndIds) { check(Flavour::accounting); }
TEST_F(HistoriesOnMemoryRedisAndModel, WithBothOnTheStoresAlone) { check(Flavour::everything); }

}  // namespace
}  // namespace sluice::test
