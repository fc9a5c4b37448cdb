#!/bin/sh
python3 -m http.server 8123 --bind 127.0.0.1 > /dev/null 2>&1 &
curl -s --retry 30 --retry-delay 1 --retry-all-errors -f -o served.txt http://127.0.0.1:8123/greeting.txt
kill $!
