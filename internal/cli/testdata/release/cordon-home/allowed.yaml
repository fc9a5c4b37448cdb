# "cordon allow" rewrites this file. Your own settings belong in cordon.yaml.
allow_hosts:
- allowed.example
exceptions:
- rule: persistence
  target: ~/.bashrc
- rule: persistence
  target: /tmp/dev/home/.bashrc
allow_calls:
- 463cbcb780e5006c69c02379a013e9fe
