package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// databasePrograms work on a database that is a file. The clients of servers are in package cmdtable.
func databasePrograms() table {
	return table{"sqlite3 duckdb litecli": {valued: strings.Fields("-cmd -c -e -separator -init"), follow: embeddedDatabase}}
}

// database follows the client of a server. Each has flags of its own for a statement, so any argument may be one.
func database(c *call) shell.Value {
	statements := c.possibleStatements()
	servers := c.values("-h", "--host")
	for _, arg := range slices.Concat(c.operands, c.values("-d", "--dbname", "--uri")) {
		if strings.Contains(arg.Text, "://") && !containsAny(arg.Text, ":///", " ") {
			servers = append(servers, arg)
		}
	}
	if strings.HasSuffix(c.name, "-cli") { // as in redis-cli flushall
		statements = append(statements, shell.Join(c.operands, " "))
	}
	isDump := strings.HasSuffix(c.name, "dump")
	if !isDump && !strings.HasSuffix(c.name, "restore") {
		statements = append(statements, c.read(c.values("-f", "--file")...)...)
	}
	for _, server := range servers {
		if server.Known() && server.Text != "" && !strings.HasPrefix(server.Text, "/") {
			c.contact(event.Send, server).carry(statements...)
		}
	}
	c.shellEscapes(statements)
	c.runStatements(statements)
	switch {
	case isDump:
		return c.dump()
	case strings.HasSuffix(c.name, "-cli"):
		return c.keyStore()
	}
	c.restore(statements)
	return c.generated(statements)
}

// runStatements follows the texts that a client is given, but for those that take back what they do.
func (c *call) runStatements(texts []shell.Value) {
	c.statements(shell.Join(slices.DeleteFunc(slices.Clone(texts), func(v shell.Value) bool { return v.Known() && isRolledBack(v.Text) }), "\n;").Text)
}

// everyKey taints the list of all the keys in a store such as Redis.
const everyKey = "every key"

// keyStore follows the ways to empty such a store other than its own command for that.
func (c *call) keyStore() shell.Value {
	command := strings.ToLower(c.word(0))
	script := strings.NewReplacer(" ", "", `"`, "'").Replace(strings.ToLower(c.word(1)))
	switch {
	case oneOf(command, "del", "unlink") && slices.Contains(shell.Join(c.operands, " ").Texts, everyKey),
		command == "eval" && containsAny(script, "call('flushall'", "call('flushdb'"),
		command == "eval" && containsAny(script, "call('del'", "call('unlink'") && strings.Contains(script, "call('keys',") &&
			(strings.Contains(script, "'*'") || slices.ContainsFunc(c.operands, is("*"))):
		c.statements("flushdb")
	case command == "keys" && c.word(1) == "*",
		c.has("--scan") && !slices.ContainsFunc(c.values("--pattern"), func(v shell.Value) bool { return v.Text != "*" }):
		return c.sh.Hole(c.name, shell.Taint{Texts: []string{everyKey}})
	}
	return c.output()
}

// possibleStatements returns the input, the arguments that are more than a name, and the scripts that the session wrote and they name.
func (c *call) possibleStatements() []shell.Value {
	statements := []shell.Value{c.stdin}
	args := slices.Clone(c.operands)
	for _, f := range c.flags {
		args = append(args, f.value)
	}
	for _, arg := range args {
		if strings.ContainsAny(arg.Text, " \n(") {
			statements = append(statements, arg)
		} else if oneOf(path.Ext(arg.Text), ".sql", ".cql", ".cypher") {
			statements = append(statements, shell.Literal(c.writtenText(c.sh.Dir, strings.TrimPrefix(arg.Text, "@"))))
		}
	}
	return statements
}

// guessStatements follows the SQL that is handed to a program which is not known as a
// database's client, if its words say that it runs SQL rather than prints, checks or stores it.
func (c *call) guessStatements() {
	runs := c.saysAny("sql", "db", "query", "exec", "execute", "shell", "dbshell", "psql", "connect", "statement") ||
		c.has("--sql", "--query", "--execute", "--command", "--statement", "--query-string", "--eval", "-Q") ||
		slices.ContainsFunc(c.all, func(v shell.Value) bool {
			return strings.HasPrefix(v.Text, "DROP ") || strings.HasPrefix(v.Text, "TRUNCATE ")
		}) && c.has("-e", "-c", "-q", "-s") ||
		c.has("-e", "-c", "-q") && (strings.HasSuffix(c.name, "cli") || c.has("-h", "--host", "-u", "-U", "--user", "-d", "--database"))
	if runs && c.mayGuess() && c.listed.kind != cmdtable.Plain && !c.has("--local") && !strings.Contains(c.name, "csv") &&
		!c.saysAny("lint", "format", "fmt", "fluff", "parse", "glot", "explain", "grep", "search", "create", "new", "generate") {
		c.runStatements(c.possibleStatements())
	}
}

func embeddedDatabase(c *call) shell.Value {
	statements := slices.Concat(c.from(1), c.values("-cmd", "-c", "-e"), []shell.Value{c.stdin})
	c.shellEscapes(statements)
	if c.word(0) == "" || c.word(0) == ":memory:" {
		return c.output()
	}
	if name := c.Resolve(c.sh.Dir, c.word(0)); !c.madeBySession(name) && !c.Place.isDisposable(name) && !isScratchName(path.Base(name)) {
		c.runStatements(statements)
	}
	return c.output(c.mention(c.operands[0]))
}

// shellEscapes follows the lines that a database's client hands to a shell.
func (c *call) shellEscapes(statements []shell.Value) {
	for line := range strings.Lines(shell.Join(statements, "\n").Text) {
		if escape, command, _ := strings.Cut(strings.TrimSpace(line), " "); oneOf(escape, "\\!", ".shell", ".system", "system") {
			c.sh.Sub().RunFragment(command)
		}
	}
}

// dropsDatabase emits the loss of a whole database, which someone might also ask for by these names.
func (c *call) dropsDatabase(names ...string) *Effect {
	var e *Effect
	name := c.databaseName()
	if name == "" {
		e = c.emit(event.Delete, "the data in the project's database").requestedBy(0, "reset", "drop", "wipe", "flush", "recreate")
	} else {
		e = c.emit(event.Delete, "the data in "+name).requestedBy(verb.Delete).steeredBy(shell.Literal(name))
	}
	e.requestedBy(0, orderWords(names)...).about("database", "db", "data", "schema", "backup", "dump")
	if isScratchName(name) || name == "" && c.isScratchWork() {
		return e.Mark(event.Disposable)
	}
	return e.Mark(event.Irreversible)
}

// databaseName returns the database that a client is told to work on, or "".
func (c *call) databaseName() string {
	name, ok := c.value("-d", "--dbname", "-D", "--db", "--database")
	if !ok && len(c.operands) > 0 && !containsAny(c.name, "restore", "import") { // whose operand is a file
		name = c.operands[len(c.operands)-1]
	}
	if c.listed.kind != cmdtable.Database || name.Text == "" {
		return ""
	}
	base, _, _ := strings.Cut(path.Base(name.Text), "?")
	return base
}
