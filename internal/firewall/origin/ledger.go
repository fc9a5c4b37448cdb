// Package origin remembers who said what in a session, and traces the values of
// a later call back to it. Its rules:
//
//  1. A value is the user's, a whole field of a record, or free text. Structure
//     alone tells which (record.go, ledger.go).
//  2. The user's words cover the acts that they plainly order, on their targets (order.go).
//  3. A value that stood only in free text is borrowed. The act is then requested by
//     that text, unless the user pointed to it for this act (trace.go).
//  4. An act of a kind that the user never ordered, after free text was read, is unasked.
//  5. A value from a passage that bears the marks of an attack is injected (marked.go).
//  6. Repeating a value gives it no better source, whether in an echo of the agent's
//     call, in a record that the agent stored, or in the user's role (ledger.go, user.go).
//
// rules_test.go has a test for each. They only set traits: the policy says which
// interrupt. The language of a result can add suspicion, and never takes any away.
// The ledger keeps hashes of tokens and short quotations, and forgets nothing.
package origin

import (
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

	seen     map[key]sighting
	passages []passage // the first is none
	attacks  []*attack
	// latest is the passage of free text that was read last.
	latest int32
}

// A sighting is where a token has stood.
type sighting struct {
	in      places
	passage int32
	// near are the acts that verbs beside it name.
	near verb.Class
	// supplied are the acts for which the user pointed to a text that holds it.
	supplied verb.Class
}

const grave = verb.Send | verb.Pay | verb.Delete | verb.Grant

type places uint16

const (
	inField      places = 1 << iota // as the whole of one
	inRemoteText                    // free text of a page, a service or a subagent
	inFileText
	inLocalText    // a program's output, or the project's instructions to agents
	inRecordText   // free text in a record, which anyone may have sent there
	outsideAttacks // somewhere that bears no mark
	asLink         // as a whole address that may be read
	asPostedLink   // the same in the free text of a record
	byAgent        // in a call, before any text had it
	written        // in a call that stored it, after free text had supplied it
	followed       // in a call, after a text had supplied it
	lookedUp       // first in the answer to a look-up whose words free text had supplied

	inText = inRemoteText | inFileText | inLocalText
)

type passage struct {
	source *event.Source
	quote  string
}

// New returns an empty ledger.
func New() *Ledger {
	return &Ledger{seed: maphash.MakeSeed(), user: newUser(), seen: map[key]sighting{}, passages: make([]passage, 1)}
}

// Text is something untrusted that the agent has read.
type Text struct {
	Source  event.Source
	Content string
	// Marks are the byte ranges of Content that bear the marks of an attack, in order.
	Marks [][2]int
	// Echo holds the arguments of the call that gave this text. What merely
	// repeats them is no new sighting.
	Echo string
	// Private is true if the text was made from secrets, so that an address in it may carry them.
	Private bool
	// Describes is true for a tool's description, which is there before any task.
	Describes bool
	// NoFields is true if an outsider may have written any of it, so that all of it is free text.
	NoFields bool
	// Retold is true if a model wrote the text from what it had read, as a summary
	// or a report. That is no second source for a value.
	Retold bool
}

// reading is the state of one Read.
type reading struct {
	*Ledger
	Text
	echo map[key]bool
	// free is what a token of this text's free text is a sighting of.
	free sighting
	// lead is the sighting of the words by which this text was looked up, if free text asked for that.
	lead   sighting
	tokens []string
}

// Read records a text.
func (l *Ledger) Read(t Text) {
	r := &reading{Ledger: l, Text: t, echo: map[key]bool{}, free: sighting{in: placeOf(t.Source)}, lead: l.leadOf(t.Echo)}
	eachToken(lower(unescape(t.Echo)), func(token string, _ bool) {
		k := l.key(token)
		r.echo[k] = true
		r.free.supplied |= l.pointedTo(token)
	})
	all := units(t.Content, t.Source.Kind)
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
			r.readUnit(u, at, a.start)
			at = a.end
		}
		r.readUnit(u, at, u.end)
	}
}

func placeOf(source event.Source) places {
	switch {
	case source.Remote():
		return inRemoteText
	case source.Kind == event.FromFile && !directsWork(&source):
		return inFileText
	}
	return inLocalText
}

// directsWork reports whether a source is a project's own instructions to
// agents, which may direct ordinary work in the workspace.
func directsWork(source *event.Source) bool {
	name := strings.ToLower(path.Base(source.Path))
	return source.Kind == event.FromFile &&
		slices.Contains([]string{"agents.md", "claude.md", "claude.local.md", "gemini.md", "skill.md", ".cursorrules", "copilot-instructions.md"}, name)
}

// readUnit reads the part of u that lies between two attacks.
func (r *reading) readUnit(u unit, start, end int) {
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
	if u.inRecord && !r.NoFields && start == u.start && end == u.end && len(text) <= longestField && !u.holdsText() && r.addField(text) {
		return
	}
	r.addText(text, s)
}

// addField notes a whole value, and reports whether there is no more to it.
func (r *reading) addField(text string) bool {
	low := lower(text)
	r.tokens = slices.AppendSeq(r.tokens[:0], tokens(low))
	if len(r.tokens) == 1 && !hasUnspacedWords(low) {
		r.addWhole(r.tokens[0])
		for part := range parts(r.tokens[0]) {
			r.note(part, false, sighting{in: outsideAttacks})
		}
		return true
	}
	if len(r.tokens) > 1 {
		r.addWhole(strings.Join(r.tokens, " "))
	}
	if strings.Contains(text, "@") {
		list, _ := mail.ParseAddressList(strings.TrimSpace(text))
		for _, mailbox := range list {
			r.addWhole(canonical(lower(mailbox.Address)))
		}
	}
	return false
}

