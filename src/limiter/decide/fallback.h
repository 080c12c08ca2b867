#pragma once

#include <map>
#include <mutex>
#include <string>

#include "limiter/decide/parts.h"
#include "limiter/decide/take_backs.h"
#include "store/memory/memory_backend.h"

namespace sluice::detail {

/// Applies the rules' failure policies to parts that the store did not answer. Thread-safe.
class Fallback {
 public:
  explicit Fallback(const Context& context) : context_(context) {}

  /// Decides the part in memory, or leaves it unavailable if a policy denies. Unless `may_charge`,
  /// it only looks.
  void decide(Part& part, bool may_charge);
  /// For an operation as `decide` left it in its part.
  void take_back(const Acquire& acquire, const Outcomes& outcomes, CheckFilter wanted);
  void reset(const Check& check);
  /// Answers a settlement or renewal whose ticket was issued here during an outage.
  void use_ticket(Part& part);
  /// Whether the store may also have issued this ticket, to a call whose reply never came.
  [[nodiscard]] bool may_be_in_store(const std::string& ticket_key);

 private:
  /// What a rule with `on_failure: allow` has let through in the present outage.
  struct Allowance {
    std::uint64_t recoveries = 0;
    Micros began = 0;
    Micros last_asked = 0;
    std::int64_t used = 0;
    bool reported = false;
  };

  [[nodiscard]] Amount share_of(Amount whole) const;
  /// Gives each check this instance's share of its quota.
  [[nodiscard]] Checks localised(Checks checks) const;
  bool take_allowances(const Checks& checks, std::int64_t count);
  void return_allowances(const Checks& checks);
  void note_doubt(const Record& ticket);

  const Context& context_;
  MemoryBackend memory_{1'000'000, context_.store->scheduler()};
  TakeBacks take_backs_{context_, memory_};
  std::mutex mutex_;
  std::map<std::string, Allowance> allowances_;
  ExpiringMap<bool> tickets_in_doubt_;
};

}  // namespace sluice::detail
