#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "limiter/decide/context.h"
#include "limiter/decide/verdict.h"

namespace sluice::detail {

/// Writes down, now and then, which limit each key of a rule with `limit_from` has. A counter does
/// not hold its limit, and a usage list has no request to take it from. Thread-safe.
///
/// A note is a fixed window that has used one more than the limit, so it travels in the usual
/// batches, and every release's module can write it.
class LimitNotes {
 public:
  static constexpr std::string_view kSuffix = "#limit";

  explicit LimitNotes(const Context& context) : context_(context) {}

  void note(const Verdict& verdict) {
    const Checks& checks = *verdict.checks;
    for (std::size_t i = 0; i < checks.size(); ++i) {
      if (checks[i].label.takes_limit_from_request && !verdict.degraded && !verdict.earlier)
        note(checks[i], verdict.outcomes[i]);
    }
  }

  /// The check to peek at for the note of the counter with this key.
  static Check reading(std::string_view key);
  static std::optional<Amount> limit_in(const Outcome& read);

 private:
  struct Written {
    std::size_t key_hash = 0;
    Amount limit = 0;
    Micros fresh_until = 0;
  };

  void note(const Check& check, const Outcome& outcome);
  /// Returns false if the same note was written lately.
  bool remember(const Written& note, Micros now);

  const Context& context_;
  std::mutex mutex_;
  /// By hash, in small sets. A note that is pushed out is only written again sooner.
  std::vector<Written> written_;
};

}  // namespace sluice::detail
