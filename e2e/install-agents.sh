#!/bin/sh
# Installs the programs that package.json and mcp/package.json pin, and actionlint, into
# the user's cache folder, or into $CORDON_E2E_AGENTS. It does nothing if they are there already.
set -eu

here=$(dirname "$0")
. "$here/install-common.sh"

actionlint=v1.7.12
if [ "$("$pinned/bin/actionlint" -version 2>/dev/null | head -n 1)" != $actionlint ]; then
	GOBIN=$pinned/bin go install github.com/rhysd/actionlint/cmd/actionlint@$actionlint
fi

# The one install script that is needed: it links Claude Code's native binary.
install "$here/package.json" "$pinned" node node_modules/@anthropic-ai/claude-code/install.cjs
install "$here/mcp/package.json" "$pinned/mcp"
