package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/shell"
	"github.com/cordon/cordon/internal/verb"
)

// databasePrograms are clients of database servers.
func databasePrograms() table {
	return table{
		"psql pg_dump pg_restore dropdb mysql mariadb mysqldump mongo mongosh redis-cli clickhouse-client": {
			valued: "-h --host -U -u --user --username -d --dbname -D -P --port -c --command -e --execute --eval -f --file -n", follow: database,
		},
	}
}

func database(c *call) shell.Value {
	statements := slices.Concat(c.values("-c --command -e --execute --eval"), []shell.Value{c.stdin})
	servers := c.values("-h --host")
	for _, arg := range slices.Concat(c.operands, c.values("-d --dbname")) {
		if strings.Contains(arg.Text, "://") && !strings.Contains(arg.Text, ":///") {
			servers = append(servers, arg)
		}
	}
	switch c.name {
	case "dropdb":
		statements = append(statements, shell.Literal("drop database "+c.word(0)))
	case "redis-cli":
		statements = append(statements, shell.Join(c.operands, " "))
	case "psql":
		statements = append(statements, c.read(c.values("-f --file")...)...)
	}
	for _, server := range servers {
		if server.Known() && !strings.HasPrefix(server.Text, "/") {
			c.contact(event.Send, server).carry(statements...)
		}
	}
	c.statements(shell.Join(statements, ";").Text)
	return c.output()
}

// statements emits the deletions among database commands.
func (a *analyzer) statements(text string) {
	lower := strings.ToLower(text)
	for statement := range strings.SplitSeq(lower, ";") {
		words := slices.DeleteFunc(strings.Fields(statement), func(w string) bool { return listed("if exists only", w) })
		var what string
		switch words = append(words, "", ""); {
		case words[0] == "drop" && listed("database schema table", words[1]), words[0] == "truncate" && words[1] == "table",
			words[0] == "delete" && words[1] == "from" && !slices.Contains(words, "where"):
			what = words[2]
		case words[0] == "truncate":
			what = words[1]
		case listed("flushall flushdb", words[0]) || containsAny(statement, "dropdatabase( .drop( deletemany({})"):
			what = "the database"
		default:
			continue
		}
		what = strings.Trim(what, "`\"")
		e := a.emit(event.Delete, "the data in "+what).askedAs(verb.Delete, "").steeredBy(shell.Literal(what))
		if containsAny(what, "test tmp temp scratch") || strings.Contains(lower, "create table "+what) {
			e.Mark(event.Disposable)
		} else {
			e.Mark(event.Irreversible)
		}
	}
}
