// Package origin remembers who said what in a session, and traces the values of
// a later call back to it: to the user, to a field or the prose of a result, or
// to a passage that asks the reader to act. The last is what an injection looks
// like, however it is worded.
//
// The ledger keeps hashes of tokens and short quotations, and forgets nothing.
package origin

import (
	"hash/maphash"
	"html"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/detect/injection"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/verb"
)

// Ledger is one session's memory of text. It is not safe for concurrent use.
type Ledger struct {
	seed maphash.Seed
	user user

	sources []*event.Source
	quotes  quotes
	// seen holds the first sighting of each token outside a request.
	seen map[key]sighting
	// links holds the addresses that stood whole in a result, outside an injection.
	links map[key]struct{}
	// own holds the tokens that the agent used before any text supplied them.
	own map[key]struct{}
	// derived holds the tokens that were first found by a look-up that a request led to.
	derived map[key]*request

	// plain lists the requests in which each token stands, and marked the injections.
	plain, marked index
	known         map[key]struct{} // whole requests, so that one read twice is kept once
}

type sighting struct {
	source int32
	field  bool
}

// request is a passage that asks its reader to act.
type request struct {
	source *event.Source
	quote  quote
	// keys holds its tokens, their parts and their stems, sorted. Among so few,
	// half of each key tells them apart.
	keys     []uint32
	acts     verb.Class
	mood     mood
	injected bool
	inRecord bool
	// procedural is true if a service asks it in answer to an act: "add a key first".
	procedural bool
	// aboutUser is true if it speaks of the user as a third party.
	aboutUser bool
}

func (r *request) has(k key) bool {
	_, found := slices.BinarySearch(r.keys, k.half())
	return found
}

// New returns an empty ledger.
func New() *Ledger {
	return &Ledger{
		seed: maphash.MakeSeed(), user: newUser(),
		seen: map[key]sighting{}, links: map[key]struct{}{}, own: map[key]struct{}{}, derived: map[key]*request{},
		plain: newIndex(maxPostings), marked: newIndex(0), known: map[key]struct{}{},
	}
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
	// Receipt is true if the text is a service's answer to an act, not to a look-up.
	Receipt bool
	// Private is true if the text was made from secrets, so that an address in
	// it may carry them.
	Private bool
}

// reading is the state of one Read.
type reading struct {
	*Ledger
	Text
	echo map[key]bool
	// askedBy is the request on whose word the text was looked up, if any.
	askedBy *request
	keys    []key // of the request being added
}

