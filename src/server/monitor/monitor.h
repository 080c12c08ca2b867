#pragma once

#include <absl/container/node_hash_map.h>

#include <map>
#include <shared_mutex>
#include <string>

#include "limiter/server_api.h"
#include "server/log/incidents.h"
#include "server/log/log.h"
#include "server/monitor/denied_keys.h"
#include "server/monitor/limits_in_force.h"
#include "server/monitor/metrics.h"

namespace sluice::server {

/// Counts what this instance decides, and logs a sample of its denials. Thread-safe.
class Monitor final : public detail::Observer {
 public:
  struct RuleCounters {
    metrics::Counter& admitted;
    metrics::Counter& denied;
    /// Turned away by another rule, or for a reason that is no rule's.
    metrics::Counter& other;
    metrics::Counter& shadow_denials;
    metrics::Counter& near_limit;
  };

  Monitor();

  void on_decision(const detail::Checks& checks, const Decision& decision,
                   detail::Micros latency) override;
  void on_batch(std::size_t calls) override { batch_size_.observe(static_cast<double>(calls)); }
  /// 0 stands for a call that got no reply. The upstream of --upstream has no name.
  void on_upstream_reply(const std::string& upstream, int status);
  void on_failover() { failovers_.add(); }
  /// A call under a token or money rule was charged less than it may have used.
  void on_unmetered(std::string_view path, std::string_view cause);
  void on_usage_lines_dropped(std::size_t lines) { lost_usage_lines_.add(lines); }
  /// `error` is empty if the reload worked.
  void on_reload(const std::string& flag, const std::string& error);

  /// In Prometheus's text format.
  std::string metrics(const detail::LimiterState& state, const std::vector<Rule>& rules);
  /// Starts them at zero, if they are new.
  RuleCounters& counters_of(const std::string& rule);
  /// The names of the rules that have counters, in order.
  std::vector<std::string> rule_names() const;
  struct Totals {
    /// By Reason.
    std::vector<std::uint64_t> requests;
    std::uint64_t unmatched = 0;
    std::uint64_t degraded = 0;
  };
  Totals totals() const;
  std::optional<detail::Amount> limit_in_force(const std::string& rule) {
    return limits_in_force_.of(rule);
  }
  /// Why the files now on disk are not in force.
  std::vector<std::string> reload_errors() const;

  DeniedKeys denied_keys;

 private:
  using Counters = metrics::Family<metrics::Counter>;

  Counters& counter(const char* name, const char* help);
  metrics::Gauge& gauge(const char* name, const char* help);
  metrics::Histogram& histogram(const char* name, const char* help,
                                const std::vector<double>& bounds);
  void add_incident_counters();
  void count_rule(const detail::Check& check, const LimitStatus& limit, const Decision& decision);

  metrics::Registry registry_;
  Counters& decisions_;
  Counters& shadow_denials_;
  Counters& near_limit_;
  Counters& reloads_;
  Counters& upstream_replies_;
  LimitsInForce limits_in_force_{registry_};
  /// By Reason.
  std::vector<metrics::Counter*> requests_;
  metrics::Counter& unmatched_;
  metrics::Counter& degraded_;
  metrics::Histogram& latency_;
  metrics::Histogram& batch_size_;
  metrics::Gauge& waiters_;
  metrics::Gauge& breaker_open_;
  metrics::Gauge& instances_;
  metrics::Gauge& memory_keys_;
  metrics::Gauge& max_memory_keys_;
  metrics::Counter& memory_refusals_;
  metrics::Gauge& unrecorded_;
  metrics::Counter& never_recorded_;
  metrics::Gauge& stale_config_;
  metrics::Gauge& overrides_;
  metrics::Gauge& bans_;
  metrics::Counter& lost_log_lines_;
  metrics::Counter& failovers_;
  metrics::Counter& unmetered_;
  metrics::Counter& lost_usage_lines_;
  std::map<Incident, metrics::Counter*> incidents_;

  mutable std::shared_mutex mutex_;
  absl::node_hash_map<std::string, RuleCounters> rules_;
  std::map<std::string, std::string> reload_errors_;
  LogSampler denial_sampler_;
  LogSampler shadow_sampler_;
  LogSampler unmetered_sampler_;
};

}  // namespace sluice::server
