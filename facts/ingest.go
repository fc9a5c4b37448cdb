package facts

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/jsonl"
)

// Mapping says where a discovery tool's events keep their parts. Each path is
// keys joined by dots, such as "data.url".
type Mapping struct {
	// Tool names the tool among each fact's sources.
	Tool string
	// Value lists the paths of what was found. The first that holds a string counts.
	Value []string
	// Hosts lists further paths that name the event's host. All that are present must be in scope.
	Hosts []string
	// Distance is the path of the number of hops from the tool's targets.
	Distance string
	// Type is the path of the event's type, and Leads lists the types that claim a weakness.
	Type  string
	Leads []string
}

// BBOT returns the mapping for BBOT's JSON output.
func BBOT() Mapping {
	return Mapping{
		Tool:     "bbot",
		Value:    []string{"data", "data.url", "data_json.url", "data.host", "data_json.host", "host", "data.name", "data_json.name"},
		Hosts:    []string{"host", "netloc", "data.host", "data_json.host", "data.url", "data_json.url"},
		Distance: "scope_distance",
		Type:     "type",
		Leads:    []string{"FINDING", "VULNERABILITY"},
	}
}

// LineError is a line of events that could not be read.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Ingest records a discovery tool's events, one JSON object a line, and yields
// each as a fact. A line that cannot be read yields a [*LineError], and the rest
// are still read.
//
// Every field is the tool's claim, so each fact is [Untrusted]. An event is an
// [Asset] only if its distance is the integer 0 and all that it names is in scope.
func (b *Board) Ingest(events io.Reader, m Mapping) iter.Seq2[Fact, error] {
	return func(yield func(Fact, error) bool) {
		for line, err := range jsonl.Lines(events) {
			var f Fact
			if err == nil {
				f, err = b.ingest(line.Text, m)
			}
			if err != nil {
				err = &LineError{max(1, line.Number), err}
			}
			if !yield(f, err) {
				return
			}
		}
	}
}

func (b *Board) ingest(line []byte, m Mapping) (Fact, error) {
	event := fields{}
	if err := event.read(line, "", slices.Concat(m.Value, m.Hosts, []string{m.Distance, m.Type})); err != nil {
		return Fact{}, err
	}
	value := ""
	for _, path := range m.Value {
		value = cmp.Or(value, event.text(path))
	}
	kind := event.text(m.Type)
	if value == "" && kind == "" {
		return Fact{}, fmt.Errorf("the event has no text at %s", strings.Join(m.Value, ", "))
	}
	found, _ := addressOf(value)
	own := string(event[m.Distance]) == "0" && b.scope.owns(value) && !slices.ContainsFunc(m.Hosts, func(path string) bool {
		// The value's own host may be repeated without the port that put it in scope.
		named, ok := addressOf(event.text(path))
		repeated := ok && named == host.Address{Name: found.Name}
		return event.has(path) && !repeated && !b.scope.Contains(event.text(path))
	})
	class, sources := Asset, []string{cmp.Or(m.Tool, "a discovery tool")}
	if !own {
		class, sources = ThirdPartyIntel, append(sources, string(ThirdPartyIntel))
	}
	if slices.ContainsFunc(m.Leads, func(lead string) bool { return strings.EqualFold(lead, strings.TrimSpace(kind)) }) {
		class = Lead
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.put(Fact{Class: class, Trust: Untrusted, Value: cmp.Or(value, kind), Sources: sources, Event: strings.ToValidUTF8(string(line), "\uFFFD")}), nil
}
