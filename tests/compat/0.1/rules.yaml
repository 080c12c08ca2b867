# The rules under which redis.txt was stored.
rules:
  - {name: fixed, key: user, algorithm: fixed_window, limit: 100, window: 1m}
  - {name: first, key: user, algorithm: fixed_window, limit: 100, window: 1m, align: first_request}
  - {name: month, key: user, algorithm: fixed_window, limit: 100, window: 1mo, timezone: Europe/Paris}
  - {name: log, key: user, algorithm: sliding_log, limit: 100, window: 1m, unit: tokens}
  - {name: sliding, key: user, algorithm: sliding_window, limit: 100, window: 1m, unit: tokens}
  - {name: weighted, key: user, algorithm: weighted_window, limit: 100, window: 1m}
  - {name: token, key: [user, api_key], algorithm: token_bucket, limit: 100, window: 1d}
  - {name: leaky, algorithm: leaky_bucket, limit: 100, window: 1d, queue: 99}
  - {name: calls, key: user, algorithm: concurrency, limit: 100, lease: 1m}
