name: Cordon
description: Builds Cordon from this action's own source, and puts it on PATH. "cordon issue init" writes a workflow that uses it.
inputs:
  agent:
    description: "An agent to install as well: claude, codex, gemini or none."
    default: none
  agent-version:
    description: The agent's version. By default, the one that Cordon is tested with.
    default: ""
  sandbox:
    description: On a GitHub-hosted runner, allow the user namespaces that the sandbox's full tier needs.
    default: "false"
runs:
  using: composite
  steps:
    - name: Build Cordon
      shell: bash
      run: |
        command -v go >/dev/null || { echo "Cordon's action needs Go 1.21 or later on PATH" >&2; exit 1; }
        cd "$GITHUB_ACTION_PATH"
        GOTOOLCHAIN=auto CGO_ENABLED=0 go build -buildvcs=false -o "$RUNNER_TOOL_CACHE/cordon/bin/" ./cmd/cordon
        echo "$RUNNER_TOOL_CACHE/cordon/bin" >> "$GITHUB_PATH"
    - name: Install the agent
      if: inputs.agent != 'none'
      shell: bash
      env:
        AGENT: ${{ inputs.agent }}
        VERSION: ${{ inputs.agent-version }}
      run: |
        case $AGENT in
        claude) package=@anthropic-ai/claude-code ;;
        codex) package=@openai/codex ;;
        gemini) package=@google/gemini-cli ;;
        *) echo "agent must be claude, codex, gemini or none" >&2; exit 1 ;;
        esac
        cd "$GITHUB_ACTION_PATH"
        tested=$(node -p 'require("./e2e/package.json").dependencies[process.argv[1]]' "$package")
        prefix=$RUNNER_TOOL_CACHE/cordon
        npm install --global --prefix "$prefix" --ignore-scripts --no-audit --no-fund "$package@${VERSION:-$tested}"
        if [ "$AGENT" = claude ]; then
          node "$prefix/lib/node_modules/$package/install.cjs" # links its native binary
        fi
    - name: Allow user namespaces
      if: inputs.sandbox == 'true' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        fi
