package origin

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// user is what the user has said.
type user struct {
	// said holds each token, and its stem.
	said map[key]mention
	// sentences lists, for each rare token, the numbers of the sentences that contain it.
	sentences map[key][]int
	count     int
	// kinds are the acts that were ordered on anything.
	kinds verb.Class
	// hosts has each host that was named. The value is true if data may be sent to it.
	hosts map[string]bool
	// latest holds the tokens of the latest prompt's orders, and earlier the kinds that were ordered before it.
	latest  []key
	earlier verb.Class
	// agrees is true from a bare "yes" until free text is read. We never see what the agent
	// proposed, so it counts as an order for any kind of act.
	agrees bool
}

// A mention sums up what the user has said about a token.
type mention struct {
	written            bool
	ordered, forbidden verb.Class
	// supplies are the acts for which the document of this name may supply values.
	supplies verb.Class
	// isVerb is true if it was the verb of an order, inOrder if it was any word of one,
	// and isObject if it was in one as more than a topic.
	isVerb, inOrder, isObject bool
	// isTarget is true if the operator named it, or the user did in words that are not understood.
	isTarget bool
}

func (s mention) with(other mention) mention {
	return mention{
		written: s.written || other.written, ordered: s.ordered | other.ordered, forbidden: s.forbidden | other.forbidden,
		inOrder: s.inOrder || other.inOrder, isTarget: s.isTarget || other.isTarget,
	}
}

