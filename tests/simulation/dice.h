#pragma once

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <random>
#include <string>

namespace sluice::simulation {

/// Avoids the standard distributions, whose results differ between libraries.
class Dice {
 public:
  explicit Dice(std::uint32_t seed) : random_(seed) {}

  /// Both ends are included.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least +
           static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(most - least + 1));
  }
  std::size_t index(std::size_t count) { return random_() % count; }
  bool percent(std::int64_t chance) { return between(0, 99) < chance; }
  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[index(values.size())];
  }

 private:
  std::mt19937_64 random_;
};

inline std::uint32_t number_from_environment(const char* name, std::uint32_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no other thread yet
  return text != nullptr ? static_cast<std::uint32_t>(std::stoul(text)) : otherwise;
}

}  // namespace sluice::simulation
