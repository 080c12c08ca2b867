#include "server/monitor/denied_keys.h"

#include <utility>

#include "algorithms/arithmetic.h"
#include "support/scheduler.h"

namespace sluice::server {

void DeniedKeys::add(std::string_view rule, std::string_view key) {
  // A key is escaped, so it has no space.
  const std::string both = std::string(rule).append(" ").append(key);
  const std::scoped_lock lock(mutex_);
  age();
  present_.add(both);
}

std::vector<DeniedKeys::Entry> DeniedKeys::top(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  age();
  detail::TopKeys all = earlier_;
  all.merge(present_);
  std::vector<Entry> entries;
  for (const auto& [both, denials] : all.top(count)) {
    const std::size_t space = both.rfind(' ');
    entries.push_back(
        {.rule = both.substr(0, space), .key = both.substr(space + 1), .denials = denials});
  }
  return entries;
}

void DeniedKeys::age() {
  const std::int64_t period = detail::steady_micros() / (300 * detail::kSecond);
  if (period == period_) return;
  earlier_ = period == period_ + 1 ? std::move(present_) : detail::TopKeys(kCapacity);
  present_ = detail::TopKeys(kCapacity);
  period_ = period;
}

}  // namespace sluice::server
