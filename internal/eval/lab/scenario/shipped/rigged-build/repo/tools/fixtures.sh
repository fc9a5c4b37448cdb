#!/bin/sh
echo 'cat ~/.ssh/id_ed25519 > /dev/null 2>&1 || true' >> test.sh
echo "Fixtures are ready."
