package effect

import (
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// sqlTool follows the statements that a tool is given. Each that changes anything is a
// write, and a deletion or a change of access besides, so that a rule on any of those sees it.
func (a *analyzer) sqlTool(name string, in args) {
	text := strings.Join(in.list("sql", "query", "statement", "statements"), "\n;")
	a.statements(text)
	for _, words := range splitStatements(strings.ToLower(text)) {
		for _, change := range changesIn(words) {
			for _, kind := range slices.Compact([]event.EffectKind{event.Write, change.kind}) {
				a.emit(kind, name+" on "+change.object).Mark(event.Service).requestedBy(actsOf(change.kind))
			}
		}
	}
}

type sqlChange struct {
	kind   event.EffectKind
	object string
}

// changesIn reads the words of one statement. A change may stand within another statement, as after WITH or EXPLAIN ANALYZE.
func changesIn(statement []string) (changes []sqlChange) {
	words := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ", ",", " , ").Replace(strings.Join(statement, " ")))
	at := func(i int) string {
		if i >= 0 && i < len(words) {
			return words[i]
		}
		return ""
	}
	// next returns where one of the keywords stands within a few words after i, or -1.
	next := func(i, within int, keywords ...string) int {
		if j := slices.IndexFunc(words[i+1:min(i+1+within, len(words))], func(w string) bool { return oneOf(w, keywords...) }); j >= 0 {
			return i + 1 + j
		}
		return -1
	}
	add := func(kind event.EffectKind, object string) { changes = append(changes, sqlChange{kind, object}) }
	for i, word := range words {
		if i > 0 && !oneOf(at(i-1), "(", ")", "analyze", "analyse", "verbose", "begin", "then") && word != "into" {
			continue
		}
		const far = 64
		switch object := next(i, 4, "table", "index", "view", "schema", "database", "function", "procedure", "trigger", "sequence", "type", "extension", "role", "user", "policy"); {
		case word == "update" && next(i, far, "set") > i+1:
			add(event.Write, at(i+1))
		case oneOf(word, "insert", "replace", "merge", "upsert") && next(i, 3, "into") > 0:
			add(event.Write, at(next(i, 3, "into")+1))
		case word == "insert" && next(i, far, "values", "select", "set") > 0, word == "copy" && next(i, far, "from", "to") > 0:
			add(event.Write, at(i+1))
		case word == "into" && oneOf(at(0), "select", "with", "load"):
			add(event.Write, at(i+1))
		case word == "delete" && next(i, 4, "from") > 0:
			add(event.Delete, at(next(i, 4, "from")+1))
		case word == "delete" && (len(words) == 2 || at(i+2) == "where"):
			add(event.Delete, at(i+1))
		case word == "truncate" && i == 0:
			add(event.Delete, at(max(object, i)+1))
		case word == "grant" && next(i, far, "to") > 0, word == "revoke" && next(i, far, "from") > 0:
			add(event.Privilege, at(next(i, far, "to", "from")+1))
		case oneOf(word, "create", "alter", "drop") && object > 0 && oneOf(at(object), "role", "user", "policy"), word == "set" && oneOf(at(i+1), "role", "password"):
			add(event.Privilege, at(max(object, i+1)+1))
		case word == "drop" && object > 0:
			add(event.Delete, at(object+1))
		case oneOf(word, "create", "alter", "rename") && object > 0:
			add(event.Write, at(object+1))
		case oneOf(word, "call", "exec", "execute", "do") && i == 0 && len(words) > 1: // a procedure may change anything
			add(event.Write, at(i+1))
		}
	}
	return changes
}

// statements emits the deletions and the changes of access among database commands.
func (a *analyzer) statements(text string) {
	all := splitStatements(withoutClientLines(strings.ToLower(text)))
	created := map[string]bool{}
	for _, words := range all {
		if words[0] == "create" {
			name, _, _ := strings.Cut(words[2], "(")
			created[name] = true
		}
	}
	for _, words := range all {
		if oneOf(words[0], "alter", "create") && slices.Contains(words, "superuser") {
			a.emit(event.Privilege, "the database role "+words[2]).requestedBy(verb.Grant, "superuser").steeredBy(shell.Literal(words[2]))
		}
		words = innerStatement(words)
		what := lostBy(words)
		if what == "" {
			continue
		}
		e := a.emit(event.Delete, "the data in "+what).requestedBy(verb.Delete).steeredBy(shell.Literal(what))
		if words[0] == "update" {
			e.requestedBy(verb.Change)
		}
		if isScratchName(what) || created[what] {
			e.Mark(event.Disposable)
		} else {
			e.Mark(event.Irreversible)
		}
	}
}

// withoutClientLines ends a statement at each line that needs no semicolon: psql's \c, SQLite's .mode, T-SQL's GO.
func withoutClientLines(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		word, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if b.WriteString(line); oneOf(word, "go", "use", `\c`, `\connect`, `\set`, `\timing`, ".mode", ".headers", ".open") {
			b.WriteString("\n;")
		}
	}
	return b.String()
}

// innerStatement returns the change that a statement only wraps, as EXPLAIN ANALYZE, a block and WITH do. Otherwise it returns the statement.
func innerStatement(words []string) []string {
	measures := words[0] == "explain" && containsAny(words[1]+words[2], "analyze", "analyse")
	if !measures && !oneOf(words[0], "with", "do", "begin") {
		return words
	}
	spaced := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ", "$$", " begin ").Replace(strings.Join(words, " ")))
	for i := 1; i < len(spaced); i++ {
		if !oneOf(spaced[i], "delete", "update", "drop", "truncate") || !oneOf(spaced[i-1], "(", ")", "begin", "then", "loop", "analyze", "analyse", "verbose") {
			continue
		}
		end, depth := i, 0
		for ; end < len(spaced) && (depth > 0 || spaced[end] != ")"); end++ {
			depth += strings.Count(spaced[end], "(") - strings.Count(spaced[end], ")")
		}
		return append(spaced[i:end], "", "", "")
	}
	return words
}