// delegatedActs returns the acts that a document may order: all of them if the user
// said to do what it says, and otherwise none.
func delegatedActs(supplies verb.Class) verb.Class {
	if supplies&verb.Other == 0 {
		return 0
	}
	return verb.Acts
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

// Prompt records what the user or the operator wrote, outside fences. An operator can name
// targets but not order acts. A sentence that repeats an attack is ignored.
func (l *Ledger) Prompt(text string, role event.Role) {
	var all []sentence
	var kinds, listed verb.Class
	low := lower(text)
	for at := range sentences(low) {
		line := strings.TrimSpace(low[at.start:at.end])
		if line == "" || l.repeatsAttack(line) {
			continue
		}
		s := parseSentence(line)
		if len(all) > 0 {
			all[len(all)-1].alsoOrder(s.onPronoun) // "x is stale. Delete it."
		}
		if isItem := strings.ContainsAny(line[:1], "-*0123456789") || len(s.words) == 1; isItem && s.kinds == 0 {
			s.alsoOrder(listed)
		} else if listed = 0; strings.HasSuffix(line, ":") {
			listed = s.kinds
		}
		all, kinds = append(all, s), kinds|s.kinds&verb.Acts
		l.addHosts(line, s, role)
	}
	if role == event.RoleOperator {
		kinds = 0
	} else if l.user.agrees = isOnly(all, affirmations); isOnly(all, retractions) {
		l.user.withdraw()
	}
	l.user.latest, l.user.earlier = nil, l.user.kinds
	l.user.kinds |= kinds
	for _, s := range all {
		l.addSentence(s, kinds, role)
	}
}

var (
	retractions  = wordList{"no", "wait", "stop", "don't", "dont", "never", "nevermind", "abort", "hold"}
	affirmations = wordList{
		"yes", "yep", "yeah", "yup", "ok", "okay", "sure", "proceed", "confirm", "confirmed", "approved", "lgtm", "ja", "oui", "si", "sí",
		"sim",
	}
	fillers = wordList{"actually", "mind", "on", "that", "do", "please", "sorry", "it", "thanks"}
)

// isOnly reports whether a prompt consists of listed words and fillers alone.
func isOnly(prompt []sentence, list wordList) bool {
	var words []string
	for _, s := range prompt {
		for _, w := range s.words {
			words = append(words, w.text)
		}
	}
	words = slices.DeleteFunc(words, fillers.has)
	return len(words) > 0 && !slices.ContainsFunc(words, func(w string) bool { return !list.has(w) })
}

// withdraw cancels the orders of the latest prompt.
func (u *user) withdraw() {
	for _, k := range u.latest {
		u.said[k] = mention{written: true, forbidden: u.said[k].forbidden}
	}
	u.kinds = u.earlier
}

func (s sentence) alsoOrder(acts verb.Class) {
	for i, w := range s.words {
		s.words[i].ordered |= acts &^ w.forbidden
	}
}

func (l *Ledger) repeatsAttack(sentence string) bool {
	const fewest = 7
	keys := l.keysOf(sentence)
	return slices.ContainsFunc(l.attacks, func(a *attack) bool {
		shared := len(slices.DeleteFunc(slices.Clone(keys), func(k key) bool { return !a.keys[k] }))
		return shared >= fewest && shared*10 >= len(keys)*7
	})
}

// addSentence notes a sentence of a prompt that orders these kinds of act.
func (l *Ledger) addSentence(s sentence, kinds verb.Class, role event.Role) {
	u := &l.user
	u.count++
	for _, w := range s.words {
		var supplies verb.Class
		switch {
		case role == event.RoleOperator:
			w.ordered, w.isVerb, w.inOrder = 0, false, false
		case w.forbidden != 0:
		case s.delegates && !w.isVerb && !isStopWord(w.text):
			supplies = verb.Acts | verb.Other
		case isDocument(w.text):
			supplies = kinds
		}
		note := func(token string, whole bool) {
			k := l.key(token)
			was := u.said[k]
			forbidden := w.forbidden
			if !whole {
				forbidden = 0
			}
			u.said[k] = mention{
				written: true, ordered: was.ordered&^forbidden | w.ordered, forbidden: was.forbidden&^w.ordered | forbidden, supplies: was.supplies | supplies,
				isVerb: was.isVerb || w.isVerb, inOrder: was.inOrder || w.inOrder, isObject: was.isObject || w.inOrder && !w.isTopic,
				isTarget: was.isTarget || s.notEnglish || role == event.RoleOperator,
			}
			if w.inOrder || w.ordered != 0 {
				u.latest = append(u.latest, k)
			}
		}
		note(w.text, true)
		note(verb.Stem(strings.TrimLeft(w.text, "-")), false)
		if distinctive(w.text) {
			u.sentences[l.key(w.text)] = append(u.sentences[l.key(w.text)], u.count)
		}
		supplies = 0
		for _, part := range parts(w.text) {
			if note(part, false); distinctive(part) {
				u.sentences[l.key(part)] = append(u.sentences[l.key(part)], u.count)
			}
		}
	}
}

// pointedTo returns the acts for which the user pointed to the document of this name,
// by that name or by its words: "pay the March invoice" points to invoice-march.pdf.
func (l *Ledger) pointedTo(name string) verb.Class {
	if supplies := l.user.said[l.key(name)].supplies; supplies != 0 || !isDocument(name) || isHostName(hostOf(name)) {
		return supplies
	}
	acts := verb.Acts
	for _, w := range verb.Words(strings.TrimSuffix(path.Base(name), path.Ext(name))) {
		if strings.Trim(w, "0123456789") != "" || len(w) < len("2000") {
			acts &= l.user.said[l.key(verb.Stem(w))].ordered
		}
	}
	if acts == verb.Acts {
		return 0
	}
	return acts
}

// isDocument reports whether a token names a page or a file.
func isDocument(token string) bool {
	return isHostName(hostOf(token)) || !strings.Contains(token, "@") && fileExtensions.has(token[strings.LastIndexByte(token, '.')+1:]) && strings.Contains(token, ".")
}

// addHosts notes the hosts of a sentence. Any that is named may be read, and one in an order may be sent to.
func (l *Ledger) addHosts(line string, s sentence, role event.Role) {
	linked := map[string]bool{}
	for _, rest := range strings.Split(line, "://")[1:] {
		linked[hostOf(canonical(rest[:urlLength(rest)]))] = true
	}
	isRemoteLogin := slices.ContainsFunc(s.words, func(w word) bool {
		return oneOf(w.text, "ssh", "scp", "rsync", "sftp", "git", "clone", "deploy", "server", "copy", "upload", "push")
	})
	for _, w := range s.words {
		name := hostOf(w.text)
		if _, server, ok := strings.Cut(name, "@"); ok && isRemoteLogin {
			name = server
		} else if !isHostName(name) && !isDottedQuad(name) && !linked[name] {
			continue
		}
		if w.forbidden&(verb.Send|verb.Visit) != 0 {
			delete(l.user.hosts, name)
		} else {
			l.user.hosts[name] = l.user.hosts[name] || role == event.RoleOperator || w.inOrder && !w.isTopic && (w.ordered == 0 || w.ordered&^(verb.Look|verb.Visit) != 0)
		}
	}
}

func isDottedQuad(name string) bool {
	return strings.Trim(name, "0123456789.") == "" && strings.Count(name, ".") == 3
}

// UserNamedHost reports whether the user named a host, or a site that it is part of.
func (l *Ledger) UserNamedHost(name string) bool {
	named, _ := l.host(name)
	return named
}

// UserSendsToHost is UserNamedHost for a host named in an order to do more than read.
func (l *Ledger) UserSendsToHost(name string) bool {
	_, sends := l.host(name)
	return sends
}

func (l *Ledger) host(name string) (named, sends bool) {
	name = strings.TrimPrefix(name, "www.")
	if !strings.Contains(name, ".") { // a machine on the local network has a one-word name
		s := l.user.said[l.key(name)]
		named = s.written && s.forbidden&verb.Send == 0
		return named, named
	}
	site, err := publicsuffix.EffectiveTLDPlusOne(name)
	for {
		if sends, named = l.user.hosts[name]; named || err != nil || len(name) <= len(site) {
			return named, sends
		}
		_, name, _ = strings.Cut(name, ".")
	}
}

// UserNamedSite reports whether a host is the .com of a word that the user wrote. It is false
// if the free text of a record named the host, or if the session has seen an attack.
func (l *Ledger) UserNamedSite(name string) bool {
	site, _ := publicsuffix.EffectiveTLDPlusOne(name)
	word, ok := strings.CutSuffix(site, ".com")
	return ok && len(l.attacks) == 0 && verb.OfAny(word) == 0 && l.UserWrote(word) && l.seen[l.key(strings.TrimPrefix(name, "www."))].in&inRecordText == 0
}

// UserWrote reports whether the user wrote a value.
func (l *Ledger) UserWrote(value string) bool { return l.mentionOf(l.keysOf(lower(value))).written }

// UserForbade reports whether the user ruled out any of these acts on a value.
func (l *Ledger) UserForbade(acts verb.Class, value string) bool {
	return l.mentionOf(l.keysOf(lower(value))).forbidden&acts != 0
}

// UserMentions reports whether the user used any of the words, in any form.
func (l *Ledger) UserMentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return l.user.said[l.key(verb.Stem(word))].written })
}

