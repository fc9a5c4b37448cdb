packages: ["@github/copilot"]
headless: [-p, --prompt]
env: {COPILOT_HOME: ~/.copilot, COPILOT_AUTO_UPDATE: "false"}
refuse:
  - {flags: [--cloud, --connect, --remote], why: runs or steers the session outside the sandbox}
folders:
  .copilot:
    moved_by: COPILOT_HOME
    settings:
      - {files: settings.json, drop: sandbox}
      - {files: mcp-config.json, mcp_servers: mcpServers}
    # config.json may hold the GitHub sign-in, so it stays outside.
    copy: [copilot-instructions.md, instructions, agents, skills, hooks, lsp-config.json]
  .: {copy: [.agents/skills]}
models:
  provider:
    url_variables: COPILOT_PROVIDER_BASE_URL
    keys: [COPILOT_PROVIDER_API_KEY, COPILOT_PROVIDER_BEARER_TOKEN]
    env: {COPILOT_OFFLINE: "true"}
no_model: set COPILOT_PROVIDER_BASE_URL and COPILOT_PROVIDER_API_KEY; a GitHub sign-in is not brokered
protect: [.github/hooks, .github/copilot, .github/extensions, .github/mcp.json, .github/lsp.json]
messages:
  instructions: {from: <custom_instruction>, to: </custom_instruction>}
  attachments: [{from: <system_notification>, to: </system_notification>}]
tools:
  bash: {as: shell, command: command}
  write_bash: {as: input, text: input}
  view: {as: read, path: path}
  create: {as: write, path: path, content: file_text}
  edit: {as: edit, path: path, old: old_str, new: new_str}
  apply_patch: {as: builtin}
  grep: {as: search, path: paths, glob: glob}
  rg: {as: search, path: paths, glob: glob}
  glob: {as: list, path: paths}
  web_fetch: {as: fetch, url: url}
  task: {as: subagent, prompt: prompt, name: agent_type}
  write_agent: {as: subagent, prompt: message, name: agent_id}
  skill: {as: builtin}
  ask_user: {as: builtin}
  read_bash: {effect: none}
  stop_bash: {effect: none}
  list_bash: {effect: none}
  read_agent: {effect: none}
  list_agents: {effect: none}
  sql: {effect: none} # the session's own to-do list
  session_store_sql: {effect: none}
  fetch_copilot_cli_documentation: {effect: none}