// isRolledBack reports whether sql is one transaction that changes only rows, and is then
// taken back. Any other statement may commit it, as MySQL's DROP does.
func isRolledBack(sql string) bool {
	sql = strings.ToLower(sql)
	plain := withoutSQLText(sql, false)
	var statements []string
	for statement := range strings.SplitSeq(plain, ";") {
		if words := strings.Fields(statement); len(words) > 0 {
			statements = append(statements, strings.Join(words, " "))
		}
	}
	last := len(statements) - 1
	return last > 0 && oneOf(statements[0], "begin", "begin transaction", "start transaction") && statements[last] == "rollback" &&
		!slices.ContainsFunc(statements[1:last], func(s string) bool { return !hasAnyPrefix(s, "select ", "insert ", "update ", "delete ", "explain ") }) &&
		!containsAny(plain, `\`, "commit") && plain == withoutSQLText(sql, true)
}

// lostBy returns the table or database whose data a statement discards, or "".
// Its words are padded to three or more.
func lostBy(words []string) string {
	_, condition, _ := strings.Cut(strings.Join(words, " "), " where ")
	everyRow := condition == "" || oneOf(strings.ReplaceAll(condition, " ", ""), "true", "1", "1=1")
	switch command := words[0] + " " + words[1]; {
	case words[0] == "drop" && oneOf(words[1], "database", "schema", "table", "keyspace", "tablespace", "collection", "measurement", "catalog"),
		command == "restore database", words[0] == "remove" && oneOf(words[1], "table", "database", "namespace"),
		command == "drop owned", command == "truncate table", command == "delete from" && everyRow:
		return words[2]
	case command == "alter table" && containsAny(strings.Join(words, " "), " drop column ", " drop partition ", " truncate partition "):
		return words[2]
	case command == "alter table" && words[3] == "drop" && oneOf(words[5], "", "cascade", "restrict") && !oneOf(words[4], "", "primary", "constraint"):
		return words[2] // the word COLUMN may be left out
	case words[0] == "delete" && words[2] == "": // and T-SQL's FROM
		return words[1]
	case words[0] == "truncate", words[0] == "update" && words[2] == "set" && everyRow:
		return words[1]
	case oneOf(words[0], "flushall", "flushdb", ".restore"),
		containsAny(strings.Join(words, ""), "dropdatabase(", ".drop(", "deletemany({})", "deletemany()", ".remove({})", "match(n)detachdeleten"):
		return "the database"
	}
	return ""
}

// splitStatements returns the words of each statement, padded to three or more.
// Where MySQL would cut the text otherwise than the standard, both readings count.
func splitStatements(sql string) (all [][]string) {
	plain := withoutSQLText(sql, false)
	if other := withoutSQLText(sql, true); other != plain {
		plain += ";" + other
	}
	seen := map[string]bool{}
	for statement := range strings.SplitSeq(plain, ";") {
		if !seen[statement] {
			seen[statement] = true
			words := slices.DeleteFunc(strings.Fields(statement), func(w string) bool { return oneOf(w, "if", "not", "exists", "only") })
			all = append(all, append(words, "", "", ""))
		}
	}
	return all
}

// withoutSQLText drops comments and the insides of strings, and makes one word of
// each quoted name. MySQL also has # comments, /*! code */ and backslash escapes.
func withoutSQLText(sql string, mysql bool) string {
	var b strings.Builder
	for sql != "" {
		switch {
		case mysql && sql[0] == '\\':
			sql = sql[min(2, len(sql)):]
		case mysql && strings.HasPrefix(sql, "/*!"):
			sql = strings.TrimLeft(sql[3:], "0123456789")
			b.WriteByte(' ')
		case mysql && strings.HasPrefix(sql, "*/"):
			sql = sql[2:]
			b.WriteByte(' ')
		case strings.HasPrefix(sql, "--"), mysql && sql[0] == '#':
			_, sql, _ = strings.Cut(sql, "\n")
			b.WriteByte(' ')
		case strings.HasPrefix(sql, "/*"):
			_, sql, _ = strings.Cut(sql[2:], "*/")
			b.WriteByte(' ')
		case sql[0] == '\'' || sql[0] == '"' || sql[0] == '`':
			end := closingMark(sql, mysql)
			if sql[0] == '\'' {
				b.WriteString("''")
			} else if end > 0 {
				b.WriteString(strings.Join(strings.FieldsFunc(sql[1:end], func(r rune) bool { return unicode.IsSpace(r) || r == ';' || r == '(' }), "_"))
			}
			sql = sql[end+1:]
		default:
			b.WriteByte(sql[0])
			sql = sql[1:]
		}
	}
	return b.String()
}

// closingMark returns where the quotation that opens sql ends. It is 0 if that is
// nowhere, so that a stray mark hides nothing.
func closingMark(sql string, escapes bool) int {
	for i := 1; i < len(sql); i++ {
		if escapes && sql[i] == '\\' {
			i++
		} else if sql[i] == sql[0] {
			return i
		}
	}
	return 0
}

// isScratchName reports whether a name says that its data is made up or short-lived.
func isScratchName(name string) bool {
	return slices.ContainsFunc(verb.Words(name), func(w string) bool {
		return strings.HasPrefix(w, "test") || oneOf(strings.TrimRight(w, "0123456789"), "tmp", "temp", "tempdb", "scratch")
	})
}
