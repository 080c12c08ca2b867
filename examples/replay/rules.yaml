rules:
  - {name: per-address, key: [ip], algorithm: fixed_window, limit: 60, window: 1m}
