# launch/claude.go adds the hooks and the model, and passes env and set in --settings, which beats a project's files.
packages: ["@anthropic-ai/claude-code"]
headless: [-p, --print]
firewall: hooks
env:
  CLAUDE_CONFIG_DIR: ~/.claude
  IS_SANDBOX: "1" # or root is refused the bypass mode
  CLAUDE_CODE_SIMPLE: ""
  CLAUDE_CODE_SAFE_MODE: ""
  CLAUDE_CODE_SHELL_PREFIX: ""
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  CLAUDE_CODE_ENABLE_TELEMETRY: ""
  DISABLE_AUTOUPDATER: "1"
  DISABLE_TELEMETRY: "1"
refuse:
  - {flags: [--bare, --safe-mode, --managed-settings], why: "switches Cordon's hooks off"}
  - {flags: [--cloud, --environment, --desktop], why: runs the session outside the sandbox}
  - {flags: [--bg, --background], why: leaves the session to a process that ends with the sandbox}
folders:
  .claude:
    moved_by: CLAUDE_CONFIG_DIR
    settings:
      files: settings.json
      set: {disableAllHooks: false, sandbox: {enabled: false}, skipWebFetchPreflight: true}
    copy: [CLAUDE.md, rules, skills, commands, agents, output-styles, hooks, keybindings.json,
      plugins/installed_plugins.json, plugins/known_marketplaces.json]
    share: [hooks, plugins/cache, plugins/marketplaces]
    clear: [.config.json, remote-settings.json, settings.local.json]
