package files

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// Landlock's rules are final once the command runs. So the broker itself opens the files of a tree that
// is granted later, and changes them as it does the workspace's. It cannot execute one for the caller.

// ExpectGrants has Traps include what Grant needs. With listing, that is the opening of folders too,
// for a sandbox in which Landlock does not let every folder be listed.
func (b *Broker) ExpectGrants(listing bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trapsReads, b.trapsListing = true, listing
}

// Grant makes read and write the files and trees outside the roots that b serves, in place of
// earlier ones. It returns why some cannot be. No path may pass a symbolic link or overlap the roots.
func (b *Broker) Grant(read, write []string) map[string]error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropGranted()
	failures := map[string]error{}
	for i, abs := range slices.Concat(write, read) {
		t := tree{path: abs, parent: path.Dir(abs)}
		var err error
		if t.fd, err = openPath(unix.AT_FDCWD, t.parent, unix.O_DIRECTORY, 0); err != nil {
			failures[abs] = fmt.Errorf("open %s: %w", t.parent, err)
			continue
		}
		if b.granted = append(b.granted, t); i < len(write) {
			b.roots, b.config.Granted = append(b.roots, t), append(b.config.Granted, abs)
		}
	}
	if b.rules != nil {
		b.rules.Granted = b.config.Granted
	}
	return failures
}

func (b *Broker) dropGranted() {
	b.roots = slices.DeleteFunc(b.roots, func(t tree) bool { return t.parent != "" })
	for _, t := range b.granted {
		unix.Close(t.fd)
	}
	b.granted, b.config.Granted = nil, nil
}

// readGranted answers an open for reading in t. It hands over only what the caller and the supervisor
// both see at that path, and opens that through the caller's mounts.
func (b *Broker) readGranted(t tree, s *resolvedPath, o *openCall) notify.Reply {
	kind := kindOf(s.stat.Mode)
	if !s.exists || !kind.IsDir() && (!kind.IsRegular() || s.slash) {
		return notify.Continue()
	}
	p, err := t.entryAt(s.path)
	if err != nil {
		return notify.Continue()
	}
	defer p.close()
	if s.fd < 0 || !p.isSeenAs(true, &s.stat) {
		return notify.Continue()
	}
	flags := o.flags &^ (unix.O_NOFOLLOW | unix.O_CREAT)
	open := func() (int, error) { return openWithoutWaiting(unix.AT_FDCWD, procPath(s.fd), flags) }
	if err := ignoreNotTaken(o.handOver(open, false, nil)); err != nil {
		return notify.Result(err)
	}
	return o.reply
}

// crossesGrant reports whether a link or rename would lead into or out of a granted tree. That must
// copy: a second name there would outlast the rules that hold for the first.
func (b *Broker) crossesGrant(src, dst string) bool {
	from, _ := treeOf(b.roots, src)
	to, _ := treeOf(b.roots, dst)
	return from != to && (from.parent != "" || to.parent != "")
}

// Unprotect replaces Config.Unprotected.
func (b *Broker) Unprotect(paths []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.config.Unprotected = paths; b.rules != nil {
		b.rules.Unprotected = paths
	}
}

// Refusals that hold for an unprotected path too.
const (
	whySetID  = "would be set-user-ID or set-group-ID, and so run with your rights"
	whyDevice = "a device"
	whyHidden = "hidden from the sandbox"
)

// Unprotection returns the path that would have to be unprotected for a refused change to pass when it
// is tried again, or "" if none would do. Only OnRefuse may call it.
func (b *Broker) Unprotection(abs, why string) string {
	if b.rules == nil || slices.Contains([]string{whySetID, whyDevice, whyHidden}, why) || !b.rules.Liftable(abs) {
		return ""
	}
	// The next try will use another temporary name, so only its folder will do.
	var st unix.Stat_t
	isTemporary := regexp.MustCompile(`(?i:\.(tmp|temp|swp)\b|^\.?te?mp)|[0-9]{4}|\.[0-9]+$|[.-][[:alnum:]]*([0-9][A-Za-z]|[a-z][A-Z])[[:alnum:]]*$|^sed[[:alnum:]]{6}$|~$`)
	for abs != b.config.Workspace && unix.Lstat(abs, &st) == unix.ENOENT && isTemporary.MatchString(path.Base(abs)) {
		abs = path.Dir(abs)
	}
	if abs == b.config.Workspace {
		return ""
	}
	return abs
}
