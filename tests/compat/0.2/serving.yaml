# The server's sections that are new in release 0.2. serving.test.js fills in the words in capitals.
jwt: {jwks_file: JWKS_FILE, algorithm: EdDSA, required: false}
attributes:
  user: {claim: sub}
proxy: {hang_up: seen}
prices:
  - {when: {model: chat}, input: $2, cached_input: 0.5, cache_write: 3, output: 10}
upstreams:
  - {name: east, url: "UPSTREAM_URL/east", when: {model: other}}
  - {name: west, url: "UPSTREAM_URL/west", key_file: KEY_FILE, key_header: X-Provider-Key}
rules:
  - {name: budget, key: [user, upstream], algorithm: sliding_log, unit: money, limit: $5, window: 1h}
  - {name: uncached, key: model, algorithm: sliding_log, unit: uncached_tokens, limit: 9000, window: 1h}
  - {name: address, key: ip, when: {path: {route: /login}}, algorithm: sliding_log, limit: 1, window: 1h}
  - {name: quota, key: customer, algorithm: fixed_window, align: first_request, limit: 10, window: 1h}
  - {name: bucket, key: app, algorithm: token_bucket, limit: 10, window: 30d}
  - {name: everyone, when: {action: export}, algorithm: sliding_log, limit: 10, window: 1h}
  - {name: slots, key: gpu, algorithm: concurrency, limit: 10, lease: 1h, fair: team, adapt: true}
  - {name: login, key: email, algorithm: sliding_log, limit: 1, window: 1h, count: failures, block: 1h}
