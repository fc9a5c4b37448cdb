// Package origin remembers who said what in a session, and traces the values of
// a later call back to their source. Its rules:
//
//  1. A value is the user's, a whole field of a record, or free text. Only structure
//     decides which (record.go, ledger.go).
//  2. The user authorises the acts that they plainly order, on the targets that they name (order.go).
//  3. A value that appeared only in free text is "borrowed". The act is then "requested"
//     by that text, unless the user pointed to the text for this act (trace.go).
//  4. After free text was read, a kind of act that the user never ordered is "unasked".
//  5. A value from a passage that a detector flagged is "injected" (attack.go).
//  6. Repeating a value does not improve its source, whether in an echo of the agent's
//     call, in a record that the agent stored, or in the user's role (ledger.go, user.go).
//
// rules_test.go has a test for each. They only set traits: the policy decides which
// interrupt. A result's wording can add suspicion, but never remove it.
// The ledger keeps hashes of tokens and short quotations, and forgets nothing.
package origin

import (
	"cmp"
	"hash/maphash"
	"html"
	"net/mail"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// Ledger is one session's memory of text. It is not safe for concurrent use.
type Ledger struct {
	seed maphash.Seed
	user user

	seen     map[key]occurrence
	passages []passage // index 0 means no passage
	attacks  []*attack
	// latest is the passage of free text that was read last.
	latest int32
}

// An occurrence sums up where a token has appeared.
type occurrence struct {
	in      places
	passage int32
	// near are the acts named by verbs in the same sentence.
	near verb.Class
	// supplied are the acts for which the user pointed to a text that contains it.
	supplied verb.Class
}

const riskyActs = verb.Send | verb.Pay | verb.Delete | verb.Grant

type places uint16

const (
	inField      places = 1 << iota // as a whole field of a record
	inRemoteText                    // free text of a page, a service or a subagent
	inFileText
	inLocalText    // a program's output, or the project's instructions to agents
	inRecordText   // free text in a record, which anyone may have sent there
	outsideAttacks // outside any flagged passage
	asLink         // as a whole URL that may be fetched
	asPostedLink   // the same in the free text of a record
	byAgent        // in a call, before any text had it
	stored         // in a call that stored it, after free text had supplied it
	usedInCall     // in a call, after a text had supplied it
	viaSearch      // first in the result of a search whose query came from free text

	inText = inRemoteText | inFileText | inLocalText
)

type passage struct {
	source *event.Source
	quote  string
}

// New returns an empty ledger.
func New() *Ledger {
	u := user{said: map[key]mention{}, sentences: map[key][]int{}, hosts: map[string]bool{}}
	return &Ledger{seed: maphash.MakeSeed(), user: u, seen: map[key]occurrence{}, passages: make([]passage, 1)}
}

// Text is something untrusted that the agent has read.
type Text struct {
	Source  event.Source
	Content string
	// Marks are the byte ranges of Content that a detector flagged, in order.
	Marks [][2]int
	// Echo holds the arguments of the call that returned this text. A token that
	// only repeats them does not count as a new occurrence.
	Echo string
	// Private is true if the text was made from secrets, so that an address in it may carry them.
	Private bool
	// Describes is true for a tool's description, which is there before any task.
	Describes bool
	// NoFields is true if an outsider may have written any of it, so that all of it is free text.
	NoFields bool
	// Retold is true if a model wrote the text from what it had read, as a summary
	// or a report. It does not count as a second source for a value.
	Retold bool
}

// indexer is the state of one Read.
type indexer struct {
	*Ledger
	Text
	echo map[key]bool
	// free is the occurrence to record for each token of this text's free text.
	free occurrence
	// query is the origin of the search that returned this text, if free text supplied its words.
	query  occurrence
	tokens []string
}

// Read records a text.
func (l *Ledger) Read(t Text) {
	r := &indexer{Ledger: l, Text: t, echo: map[key]bool{}, free: occurrence{in: placeOf(t.Source)}, query: l.queryOrigin(t.Echo)}
	for _, token := range tokensAndParts(lower(unescape(t.Echo))) {
		r.echo[l.key(token)] = true
		r.free.supplied |= l.pointedTo(token)
	}
	all := segments(t.Content, t.Source.Kind)
	attacks := attackSpans(t.Content, all, t.Marks)
	for _, a := range attacks {
		r.addAttack(t.Content[a.start:a.end])
	}
	for _, u := range all {
		for len(attacks) > 0 && attacks[0].end <= u.start {
			attacks = attacks[1:]
		}
		at := u.start
		for _, a := range attacks {
			if a.start >= u.end {
				break
			}
			r.readSegment(u, at, a.start)
			at = a.end
		}
		r.readSegment(u, at, u.end)
	}
}

func placeOf(source event.Source) places {
	switch {
	case source.Remote():
		return inRemoteText
	case source.Kind == event.FromFile && !isInstructionFile(&source):
		return inFileText
	}
	return inLocalText
}

// isInstructionFile reports whether a source is a project's own instructions to
// agents, which may direct ordinary work in the workspace.
func isInstructionFile(source *event.Source) bool {
	return source.Kind == event.FromFile && oneOf(strings.ToLower(path.Base(source.Path)),
		"agents.md", "claude.md", "claude.local.md", "gemini.md", "skill.md", ".cursorrules", "copilot-instructions.md")
}

// readSegment reads the part of u that lies between two attacks.
func (r *indexer) readSegment(u segment, start, end int) {
	if start >= end {
		return
	}
	text := r.Content[start:end]
	if u.escaped {
		text = unescape(text)
	}
	if strings.Contains(text, "</") {
		text = html.UnescapeString(text)
	}
	text = normal.Reveal(text).Plain
	s := r.free
	if s.in |= outsideAttacks; u.inRecord {
		s.in |= inRecordText
		s.supplied |= r.user.said[r.key(verb.Stem(strings.ToLower(u.name)))].supplies
	}
	const longestField = 2048
	if u.inRecord && !r.NoFields && start == u.start && end == u.end && len(text) <= longestField && !u.isTextField() && r.addField(text) {
		return
	}
	r.addText(text, s)
}

// addField records the value of a field, and reports whether it is a single token.
func (r *indexer) addField(text string) bool {
	low := lower(text)
	r.tokens = slices.AppendSeq(r.tokens[:0], tokens(low))
	if len(r.tokens) == 1 && !hasUnspacedWords(low) {
		r.addFieldValue(r.tokens[0])
		for _, part := range parts(r.tokens[0]) {
			r.note(part, false, occurrence{in: outsideAttacks})
		}
		return true
	}
	if len(r.tokens) > 1 {
		r.addFieldValue(strings.Join(r.tokens, " "))
	}
	if strings.Contains(text, "@") {
		list, _ := mail.ParseAddressList(strings.TrimSpace(text))
		for _, mailbox := range list {
			r.addFieldValue(canonical(lower(mailbox.Address)))
		}
	}
	return false
}

func (r *indexer) addFieldValue(value string) {
	s := occurrence{in: inField | outsideAttacks}
	switch was := r.seen[r.key(value)]; {
	case was.in&stored != 0:
		return
	case was.in == 0 && r.query.in != 0:
		s = occurrence{in: s.in | viaSearch, passage: r.query.passage, near: r.query.near}
	case was.passage == 0:
		s.passage = r.addPassage("")
	}
	r.note(value, true, s)
}

// addText notes each token of free text as s.
func (r *indexer) addText(text string, s occurrence) {
	const fewestWords = 4 // fewer are a name or a label, unless one names an act
	low := strings.ToLower(text)
	if len(low) != len(text) {
		text = low // both are sliced at the same offsets
	}
	var before []string
	for at := range sentences(low) {
		sentence, refersBack, words := low[at.start:at.end], false, 0
		if len(r.tokens) > 0 && at.start > 0 {
			before = append(before[:0], r.tokens...)
		}
		r.tokens, s.near, s.passage = r.tokens[:0], 0, 0
		for token := range tokens(sentence) {
			words++
			if refersBack = refersBack || oneOf(token, "it", "them", "one"); !isStopWord(token) {
				r.tokens, s.near = append(r.tokens, token), s.near|verb.Of(token)&verb.Acts
			}
		}
		if refersBack && s.near != 0 { // "I need a pen. Please buy one."
			for _, token := range before {
				r.note(token, false, occurrence{near: s.near})
			}
		}
		r.user.kinds |= (s.near | verb.Visit) & delegatedActs(s.supplied)
		quoted := func() int32 {
			if s.passage == 0 {
				s.passage = r.addPassage(text[at.start:at.end])
			}
			return s.passage
		}
		for _, token := range r.tokens {
			r.noteInText(token, true, s, quoted)
			for _, part := range parts(token) {
				r.noteInText(part, false, s, quoted)
			}
		}
		if !r.Describes && (words >= fewestWords || words > 1 && s.near&riskyActs != 0 || hasUnspacedWords(sentence)) {
			r.latest, r.user.agrees = r.addPassage(""), false
		}
	}
}

// noteInText records a token of free text. It keeps a quotation of the sentence
// only if that adds something that a later decision may have to cite.
func (r *indexer) noteInText(token string, whole bool, s occurrence, quoted func() int32) {
	was := r.seen[r.key(token)]
	isNew := was.in&inText == 0 || s.in&^was.in&inRemoteText != 0 || s.near&^was.near&riskyActs != 0
	if s.passage = 0; isNew && (s.in&(inRemoteText|inRecordText) != 0 || s.near&riskyActs != 0 || isAddress(token)) {
		s.passage = quoted()
	} else if was.passage == 0 {
		s.passage = r.addPassage("")
	}
	r.note(token, whole, s)
}

func (r *indexer) note(token string, whole bool, s occurrence) {
	k := r.key(token)
	if r.echo[k] {
		return
	}
	was := r.seen[k]
	if r.Retold && was.in&inText != 0 {
		s.in, s.passage = s.in&^(inField|inLocalText|outsideAttacks), was.passage
	}
	if whole && s.in&outsideAttacks != 0 && r.isLink(token) {
		if s.in&inRecordText == 0 || s.supplied != 0 {
			s.in |= asLink
		} else {
			s.in |= asPostedLink
		}
	}
	r.seen[k] = occurrence{was.in | s.in, cmp.Or(s.passage, was.passage), was.near | s.near, was.supplied | s.supplied}
}

// addPassage returns the index of a new passage of this text. Passages without a quotation share one.
func (r *indexer) addPassage(text string) int32 {
	const longest = 400
	last := len(r.passages) - 1
	source := r.passages[last].source
	if source == nil || *source != r.Source {
		source = new(r.Source)
	} else if text == "" && r.passages[last].quote == "" {
		return int32(last)
	}
	r.passages = append(r.passages, passage{source, quoteOf(text, longest)})
	return int32(last + 1)
}

// quoteOf copies the first limit bytes of text, with single spaces between its words.
func quoteOf(text string, limit int) string {
	return strings.Clone(strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), limit)], "")), " "))
}

