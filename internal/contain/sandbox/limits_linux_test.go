package sandbox

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestDefaultLimitsFitTheMachine(t *testing.T) {
	for _, c := range []struct {
		processors         int
		pidMax, threadsMax string
		want               int
	}{{2, "4194304", "190000", 8192}, {128, "4194304", "4000000", 32768}, {128, "32768", "4000000", 16384}, {1, "32768", "7000", 3500}, {1, "", "", 8192}} {
		kernel := map[string]string{"pid_max": c.pidMax, "threads-max": c.threadsMax}
		h := hostSettings(func(path string) string { return kernel[filepath.Base(path)] })
		if got := h.defaultLimits(c.processors, 1000); got != (Limits{c.want, 900}) {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

// The tree is plain files: no test makes a real cgroup.
func TestCgroupInAFakeTree(t *testing.T) {
	const slice = "/user.slice/user-7.slice/user@7.service/app.slice"
	write := func(path, content string) {
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(content), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	tree := func(file, content string) (root string) {
		root = t.TempDir()
		for _, dir := range []string{slice, "/system.slice"} {
			write(root+dir+"/cgroup.subtree_control", "memory pids\n")
			write(root+dir+"/cgroup.procs", "")
		}
		write(root+slice+"/term.scope/memory.max", "max\n")
		write(root+slice+"/"+file, content)
		return root
	}
	const member = "1:name=systemd:/\n0::" + slice + "/term.scope\n"
	root := tree("term.scope/cpu.max", "max 100000\n")
	for name, parent := range map[string]string{
		"another user's":    delegatedParent(root, member, 8),
		"not delegated":     delegatedParent(root, "0::/system.slice/ci.service", 7),
		"version 1":         delegatedParent(root, "4:memory:"+slice+"/term.scope\n0::/", 7),
		"no controller":     delegatedParent(tree("cgroup.subtree_control", "pids\n"), member, 7),
		"a limit to escape": delegatedParent(tree("term.scope/cpu.max", "50000 100000\n"), member, 7),
	} {
		if parent != "" {
			t.Errorf("%s: would use %s", name, parent)
		}
	}
	parent := delegatedParent(root, member, 7)
	if parent != root+slice {
		t.Fatalf("the parent is %q", parent)
	}

	stale, live := parent+"/cordon-2147483647", parent+"/cordon-"+strconv.Itoa(os.Getppid())
	if os.Mkdir(stale, 0o755) != nil || os.Mkdir(live, 0o755) != nil {
		t.Fatal("cannot make the earlier cgroups")
	}
	group, err := newCgroup(parent, os.Getpid(), 1<<30)
	if err != nil || readKernelFile(string(group)+"/memory.max") != "1073741824" || readKernelFile(string(group)+"/cgroup.procs") != strconv.Itoa(os.Getpid()) {
		t.Fatalf("%s is not set up: %v", group, err)
	}
	if os.Remove(stale) == nil || os.Remove(live) != nil {
		t.Error("only the cgroup of an init that is gone may be removed")
	}
	write(string(group)+"/memory.events", "max 9\noom 3\noom_kill 2\noom_group_kill 0\n")
	if killed := group.close(); killed != 2 {
		t.Errorf("%d were killed", killed)
	}
}
