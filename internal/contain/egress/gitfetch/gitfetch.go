// Package gitfetch rewrites git's requests for a fetch so that they carry none of the client's own
// bytes. Every line that goes out is a constant, a small depth, or an id that the server or the user
// named. What remains is the client's choice among those.
package gitfetch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const flush, delimiter = "0000", "0001"

var errNoFetch = errors.New("this is not a fetch")

// options are the arguments and capabilities that may pass.
var options = strings.Fields(`multi_ack multi_ack_detailed no-done side-band side-band-64k thin-pack ofs-delta no-progress include-tag
	deepen-relative peel symrefs unborn object-format=sha1 object-format=sha256`)

var refPrefixes = []string{"ref-prefix HEAD", "ref-prefix refs/heads/", "ref-prefix refs/tags/"}

// A Query is a request to upload-pack, once it has been cleaned.
type Query struct {
	// Body is sent, unless there is an Answer, which the client gets instead.
	Body, Answer string
	// ListsRefs says that the reply is for Advertised.
	ListsRefs bool
}

// Clean rewrites a request in version 0 or 2 of the protocol. It drops the client's list of what it
// has, so the server always sends a whole pack.
func Clean(body string, known func(id string) bool) (Query, error) {
	lines, ok := split(body)
	if !ok {
		return Query{}, errNoFetch
	}
	var command, depth string
	var done, negotiates, otherRefs bool
	kept, wants, shallows := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, line := range lines {
		word, rest, _ := strings.Cut(line, " ")
		switch word {
		case "command=fetch", "command=ls-refs":
			command = word
		case "want", "shallow":
			id, capabilities, _ := strings.Cut(rest, " ")
			if !known(id) {
				return Query{}, errors.New("only the commits that its refs or the lock file name can be asked for")
			}
			map[string]map[string]bool{"want": wants, "shallow": shallows}[word][word+" "+id] = true
			for _, c := range strings.Fields(capabilities) {
				kept[c] = true
			}
		case "deepen":
			const most, unlimited = 1000, 1<<31 - 1
			n, err := strconv.Atoi(rest)
			if err != nil || n < 1 || n > most && n != unlimited {
				return Query{}, fmt.Errorf("a depth must be at most %d", most)
			}
			depth = "deepen " + strconv.Itoa(n)
		case "deepen-since", "deepen-not", "want-ref":
			return Query{}, errors.New(word + " is not carried")
		case "have":
			negotiates = true
		case "done":
			done = true
		case "ref-prefix":
			kept[line], otherRefs = true, otherRefs || !slices.Contains(refPrefixes, line)
		default:
			kept[line] = true
		}
	}
	allowed := options
	if command == "command=ls-refs" && !otherRefs { // with no prefix, the server lists all and git picks
		allowed = slices.Concat(options, refPrefixes)
	}
	chosen := slices.DeleteFunc(slices.Clone(allowed), func(o string) bool { return !kept[o] })
	asked := slices.Concat(slices.Sorted(maps.Keys(wants)), slices.Sorted(maps.Keys(shallows)), []string{depth})
	last := ""
	if done {
		last = packets("done")
	}
	switch {
	case command == "command=ls-refs":
		return Query{Body: version2(command, chosen) + flush, ListsRefs: true}, nil
	case len(wants) == 0:
		return Query{}, errNoFetch
	case command == "":
		asked[0] = strings.Join(append(asked[:1:1], chosen...), " ")
		if negotiates && !done {
			last = flush
		}
		return Query{Body: packets(asked...) + flush + last}, nil
	case negotiates && !done:
		return Query{Answer: packets("acknowledgments", "NAK") + flush}, nil
	}
	return Query{Body: version2(command, chosen) + packets(asked...) + last + flush}, nil
}

func version2(command string, options []string) string {
	head, arguments := packets(command), ""
	for _, o := range options {
		if strings.HasPrefix(o, "object-format=") {
			head += packets(o)
		} else {
			arguments += packets(o)
		}
	}
	return head + delimiter + arguments
}

// Advertised returns the ids in a server's list of refs.
func Advertised(reply string) (ids []string) {
	lines, _ := split(reply)
	for _, line := range lines {
		id, rest, _ := strings.Cut(line, " ")
		_, peeled, _ := strings.Cut(rest, " peeled:")
		for _, id := range []string{id, peeled} {
			if (len(id) == 40 || len(id) == 64) && strings.Trim(id, "0123456789abcdef") == "" {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// split returns the content of each packet that has any, as far as they are whole.
func split(text string) (lines []string, ok bool) {
	for len(text) >= len(flush) {
		size, err := strconv.ParseUint(text[:len(flush)], 16, 16)
		if err != nil || int(size) > len(text) {
			break
		}
		if int(size) > len(flush) {
			lines = append(lines, strings.TrimSuffix(text[len(flush):size], "\n"))
		}
		text = text[max(int(size), len(flush)):]
	}
	return lines, text == ""
}

func packets(lines ...string) string {
	var out strings.Builder
	for _, line := range lines {
		if line != "" {
			fmt.Fprintf(&out, "%04x%s\n", len(flush)+len(line)+1, line)
		}
	}
	return out.String()
}
