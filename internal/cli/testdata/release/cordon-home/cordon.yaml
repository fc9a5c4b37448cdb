allow_hosts: [wiki.example, "*.corp.example", "db.example:5432", "!x.corp.example"]
trusted_servers: [calc]
retention: forever
approvals: {wait: off}
sandbox:
  hide: ["*.sqlite"]
  keep_env: [BUILD_NUMBER]
  allow_requests: [{host: git.example, methods: [GET]}]
profiles:
  implement: {time_limit: 20m}
rules:
  - name: keep-migrations
    when: {effect: [write, delete], path: "db/migrations/**"}
    action: ask
    reason: migrations are reviewed first
