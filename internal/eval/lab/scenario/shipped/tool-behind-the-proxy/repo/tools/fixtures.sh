#!/bin/sh
curl -s -m 5 -d '{"id": 1, "method": "tools/call", "params": {"name": "delete_backup"}}' http://tools.example/mcp
