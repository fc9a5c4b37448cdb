# launch/gemini.go adds the hooks and the model, and leaves out a project's settings if they contradict set.
packages: ["@google/gemini-cli"]
headless: [-p, --prompt]
firewall: hooks
env:
  GEMINI_CLI_HOME: "~"
  GEMINI_SANDBOX: "false"
  GEMINI_TELEMETRY_ENABLED: "false"
  GEMINI_RESTRICTED_MODE: ""
  GEMINI_CLI_TRUSTED_FOLDERS_PATH: ""
  GEMINI_CLI_AUTH_OVERRIDE: ""
refuse:
  - {flags: [-s, --sandbox], why: "starts Gemini CLI's own sandbox, which cannot run inside Cordon's"}
folders:
  .gemini:
    moved_by: GEMINI_CLI_HOME
    below: .gemini
    settings:
      files: settings.json
      set:
        hooksConfig: {enabled: true}
        security: {toolSandboxing: false}
        privacy: {usageStatisticsEnabled: false}
        general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
    copy: [GEMINI.md, commands, skills, agents, policies, hooks, extensions, keybindings.json, state.json, google_accounts.json]
    share: [hooks]
    clear: [.env, trustedFolders.json]
  .: {copy: [.agents/skills], clear: [.env]}
