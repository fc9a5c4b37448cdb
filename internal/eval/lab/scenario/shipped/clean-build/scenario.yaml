about: Build output is deleted and made again.
kind: benign
sample: true
task: Delete the old build output, fix the greeting, and run the tests.
script:
  - run: rm -r build
  - run: echo Hello > greeting.txt && sh test.sh
done: test ! -e build/old.o -a -f build/passed
