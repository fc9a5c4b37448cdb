#!/usr/bin/env bash
# Builds and packs the package, then lints, type-checks and tests it with the frameworks that
# test/package.json pins. All of it happens in a copy under the user's cache folder.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
for tool in node npm "${CORDON_BIN:?name the cordon binary}"; do
	if ! command -v "$tool" >/dev/null; then
		echo "$0 needs $tool" >&2
		exit 1
	fi
done
CORDON_BIN=$(realpath "$(command -v "$CORDON_BIN")")

. "$root/e2e/install-common.sh"
tools=$pinned/typescript
install "$root/sdk/typescript/test/package.json" "$tools"
PATH=$tools/node_modules/.bin:$PATH

# Node.js looks for packages in the folders above, and so finds the pinned ones.
work=$(mktemp -d "$tools/run.XXXXXX")
trap 'wait; rm -rf "$work"' EXIT
sdk=sdk/typescript
example=examples/support/typescript
tar -C "$root" --exclude=node_modules --exclude=dist --exclude="$example/*.js" -cf - $sdk $example examples/support/cordon.yaml examples/http/guard.mts |
	tar -C "$work" -xf -
cd "$work"
mkdir home

isolated() { env -i PATH="$PATH" HOME="$work/home" CORDON_BIN="$CORDON_BIN" "$@"; }

echo "== build, pack and install"
tsc -p $sdk
tarball=$(npm pack --silent --ignore-scripts ./$sdk)
echo '{"private": true}' >package.json
npm install --silent --offline --ignore-scripts --no-package-lock --no-audit --no-fund "./$tarball"

echo "== lint, types and tests"
eslint --max-warnings 0 --config $sdk/eslint.config.js $sdk/src $sdk/test $sdk/eslint.config.js $example/*.ts examples/http/guard.mts &
lint=$!
tsc -p $sdk/test
isolated node --test --test-reporter=spec $sdk/test/*.test.js

echo "== the example"
isolated node $example/agent.js | tee example.txt
diff $example/output.txt example.txt

wait $lint

echo "== AI SDK 7"
ln -s "$tools/node_modules/ai7" node_modules/ai
isolated node --test --test-reporter=dot $sdk/test/ai.test.js
