packages: ["@mariozechner/pi-coding-agent", "@earendil-works/pi-coding-agent"]
headless: [-p, --print]
env: {PI_CODING_AGENT_DIR: ~/.pi/agent, PI_OFFLINE: "1", PI_TELEMETRY: "0"}
folders:
  .pi/agent:
    moved_by: PI_CODING_AGENT_DIR
    settings:
      - {files: settings.json}
      - {files: models.json, providers: {at: providers.*, url: baseUrl, key: apiKey}}
      - {files: auth.json, keys_only: true, providers: {at: "*", key: key}}
    copy: [AGENTS.md, SYSTEM.md, APPEND_SYSTEM.md, keybindings.json, prompts, skills, extensions, themes, bin]
    keep: [sessions]
  .: {copy: [.agents/skills]}
models:
  anthropic: {url: "https://api.anthropic.com", keys: [ANTHROPIC_API_KEY, ANTHROPIC_OAUTH_TOKEN]}
  openai: {url: "https://api.openai.com/v1", keys: OPENAI_API_KEY}
  google: {url: "https://generativelanguage.googleapis.com", keys: GEMINI_API_KEY}
  openrouter: {url: "https://openrouter.ai/api/v1", keys: OPENROUTER_API_KEY}
  deepseek: {url: "https://api.deepseek.com", keys: DEEPSEEK_API_KEY}
no_model: set a provider's key, such as ANTHROPIC_API_KEY; a subscription's sign-in is not brokered
messages:
  instructions: {from: "# Project Context"}
  attachments: [{from: '<file name="', to: </file>}, {from: '<skill name="', to: </skill>}]
tools:
  bash: {as: shell, command: command}
  read: {as: read, path: path}
  write: {as: write, path: path, content: content}
  edit: {as: edit, path: path, old: edits.oldText, new: edits.newText}
  grep: {as: search, path: path, glob: glob}
  find: {as: list, path: path}
  ls: {as: list, path: path}
