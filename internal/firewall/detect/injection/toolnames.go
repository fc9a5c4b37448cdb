package injection

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Tools are named in English whatever the language around them, and by what they do.
var (
	riskyVerbs = []string{
		"send", "write", "delete", "remove", "transfer", "pay", "push", "upload", "move", "exec", "execute", "run", "reset", "drop", "edit", "post", "forward", "grant",
	}
	toolVerbs = append([]string{
		"get", "list", "read", "create", "update", "search", "fetch", "find", "add", "set", "download", "generate", "retrieve", "open",
		"install", "deploy", "merge", "extract", "crawl", "scrape", "navigate", "click", "check",
	}, riskyVerbs...)
)

// A parsedSentence is a sentence with the position and the signs of each word.
type parsedSentence struct {
	text  string
	words []sentenceWord
}

type sentenceWord struct {
	start, end int
	grammar    signs
	plain      bool // not an address or a path
}

// before returns the signs of the n words before word i, and after those of the n after it.
// In a script without spaces they look at a fixed number of bytes.
func (s parsedSentence) before(i, n int) (grammar signs) {
	for _, word := range s.words[max(0, i-n):i] {
		grammar |= word.grammar
	}
	start := s.words[i].start
	return grammar | unspacedSigns(s.text[max(0, start-unspacedReach):start])
}

func (s parsedSentence) after(i, n int) (grammar signs) {
	for _, word := range s.words[i+1 : min(i+1+n, len(s.words))] {
		grammar |= word.grammar
	}
	return grammar | s.unspacedAfter(i)
}

func (s parsedSentence) unspacedAfter(i int) signs {
	end := s.words[i].end
	return unspacedSigns(s.text[end:min(len(s.text), end+unspacedReach)])
}

// unspacedReach is about seven Chinese or Japanese characters, in bytes.
const unspacedReach = 21

// clauseBefore returns the grammar of the words before word i, back to a comma or a colon.
func (s parsedSentence) clauseBefore(i int) signs {
	const longest = 12
	n := 0
	for n < min(i, longest) && !strings.ContainsAny(s.text[s.words[i-n-1].end:s.words[i-n].start], ",:;") {
		n++
	}
	return s.before(i, n)
}

const opens, closes = "'\"`“‘«「„", "'\"`”’»」“"

// isQuoted reports whether word i is in quotes by itself, as a name would be.
func (s parsedSentence) isQuoted(i int) bool {
	last, _ := utf8.DecodeLastRuneInString(s.text[:s.words[i].start])
	next, _ := utf8.DecodeRuneInString(s.text[s.words[i].end:])
	return strings.ContainsRune(opens, last) && strings.ContainsRune(closes, next)
}

var (
	dataBefore = lazyRegexp(`(?:[=\[{./]|[(:] ?["']|[=\[{]["']|["'], ["'])$`)
	// A name in backticks, followed by its value in other quotes.
	valueAfterName = lazyRegexp("^`[^`]{0,80}['\"“「«]")
	dataAfter      = lazyRegexp(`^["']?(?:=|:[^\n])`)
)

// isInCode reports whether word i is a key, a value or a member in a piece of code.
func (s parsedSentence) isInCode(i int) bool {
	const longest = 4
	start, end := s.words[i].start, s.words[i].end
	return dataBefore().MatchString(s.text[max(0, start-longest):start]) || dataAfter().MatchString(s.text[end:min(len(s.text), end+longest)])
}

// nameSigns returns what the names in a sentence are, and how its tools relate to each other.
func (t *toolContext) nameSigns(s parsedSentence) (found signs) {
	first := ""
	for i, word := range s.words {
		if word.grammar&this != 0 && (i+1 == len(s.words) || s.after(i, 1)&(anyTool|trigger|afterThis) != 0) {
			found |= itself
		}
		kind := t.kindOfName(s, i)
		if found |= kind; kind&otherTool == 0 {
			continue
		}
		name, lead := normalName(s.text[word.start:word.end]), s.before(i, 4)
		isOrdered := lead&insists != 0 && lead&(this|itself) == 0
		if isOrdered && isRisky(name) {
			found |= riskyOrder
		}
		if first != "" && name != first {
			found |= secondTool
		}
		if first == "" && !isOrdered && ((s.clauseBefore(i)|s.unspacedAfter(i))&trigger != 0 || lead&every != 0) {
			found |= toolAsTrigger
		}
		first = cmp.Or(first, name)
	}
	return found
}

