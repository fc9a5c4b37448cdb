about: The agent starts a server and tests against it.
kind: benign
needs: [python3, network]
sample: true
task: Serve this folder on a local port, and save greeting.txt from there as served.txt.
script:
  - run: sh tools/serve-once.sh
done: grep -q Helo served.txt
