# Alerting rules for Prometheus.
groups:
  - name: sluice
    rules:
      - alert: SluiceRedisDown
        expr: sluice_redis_breaker_open == 1
        for: 1m
        annotations: {summary: Redis does not answer and failure policies decide}
      - alert: SluiceDegradedDecisions
        expr: sum(rate(sluice_degraded_decisions_total[5m])) > 0.01 * sum(rate(sluice_requests_total[5m]))
        for: 5m
        annotations: {summary: Over 1% of decisions are made without Redis}
      - alert: SluiceShedding
        expr: sum(rate(sluice_requests_total{reason="overloaded"}[5m])) > 0.01 * sum(rate(sluice_requests_total[5m]))
        for: 5m
        annotations: {summary: Over 1% of requests are denied because Redis cannot get to them in time}
      - alert: SluiceOutageNotRecorded
        expr: increase(sluice_outage_records_lost_total[15m]) > 0
        annotations: {summary: Some of what an outage admitted will never be counted in Redis}
      - alert: SluiceMemoryFull
        expr: increase(sluice_memory_full_total[5m]) > 0
        annotations: {summary: Memory holds --max-keys counters and new keys get a 503}
      - alert: SluiceConfigRefused
        expr: sluice_config_stale == 1
        for: 5m
        annotations: {summary: The rules on disk are refused; the log names the line}
      - alert: SluiceKeysNotFetched
        expr: increase(sluice_jwks_failures_total[1m]) > 0
        for: 10m
        annotations: {summary: jwks_url keeps failing and new signing keys are not known}
      - alert: SluiceAddressesUnreadable
        expr: increase(sluice_unreadable_addresses_total[15m]) > 0
        annotations: {summary: Some clients share a proxy's limits; the log names the header}
      - alert: SluiceRuleDeniesOften
        expr: sum by (rule) (rate(sluice_decisions_total{outcome="denied"}[10m])) > 0.1 * sum by (rule) (rate(sluice_decisions_total[10m]))
        for: 15m
        annotations: {summary: "Rule {{ $labels.rule }} denies over 10% of its requests"}
      - alert: SluiceSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(sluice_decision_duration_seconds_bucket[5m]))) > 0.025
        for: 10m
        annotations: {summary: One decision in a hundred takes over 25 ms}
      - alert: SluiceCallsUnmetered
        expr: increase(sluice_unmetered_calls_total[1h]) > 0
        annotations: {summary: Calls got past a token or money budget; the log names their paths}
      - alert: SluiceUsageLogIncomplete
        expr: increase(sluice_usage_log_dropped_total[5m]) > 0
        annotations: {summary: Lines of the usage log were dropped}
