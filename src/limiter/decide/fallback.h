#pragma once

#include <atomic>

#include "limiter/decide/allowances.h"
#include "limiter/decide/local_counters.h"
#include "limiter/decide/parts.h"
#include "limiter/decide/take_backs.h"

namespace sluice::detail {

class Arrears;

/// Applies the rules' failure policies to parts that the store did not answer, and has what they
/// admit recorded when the store is back. Thread-safe.
class Fallback {
 public:
  explicit Fallback(const Context& context);

  /// Decides the part in memory, or leaves it unavailable if a policy denies. Unless `may_charge`,
  /// it only looks.
  void decide(Part& part, bool may_charge);
  /// For a part that `decide` admitted.
  void take_back(const Part& part, CheckFilter wanted);
  void reset(const Check& check);
  /// Answers a settlement or renewal whose ticket was issued here during an outage.
  void use_ticket(Part& part);

  /// Warns, once, if a local share would be the whole limit only because the instances are unknown.
  void warn_of_unknown_share();
  [[nodiscard]] Occupancy occupancy() { return memory_.occupancy(); }

 private:
  [[nodiscard]] bool spares_room(const Check& local) const;
  void owe(const Part& part, const Result& local_result);
  [[nodiscard]] Micros span_of_charge(const Check& local, Amount cost,
                                      const Outcome& outcome) const;

  const Context& context_;
  /// Null if the store is never away.
  Arrears* const arrears_;
  LocalCounters counters_{context_};
  MemoryBackend& memory_ = counters_.memory();
  TakeBacks take_backs_{context_, memory_};
  Allowances allowances_{context_};
  std::atomic_flag has_warned_of_share_;
};

}  // namespace sluice::detail
