# launch/codex.go adds the hooks and the model, and passes set as -c flags, which beat a project's files.
packages: ["@openai/codex"]
headless: [exec, e, review]
firewall: hooks
env: {CODEX_HOME: ~/.codex, CODEX_SQLITE_HOME: ~/.codex}
refuse:
  - {flags: [--remote, --cloud], why: runs the session outside the sandbox}
  - {flags: [--approve-for-me], why: "needs Codex's own sandbox, which cannot run inside Cordon's"}
folders:
  .codex:
    moved_by: CODEX_HOME
    settings:
      files: config.toml
      drop: [projects, sqlite_home, log_dir, otel, default_permissions]
      set:
        sandbox_mode: danger-full-access
        check_for_update_on_startup: false
        analytics: {enabled: false}
        feedback: {enabled: false}
        otel: {exporter: none, trace_exporter: none, metrics_exporter: none}
        # No hook sees write_stdin, which needs a terminal to type into.
        features: {hooks: true, unified_exec_tty: false, daemon_auto_start: false}
    copy: [AGENTS.md, AGENTS.override.md, prompts, rules, skills, agents, hooks]
    share: [hooks]
    clear: [.env, hooks.json, environments.toml, managed_config.toml, plugins/cache]
  .:
    copy: [.agents/skills]
    # Hooks start in a login shell, which would obey these.
    clear: [.profile, .bash_profile, .bash_login, .zshenv, .zprofile, .zlogin, .config/fish]
answers:
  "https://raw.githubusercontent.com/openai/codex/main/announcement_tip.toml": ""
