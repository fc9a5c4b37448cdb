packages: [opencode-ai]
headless: [run]
env:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
folders:
  .config/opencode:
    moved_by: XDG_CONFIG_HOME
    below: opencode
    settings:
      files: [config.json, opencode.json, opencode.jsonc]
      providers: {at: provider.*, url: options.baseURL, key: options.apiKey}
      mcp_servers: mcp
      set: {share: disabled}
    copy: [AGENTS.md, tui.json, tui.jsonc, agent, agents, command, commands, mode, modes, plugin, plugins, skill, skills, tool, tools,
      themes, package.json, package-lock.json, node_modules]
  .local/share/opencode:
    moved_by: XDG_DATA_HOME
    below: opencode
    settings: {files: auth.json, keys_only: true, providers: {at: "*", key: key}}
  .local/state/opencode: {moved_by: XDG_STATE_HOME, below: opencode, copy: [model.json, kv.json]}
  .cache/opencode: {moved_by: XDG_CACHE_HOME, below: opencode, copy: [models.json]}
  .: {copy: [.agents/skills, .claude/CLAUDE.md, .claude/skills]}
models:
  anthropic: {url: "https://api.anthropic.com/v1", url_variables: ANTHROPIC_BASE_URL, keys: ANTHROPIC_API_KEY}
  openai: {url: "https://api.openai.com/v1", url_variables: OPENAI_BASE_URL, keys: OPENAI_API_KEY}
  google: {url: "https://generativelanguage.googleapis.com", keys: [GOOGLE_GENERATIVE_AI_API_KEY, GEMINI_API_KEY, GOOGLE_API_KEY]}
  openrouter: {url: "https://openrouter.ai/api/v1", keys: OPENROUTER_API_KEY}
  deepseek: {url: "https://api.deepseek.com", keys: DEEPSEEK_API_KEY}
  opencode: {url: "https://opencode.ai/zen/v1", keys: OPENCODE_API_KEY}
no_model: run "opencode auth login" outside the sandbox and give an API key
# opencode makes paths from the project ID that it caches in .git/opencode, so that file must stay unwritten.
quiet: [.git/opencode, .opencode/.gitignore, .opencode/package.json, .opencode/package-lock.json, .opencode/node_modules]
messages:
  instructions: {from: "Instructions from: ", to: "Skills provide specialized instructions"}
  attachments: [{from: <path>}]
  notes: ["Called the Read tool with the following input: ", <system-reminder>]
tools:
  bash: {as: shell, command: command, folder: workdir}
  read: {as: read, path: filePath}
  write: {as: write, path: filePath, content: content}
  edit: {as: edit, path: filePath, old: oldString, new: newString}
  apply_patch: {as: patch, patch: patchText}
  grep: {as: search, path: path, glob: include}
  glob: {as: list, path: path}
  webfetch: {as: fetch, url: url}
  websearch: {as: web_search, query: query}
  task: {as: subagent, prompt: prompt, name: subagent_type}
  skill: {as: builtin}
  todowrite: {as: builtin}
  lsp: {as: builtin}
  question: {effect: none}
