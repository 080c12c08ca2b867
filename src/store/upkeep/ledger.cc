#include "store/upkeep/ledger.h"

namespace sluice::detail {

bool Ledger::add_to_sums(const Checks& checks, const TimedAmounts& charges, Micros now) {
  bool had_room = true;
  for (std::size_t i = 0; i < checks.size(); ++i) {
    // A lease that is recorded without its ticket could never be freed.
    if (checks[i].is_lease() || charges[i].amount == 0 || charges[i].until <= now) continue;
    const auto account = accounts_.try_emplace(checks[i].key).first;
    std::unique_ptr<Sum>& sum = account->second.sum;
    if (!sum && sums_ >= kMostSums) {
      close_if_empty(account);
      had_room = false;
      continue;
    }
    if (!sum) {
      sum = std::make_unique<Sum>(checks[i]);
      ++sums_;
    }
    sum->check.claim = checks[i].claim;
    sum->charges.add(charges[i], now);
  }
  return had_room;
}

void Ledger::subtract_from_sum(const Check& check) {
  const auto account = accounts_.find(check.key);
  if (account != accounts_.end() && account->second.sum)
    account->second.sum->charges.subtract(check.claim.cost);
}

bool Ledger::make_room_for_debt(Micros now) {
  return debts_.size() < kMostDebts || (!final_.empty() && fold(*final_.begin(), now));
}

Ledger::Number Ledger::add(Debt debt) {
  const Debt& kept = debts_.emplace(++last_number_, std::move(debt)).first->second;
  by_origin_[kept.origin()] = last_number_;
  if (const auto& ticket = kept.acquire().ticket) by_ticket_.emplace(ticket->key, last_number_);
  return last_number_;
}

void Ledger::make_due(Number number) {
  for (const Check& check : debts_.at(number).acquire().checks)
    accounts_[check.key].due.insert(number);
}

void Ledger::make_not_due(Number number) {
  final_.erase(number);
  for (const Check& check : debts_.at(number).acquire().checks) {
    const auto account = accounts_.find(check.key);
    if (account == accounts_.end()) continue;
    account->second.due.erase(number);
    close_if_empty(account);
  }
}

void Ledger::note_final(Number number) { final_.insert(number); }

void Ledger::remove(Number number) {
  make_not_due(number);
  const Debt& debt = debts_.at(number);
  by_origin_.erase(debt.origin());
  if (const auto& ticket = debt.acquire().ticket) by_ticket_.erase(ticket->key);
  debts_.erase(number);
}

bool Ledger::fold(Number number, Micros now) {
  const Debt& debt = debts_.at(number);
  const bool had_room = add_to_sums(debt.acquire().checks, debt.charges(), now);
  remove(number);
  return had_room;
}

bool Ledger::thin_out(const std::string& key, std::size_t most, Micros now) {
  const auto account = accounts_.find(key);
  if (account == accounts_.end() || account->second.due.size() <= most || final_.empty())
    return true;
  std::vector<Number> oldest;
  const std::set<Number>& due = account->second.due;
  std::set_intersection(due.begin(), std::prev(due.end(), static_cast<std::ptrdiff_t>(most)),
                        final_.begin(), final_.end(), std::back_inserter(oldest));
  bool had_room = true;
  for (const Number number : oldest) had_room = fold(number, now) && had_room;
  return had_room;
}

Debt* Ledger::find(Number number) {
  const auto found = debts_.find(number);
  return found == debts_.end() ? nullptr : &found->second;
}

std::optional<Ledger::Number> Ledger::find_ticket(const std::string& key) const {
  const auto found = by_ticket_.find(key);
  return found == by_ticket_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Ledger::Number> Ledger::find_origin(const Operation& operation) const {
  const auto found = by_origin_.find(&operation);
  return found == by_origin_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Ledger::Number> Ledger::take_due(const std::string& key, std::size_t most, Micros now) {
  std::vector<Number> taken;
  const auto account = accounts_.find(key);
  if (account == accounts_.end()) return taken;
  // Sums that the store keeps failing to record pile up as debts, so those have a bound too.
  if (account->second.sum && debts_.size() < kMostDebts + kMostSums) {
    const std::unique_ptr<Sum> sum = std::move(account->second.sum);
    --sums_;
    const TimedAmount total = sum->charges.total(now);
    sum->check.claim.cost = total.amount;
    taken.push_back(add(Debt(make_operation(Acquire{.checks = {sum->check}}), {total}, {}, now)));
  }
  const std::set<Number>& due = account->second.due;
  for (auto next = due.begin(); next != due.end() && taken.size() < most; ++next)
    taken.push_back(*next);
  for (const Number number : taken) make_not_due(number);
  return taken;
}

std::string Ledger::key_after(const std::string& key) const {
  if (accounts_.empty()) return "";
  const auto next = accounts_.upper_bound(key);
  return (next != accounts_.end() ? next : accounts_.begin())->first;
}

void Ledger::tidy(const std::string& key, Micros now) {
  const auto account = accounts_.find(key);
  std::unique_ptr<Sum>& sum = account->second.sum;
  if (!sum || sum->charges.total(now).amount > 0) return;
  sum.reset();
  --sums_;
  close_if_empty(account);
}

void Ledger::close_if_empty(Accounts::iterator account) {
  if (!account->second.sum && account->second.due.empty()) accounts_.erase(account);
}

}  // namespace sluice::detail
