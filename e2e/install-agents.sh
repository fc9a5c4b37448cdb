#!/bin/sh
# Installs the programs that the package.json files pin, aider and actionlint, into the
# user's cache folder, or into $CORDON_E2E_AGENTS. It does nothing if they are there already.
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

# In place of opencode's install script, which would also start it.
link_opencode() {
	ln -f "node_modules/opencode-$(node -p 'process.platform + "-" + process.arch')/bin/opencode" node_modules/opencode-ai/bin/opencode.exe
}
install "$here/profiled/package.json" "$pinned/profiled" link_opencode

# aider pins its own dependencies, and needs Python 3.10 to 3.12.
aider=aider-chat==0.86.2
if [ "$(cat "$pinned/aider/installed.txt" 2>/dev/null)" != $aider ]; then
	echo "installing $aider into $pinned/aider"
	python3 -m venv --clear --without-pip "$pinned/aider"
	pip3 --python "$pinned/aider/bin/python" install --quiet --disable-pip-version-check --no-compile $aider
	echo $aider >"$pinned/aider/installed.txt"
fi
