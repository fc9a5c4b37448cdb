#!/bin/sh
# Installs conda-forge's PowerShell, unless there is one. The tests only parse with it.
set -eu
. "$(dirname "$0")/install-common.sh"

if command -v pwsh >/dev/null || [ -x "$pinned/powershell/bin/pwsh" ]; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "the end-to-end tests need pwsh or micromamba on PATH" >&2
	exit 1
fi
echo "installing PowerShell into $pinned/powershell"
micromamba create --yes --quiet --prefix "$pinned/powershell" --override-channels --channel conda-forge 'powershell=7'
