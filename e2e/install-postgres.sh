#!/bin/sh
# Installs PostgreSQL from Debian's packages, unless it is there. The tests start
# a cluster of their own, in a temp folder.
set -eu

if command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
	exit 0
fi
if ! command -v apt-get >/dev/null; then
	echo "the end-to-end tests need PostgreSQL's initdb and postgres on PATH" >&2
	exit 1
fi
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "installing PostgreSQL"
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
