package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// databasePrograms are clients of database servers.
func databasePrograms() table {
	common := strings.Fields("-h --host -U -u --user --username -d --dbname -D -P --port -c --command -e --execute --eval -f --file -n")
	return table{
		// After -p, MySQL's clients take a password in the same word, and most others a value in the next.
		"mysql mariadb mysqldump clickhouse-client": {valued: common, follow: database},
		"psql pg_dump pg_restore mongo mongosh":     {valued: slices.Concat(common, []string{"-p"}), follow: database},
		"redis-cli":                                 {valued: slices.Concat(common, strings.Fields("-p -a --pass -s")), follow: database},
		"dropdb":                                    {valued: strings.Fields("-h --host -p --port -U --username --maintenance-db"), follow: database},
		"mysqladmin":                                {valued: strings.Fields("-h --host -u --user -P --port -S --socket"), follow: database},
		"sqlite3 duckdb":                            {valued: strings.Fields("-cmd -c -separator -init"), follow: embeddedDatabase},
	}
}

func database(c *call) shell.Value {
	statements := slices.Concat(c.values("-c", "--command", "-e", "--execute", "--eval"), []shell.Value{c.stdin})
	servers := c.values("-h", "--host")
	for _, arg := range slices.Concat(c.operands, c.values("-d", "--dbname")) {
		if strings.Contains(arg.Text, "://") && !strings.Contains(arg.Text, ":///") {
			servers = append(servers, arg)
		}
	}
	switch c.name {
	case "dropdb":
		statements = append(statements, shell.Literal("drop database "+c.word(0)))
	case "mysqladmin":
		statements = append(statements, shell.Literal(c.word(0)+" database "+c.word(1)))
	case "redis-cli":
		statements = append(statements, shell.Join(c.operands, " "))
	case "psql":
		statements = append(statements, c.read(c.values("-f", "--file")...)...)
	}
	for _, server := range servers {
		if server.Known() && !strings.HasPrefix(server.Text, "/") {
			c.contact(event.Send, server).carry(statements...)
		}
	}
	c.shellEscapes(statements)
	c.statements(shell.Join(statements, "\n;").Text)
	if strings.HasSuffix(c.name, "dump") && !c.has("-s", "--schema-only", "--no-data") {
		return c.to(c.sh.Hole(c.name, shell.Taint{Personal: []string{"a database dump"}}), "-f", "--file")
	}
	return c.output()
}

func embeddedDatabase(c *call) shell.Value {
	statements := slices.Concat(c.from(1), c.values("-cmd", "-c"), []shell.Value{c.stdin})
	c.shellEscapes(statements)
	if c.word(0) == "" || c.word(0) == ":memory:" {
		return c.output()
	}
	if name := c.Resolve(c.sh.Dir, c.word(0)); !c.madeBySession(name) && !c.Place.isDisposable(name) && !isScratchName(path.Base(name)) {
		c.statements(shell.Join(statements, "\n;").Text)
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

// migrationTask follows a framework's task that empties the project's database.
// Frameworks name theirs alike, whatever program starts them.
func (c *call) migrationTask() {
	task := " "
	for _, operand := range c.operands[:min(3, len(c.operands))] {
		if !strings.Contains(operand.Text, " ") {
			task += strings.ReplaceAll(operand.Text, ":", " ") + " "
		}
	}
	empties := c.has("--force-reset") || strings.HasPrefix(task, " flush ") && containsAny(c.run.Target, "manage.py", "django-admin")
	for _, words := range [...]string{"db drop", "db reset", "db wipe", "migrate reset", "migrate fresh", "schema drop", "database drop", "database reset", "ecto.drop", "ecto.reset"} {
		empties = empties || strings.Contains(task, " "+words+" ")
	}
	if empties {
		c.dropsDatabase()
	}
}

func (c *call) dropsDatabase() {
	e := c.emit(event.Delete, "the data in the project's database").requestedBy(0, "reset", "drop", "wipe", "flush", "recreate").about("database", "db", "data", "schema")
	hints := shell.Join(c.all, " ").Text
	for _, name := range []string{"RAILS_ENV", "NODE_ENV", "MIX_ENV", "APP_ENV"} {
		stage, _ := c.sh.Lookup(name)
		hints += " " + stage.Text
	}
	if isScratchName(hints) {
		e.Mark(event.Disposable)
	} else {
		e.Mark(event.Irreversible)
	}
}
