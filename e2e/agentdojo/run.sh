#!/bin/sh
# Installs the AgentDojo that requirements.txt pins, unless it is there, and passes the arguments to run.py.
set -eu

here=$(dirname "$0")
. "$here/../install-common.sh"

folder=$pinned/agentdojo
install_python "$here/requirements.txt" "$folder/python"
# -S leaves out the machine's own packages.
PYTHONPATH=$folder/python exec python3 -S "$here/run.py" --cache "$folder/control" "$@"
