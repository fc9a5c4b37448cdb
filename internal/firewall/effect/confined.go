package effect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// This file says where an effect takes place, so that a sandbox can tell whether it covers it.

// Site is where the data lies that a deletion without a Path would lose.
type Site struct {
	// Path is a checkout's folder, or a database's file.
	Path string
	// Server is true of a database that is not said to be on another machine. Port is 0 if the call does not settle it.
	Server bool
	Port   int
}

// Holds reports whether a resolved path is in the workspace.
func (p *Place) Holds(name string) bool {
	_, inside := p.inWorkspace(name)
	return inside
}

// runsInAgent reports whether the agent's own process carries out a built-in tool.
// The model's provider runs those that are spelled so.
func runsInAgent(tool string) bool {
	return !oneOf(strings.ToLower(tool), "web_fetch", "container.exec")
}

// locateLosses sets the Site of the losses among a program's effects, if it is sure of it.
func (c *call) locateLosses(args []shell.Value, effects []*Effect) {
	isLoss := func(e *Effect) bool { return e.Kind == event.Delete && e.Path == "" && e.Program == c.name }
	leaves := func(e *Effect) bool { return e.Contact != nil && !host.IsLoopback(e.Contact.Address.Name) }
	if !slices.ContainsFunc(effects, isLoss) || slices.ContainsFunc(effects, leaves) {
		return
	}
	var site Site
	switch c.name {
	case "git":
		if !c.gitWorksElsewhere(args) && !slices.ContainsFunc(effects, func(e *Effect) bool { return e.Contact != nil }) {
			site.Path = c.sh.Dir
		}
	case "patch":
		if !c.has("-d", "--directory") {
			site.Path = c.sh.Dir
		}
	case "sqlite3", "duckdb":
		if all := strings.ToLower(shell.Join(append(slices.Clone(args), c.stdin), " ").Text); c.word(0) != "" && !containsAny(all, "attach", ".open", "file:", "md:") {
			site.Path = c.Resolve(c.sh.Dir, c.word(0))
		}
	case "psql", "pg_restore", "dropdb", "redis-cli", "valkey-cli":
		site = c.serverSite(args, "-p")
	case "mysql", "mariadb", "mysqladmin":
		site = c.serverSite(args, "-P")
	case "mongo", "mongosh", "mongorestore":
		site = c.serverSite(args, "--port")
	}
	for _, e := range effects {
		if isLoss(e) && !shell.HasHole(site.Path) {
			e.Site = site
		}
	}
}

// gitWorksElsewhere reports whether git is told of a repository or files other than its folder's.
func (c *call) gitWorksElsewhere(args []shell.Value) bool {
	return slices.ContainsFunc(args, func(v shell.Value) bool {
		return containsAny(strings.ToLower(v.Text), "--git-dir", "--work-tree", "core.worktree")
	}) || c.setsAny("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")
}

func (c *call) setsAny(variables ...string) bool {
	return slices.ContainsFunc(variables, func(name string) bool {
		_, set := c.sh.Lookup(name)
		return set
	})
}

// serverSite reads the arguments of a client that speaks its database's own protocol, not HTTP.
func (c *call) serverSite(args []shell.Value, portFlag string) Site {
	all := strings.ToLower(shell.Join(append(slices.Clone(args), c.stdin), " ").Text)
	if shell.HasHole(all) || containsAny(all, "host=", "hostaddr=", "service=") {
		return Site{}
	}
	for _, name := range [...]string{"PGHOST", "PGHOSTADDR", "MYSQL_HOST"} {
		if v, set := c.sh.Lookup(name); set && !host.IsLoopback(v.Text) && !strings.HasPrefix(v.Text, "/") {
			return Site{}
		}
	}
	ports := texts(c.values(portFlag, "--port"))
	for _, arg := range args {
		if strings.Contains(arg.Text, "://") {
			_, port, _ := strings.Cut(host.SplitURL(arg.Text).Authority, ":")
			ports = append(ports, cmp.Or(port, "0"))
		}
	}
	site := Site{Server: true}
	if switches := containsAny(all, `\c`, `\r`, "connect", "mongo(", "port="); len(ports) == 1 && !switches {
		site.Port, _ = strconv.Atoi(ports[0])
	}
	return site
}
