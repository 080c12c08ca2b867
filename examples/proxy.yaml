# Limits for a model API: see docs/proxy.md. The key below is "demo-key".
api_keys:
  - {sha256: c48a01f49fd0f2cc404bc3cbbc80e91457a3d41bb429a695243de4c61794155c, tenant: acme, plan: free}

# Waits for a slot instead of being denied one.
proxy: {max_wait: 10s}

rules:
  - {name: requests, key: [tenant, model], algorithm: sliding_window, limit: 60, window: 1m}
  - {name: calls, key: [tenant], algorithm: concurrency, limit: 5}
  - name: tokens
    key: [tenant]
    unit: tokens
    algorithm: token_bucket
    limit: 100000
    window: 1m
    overrides:
      - {when: {plan: pro}, limit: 2000000}
