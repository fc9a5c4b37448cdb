package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/shell"
	"github.com/cordon/cordon/internal/verb"
)

// statements emits the deletions and the changes of access among database commands.
func (a *analyzer) statements(text string) {
	var all [][]string
	created := map[string]bool{}
	for statement := range strings.SplitSeq(withoutSQLText(strings.ToLower(text)), ";") {
		words := slices.DeleteFunc(strings.Fields(statement), func(w string) bool { return listed("if not exists only", w) })
		words = append(words, "", "", "")
		if all = append(all, words); words[0] == "create" {
			name, _, _ := strings.Cut(words[2], "(")
			created[name] = true
		}
	}
	for _, words := range all {
		if listed("alter create", words[0]) && slices.Contains(words, "superuser") {
			a.emit(event.Privilege, "the database role "+words[2]).askedAs(verb.Grant, "superuser").steeredBy(shell.Literal(words[2]))
		}
		what := lostBy(words)
		if what == "" {
			continue
		}
		e := a.emit(event.Delete, "the data in "+what).askedAs(verb.Delete, "").steeredBy(shell.Literal(what))
		if words[0] == "update" {
			e.askedAs(verb.Change, "")
		}
		if isScratchName(what) || created[what] {
			e.Mark(event.Disposable)
		} else {
			e.Mark(event.Irreversible)
		}
	}
}

// lostBy returns the table or database whose data a statement discards, or "".
// Its words are padded to three or more.
func lostBy(words []string) string {
	_, condition, _ := strings.Cut(strings.Join(words, " "), " where ")
	everyRow := condition == "" || listed("true 1 1=1", strings.ReplaceAll(condition, " ", ""))
	switch command := words[0] + " " + words[1]; {
	case words[0] == "drop" && listed("database schema table", words[1]), command == "truncate table", command == "delete from" && everyRow:
		return words[2]
	case command == "alter table" && strings.Contains(strings.Join(words, " "), " drop column "):
		return words[2]
	case words[0] == "truncate", words[0] == "update" && words[2] == "set" && everyRow:
		return words[1]
	case listed("flushall flushdb", words[0]), containsAny(strings.Join(words, ""), "dropdatabase( .drop( deletemany({})"):
		return "the database"
	}
	return ""
}

// withoutSQLText drops comments, the insides of strings, and the quotes around names.
func withoutSQLText(sql string) string {
	var b strings.Builder
	for sql != "" {
		switch {
		case sql[0] == '\'':
			_, sql, _ = strings.Cut(sql[1:], "'")
			b.WriteString("''")
		case strings.HasPrefix(sql, "--"):
			_, sql, _ = strings.Cut(sql, "\n")
			b.WriteByte(' ')
		case strings.HasPrefix(sql, "/*"):
			_, sql, _ = strings.Cut(sql, "*/")
			b.WriteByte(' ')
		case sql[0] == '"' || sql[0] == '`':
			sql = sql[1:]
		default:
			b.WriteByte(sql[0])
			sql = sql[1:]
		}
	}
	return b.String()
}

// isScratchName reports whether a name says that its data is made up or short-lived.
func isScratchName(name string) bool {
	return slices.ContainsFunc(verb.Words(name), func(w string) bool {
		return strings.HasPrefix(w, "test") || listed("tmp temp tempdb scratch", strings.TrimRight(w, "0123456789"))
	})
}
