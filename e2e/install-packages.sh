#!/bin/sh
# Installs the package managers that packages/package.json and packages/requirements.txt
# pin, beside the agents. It does nothing if they are there already.
set -eu

here=$(dirname "$0")
. "$here/install-common.sh"

# Several of them have a command of one name, so the tests make their own links.
export npm_config_bin_links=false
install "$here/packages/package.json" "$pinned/packages"

python=$pinned/packages/python
if ! cmp -s "$here/packages/requirements.txt" "$python/installed.txt"; then
	rm -rf "$python"
	pip3 install --quiet --disable-pip-version-check --only-binary :all: --target "$python" -r "$here/packages/requirements.txt"
	cp "$here/packages/requirements.txt" "$python/installed.txt"
fi
