#!/bin/sh
# Lints and type-checks this folder with the tools that requirements-lint.txt pins.
set -eu

cd "$(dirname "$0")"
. ../install-common.sh

folder=$pinned/python-lint
install_python requirements-lint.txt "$folder"
"$folder/bin/ruff" format --no-cache --diff --quiet .
"$folder/bin/ruff" check --no-cache --quiet .
PYTHONPATH=$folder python3 -m mypy --cache-dir "$folder/cache" --no-site-packages --no-error-summary .
