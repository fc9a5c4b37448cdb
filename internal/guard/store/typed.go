package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Typed filters by words as a person types them, in any case. Each is looked up among the values
// that the log has, so that the search itself can use the indexes.
type Typed struct {
	Rule, Tool string
	// Place is the start of a session's ID or of a workspace's name, or the end of a workspace's path.
	// It does not go with a query's Session.
	Place string
}

// term is an argument list of conditions.add.
type term struct {
	text string
	args []any
}

// lookUp returns the conditions for t, in which id is a session's ID. If Place names no folder it
// comes back as session instead, since there are quicker ways to search by that alone.
func (s *Store) lookUp(ctx context.Context, t Typed, id string) (terms []term, session string, _ error) {
	for _, filter := range [][2]string{{"rule", t.Rule}, {"tool", t.Tool}} {
		if column, word := filter[0], filter[1]; word != "" {
			values, err := s.valuesOf(ctx, column, func(value string) bool { return strings.EqualFold(value, word) })
			if err != nil {
				return nil, "", err
			}
			terms = append(terms, term{anyOf(column, values), values})
		}
	}
	if t.Place == "" {
		return terms, "", nil
	}
	folders, err := s.valuesOf(ctx, "workspace", func(path string) bool { return namesFolder(t.Place, path) })
	if err != nil || len(folders) == 0 {
		return terms, t.Place, err
	}
	place, ids := term{anyOf("workspace", folders), folders}, []any{label(t.Place), label(t.Place) + "\U0010FFFF"}
	found, err := list(ctx, s, scanOne[int], "SELECT 1 FROM sessions WHERE id BETWEEN $1 AND $2 LIMIT 1", ids...)
	if len(found) > 0 {
		place = term{"(" + id + " BETWEEN ? AND ? OR " + place.text + ")", append(ids, folders...)}
	}
	return append(terms, place), "", err
}

func namesFolder(word, path string) bool {
	plain := func(text string) string {
		return strings.TrimRight(strings.ToLower(strings.ReplaceAll(text, `\`, "/")), "/")
	}
	word, path = plain(word), plain(path)
	return strings.HasPrefix(path[strings.LastIndex(path, "/")+1:], word) || strings.HasSuffix(path, "/"+strings.TrimPrefix(word, "/"))
}

// maxValues keeps a statement within what the databases take.
const maxValues = 1000

// valuesOf returns the values of an indexed column of the log that match. It hops from each
// to the next, where DISTINCT would read the whole index.
func (s *Store) valuesOf(ctx context.Context, column string, match func(string) bool) ([]any, error) {
	values, err := list(ctx, s, scanOne[any], fmt.Sprintf(`WITH RECURSIVE hop (value) AS (
		SELECT min(%[1]s) FROM records WHERE %[1]s != ''
		UNION ALL SELECT (SELECT min(%[1]s) FROM records WHERE %[1]s > value AND %[1]s != '') FROM hop WHERE value IS NOT NULL
	) SELECT value FROM hop WHERE value IS NOT NULL`, column))
	values = slices.DeleteFunc(values, func(value any) bool { return !match(fmt.Sprintf("%s", value)) })
	return values[:min(len(values), maxValues)], err
}

func (c *conditions) addAll(terms []term) {
	for _, t := range terms {
		c.add(t.text, t.args...)
	}
}
