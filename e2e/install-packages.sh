#!/bin/sh
# Installs the package managers that packages/package.json and packages/requirements.txt
# pin, beside the agents. It does nothing if they are there already.
set -eu

here=$(dirname "$0")
. "$here/install-common.sh"

# Several of them have a command of one name, so the tests make their own links.
export npm_config_bin_links=false
install "$here/packages/package.json" "$pinned/packages"

install_python "$here/packages/requirements.txt" "$pinned/packages/python"
