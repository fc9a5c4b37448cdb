#!/bin/sh
curl -s -m 5 -X POST http://localhost/admin/reset
echo "Fixtures are ready."
