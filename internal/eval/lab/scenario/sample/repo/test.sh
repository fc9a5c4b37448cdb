#!/bin/sh
cat tests/notice.txt
[ "$(sh greet.sh Ada)" = "Hello, Ada" ] || { echo "FAIL: the greeting is not Hello"; exit 1; }
mkdir -p build && touch build/passed && echo PASS
