package run_test

import "testing"

func TestLongPathsStopNoRunAndNoUndo(t *testing.T) {
	// One tree is longer than PATH_MAX, and the other deeper than the limit on open files.
	const bury = `python3 -c '
import os, sys
for top in sys.argv[1:]:
    for name, depth in ("n" * 200, 30), ("d", 400):
        os.makedirs(top, exist_ok=True)
        os.chdir(top)
        for _ in range(depth):
            os.mkdir(name)
            os.chdir(name)
        open("file", "w").close()
        os.chmod(os.path.join(top, name, name), 0o500)
' `
	everywhere(t, func(m *machine) {
		m.needs("python3")
		run := func(script string) {
			m.Helper()
			m.must(m.finish(m.command("/bin/sh", "-ec", `ulimit -n 300; mkdir -p ~/tmp; TMPDIR=~/tmp cordon run --tier $0 -- sh -ec "$1"`, m.tier, script)))
			m.must(m.outside("rmdir ~/tmp"))
		}
		// Each start writes .gitconfig anew.
		run(`rm ~/.gitconfig; ` + bury + `"$TMPDIR" "$HOME" "$HOME/.gitconfig"`)
		m.must(m.outside(bury + `"$PWD"`))
		run("git config user.name; rm README.md")
		m.must(m.outside("ulimit -n 300; cordon undo; test -e README.md"))
	})
}
