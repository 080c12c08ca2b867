#pragma once

#include <map>
#include <mutex>
#include <string>

#include "limiter/parts.h"
#include "limiter/settings.h"
#include "store/memory/memory_backend.h"

namespace sluice::detail {

/// Applies the rules' failure policies to parts that the store did not answer. Thread-safe.
class Fallback {
 public:
  Fallback(const Backend& store, const LimiterSettings& settings)
      : store_(store), settings_(settings) {}

  /// Decides the part in memory, or leaves it unavailable if a policy denies. With `charging`
  /// false it only looks.
  void decide(Part& part, bool charging);
  /// Takes back what `decide` admitted, and returns the outcomes as they then stand.
  Outcomes give_back(const Part& part);
  /// Answers a settlement or renewal whose ticket was issued here during an outage.
  void use_ticket(Part& part);
  /// Whether Redis may also have issued this ticket, to a call whose reply never came.
  [[nodiscard]] bool has_twin(const Record& ticket);
  /// Runs an operation on the fallback store as it is.
  Result execute(const Operation& operation) { return memory_.execute(operation); }

 private:
  /// What an `allow` rule has let through in the present outage.
  struct Allowance {
    std::uint64_t recoveries = 0;
    Micros began = 0;
    Micros last_asked = 0;
    std::int64_t used = 0;
    bool reported = false;
  };

  [[nodiscard]] Amount share_of(Amount whole) const;
  [[nodiscard]] std::shared_ptr<Operation> localised(const Operation& operation) const;
  bool take_allowances(const Checks& checks, std::int64_t count);
  void note_twin(const Record& ticket);
  void return_allowances(const Checks& checks);

  const Backend& store_;
  const LimiterSettings& settings_;
  MemoryBackend memory_{1'000'000, store_.scheduler()};
  std::mutex mutex_;
  std::map<std::string, Allowance> allowances_;
  ExpiringMap<bool> twins_;
};

}  // namespace sluice::detail
