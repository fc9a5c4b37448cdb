package run

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
)

// cover is the engine.Sandbox of a run: it tells the firewall what needs no question here.
type cover struct{ *supervisor }

func (c cover) Openings() policy.Openings {
	now, _ := c.live.inForce() // the firewall reads the same files, and fails as well
	o := now.Openings()
	// What the run started with stays open, whatever the files say by now.
	start := c.settings.Openings()
	o.Network, o.Files, o.Credentials = start.Network, o.Files || start.Files, o.Credentials || start.Credentials
	o.Ports = distinct(now.hostPorts, c.grants.hostPorts())
	rules, _ := c.openRules()
	for _, r := range rules {
		o.Allow(r.Host)
	}
	return o
}

func (c cover) Refuses(to host.Address) bool {
	const sshPort = 22
	return c.proxy != nil && c.proxy.Refuses(to) && !c.registries.IsRegistry(to.Name) && (c.ssh == nil || to.Port != sshPort) && !c.asksElsewhere()
}

// asksElsewhere reports whether the user answers in the console. Only a call can wait for that, and no connection.
func (c cover) asksElsewhere() bool {
	if c.Profile.Unattended || c.questions.prompt != nil && c.questions.prompt.Attended() {
		return false
	}
	files, filesErr := c.Dirs.Files(c.Workspace)
	settings, err := config.Settings(files)
	return filesErr != nil || err != nil || settings.ApprovalWait() > 0
}

func (c cover) Save(path, loss string) bool {
	if c.snapshot.saving == nil {
		return false
	}
	// Git acts on its whole checkout, and undo has only the workspace.
	if _, err := os.Lstat(filepath.Join(c.Workspace, ".git")); err != nil && c.Openings().Files {
		return false
	}
	point, err := c.snapshot.copies.Checkpoint(path, loss)
	if err != nil {
		c.news.tellUser("no undo point was made before a call that needs one: " + err.Error())
	} else if point.MidRun {
		c.news.tellUser(fmt.Sprintf(`"cordon undo %d" goes back to before this: %s`, point.ID, point.Label))
	}
	return err == nil
}
