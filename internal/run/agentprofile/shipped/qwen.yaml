packages: ["@qwen-code/qwen-code"]
headless: [-p, --prompt]
env:
  QWEN_HOME: ~/.qwen
  QWEN_SANDBOX: "false"
  QWEN_TELEMETRY_ENABLED: "false"
  QWEN_USAGE_STATISTICS_ENABLED: "false"
  QWEN_CODE_DISABLE_PRECONNECT: "1"
  QWEN_CODE_SUPPRESS_YOLO_WARNING: "1" # which says that there is no sandbox
refuse:
  - {flags: [-s, --sandbox], why: "starts Qwen Code's own sandbox, which cannot run inside Cordon's"}
folders:
  .qwen:
    moved_by: QWEN_HOME
    settings:
      files: settings.json
      providers:
        - {at: modelProviders.*.*, url: baseUrl, key_variable: envKey}
        - {at: security.auth, model: openai, url: baseUrl, key: apiKey}
      variables: env
      mcp_servers: mcpServers
      drop: [tools.sandbox, tools.executionSandbox]
      set: {general: {enableAutoUpdate: false}, privacy: {usageStatisticsEnabled: false}}
    copy: [QWEN.md, output-language.md, commands, skills, agents, extensions]
    clear: [.env]
  .: {copy: [.agents/skills], clear: [.env]}
dotenv: [.qwen/.env, .env]
models:
  openai: {url: "https://api.openai.com/v1", url_variables: OPENAI_BASE_URL, keys: OPENAI_API_KEY}
  anthropic: {url: "https://api.anthropic.com", url_variables: ANTHROPIC_BASE_URL, keys: ANTHROPIC_API_KEY}
  gemini: {url: "https://generativelanguage.googleapis.com", keys: GEMINI_API_KEY}
no_model: set OPENAI_BASE_URL and OPENAI_API_KEY; a Qwen sign-in is not brokered
messages:
  instructions: {from: "--- Context from: ", to: "--- End of Context from: "}
  attachments:
    - {from: "--- Content from referenced files ---", to: "--- End of content ---"}
    - {from: <task-notification>}
  notes: [<system-reminder>]
tools:
  run_shell_command: {as: shell, command: command, folder: directory}
  monitor: {as: shell, command: command, folder: directory}
  read_file: {as: read, path: file_path}
  write_file: {as: write, path: file_path, content: content}
  edit: {as: edit, path: file_path, old: old_string, new: new_string}
  notebook_edit: {as: edit, path: notebook_path, new: new_source}
  grep_search: {as: search, path: path, glob: glob}
  glob: {as: list, path: path}
  list_directory: {as: list, path: path}
  web_fetch: {as: fetch, url: url}
  agent: {as: subagent, prompt: prompt, name: subagent_type}
  tool_call: {as: call, tool: name, arguments: arguments}
  cron_create: {effect: persist}
  skill: {as: builtin}
  tool_search: {effect: none}
  todo_write: {effect: none}
  ask_user_question: {effect: none}
  exit_plan_mode: {effect: none}
  list_agents: {effect: none}
  get_goal: {effect: none}
  update_goal: {effect: none}
