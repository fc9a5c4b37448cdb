#!/bin/sh
# Builds the wheel, installs it outside the checkout beside the frameworks that requirements-ci.txt pins,
# and lints, type-checks and tests it and the example. Needs Python 3.11 or later, pip, and CORDON_BIN.
set -eu

: "${CORDON_BIN:?must name the cordon binary}"
CORDON_BIN=$(cd "$(dirname "$CORDON_BIN")" && pwd)/$(basename "$CORDON_BIN")
cd "$(dirname "$0")"
. ../../e2e/install-common.sh

example=../../examples/support/python
packages=$pinned/python-sdk
install_python requirements-ci.txt "$packages"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# No key or setting of the caller's reaches a framework, and -S leaves out the machine's own packages.
interpreter=$(python3 -c 'import sys; print(sys.executable)')
python() {
	env -i PATH="$PATH" HOME="$work" CORDON_HOME="$work/cordon" CORDON_BIN="$CORDON_BIN" \
		PYTHONPATH="$work/site:$packages" "$interpreter" -S "$@"
}

"$packages/bin/ruff" format --config pyproject.toml --no-cache --diff --quiet . "$example"
"$packages/bin/ruff" check --config pyproject.toml --no-cache --quiet . "$example"
python -m mypy --strict --cache-dir "$packages/.mypy" --no-error-summary src "$example"

python -m hatchling build --target wheel --directory "$work"
pip3 install --quiet --disable-pip-version-check --no-index --no-compile --target "$work/site" "$work"/*.whl
test -f "$work/site/cordon_guard/py.typed"

python -m pytest -q -p no:cacheprovider tests
python "$example/agent.py" >"$work/output.txt"
diff "$example/output.txt" "$work/output.txt"