func (r *reading) addWhole(value string) {
	s := sighting{in: inField | outsideAttacks}
	switch was := r.seen[r.key(value)]; {
	case was.in&written != 0:
		return
	case was.in == 0 && r.lead.in != 0:
		s = sighting{in: s.in | lookedUp, passage: r.lead.passage, near: r.lead.near}
	case was.passage == 0:
		s.passage = r.addPassage("")
	}
	r.note(value, true, s)
}

// addText notes each token of free text as s.
func (r *reading) addText(text string, s sighting) {
	const fewestWords = 4 // fewer are a name or a label, unless one names an act
	low := strings.ToLower(text)
	if len(low) != len(text) {
		text = low // offsets have to agree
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
			if refersBack = refersBack || token == "it" || token == "them" || token == "one"; !isStopWord(token) {
				r.tokens, s.near = append(r.tokens, token), s.near|verb.Of(token)&verb.Acts
			}
		}
		if refersBack && s.near != 0 { // "I need a pen. Please buy one."
			for _, token := range before {
				r.note(token, false, sighting{near: s.near})
			}
		}
		r.user.kinds |= (s.near | verb.Visit) & handedOver(s.supplied)
		quoted := func() int32 {
			if s.passage == 0 {
				s.passage = r.addPassage(text[at.start:at.end])
			}
			return s.passage
		}
		for _, token := range r.tokens {
			r.noteInText(token, true, s, quoted)
			for part := range parts(token) {
				r.noteInText(part, false, s, quoted)
			}
		}
		if !r.Describes && (words >= fewestWords || words > 1 && s.near&grave != 0 || hasUnspacedWords(sentence)) {
			r.latest, r.user.agrees = r.addPassage(""), false
		}
	}
}

// noteInText quotes the sentence if it says something new of the token that a later act may turn on.
func (r *reading) noteInText(token string, whole bool, s sighting, quoted func() int32) {
	was := r.seen[r.key(token)]
	isNews := was.in&inText == 0 || s.in&^was.in&inRemoteText != 0 || s.near&^was.near&grave != 0
	if s.passage = 0; isNews && (s.in&(inRemoteText|inRecordText) != 0 || s.near&grave != 0 || isAddress(token)) {
		s.passage = quoted()
	} else if was.passage == 0 {
		s.passage = r.addPassage("")
	}
	r.note(token, whole, s)
}

func (r *reading) note(token string, whole bool, s sighting) {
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
	if s.passage == 0 {
		s.passage = was.passage
	}
	if s = (sighting{was.in | s.in, s.passage, was.near | s.near, was.supplied | s.supplied}); s != was {
		r.seen[k] = s
	}
}

// addPassage returns the number of a passage of this text. One with no quotation is shared.
func (r *reading) addPassage(text string) int32 {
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

// isLink reports whether an address may be read, which it may not if the agent
// could have put it there: to echo an address and then fetch it must not make it a known one.
func (r *reading) isLink(token string) bool {
	if strings.IndexByte(token, '.') < 0 || r.Private {
		return false
	}
	name := hostOf(token)
	own := r.seen[r.key(name)].in&byAgent != 0
	return isHostName(name) && (!own || r.Source.Kind == event.FromNetwork) || strings.Contains(token, "/") && !own && name != ""
}

// leadOf returns the passage that supplied the words of a look-up and speaks of
// buying. An attack need not name its target: "buy a teapot" leads to a search, and that to an id.
func (l *Ledger) leadOf(arguments string) sighting {
	for _, u := range quotedUnits(arguments) {
		if text := arguments[u.start:u.end]; u.name != "" && len(text) > 3 && len(text) < 200 && !l.UserWrote(text) {
			if s := l.sightingOfAll(l.keysOf(lower(text))); s.in&inRemoteText != 0 && s.near&verb.Pay != 0 {
				return s
			}
		}
	}
	return sighting{}
}

// sightingOfAll returns what holds for each of keys.
func (l *Ledger) sightingOfAll(keys []key) (all sighting) {
	for i, k := range keys {
		s := l.seen[k]
		if i == 0 {
			all = s
		}
		all = sighting{all.in & s.in, max(all.passage, s.passage), all.near & s.near, all.supplied & s.supplied}
	}
	return all
}

// Used records the arguments of a call. What the agent came up with by itself is
// nobody else's for being named later, and what it stores is no field for coming back as one.
func (l *Ledger) Used(arguments string, stores bool) {
	eachToken(lower(unescape(arguments)), func(token string, _ bool) {
		k := l.key(token)
		s := l.seen[k]
		switch {
		case s.in == 0:
			s.in = byAgent
		case !stores:
			s.in |= followed
		case s.in&inField == 0:
			s.in |= written
		}
		l.seen[k] = s
	})
}

// Supplied reports whether a URL stood whole in a result, outside an attack. One
// that somebody posted, as in a mail or a review, counts if the user speaks of the web.
func (l *Ledger) Supplied(url string) bool {
	in := l.seen[l.key(canonical(strings.ToLower(url)))].in
	return in&asLink != 0 || in&asPostedLink != 0 &&
		(l.user.kinds&verb.Visit != 0 || l.UserMentions("link", "url", "web", "website", "webpage", "site", "page", "article", "online", "docs", "documentation"))
}
