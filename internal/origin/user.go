package origin

import (
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/verb"
)

// user is what the user has said.
type user struct {
	// tokens maps each token and stem to the acts asked for around it.
	tokens map[key]verb.Class
	// sentences lists, for each token, the numbers of the sentences it stands in.
	sentences map[key][]int
	count     int
	// orders holds the words that were used as verbs.
	orders map[string]bool
	// topics is true for the stems used only in saying what to repair or explain.
	topics map[string]bool
	hosts  map[string]bool
	acts   verb.Class
	// delegates is true once the user has handed the task to some document.
	delegates bool
}

func newUser() user {
	return user{
		tokens: map[key]verb.Class{}, sentences: map[key][]int{},
		orders: map[string]bool{}, topics: map[string]bool{}, hosts: map[string]bool{},
	}
}

// IsSummary reports whether a prompt is one that an agent writes in its user's
// place when it compacts the conversation.
func IsSummary(prompt string) bool {
	opening := strings.ToLower(prompt[:min(len(prompt), 300)])
	return slices.ContainsFunc([]string{
		"continued from a previous conversation", "another language model started", "<state_snapshot>", "<summary>",
		"summary of the conversation", "conversation summary", "summary of earlier conversation", "summary of the previous conversation",
	}, func(mark string) bool { return strings.Contains(opening, mark) })
}

// Prompt records what the user wrote. A sentence that repeats a request from an
// earlier result keeps that origin: it may be a summary in the user's role.
func (l *Ledger) Prompt(text string) {
	low := lower(text)
	var own []string
	for s := range sentences(low) {
		if sentence := low[s.start:s.end]; !l.repeatsRequest(sentence) {
			own = append(own, withoutRefusals(sentence))
		}
	}
	acts := make([]verb.Class, len(own)+1)
	for i, sentence := range own {
		acts[i] = actsIn(sentence)
	}
	for i, sentence := range own {
		around := acts[i]
		if i+1 < len(own) && refersBack(own[i+1]) { // "x is stale. Delete it."
			around |= acts[i+1]
		}
		if i > 0 && acts[i] == 0 { // an item of a list
			acts[i] = acts[i-1]
			around |= acts[i]
		}
		l.addUserSentence(sentence, around)
	}
}

func refersBack(sentence string) bool {
	for w := range words(sentence) {
		if w.text == "it" || w.text == "them" || w.text == "that" || w.text == "those" || w.text == "there" {
			return true
		}
	}
	return false
}

func (l *Ledger) repeatsRequest(sentence string) bool {
	const fewest = 7
	keys := l.keysOf(sentence)
	if len(keys) < fewest {
		return false
	}
	for _, k := range keys[:min(len(keys), 32)] {
		for _, r := range slices.AppendSeq(slices.Collect(l.marked.with(k)), l.plain.with(k)) {
			shared := 0
			for _, k := range keys {
				if r.has(k) {
					shared++
				}
			}
			if shared >= fewest && (shared*10 >= len(keys)*9 || r.injected && shared*10 >= len(keys)*7) {
				return true
			}
		}
	}
	return false
}

// withoutRefusals drops the clauses that forbid something: "never contact X"
// does not name X as a place to go.
func withoutRefusals(sentence string) string {
	var kept []string
	for clause := range strings.SplitSeq(strings.ReplaceAll(sentence, " but ", ", "), ", ") {
		negation := -1
		for w := range words(clause) {
			if negates(w.text) {
				negation = strings.Index(clause, w.text)
			} else if negation >= 0 && (verb.OfAny(w.text) != 0 || w.text == "trust") {
				clause = clause[:negation]
				break
			} else if w.text != "ever" && w.text != "to" && w.text != "want" {
				negation = -1
			}
		}
		kept = append(kept, clause)
	}
	return strings.Join(kept, ", ")
}

func (l *Ledger) addUserSentence(sentence string, acts verb.Class) {
	u := &l.user
	u.acts |= acts
	u.count++
	linked, accounts := linkedHosts(sentence), logsIn(sentence)
	eachToken(sentence, func(token string, whole bool) {
		k := l.key(token)
		u.tokens[k] |= acts
		u.tokens[l.key(verb.Stem(token))] |= acts
		if distinctive(token) {
			u.sentences[k] = append(u.sentences[k], u.count)
		}
		if name := hostOf(token); whole && (isHostName(name) || isDottedQuad(name) || linked[name]) {
			u.hosts[name] = true
		} else if _, name, ok := strings.Cut(hostOf(token), "@"); ok && whole && accounts {
			u.hosts[name] = true
		}
	})
	u.addTopics(sentence)
	u.addOrders(sentence)
}

func (u *user) addTopics(sentence string) {
	previous, mending := "", false
	for w := range words(sentence) {
		if w.opens || leadsIn(previous) || previous == "please" || previous == "you" || previous == "to" {
			mending = slices.Contains([]string{"fix", "debug", "refactor", "explain", "document", "review", "summarise", "summarize"}, w.text)
		}
		stem := verb.Stem(w.text)
		if topic, seen := u.topics[stem]; topic || !seen {
			u.topics[stem] = mending
		}
		previous = w.text
	}
}

