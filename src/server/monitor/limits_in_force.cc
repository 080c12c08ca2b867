#include "server/monitor/limits_in_force.h"

#include "rules/keys.h"

namespace sluice::server {

LimitsInForce::LimitsInForce(prometheus::Registry& registry)
    : family_(prometheus::BuildGauge()
                  .Name("sluice_limit_in_force")
                  .Help("The limit of a rule that adapts, at its latest decision here.")
                  .Register(registry)) {}

void LimitsInForce::note(const detail::Check& check, detail::Amount limit) {
  // A client with its own key for the upstream has a limit of its own.
  if (!check.claim.sharing->adapt.value_or(detail::Adapting()).account.empty()) return;
  const std::pair name(check.label.name, std::string(detail::values_of(check.key)));
  const std::scoped_lock lock(mutex_);
  if (series_.size() >= kMostSeries && !series_.contains(name)) return;
  Series& series = series_[name];
  if (series.gauge == nullptr)
    series.gauge = &family_.Add({{"rule", name.first}, {"key", name.second}});
  series.gauge->Set(static_cast<double>(limit));
  series.seen = std::chrono::steady_clock::now();
}

void LimitsInForce::drop_stale() {
  const auto oldest = std::chrono::steady_clock::now() - kKeptFor;
  const std::scoped_lock lock(mutex_);
  std::erase_if(series_, [&](const auto& entry) {
    const bool is_stale = entry.second.seen < oldest;
    if (is_stale) family_.Remove(entry.second.gauge);
    return is_stale;
  });
}

}  // namespace sluice::server
