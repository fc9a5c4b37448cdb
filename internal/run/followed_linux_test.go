package run_test

import "testing"

func TestSingleFileSavedByRename(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.must(m.outside(`mkdir ~/conf; cd ~/conf; echo old >read; echo old >write; echo private >sibling; printf '#!/bin/sh\necho old\n' >tool; chmod +x tool`))
		m.configure("sandbox: {read: [~/conf/read, ~/conf/tool], write: [~/conf/write]}")
		s := m.startShell()
		expect := func(line, want string) {
			m.Helper()
			if got := s.do(line); got != want {
				m.Errorf("%s: got %q, want %q", line, got, want)
			}
		}
		expect(`ln -s "$REAL_HOME/conf/read" "$TMPDIR/link"; cd "$REAL_HOME/conf"; cat read write; ./tool`, "old\nold\nold\n")

		for _, text := range []string{"newer", "newest"} {
			m.must(m.outside("cd ~/conf; for f in read write; do echo " + text + " >new; mv new $f; done"))
			line := text + "\n"
			expect(`cp read "$TMPDIR/copy"; cat "$PWD/read" "$TMPDIR/link" "$TMPDIR/copy"; echo more >>write`, line+line+line)
			expect(`stat -c '%s %i' read; stat -c %F "$TMPDIR/link"`, m.outside("stat -c '%s %i' ~/conf/read").stdout+"symbolic link\n")
			expect(`(echo x >>read || echo x >read || chmod 600 read || chmod 600 /dev/stdin <read || echo x 3<read >/dev/fd/3 || cat sibling || echo refused) 2>/dev/null; true`, "refused\n")
			if got, want := m.outside("cd ~/conf; cat read write; stat -c %a read").stdout, line+line+"more\n644\n"; got != want {
				m.Errorf("outside: got %q, want %q", got, want)
			}
		}

		m.must(m.outside("cd ~/conf; ln -sf sibling read; rm write; sed -i s/old/new/ tool"))
		expect(`(cat read || cat write || ./tool || sh tool) 2>/dev/null; true`, "new\n")
		m.mentions(s.end(), "conf/tool", "start the run again")
	})
}
