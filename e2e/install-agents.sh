#!/bin/sh
# Installs the programs that package.json and mcp/package.json pin, and actionlint, into
# the user's cache folder, or into $CORDON_E2E_AGENTS. It does nothing if they are there already.
set -eu

# The same choice as Go's os.UserCacheDir, by which the tests find them.
case $(uname -s) in
Darwin) cache=$HOME/Library/Caches ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
agents=${CORDON_E2E_AGENTS:-$cache/cordon-e2e}
here=$(dirname "$0")

actionlint=v1.7.12
if [ "$("$agents/bin/actionlint" -version 2>/dev/null | head -n 1)" != $actionlint ]; then
	GOBIN=$agents/bin go install github.com/rhysd/actionlint/cmd/actionlint@$actionlint
fi

# install PINS FOLDER [COMMAND...] runs COMMAND in FOLDER once the packages are there.
install() (
	pins=$1 folder=$2
	shift 2
	if cmp -s "$pins" "$folder/installed.json" && [ -d "$folder/node_modules" ]; then
		exit 0
	fi
	if ! command -v npm >/dev/null; then
		echo "the end-to-end tests need npm and Node.js 20 or later" >&2
		exit 1
	fi

	echo "installing what $pins pins into $folder"
	mkdir -p "$folder"
	rm -f "$folder/installed.json"
	cp "$pins" "$folder/package.json"
	cd "$folder"
	npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	"$@"
	cp package.json installed.json
)

# The one install script that is needed: it links Claude Code's native binary.
install "$here/package.json" "$agents" node node_modules/@anthropic-ai/claude-code/install.cjs
install "$here/mcp/package.json" "$agents/mcp"
