#include "server/monitor/monitor.h"

#include <fmt/format.h>

#include <algorithm>

#include "rules/keys.h"
#include "rules/long_values.h"
#include "server/common/limit_headers.h"

namespace sluice::server {

Monitor::Monitor()
    : decisions_(
          counter("sluice_decisions_total", "Requests that matched a rule, by what came of them.")),
      shadow_denials_(
          counter("sluice_shadow_denials_total", "Requests that a shadow rule would have denied.")),
      near_limit_(
          counter("sluice_near_limit_total", "Admissions that left under a fifth of the limit.")),
      reloads_(
          counter("sluice_reloads_total", "Reloads of the rules or of Envoy's configuration.")),
      upstream_replies_(counter("sluice_upstream_responses_total",
                                "Calls that the proxy made, by the upstream's status.")),
      unmatched_(
          counter("sluice_unmatched_requests_total", "Requests that matched no rule.").series()),
      degraded_(
          counter("sluice_degraded_decisions_total", "Requests that a failure policy answered.")
              .series()),
      latency_(histogram(
          "sluice_decision_duration_seconds", "Time to the store's answer, without waiting.",
          {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1})),
      batch_size_(histogram("sluice_redis_batch_size", "Calls in each command to Redis.",
                            {1, 2, 4, 8, 16, 32, 64, 128, 256})),
      waiters_(gauge("sluice_waiters", "Callers that are being held.")),
      breaker_open_(gauge("sluice_redis_breaker_open",
                          "1 while Redis, or a part of a cluster, is taken to be down.")),
      instances_(gauge("sluice_instances", "Instances last seen sharing the store.")),
      memory_keys_(gauge("sluice_memory_keys", "Counters in this process's memory.")),
      max_memory_keys_(gauge("sluice_memory_max_keys", "The most counters that memory may hold.")),
      memory_refusals_(
          counter("sluice_memory_full_total", "Requests refused because memory was full.")
              .series()),
      unrecorded_(gauge("sluice_outage_records_pending",
                        "Records of what an outage admitted that Redis has yet to get.")),
      never_recorded_(counter("sluice_outage_records_lost_total",
                              "Admissions of an outage that will not be recorded in Redis.")
                          .series()),
      stale_config_(gauge("sluice_config_stale",
                          "1 while the files on disk are refused and older ones are in force.")),
      overrides_(gauge("sluice_stored_overrides", "Stored overrides that this instance knows.")),
      bans_(gauge("sluice_bans", "Bans that this instance knows.")),
      lost_log_lines_(counter("sluice_log_lines_lost_total",
                              "Lines dropped because the log was not read in time.")
                          .series()),
      failovers_(counter("sluice_upstream_failovers_total",
                         "Calls that went to a second upstream after the first refused them.")
                     .series()),
      unmetered_(counter("sluice_unmetered_calls_total",
                         "Calls under a token or money rule whose usage or price was not known.")
                     .series()),
      lost_usage_lines_(counter("sluice_usage_log_dropped_total",
                                "Lines that could not be written to the usage log.")
                            .series()) {
  Counters& requests = counter("sluice_requests_total", "Requests decided, by reason.");
  for (int reason = 0; reason <= static_cast<int>(Reason::blocked); ++reason) {
    requests_.push_back(
        &requests.series({{"reason", std::string(to_string(static_cast<Reason>(reason)))}}));
  }
  for (const char* result : {"ok", "failed"}) reloads_.series({{"result", result}});
  add_incident_counters();
  detail::LongValues::of_process().start_remembering();
}

void Monitor::add_incident_counters() {
  using enum Incident;
  Counters& unauthorized =
      counter("sluice_unauthorized_requests_total", "Requests with a bad or missing credential.");
  const auto plain = [this](const char* name, const char* help) {
    return &counter(name, help).series();
  };
  incidents_ = {
      {bad_credential_at_hook, &unauthorized.series({{"via", "auth"}})},
      {bad_credential_at_proxy, &unauthorized.series({{"via", "proxy"}})},
      {bad_token, &unauthorized.series({{"via", "api"}})},
      {unreadable_address,
       plain("sluice_unreadable_addresses_total",
             "Requests whose forwarded address could not be read, and so counted as a proxy's.")},
      {unusable_request,
       plain("sluice_unusable_requests_total",
             "Requests at the hook or from Envoy to which the rules could not be applied.")},
      {failed_key_fetch, plain("sluice_jwks_failures_total", "Failed fetches of jwks_url.")}};
}

Monitor::Counters& Monitor::counter(const char* name, const char* help) {
  return registry_.add<metrics::Counter>(name, help);
}

metrics::Gauge& Monitor::gauge(const char* name, const char* help) {
  return registry_.add<metrics::Gauge>(name, help).series();
}

metrics::Histogram& Monitor::histogram(const char* name, const char* help,
                                       const std::vector<double>& bounds) {
  return registry_.add<metrics::Histogram>(name, help).series({}, bounds);
}

Monitor::RuleCounters& Monitor::counters_of(const std::string& rule) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = rules_.find(rule); found != rules_.end()) return found->second;
  }
  constexpr std::size_t kMostRules = 5000;
  const std::scoped_lock lock(mutex_);
  const std::string name = rules_.size() < kMostRules ? rule : "(other)";
  const auto outcome = [&](const char* label) -> metrics::Counter& {
    return decisions_.series({{"rule", name}, {"outcome", label}});
  };
  return rules_
      .try_emplace(name, RuleCounters{.admitted = outcome("admitted"),
                                      .denied = outcome("denied"),
                                      .other = outcome("other"),
                                      .shadow_denials = shadow_denials_.series({{"rule", name}}),
                                      .near_limit = near_limit_.series({{"rule", name}})})
      .first->second;
}

