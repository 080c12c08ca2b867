# The rules under which redis.txt was stored.
rules:
  - {name: fixed, key: user, algorithm: fixed_window, limit: 100, window: 1m}
  - {name: first, key: user, algorithm: fixed_window, limit: 100, window: 1m, align: first_request}
  - {name: month, key: user, algorithm: fixed_window, limit: 100, window: 1mo, timezone: Europe/Paris}
  - {name: log, key: user, algorithm: sliding_log, limit: 100, window: 1m, unit: tokens}
  - {name: sliding, key: user, algorithm: sliding_window, limit: 100, window: 1m, unit: tokens}
  - {name: weighted, key: user, algorithm: weighted_window, limit: 100, window: 1m}
  - {name: token, key: [user, api_key], algorithm: token_bucket, limit: 100, window: 1d}
  - {name: leaky, key: user, algorithm: leaky_bucket, limit: 100, window: 1d, queue: 99}
  - {name: calls, key: user, algorithm: concurrency, limit: 100, lease: 1m}

  - {name: pages, when: {path: {route: /pages/*}}, algorithm: fixed_window, limit: 100, window: 1h}
  - {name: sharded, key: tenant, algorithm: sliding_log, limit: 12, window: 1h, shards: 4}
  - {name: sharded-calls, key: pool, algorithm: concurrency, limit: 4, lease: 1m, shards: 2}
  - {name: budget, key: org, algorithm: fixed_window, unit: money, limit: $5, window: 1d}
  - name: login
    key: email
    ignore_case: email
    algorithm: sliding_log
    limit: 2
    window: 15m
    count: failures
    clear_on_success: true
    block: [1m, 1h]
  - name: monthly
    key: customer
    algorithm: fixed_window
    limit: 1000
    window: 1mo
    limit_from: quota
    anchor_from: since
  - name: plan
    key: account
    algorithm: token_bucket
    unit: tokens
    limit: 10
    window: 1d
    overrides: [{when: {tier: pro}, limit: 100}]
  - name: shared
    key: model
    algorithm: token_bucket
    unit: tokens
    limit: 1000
    window: 1d
    fair: {by: team, weights: {search: 3}, headroom: 10%}
  - {name: provider, key: region, algorithm: token_bucket, limit: 1000, window: 1m, adapt: {floor: 100}}
  - {name: slots, key: gpu, algorithm: concurrency, limit: 10, lease: 1m, fair: team, adapt: true}