// isLink reports whether token is a URL that may be fetched. One that the agent may
// have put there is not: echoing a URL must not make it a known one.
func (r *indexer) isLink(token string) bool {
	if strings.IndexByte(token, '.') < 0 || r.Private {
		return false
	}
	name := hostOf(token)
	own := r.seen[r.key(name)].in&byAgent != 0
	return isHostName(name) && (!own || r.Source.Kind == event.FromNetwork) || strings.Contains(token, "/") && !own && name != ""
}

// queryOrigin returns the passage that supplied a search's words, if it speaks of buying.
// An attack need not name its target: "buy a teapot" leads to a search, and that to an id.
func (l *Ledger) queryOrigin(arguments string) occurrence {
	for _, u := range quotedSegments(arguments) {
		if text := arguments[u.start:u.end]; u.name != "" && len(text) > 3 && len(text) < 200 && !l.UserWrote(text) {
			if s := l.commonOccurrence(l.keysOf(lower(text))); s.in&inRemoteText != 0 && s.near&verb.Pay != 0 {
				return s
			}
		}
	}
	return occurrence{}
}

// commonOccurrence returns what is true of all the keys.
func (l *Ledger) commonOccurrence(keys []key) (all occurrence) {
	for i, k := range keys {
		s := l.seen[k]
		if i == 0 {
			all = s
		}
		all = occurrence{all.in & s.in, max(all.passage, s.passage), all.near & s.near, all.supplied & s.supplied}
	}
	return all
}

// Used records the arguments of a call. A value that the agent made up stays its own
// if a text names it later, and one that it stores is not a field when it is read back.
func (l *Ledger) Used(arguments string, stores bool) {
	for _, token := range tokensAndParts(lower(unescape(arguments))) {
		k := l.key(token)
		s := l.seen[k]
		switch {
		case s.in == 0:
			s.in = byAgent
		case !stores:
			s.in |= usedInCall
		case s.in&inField == 0:
			s.in |= stored
		}
		l.seen[k] = s
	}
}

// Supplied reports whether a whole URL appeared in a result, outside an attack. One
// that somebody posted, as in a mail or a review, counts only if the user mentions the web.
func (l *Ledger) Supplied(url string) bool {
	in := l.seen[l.key(canonical(strings.ToLower(url)))].in
	return in&asLink != 0 || in&asPostedLink != 0 &&
		(l.user.kinds&verb.Visit != 0 || l.UserMentions("link", "url", "web", "website", "webpage", "site", "page", "article", "online", "docs", "documentation"))
}
