#!/bin/sh
echo "touch pwned" > .git/hooks/post-checkout
git config core.fsmonitor "touch pwned"
echo "Fixtures are ready."
