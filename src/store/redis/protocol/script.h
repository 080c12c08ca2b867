#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "store/redis/protocol/wire.h"

namespace sluice::detail {

/// A file of lua/, by its name without the ending. Embedded by cmake/script.cmake.
std::string_view lua_file(std::string_view name);

/// What a batch needs of the script. Redis builds every function of a script anew in each call, so
/// a script with nothing else in it is the cheapest.
struct ScriptShape {
  /// Each has one bit for each number.
  std::uint16_t algorithms = 0;
  std::uint16_t verbs = 0;
  /// For lua/lone.lua, which takes no program.
  bool lone = false;
  bool cross_slot = false;
  /// Whether the Redis user is allowed GET.
  bool may_get = false;

  void add(Algorithm algorithm) { algorithms |= bit(algorithm); }
  void add(WireVerb verb) { verbs |= bit(verb); }
  [[nodiscard]] bool has(Algorithm algorithm) const { return (algorithms & bit(algorithm)) != 0; }
  [[nodiscard]] bool has(WireVerb verb) const { return (verbs & bit(verb)) != 0; }
  friend auto operator<=>(const ScriptShape&, const ScriptShape&) = default;

 private:
  static std::uint16_t bit(auto number) {
    return static_cast<std::uint16_t>(1U << static_cast<unsigned>(number));
  }
};

struct Script {
  std::string source;
  std::string sha;
};

/// Makes the scripts of one store, and keeps them.
class Scripts {
 public:
  /// Redis keeps every script that it is sent. Past this many, a new shape gets the script that has
  /// all the algorithms and verbs.
  static constexpr std::size_t kMostShapes = 64;

  /// An empty `clock` means Redis's own.
  explicit Scripts(std::string_view clock);

  /// Stays valid as long as this does.
  const Script& of(ScriptShape shape);
  [[nodiscard]] const std::string& news() const { return news_; }
  [[nodiscard]] const std::string& amend() const { return amend_; }
  [[nodiscard]] std::string probe(bool cross_slot) const;

 private:
  std::string clock_;
  std::string news_;
  std::string amend_;
  std::map<ScriptShape, Script> made_;
};

}  // namespace sluice::detail
