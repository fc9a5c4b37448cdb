package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file follows a dump from its maker or its file to the client that loads it. One of
// MySQL's drops each table before it fills it; one of PostgreSQL's does so only if told to.

// droppingDump taints a dump that is known to drop tables.
const droppingDump = "a dump that drops tables"

func isDumpName(name string) bool {
	words := phrase(verb.Words(path.Base(name)))
	return words.has("backup", "bak", "dump", "mysqldump") || words.has("sql") && phrase(verb.Words(path.Base(path.Dir(name)))).has("backup", "backups", "dump", "dumps")
}

// dump returns what a program such as pg_dump prints.
func (c *call) dump() shell.Value {
	var taint shell.Taint
	if !c.has("-s", "--schema-only", "--no-data") {
		taint.Personal = []string{"a database dump"}
	}
	if c.name == "pg_dump" && c.has("-c", "--clean") ||
		c.name != "pg_dump" && !c.has("-t", "--no-create-info", "--skip-add-drop-table", "--skip-opt", "--compact") {
		taint.Texts = []string{droppingDump}
	}
	return c.to(c.sh.Hole(c.name, taint), "-f", "--file")
}

// generated returns a client's output. A query that writes a DROP for each table is as good as a dump that drops them.
func (c *call) generated(statements []shell.Value) shell.Value {
	text := strings.ToLower(shell.Join(statements, "\n").Text)
	if !containsAny(text, "'drop table ", "'truncate ") || !containsAny(text, "pg_tables", "information_schema") {
		return c.output()
	}
	if strings.Contains(text, `\gexec`) { // psql runs the rows itself
		c.dropsDatabase()
	}
	return c.sh.Hole(c.name, shell.Taint{Texts: []string{droppingDump}})
}

// restore emits the loss of the database that a client loads a dump into, unless the session made that database.
func (c *call) restore(statements []shell.Value) {
	input := shell.Join(statements, "\n;")
	isDump := input.Dump
	for _, words := range splitStatements(input.Text) {
		switch {
		case strings.EqualFold(words[0], "source"):
			isDump = isDump || isDumpName(words[1])
		case strings.EqualFold(words[0]+" "+words[1], "create database") && !strings.Contains(strings.ToLower(input.Text), "not exists"):
			c.note(c.databaseNote(words[2]), File{Made: true})
		}
	}
	drops := slices.Contains(input.Texts, droppingDump) || isDump && oneOf(c.name, "mysql", "mariadb")
	if target, _ := c.file(c.databaseNote(c.databaseName())); drops && !target.Made {
		c.dropsDatabase("restore").requestedBy(0, "import", "load")
	}
}

// databaseNote is the path under which a database that the session made is noted.
func (c *call) databaseNote(name string) string { return c.history() + "/database." + name }
