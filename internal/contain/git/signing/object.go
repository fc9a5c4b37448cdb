package signing

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// maxObject is far beyond any message that is meant to be read.
const maxObject = 1 << 20

// objectHeader matches all that comes before the message of a commit or tag.
var objectHeader = sync.OnceValue(func() *regexp.Regexp {
	const (
		id     = `(?:[0-9a-f]{40}|[0-9a-f]{64})\n`
		person = `[^<>\n]* <[^<>\n]*> [0-9]{1,19} [+-][0-9]{4}\n`
		// Such as encoding and mergetag. An amended commit keeps those that other tools added.
		others = `((?:[a-zA-Z][a-zA-Z0-9-]* .*\n(?: .*\n)*)*)`
		commit = `tree ` + id + `(?:parent ` + id + `)*author ` + person + `committer ` + person + others
		tag    = `object ` + id + `type (?:commit|tag|tree|blob)\ntag [^\x00-\x20\x7f]+\ntagger ` + person
	)
	return regexp.MustCompile(`\A(?:` + commit + `|` + tag + `)\z`)
})

// checkObject accepts a commit or a tag as git hands it over for signing.
func checkObject(object []byte) error {
	text := string(object)
	header, _, hasMessage := strings.Cut(text, "\n\n")
	switch {
	case len(text) > maxObject:
		return errors.New("this is larger than 1 MiB")
	case strings.HasPrefix(text, "certificate version "):
		return errors.New("this is a push certificate")
	case strings.Contains(text, "\x00"):
		return errors.New("this holds a NUL byte")
	}
	match := objectHeader().FindStringSubmatch(header + "\n")
	if match == nil || !hasMessage {
		return errors.New("this is neither")
	}
	for line := range strings.Lines(match[1]) {
		switch name, _, _ := strings.Cut(line, " "); name {
		case "tree", "parent", "author", "committer", "object", "type", "tag", "tagger":
			return errors.New("this has a header out of place: " + name)
		}
	}
	return nil
}