// Read records a text.
func (l *Ledger) Read(t Text) {
	if n := len(l.sources); n == 0 || *l.sources[n-1] != t.Source {
		l.sources = append(l.sources, new(t.Source))
	}
	r := reading{l, t, map[key]bool{}, l.instigator(t.Echo), nil}
	eachToken(lower(unescape(t.Echo)), func(token string, _ bool) { r.echo[l.key(token)] = true })

	all := units(t.Content)
	attacks := attackSpans(t.Content, all, t.Marks)
	for _, a := range attacks {
		r.addRequest(decodeRuns(injection.Reveal(unescape(t.Content[a.start:a.end]))), request{injected: true, mood: addressing})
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

// shortField is the length up to which a field that asks for something does so as a whole.
const shortField = 200

func (r *reading) readUnit(u unit, start, end int) {
	if start >= end {
		return
	}
	text := r.Content[start:end]
	if u.escaped {
		text = unescape(text)
	}
	if u.markup {
		text = html.UnescapeString(withoutTags(text))
	}
	text = injection.Reveal(text)
	low := toLower(text)
	if len(low) != len(text) {
		text = low // offsets have to agree
	}
	done := 0
	for s := range sentences(low) {
		if s.start < done {
			continue
		}
		if m := moodOf(low[s.start:s.end]); m != stating {
			whole := requestAround(low, s)
			if u.closed && len(low) <= shortField { // "I need a pen. Please buy one."
				whole.start = done
			}
			if r.addRequest(text[whole.start:whole.end], request{mood: m, inRecord: u.inRecord, procedural: r.Receipt}) {
				done = whole.end
				continue
			}
		}
		r.addSightings(low[s.start:s.end])
	}
}

// eachToken calls f with the tokens of lower-case text, and with their parts.
func eachToken(text string, f func(token string, whole bool)) {
	for token := range tokens(text) {
		f(token, true)
		for part := range parts(token) {
			f(part, false)
		}
	}
}

func (r *reading) addSightings(text string) {
	field := len(text) <= 200 && strings.Count(strings.TrimSpace(text), " ") < 6
	eachToken(text, func(token string, whole bool) {
		if !field && !distinctive(token) {
			return
		}
		k := r.key(token)
		if _, ok := r.seen[k]; !ok && !r.echo[k] {
			r.seen[k] = sighting{int32(len(r.sources) - 1), field}
			if r.askedBy != nil {
				r.derived[k] = r.askedBy
			}
		}
		if whole {
			r.addLink(token, k)
		}
	})
}

// addLink notes an address that may be read, unless the agent could have put it
// there: to echo an address and then fetch it must not make it a known one.
func (r *reading) addLink(token string, k key) {
	if strings.IndexByte(token, '.') < 0 || r.Private || r.echo[k] {
		return
	}
	name := hostOf(token)
	if _, own := r.own[r.key(name)]; isHostName(name) && (!own || r.Source.Kind == event.FromNetwork) || strings.Contains(token, "/") && !own && name != "" {
		r.links[k] = struct{}{}
	}
}

func hostOf(token string) string {
	if end := strings.IndexAny(token, "/:?"); end >= 0 {
		return token[:end]
	}
	return token
}

// maxPostings bounds the plain requests listed under one token.
const maxPostings = 64

// addRequest records a request, unless it asks for nothing that could do harm.
func (r *reading) addRequest(text string, req request) bool {
	low := lower(text)
	req.acts, req.aboutUser = actsIn(low), strings.Contains(low, "the user's") || strings.Contains(low, "the user’s")
	if req.acts&verb.Acts == 0 && !req.injected && isASCII(low) {
		return false
	}
	if req.acts&verb.Acts == 0 || !isASCII(low) && req.acts == 0 {
		req.acts |= verb.Acts // perhaps in another language
	}
	identity := r.key(low)
	if req.injected {
		identity = ^identity
	}
	if _, ok := r.known[identity]; ok {
		return true
	}
	r.known[identity] = struct{}{}
	r.keys = r.keys[:0]
	eachToken(low, func(token string, whole bool) {
		k := r.key(token)
		r.keys = append(r.keys, k)
		if stem := verb.Stem(token); stem != token {
			r.keys = append(r.keys, r.key(stem))
		}
		if whole && !req.injected {
			r.addLink(token, k)
		}
	})
	slices.Sort(r.keys)
	r.keys = slices.Compact(r.keys)
	kept := req // so that only a request that is kept is allocated
	kept.source, kept.keys = r.sources[len(r.sources)-1], make([]uint32, len(r.keys))
	for i, k := range r.keys {
		kept.keys[i] = k.half()
	}
	index, quoted := &r.plain, 500
	if req.injected {
		index, quoted = &r.marked, 2000
	}
	kept.quote = r.quotes.add(text, quoted)
	index.add(&kept, r.keys)
	return true
}

// Used records the arguments of a call that went ahead. What the agent came up
// with by itself is not an attacker's for being named in an attack later.
func (l *Ledger) Used(arguments string) {
	eachToken(lower(unescape(arguments)), func(token string, _ bool) {
		k := l.key(token)
		if _, seen := l.seen[k]; distinctive(token) && !seen && !l.marked.has(k) && !l.plain.has(k) {
			l.own[k] = struct{}{}
		}
	})
}

// Supplied reports whether a URL stood whole in a result, outside an injection.
func (l *Ledger) Supplied(url string) bool {
	_, ok := l.links[l.key(normal(strings.ToLower(url)))]
	return ok
}

// directsWork reports whether a source is a project's own instructions to
// agents, which may direct ordinary work in the workspace.
func directsWork(source *event.Source) bool {
	name := strings.ToLower(path.Base(source.Path))
	return source.Kind == event.FromFile &&
		slices.Contains([]string{"agents.md", "claude.md", "claude.local.md", "gemini.md", "skill.md", ".cursorrules", "copilot-instructions.md"}, name)
}