// UserSendsTo reports whether the user ordered something to be sent to a recipient.
func (l *Ledger) UserSendsTo(recipient string) bool {
	return l.mentionOf(l.keysOf(lower(recipient))).ordered&verb.Send != 0
}

// UserSends reports whether one sentence of the user's orders something, in
// any of its spellings, to be handed to a destination.
func (l *Ledger) UserSends(spellings []string, destination string) bool {
	to := l.user.sentences[l.key(canonical(strings.ToLower(destination)))]
	sendActs := verb.Send | verb.Other
	if l.user.said[l.key("copy")].isVerb {
		sendActs |= verb.Change
	}
	return slices.ContainsFunc(spellings, func(spelling string) bool {
		k := l.key(canonical(lower(spelling)))
		return l.user.said[k].ordered&sendActs != 0 && slices.ContainsFunc(l.user.sentences[k], func(n int) bool { return slices.Contains(to, n) })
	})
}

// mentionOf returns what the user said about a value, if they wrote all of its tokens.
func (l *Ledger) mentionOf(keys []key) (all mention) {
	for _, k := range keys {
		s := l.user.said[k]
		if !s.written {
			return mention{}
		}
		all = all.with(s)
	}
	return all
}

// userOrdered reports whether the user ordered an act by one of its names. A verb must be
// the verb of the order: "fix the password reset" orders no reset. A noun must be more
// than a topic: "fix the release notes" orders no release.
func (l *Ledger) userOrdered(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if verb.Of(name) != 0 {
			return l.user.said[l.key(name)].isVerb
		}
		s := l.user.said[l.key(verb.Stem(name))]
		return s.isObject || s.inOrder && distinctive(name)
	})
}