void Monitor::on_decision(const detail::Checks& checks, const Decision& decision,
                          detail::Micros latency) {
  requests_.at(static_cast<std::size_t>(decision.reason()))->add();
  if (decision.degraded()) degraded_.add();
  if (checks.empty()) {
    // A ban comes before the rules.
    if (decision.reason() != Reason::blocked) unmatched_.add();
    return;
  }
  latency_.observe(static_cast<double>(latency) / detail::kSecond);
  for (std::size_t i = 0; i < std::min(checks.size(), decision.limits().size()); ++i)
    count_rule(checks[i], decision.limits()[i], decision);
}

void Monitor::count_rule(const detail::Check& check, const LimitStatus& limit,
                         const Decision& decision) {
  const RuleCounters& counters = counters_of(limit.name());
  if (check.claim.adapts() && rules_decided(decision)) limits_in_force_.note(check, limit.limit());
  const bool over = !limit.allowed() && rules_decided(decision);
  if (decision.allowed()) {
    counters.admitted.add();
    const detail::Quota& quota = check.claim.quota;
    const detail::Amount whole =
        quota.algorithm == detail::Algorithm::leaky_bucket ? quota.depth : quota.capacity();
    if (!over && limit.remaining() * 5 < whole) counters.near_limit.add();
  } else {
    (over && !limit.shadow() ? counters.denied : counters.other).add();
  }
  if (!over) return;
  if (limit.shadow()) counters.shadow_denials.add();
  const std::string_view key = detail::values_of(check.key);
  denied_keys.add(limit.name(), check.key);
  if (const std::int64_t count = (limit.shadow() ? shadow_sampler_ : denial_sampler_).count();
      count > 0) {
    log(LogLevel::info, limit.shadow() ? "would be denied" : "denied",
        {{"rule", limit.name()},
         {"key", key},
         {"cost", fmt::to_string(check.claim.cost)},
         {"limit", fmt::to_string(limit.limit())},
         {"stands_for", fmt::to_string(count)}});
  }
}

void Monitor::on_upstream_reply(const std::string& upstream, int status) {
  metrics::Labels labels = {{"status", status == 0 ? "none" : fmt::to_string(status)}};
  if (!upstream.empty()) labels.emplace("upstream", upstream);
  upstream_replies_.series(labels).add();
}

void Monitor::on_unmetered(std::string_view path, std::string_view cause) {
  unmetered_.add();
  if (const std::int64_t count = unmetered_sampler_.count(); count > 0) {
    log(LogLevel::warning, "a call went unmetered",
        {{"path", path}, {"cause", cause}, {"stands_for", fmt::to_string(count)}});
  }
}

void Monitor::on_reload(const std::string& flag, const std::string& error) {
  reloads_.series({{"result", error.empty() ? "ok" : "failed"}}).add();
  const std::scoped_lock lock(mutex_);
  reload_errors_[flag] = error;
}

Monitor::Totals Monitor::totals() const {
  Totals totals{.unmatched = unmatched_.value(), .degraded = degraded_.value()};
  for (const metrics::Counter* requests : requests_) totals.requests.push_back(requests->value());
  return totals;
}

std::vector<std::string> Monitor::reload_errors() const {
  std::vector<std::string> errors;
  const std::shared_lock lock(mutex_);
  for (const auto& [flag, error] : reload_errors_) {
    if (!error.empty()) errors.push_back(error);
  }
  return errors;
}

std::vector<std::string> Monitor::rule_names() const {
  const std::shared_lock lock(mutex_);
  std::vector<std::string> names;
  names.reserve(rules_.size());
  for (const auto& [name, counters] : rules_) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

std::string Monitor::metrics(const detail::LimiterState& state, const std::vector<Rule>& rules) {
  // A series that starts at zero lets rate() see its first event.
  for (const Rule& rule : rules) counters_of(rule.name());
  limits_in_force_.drop_stale();
  waiters_.set(state.waiters);
  breaker_open_.set(state.ready ? 0 : 1);
  instances_.set(state.instances);
  memory_keys_.set(state.memory_keys);
  max_memory_keys_.set(state.max_memory_keys);
  unrecorded_.set(state.unrecorded);
  overrides_.set(state.overrides);
  bans_.set(state.bans);
  memory_refusals_.raise_to(state.memory_refusals);
  never_recorded_.raise_to(state.never_recorded);
  lost_log_lines_.raise_to(lost_log_lines());
  for (const auto& [incident, total] : incidents_) total->raise_to(count_of(incident));
  stale_config_.set(reload_errors().empty() ? 0 : 1);
  return registry_.text();
}

}  // namespace sluice::server
