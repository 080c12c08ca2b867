#include "rules/past_overrides.h"

#include <algorithm>

namespace sluice::detail {

void PastOverrides::remember(const RuleSet& outgoing) {
  const std::scoped_lock lock(mutex_);
  auto before = std::exchange(orders_by_rule_, {});
  for (const CompiledRule& rule : outgoing.rules()) {
    Order order;
    for (const CompiledRule::Variant& variant : rule.variants()) order.push_back(variant.identity);
    std::ranges::rotate(order, order.begin() + 1);

    std::deque<Order>& orders = orders_by_rule_[rule.spec().name];
    orders = std::move(before[rule.spec().name]);
    std::erase(orders, order);
    orders.push_back(std::move(order));
    if (orders.size() > kMostOrders) orders.pop_front();
  }
}

absl::flat_hash_set<std::int64_t> PastOverrides::tried_before(const Check& check) const {
  const std::scoped_lock lock(mutex_);
  absl::flat_hash_set<std::int64_t> tried;
  const auto found = orders_by_rule_.find(check.label.name);
  if (found == orders_by_rule_.end()) return tried;
  for (const Order& order : found->second) {
    const auto own = std::ranges::find(order, check.label.variant);
    if (own == order.end()) continue;
    std::ranges::transform(order.begin(), own, std::inserter(tried, tried.end()), conditions_in);
    break;
  }
  return tried;
}

}  // namespace sluice::detail