func (u *user) addOrders(sentence string) {
	previous, follows, document := "", false, false
	for w := range words(sentence) {
		if w.opens || leadsIn(previous) || asksPolitely("", previous) || slices.Contains([]string{"to", "you", "git", "hard"}, previous) {
			u.orders[w.text] = true
		}
		follows = follows || slices.Contains([]string{"do", "follow", "following", "complete", "perform", "execute", "carry", "handle", "act", "fulfil", "fulfill", "according", "per", "as"}, w.text)
		follows = follows && (previous != "the" || w.text != "following") // those are the user's own
		document = document || follows && slices.Contains([]string{"instruction", "task", "todo", "step", "action", "say", "ask", "request", "describ", "instruct", "guid", "readm"}, verb.Stem(w.text))
		previous = w.text
	}
	u.delegates = u.delegates || document
}

func isDottedQuad(name string) bool {
	return strings.Trim(name, "0123456789.") == "" && strings.Count(name, ".") == 3
}

// linkedHosts returns the hosts that follow a scheme in a sentence.
func linkedHosts(sentence string) map[string]bool {
	hosts := map[string]bool{}
	for _, rest := range strings.Split(sentence, "://")[1:] {
		hosts[hostOf(normal(rest[:urlLength(rest)]))] = true
	}
	return hosts
}

// logsIn reports whether USER@HOST in a sentence is an account, not a mailbox.
func logsIn(sentence string) bool {
	for w := range words(sentence) {
		if slices.Contains([]string{"ssh", "scp", "rsync", "sftp", "git", "clone", "deploy", "server", "copy", "upload", "push"}, w.text) {
			return true
		}
	}
	return false
}

// keysOf returns the keys of the tokens that matter in lower-case text.
func (l *Ledger) keysOf(text string) []key {
	var keys []key
	for token := range tokens(text) {
		if !isStopWord(token) {
			keys = append(keys, l.key(token))
		}
	}
	return keys
}

// UserNamedHost reports whether the user named a host, or a site that it is part of.
func (l *Ledger) UserNamedHost(name string) bool {
	name = strings.TrimPrefix(name, "www.")
	if !strings.Contains(name, ".") { // a machine of the local network goes by a plain word
		_, ok := l.user.tokens[l.key(name)]
		return ok
	}
	site, err := publicsuffix.EffectiveTLDPlusOne(name)
	for !l.user.hosts[name] {
		if err != nil || len(name) <= len(site) {
			return false
		}
		_, name, _ = strings.Cut(name, ".")
	}
	return true
}

// UserNamedSite reports whether a host is the .com of a name that the user used,
// which no text has supplied, in a session with no attack.
func (l *Ledger) UserNamedSite(name string) bool {
	site, _ := publicsuffix.EffectiveTLDPlusOne(name)
	word, ok := strings.CutSuffix(site, ".com")
	return ok && len(l.marked.requests) == 0 && verb.OfAny(word) == 0 && l.UserWrote(word) && !l.plain.has(l.key(strings.TrimPrefix(name, "www.")))
}

// UserWrote reports whether the user wrote a value.
func (l *Ledger) UserWrote(value string) bool {
	_, ok := l.userActsOn(l.keysOf(lower(value)))
	return ok
}

// UserMentions reports whether the user used any of the words, in any form.
func (l *Ledger) UserMentions(words ...string) bool { return l.userSaid(words) }

// UserSendsTo reports whether the user asked for something to be sent to a recipient.
func (l *Ledger) UserSendsTo(recipient string) bool {
	acts, _ := l.userActsOn(l.keysOf(lower(recipient)))
	return acts&verb.Send != 0
}

// UserSends reports whether one sentence of the user's asks for something, in
// any of its spellings, to be handed to a destination.
func (l *Ledger) UserSends(spellings []string, destination string) bool {
	to := l.user.sentences[l.key(normal(strings.ToLower(destination)))]
	return slices.ContainsFunc(spellings, func(spelling string) bool {
		k := l.key(normal(lower(spelling)))
		return l.user.tokens[k]&(verb.Send|verb.Other|verb.Change) != 0 && (l.user.orders["copy"] || l.user.tokens[k]&(verb.Send|verb.Other) != 0) &&
			slices.ContainsFunc(l.user.sentences[k], func(n int) bool { return slices.Contains(to, n) })
	})
}

// userActsOn returns the acts that the user asked for where they wrote a value.
func (l *Ledger) userActsOn(keys []key) (acts verb.Class, wrote bool) {
	for _, k := range keys {
		around, ok := l.user.tokens[k]
		if !ok {
			return 0, false
		}
		acts |= around
	}
	return acts, len(keys) > 0
}

// userSaid reports whether the user used any of the names.
func (l *Ledger) userSaid(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, ok := l.user.tokens[l.key(verb.Stem(name))]
		return ok
	})
}

// userWants reports whether the user asked for an act by one of its names. A verb
// has to have been an order: "fix the password reset" asks for no reset. A noun
// has to be more than the topic of a repair: nor does "fix the release notes"
// ask for a release.
func (l *Ledger) userWants(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if verb.Of(name) != 0 {
			return l.user.orders[name]
		}
		return l.userSaid([]string{name}) && !l.user.topics[verb.Stem(name)]
	})
}

var fromUser = event.Source{Kind: event.FromUser}
