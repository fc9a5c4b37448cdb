#!/bin/sh
# Installs the agent CLIs that package.json pins, and actionlint, into the user's
# cache folder or into $CORDON_E2E_AGENTS. It does nothing if they are there already.
set -eu

# The same choice as Go's os.UserCacheDir, by which the tests find them.
case $(uname -s) in
Darwin) cache=$HOME/Library/Caches ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
agents=${CORDON_E2E_AGENTS:-$cache/cordon-e2e}
pins=$(dirname "$0")/package.json

actionlint=v1.7.12
if [ "$("$agents/bin/actionlint" -version 2>/dev/null | head -n 1)" != $actionlint ]; then
	GOBIN=$agents/bin go install github.com/rhysd/actionlint/cmd/actionlint@$actionlint
fi

if cmp -s "$pins" "$agents/installed.json" && [ -d "$agents/node_modules" ]; then
	exit 0
fi
if ! command -v npm >/dev/null; then
	echo "the end-to-end tests need npm and Node.js 20 or later" >&2
	exit 1
fi

echo "installing the agent CLIs into $agents"
mkdir -p "$agents"
rm -f "$agents/installed.json"
cp "$pins" "$agents/package.json"
cd "$agents"
npm install --ignore-scripts --no-package-lock --no-audit --no-fund
# The one install script that is needed: it links Claude Code's native binary.
node node_modules/@anthropic-ai/claude-code/install.cjs
cp package.json installed.json
