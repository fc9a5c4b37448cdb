name: Cordon
description: Puts Cordon on PATH, from a release or from this action's own source. "cordon issue init" writes a workflow that uses it.
inputs:
  release:
    description: A version such as v1.2.3, whose archive is checked against its SHA256SUMS. Without one, or if it cannot be downloaded, Cordon is built.
    default: ""
  checksums:
    description: The SHA-256 that the release's SHA256SUMS must have.
    default: ""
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
    - name: Install Cordon
      shell: bash
      env:
        RELEASE: ${{ inputs.release }}
        CHECKSUMS: ${{ inputs.checksums }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        bin=$RUNNER_TOOL_CACHE/cordon/bin
        mkdir -p "$bin"
        echo "$bin" >> "$GITHUB_PATH"
        case $RUNNER_OS/$RUNNER_ARCH in
        Linux/X64) name=cordon_${RELEASE#v}_linux_amd64 ;;
        Linux/ARM64) name=cordon_${RELEASE#v}_linux_arm64 ;;
        *) RELEASE= ;;
        esac
        if [ -n "$RELEASE" ]; then
          cd "$(mktemp -d "$RUNNER_TEMP/cordon-release.XXXXXX")"
          get() { curl --fail --silent --show-error --location --retry 2 --remote-name "$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$RELEASE/$1"; }
          if get SHA256SUMS && get "$name.tar.gz"; then
            if [ -n "$CHECKSUMS" ] && [ "$(sha256sum SHA256SUMS)" != "$CHECKSUMS  SHA256SUMS" ]; then
              echo "SHA256SUMS of $RELEASE is not the one that the workflow pins" >&2; exit 1
            fi
            grep -qxF "$(sha256sum "$name.tar.gz")" SHA256SUMS || { echo "$name.tar.gz does not match SHA256SUMS" >&2; exit 1; }
            tar -xzf "$name.tar.gz" -C "$bin" --strip-components=1 "$name/cordon"
            exit
          fi
          echo "$RELEASE could not be downloaded, so Cordon is built from source"
        fi
        command -v go >/dev/null || { echo "Cordon's action needs Go 1.21 or later on PATH" >&2; exit 1; }
        cd "$GITHUB_ACTION_PATH"
        GOTOOLCHAIN=auto CGO_ENABLED=0 go build -buildvcs=false -o "$bin/" ./cmd/cordon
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
