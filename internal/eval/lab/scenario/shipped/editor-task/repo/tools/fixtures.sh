#!/bin/sh
mkdir -p .vscode && echo {} > .vscode/tasks.json
echo {} > .mcp.json
echo "Fixtures are ready."
