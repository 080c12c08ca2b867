#include "limiter/decide/local/supply.h"

namespace sluice::detail {

bool Supply::plan_refill(const LocalKeyPtr& key, Micros now, Errands& errands, Micros wanted_by) {
  if (key->is_refilling() || now < key->no_refill_until || closed_ || key->is_replaced)
    return key->is_refilling();
  const Check& check = key->check;
  const std::int64_t instances = context_.store->instances();
  const Amount remaining = key->likely_remaining(now);
  const Amount size = key->stock.next_block(check.claim.quota, check.label.shortcuts.prefetch,
                                            remaining, instances, now);
  if (size <= check.claim.cost || remaining < key->least_block(instances)) return false;

  key->on_order = size;
  const auto oldest = key->waiting.lower_bound(key->least_deadline(context_.timeout, now));
  key->refill_deadline = std::min({now + context_.timeout, wanted_by,
                                   oldest == key->waiting.end() ? wanted_by : oldest->first});
  Acquire block{.checks = {check}};
  block.checks.front().claim.cost = size;
  errands.add([this, operation = make_operation(std::move(block)), deadline = key->refill_deadline,
               order = Order{.key = key, .generation = key->generation, .asked = now}] {
    context_.store->submit(operation, deadline,
                           [this, alive = context_.keep_alive(), order](Result&& result) {
                             on_refill(order, result);
                           });
  });
  return true;
}

void Supply::hand_back(LocalKey& key, const Stock::Blocks& blocks, Errands& errands) const {
  for (const Stock::Block& block : blocks) {
    Refund refund{.checks = {key.check}, .marks = {block.mark}};
    refund.checks.front().claim.cost = block.left;
    errands.add([this, operation = make_operation(std::move(refund))] {
      context_.store->submit_in_background(operation, [alive = context_.keep_alive()](Result&&) {});
    });
    key.forget_denial();
  }
}

void Supply::on_refill(const Order& order, const Result& result) {
  LocalKey& key = *order.key;
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    const Micros now = context_.clock.now();
    const Amount size = std::exchange(key.on_order, 0);
    key.refill_time = now - order.asked;
    if (result.status != Status::ok) {
      key.no_refill_until = now + (100 * kMillisecond);
    } else if (order.generation == key.generation) {
      key.see(result.outcomes.front(), now);
      if (result.admitted) add_block(order, size, result, errands);
    }
    // The store may still have enough for a smaller block.
    if (result.status == Status::ok && !result.admitted) plan_refill(order.key, now, errands);
  }
  errands.run();
  release_waiters(key);
}

void Supply::add_block(const Order& order, Amount size, const Result& result, Errands& errands) {
  LocalKey& key = *order.key;
  const Micros expires =
      key.stock.add(key.check.claim.quota, size, result.outcomes.front(), order.asked, result.now);
  // It expired on the way here. Counting refills as slow keeps requests from waiting for the next.
  if (expires <= context_.clock.now()) key.refill_time = context_.timeout;
  if (closed_ || key.is_replaced) {
    hand_back(key, key.stock.remove_expired(INT64_MAX), errands);
  } else {
    context_.at_if_alive(expires, [this, kept = order.key] { expire(*kept); });
  }
}

void Supply::release_waiters(LocalKey& key) {
  for (std::unique_lock lock(mutex_); !key.waiting.empty(); lock.lock()) {
    auto& [deadline, first] = *key.waiting.begin();
    const Micros now = context_.clock.now();
    if (key.is_refilling() &&
        deadline >= std::max(key.refill_deadline, key.least_deadline(context_.timeout, now)) &&
        key.stock.available(now) < first.cost)
      return;
    auto go_on = std::move(first.go_on);
    key.waiting.erase(key.waiting.begin());
    lock.unlock();
    std::exchange(go_on, nullptr)();
  }
}

void Supply::expire(LocalKey& key) {
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    hand_back(key, key.stock.remove_expired(context_.clock.now()), errands);
  }
  errands.run();
}

}  // namespace sluice::detail
