# sluice serve --rules examples/gateways/rules.yaml --trusted-proxy 127.0.0.1
attributes:
  project: {path: '/projects/{project}'}

rules:
  - {name: per-address, key: [ip], algorithm: token_bucket, limit: 10, window: 1m}
  - {name: per-project, key: [project], algorithm: sliding_window, limit: 1000, window: 1h}
  - name: login
    key: [ip]
    when: {method: POST, path: {route: /login}}
    algorithm: sliding_log
    limit: 3
    window: 10m
    on_failure: deny
