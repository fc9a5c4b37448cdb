package sandbox

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestSpareServesOnlyASandboxOfItsShape(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		for _, isolated := range []bool{true, false} {
			spec, err := b.spec("true")
			b.must(err)
			spec.Spare = StartSpare(isolated, spec.Stdin, spec.Stdout, spec.Stderr)
			<-spec.Spare.ready
			pid := spec.Spare.init.pid
			p, err := Start(spec)
			b.must(err)
			if fits := b.Tier == Full && isolated == (spec.Network != nil); (p.init == pid) != fits {
				t.Errorf("isolated %t: the spare is %d, and init is %d", isolated, pid, p.init)
			}
			if status, err := p.Wait(); status.Code != 0 || err != nil {
				t.Errorf("isolated %t: %v, %v", isolated, status, err)
			}
			if spec.Spare.Close(); pid != 0 && pid != p.init && unix.Kill(pid, 0) == nil {
				t.Errorf("isolated %t: the unused spare lives on", isolated)
			}
		}
	})
}
