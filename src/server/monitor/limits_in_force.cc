#include "server/monitor/limits_in_force.h"

#include "rules/keys.h"

namespace sluice::server {
namespace {

metrics::Labels labels_of(const std::pair<std::string, std::string>& rule_and_key) {
  return {{"rule", rule_and_key.first}, {"key", rule_and_key.second}};
}

}  // namespace

LimitsInForce::LimitsInForce(metrics::Registry& registry)
    : family_(registry.add<metrics::Gauge>(
          "sluice_limit_in_force",
          "The limit of a rule that adapts, at its latest decision here.")) {}

void LimitsInForce::note(const detail::Check& check, detail::Amount limit) {
  // A client with its own key for the upstream has a limit of its own.
  if (!check.claim.sharing->adapt.value_or(detail::Adapting()).account.empty()) return;
  const std::pair name(check.label.name, std::string(detail::values_of(check.key)));
  const std::scoped_lock lock(mutex_);
  if (series_.size() >= kMostSeries && !series_.contains(name)) return;
  Series& series = series_[name];
  if (series.gauge == nullptr) series.gauge = &family_.series(labels_of(name));
  series.gauge->set(limit);
  series.limit = limit;
  series.seen = std::chrono::steady_clock::now();
}

std::optional<detail::Amount> LimitsInForce::of(const std::string& rule) {
  drop_stale();
  const std::scoped_lock lock(mutex_);
  const auto found = series_.find({rule, ""});
  return found == series_.end() ? std::nullopt : std::optional(found->second.limit);
}

void LimitsInForce::drop_stale() {
  const auto oldest = std::chrono::steady_clock::now() - kKeptFor;
  const std::scoped_lock lock(mutex_);
  std::erase_if(series_, [&](const auto& entry) {
    const bool is_stale = entry.second.seen < oldest;
    if (is_stale) family_.remove(labels_of(entry.first));
    return is_stale;
  });
}

}  // namespace sluice::server
