# What ./run serves. docs/rules.md has every option.
rules:
  - name: per-user
    key: [user]
    algorithm: token_bucket
    limit: 5
    window: 1m
    overrides:
      - {when: {plan: pro}, limit: 600}

  - name: site
    algorithm: sliding_window
    limit: 10000
    window: 1m
