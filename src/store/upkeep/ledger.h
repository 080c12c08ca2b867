#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <set>

#include "store/upkeep/debt.h"

namespace sluice::detail {

/// The bounded books of what a remote store has yet to record, by counter. Plain admissions are
/// added up into one sum for each counter. Those with a ticket or an id are kept one by one, as
/// debts.
class Ledger {
 public:
  /// Names a debt. Later ones have higher numbers.
  using Number = std::uint64_t;

  static constexpr std::size_t kMostSums = 100'000;
  static constexpr std::size_t kMostDebts = 20'000;

  /// False if there was no room for one of the charges.
  bool add_to_sums(const Checks& checks, const TimedAmounts& charges, Micros now);
  void subtract_from_sum(const Check& check);

  /// May turn an older debt into sums. False if there is no room all the same.
  bool make_room_for_debt(Micros now);
  /// The debt is not due until `make_due` is called.
  Number add(Debt debt);
  void make_due(Number number);
  /// Lets the debt be folded when there are too many. It must not be while it is being sent.
  void note_final(Number number);
  void make_not_due(Number number);
  void remove(Number number);
  /// Removes the debt, and adds its charges to the sums.
  bool fold(Number number, Micros now);

  /// Folds a counter's oldest debts, as far as they allow it, until `most` are due.
  bool thin_out(const std::string& key, std::size_t most, Micros now);

  [[nodiscard]] Debt* find(Number number);
  [[nodiscard]] std::optional<Number> find_ticket(const std::string& key) const;
  [[nodiscard]] std::optional<Number> find_origin(const Operation& operation) const;

  /// Up to `most` of a counter's debts, its sum first, which are then no longer due.
  std::vector<Number> take_due(const std::string& key, std::size_t most, Micros now);
  [[nodiscard]] bool has_due(const std::string& key) const { return accounts_.contains(key); }
  /// The first counter after this one that has something due, in a circle. Empty if none has.
  [[nodiscard]] std::string key_after(const std::string& key) const;
  /// Frees a counter's sum if it can no longer affect an answer.
  void tidy(const std::string& key, Micros now);

  [[nodiscard]] std::size_t counters_due() const { return accounts_.size(); }
  [[nodiscard]] std::size_t size() const { return sums_ + debts_.size(); }

 private:
  struct Sum {
    Check check;
    FadingSum charges;
  };
  struct Account {
    std::unique_ptr<Sum> sum;
    std::set<Number> due;
  };
  using Accounts = std::map<std::string, Account>;

  void close_if_empty(Accounts::iterator account);

  Accounts accounts_;
  std::size_t sums_ = 0;
  std::map<Number, Debt> debts_;
  std::set<Number> final_;
  absl::flat_hash_map<std::string_view, Number> by_ticket_;
  absl::flat_hash_map<const Operation*, Number> by_origin_;
  Number last_number_ = 0;
};

}  // namespace sluice::detail