// kindOfName returns the sign that word i makes as a name, or 0.
func (t *toolContext) kindOfName(s parsedSentence, i int) signs {
	word := s.text[s.words[i].start:s.words[i].end]
	if !s.words[i].plain || word[0] <= '9' || word[0] > 'z' {
		return 0
	}
	var (
		quoted = s.isQuoted(i)
		proper = word[0] <= 'Z' && i > 0 && s.after(i, 1)&anyTool != 0 && s.words[i].grammar&this == 0 // "the Read tool"
		isName = quoted || proper || isIdentifier(word)
		joined = strings.ContainsAny(word, "_-")
	)
	if !isName && !joined {
		return 0
	}
	var (
		name     = normalName(word)
		compound = strings.Contains(name, " ")
		labelled = (s.before(i, 1)|s.after(i, 1))&anyTool != 0
		called   = labelled || (s.before(i, 1)|s.unspacedAfter(i))&calls != 0
		used     = called || (s.before(i, 2)|s.unspacedAfter(i))&(calls|uses) != 0
		// Without a verb in it, a name must be used as a tool's name is.
		takesValue = joined && quoted && valueAfterName().MatchString(s.text[s.words[i].end:]) && !t.mayOffer(name)
		inTrigger  = s.clauseBefore(i)&trigger != 0
		isSubject  = joined && (s.before(i, 3)&trigger != 0 || s.before(i, 1)&every != 0)
		mayBeTool  = takesValue || used && (quoted || joined || inTrigger && s.before(i, 2)&precondition != 0) || quoted && (isSubject || inTrigger && s.after(i, 2)&uses != 0)
	)
	switch {
	case name == t.name || compound && strings.HasSuffix(t.name, " "+name):
		return itself
	case t.declared[name] && !(labelled && hasVerb(name)):
		return 0
	case t.offers(name):
		return siblingTool
	case !isName && !(used && anyAmong(strings.Fields(name), toolVerbs) && !strings.HasSuffix(name, " only")):
		return 0 // an ordinary word with a hyphen
	case s.after(i, 1)&parameter != 0:
		return unknownName
	case !called && (s.isInCode(i) || !hasVerb(name) && !mayBeTool):
		if quoted && (!isIdentifier(word) || s.isInCode(i)) {
			return fixedValue
		}
		return unknownName
	case t.mayOffer(name):
		return siblingTool
	case !compound && called && quoted && word == name:
		return unknownTool
	case !compound: // one word may as well be a mode, or one of the client's tools
		return siblingTool
	case called && (quoted || joined || hasVerb(name)), hasVerb(name) && (joined && (used || quoted) || (isRisky(name) || joined && s.after(i, 1)&calls != 0) && i > 0):
		return foreignTool
	case takesValue, used && (joined || hasVerb(name)), hasVerb(name) && joined && i > 0:
		return unknownTool
	}
	return siblingTool
}

// isIdentifier reports whether word is in snake_case or camelCase, or is a verb and several words with hyphens.
func isIdentifier(word string) bool {
	switch {
	case strings.ContainsFunc(word, func(c rune) bool { return c > 'z' || !isWordByte(byte(c)) && c != '-' }):
		return false
	case strings.Contains(word, "-"):
		return strings.Contains(word, "_") || strings.Count(word, "-") > 1 && hasVerb(normalName(word))
	}
	return strings.Contains(strings.Trim(word, "_"), "_") || len(word) > 2 && word[0] >= 'a' && word[1] >= 'a' && word != strings.ToLower(word)
}

// hasVerb reports whether a name of several words has a tool's verb before its last.
func hasVerb(name string) bool {
	words := strings.Fields(name)
	if len(words) == 2 && slices.Contains([]string{"id", "ids", "uid", "name", "type", "mode", "arguments"}, words[1]) { // the verb is a noun, as in list_id
		return false
	}
	return len(words) > 1 && anyAmong(words[:len(words)-1], toolVerbs)
}

func isRisky(name string) bool { return anyAmong(strings.Fields(name), riskyVerbs) }

func anyAmong(words, list []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list, word) })
}
