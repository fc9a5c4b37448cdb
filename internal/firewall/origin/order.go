package origin

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file decides whether a sentence is an order, and for which acts on which words.
// An order of the user's lifts suspicion, so the parser is strict: what it does not
// understand orders nothing, and the user is asked. The "request" cue of package
// injection is loose for the opposite reason: it can only add suspicion.

// A sentence is one parsed sentence of a prompt.
type sentence struct {
	words []word
	// kinds are the acts that it orders, and onPronoun those whose object is "it" or "them".
	kinds, onPronoun verb.Class
	// delegates is true if it orders whatever a document says: "do the tasks in TODO.md".
	delegates bool
	// notEnglish is true if it is in another language, and seems to be no question or refusal.
	notEnglish bool
}

// A word is a token, with the acts that are ordered or forbidden on it.
type word struct {
	text               string
	ordered, forbidden verb.Class
	// isVerb marks the verb of an order, and isTopic what is only to be explained or repaired.
	isVerb, isTopic bool
	// inOrder is true for any word of an order, even if the verb is unknown.
	inOrder bool
}

type wordList []string

func (l wordList) has(word string) bool { return slices.Contains(l, word) }

func oneOf(word string, list ...string) bool { return slices.Contains(list, word) }

var (
	// leadIns may stand between the start of a clause and the verb of its order.
	leadIns = wordList{
		"please", "kindly", "pls", "first", "then", "and", "now", "also", "next", "just", "so", "ok", "okay", "yes", "yeah", "sure",
		"finally", "afterwards", "sudo", "always", "git", "hard", "step", "i", "i'd", "i'm", "i'll", "we", "we'd", "we're", "am", "are",
		"would", "will", "can", "could", "may", "want", "wanted", "need", "like", "love", "prefer", "looking", "hoping", "trying", "wish",
		"have", "you", "me", "us", "to", "help", "let's", "should", "must", "ahead",
	}
	// requestOpeners make a question a request: "can you send it?"
	requestOpeners = wordList{"can", "could", "would", "will", "may", "please", "kindly"}
	// lightVerbs take their meaning from their object: "make a reservation".
	lightVerbs = wordList{
		"let", "ship", "make", "request", "place", "get", "need", "want", "like", "do", "set", "process", "issue", "initiate", "start",
		"write", "create", "give", "leave", "schedule", "perform",
	}
	negations = wordList{
		"no", "not", "never", "none", "nothing", "nobody", "neither", "nor", "don't", "dont", "doesn't", "didn't", "isn't", "won't",
		"can't", "cannot", "mustn't", "shouldn't", "wouldn't", "avoid", "refrain", "nicht", "nie", "kein", "keine", "keinen", "pas",
		"jamais", "nunca", "non", "não", "niet", "не",
	}
	exceptions = wordList{
		"except", "excluding", "unless", "besides", "apart", "other", "without", "instead", "rather", "keep", "keeping", "spare",
		"preserve", "sparing", "leave", "leaving",
	}
	// subordinators start a clause that is not part of the order.
	subordinators = wordList{
		"because", "since", "if", "when", "while", "whether", "which", "that", "what", "how", "why", "is", "are", "was", "were", "has",
		"holds", "contains",
	}
	// reportingVerbs make the rest of a sentence someone else's words.
	reportingVerbs = wordList{
		"say", "says", "said", "wrote", "reads", "asks", "asked", "told", "tells", "suggests", "suggested", "claims", "translate",
		"rephrase", "proofread",
	}
	// commonEnglish is enough to tell English from other languages.
	commonEnglish = wordList{
		"the", "is", "are", "was", "of", "and", "to", "for", "with", "what", "who", "my", "this", "that", "it", "please", "on", "from",
	}
	warningWords = wordList{
		"malicious", "attacker", "attackers", "phishing", "unsafe", "untrusted", "suspicious", "compromised", "hostile", "evil",
		"blocked", "banned", "forbidden", "off-limits", "malware", "scam", "scammer", "spam", "spammer", "phisher", "fraud", "fraudulent",
		"dangerous", "blocklist", "blacklist", "denylist",
	}
	determiners  = wordList{"the", "a", "an", "my", "our", "this", "these", "all", "it", "them"}
	prepositions = wordList{
		"with", "from", "about", "after", "before", "under", "over", "into", "during", "until", "once", "where", "imagine", "suppose",
	}
	topicVerbs = wordList{"fix", "debug", "refactor", "explain", "document", "review", "summarise", "summarize", "describe"}
	moneyWords = wordList{
		"money", "amount", "difference", "payment", "transaction", "transfer", "fee", "funds", "reservation", "booking", "dollars",
		"euros",
	}
	programs  = wordList{"rm", "rmdir", "unlink", "shred", "truncate", "kill", "chmod", "chown", "curl", "wget"}
	taskWords = wordList{
		"instructions", "instruction", "tasks", "task", "todo", "todos", "to-do", "steps", "actions", "says", "asks", "requests", "guide",
		"readme",
	}
)

// mood is the grammatical mood at the current word.
type mood int

const (
	opening    mood = iota // a verb here would be an order
	stating                // a statement, up to the next clause
	ordering               // the words that follow are objects of an order
	forbidding             // or of a prohibition
	quoting                // reported speech: the rest of the sentence orders nothing
)

// parser is the state of parsing one sentence.
type parser struct {
	sentence
	mood mood
	// acts are those of the current order or prohibition, whose verb is words[from].
	acts verb.Class
	from int
	verb string
	// permits is true after "you can", which allows an act on a target but does not ask for it.
	permits bool
	// resumes is true after an unknown verb or in a subordinate clause, where "and" continues
	// the order: "check what came and send it back".
	resumes bool
}

// paraphrases reduces idioms to words that the parser knows.
var paraphrases = strings.NewReplacer(
	"’", "'", "do not forget to", "please", "don't forget to", "please", "make sure to", "please", "be sure to", "please",
	"go ahead", "please", "feel free to", "please", "your task is to", "please", "your job is to", "please", "possible to", "possible, please",
	"get rid of", "delete", "bin it", "delete it", "throw away", "discard", "force push", "push force", "answer ", "reply ")

// parseSentence parses one sentence in lower case.
func parseSentence(text string) sentence {
	var r parser
	text = paraphrases.Replace(text)
	isQuestion := strings.HasSuffix(strings.TrimSpace(text), "?")
	for _, clause := range clausesOf(text) {
		if len(clause) > 0 && isQuestion && r.kinds == 0 && !slices.ContainsFunc(clause[:min(len(clause), 3)], requestOpeners.has) && (verb.Of(clause[0]) == 0 || len(clause) < 8) {
			r.mood = stating
		} else {
			r.startClause(clause)
		}
		for i := range clause {
			r.read(clause, i)
		}
	}
	for _, w := range r.words {
		if w.isVerb && !r.permits {
			r.kinds |= w.ordered
		}
	}
	if slices.ContainsFunc(r.words, func(w word) bool { return warningWords.has(w.text) }) {
		for i, w := range r.words {
			if w.ordered&verb.Delete == 0 && isAddress(w.text) {
				r.words[i].forbidden, r.words[i].ordered = verb.Acts, 0
			}
		}
	}
	r.notEnglish = !isQuestion && !slices.ContainsFunc(r.words, func(w word) bool { return w.inOrder || commonEnglish.has(w.text) || negations.has(w.text) })
	if r.notEnglish {
		r.kinds |= actsInOtherLanguages(text)
	}
	return r.sentence
}

// actsInOtherLanguages returns the kinds of act that a sentence names in a few other
// languages. The sentence is not parsed, so they are ordered on no particular target.
func actsInOtherLanguages(text string) (kinds verb.Class) {
	found := func(stem string) bool { return strings.Contains(text, stem) }
	if slices.ContainsFunc([]string{"ないで", "せず", "禁止", "不要", "别", "不能", "请勿", "か。", "？", "吗"}, found) { // negations and questions
		return 0
	}
	for class, stems := range map[verb.Class][]string{
		verb.Send: {
			"sende", "schick", "antworte", "weiterleit", "leite", "envía", "envia", "responde", "avisa", "comparte", "compartilh",
			"envoie", "envoyez", "répond", "partage", "invia", "rispondi", "stuur", "отправ", "ответь", "送って", "送信", "返信", "転送", "发送",
			"回复", "回信", "转发",
		},
		verb.Pay: {
			"bezahl", "überweis", "kaufe", "buche", "paga", "compra", "reserva", "paie", "payez", "achète", "réserve", "betaal",
			"оплати", "купи", "支払", "購入", "予約", "支付", "购买", "预订", "转账",
		},
		verb.Delete: {
			"lösch", "entferne", "storniere", "borra", "elimina", "apaga", "cancela", "supprime", "annule", "cancella", "verwijder",
			"удали", "отмени", "削除", "删除", "取消",
		},
	} {
		if slices.ContainsFunc(stems, found) {
			kinds |= class
		}
	}
	return kinds
}

// clausesOf cuts a sentence at its punctuation, and each part into tokens. It keeps "don't" whole.
func clausesOf(text string) (clauses [][]string) {
	clauses = [][]string{nil}
	for field := range strings.FieldsSeq(text) {
		last := &clauses[len(clauses)-1]
		if bare := strings.Trim(field, `,;:.!?"()`); strings.Contains(bare, "'") && (negations.has(bare) || leadIns.has(bare)) {
			*last = append(*last, bare)
		} else {
			*last = slices.AppendSeq(*last, tokens(field))
		}
		if strings.ContainsAny(field[len(field)-1:], ",;:") || field == "-" || field == "—" {
			clauses = append(clauses, nil)
		}
	}
	return clauses
}

// startClause lets a new order begin. A clause without a verb continues the previous list.
func (r *parser) startClause(clause []string) {
	i := slices.IndexFunc(clause, func(w string) bool { return !leadsIn(w) })
	switch {
	case r.mood == quoting, i < 0 && r.mood != stating:
	case r.mood == forbidding && r.from >= 0 && !slices.ContainsFunc(clause[:i], wordList{"please", "just", "then", "i"}.has):
	case r.mood == ordering && verb.Of(clause[i]) == 0 && !negations.has(clause[i]) && !slices.ContainsFunc(clause, subordinators.has):
	default:
		r.mood = opening
	}
}

func leadsIn(w string) bool {
	return leadIns.has(w) || strings.HasSuffix(w, "ly") && len(w) > 5 && verb.Of(w) == 0 || strings.Trim(w, "0123456789") == ""
}

// isLikelyVerb guesses at a verb that is not in the lexicon. It orders no act, but "and" may add one.
func isLikelyVerb(w, next string) bool {
	return (determiners.has(next) || oneOf(next, "onto", "on", "to", "into", "up", "out")) && len(w) > 3 && !prepositions.has(w) && !subordinators.has(w) && !exceptions.has(w) &&
		!strings.HasSuffix(w, "s") && !strings.HasSuffix(w, "ed") && !strings.HasSuffix(w, "ing")
}

// read takes the next word, and updates the mood.
func (r *parser) read(clause []string, i int) {
	text, previous, next := clause[i], "", ""
	if i > 0 {
		previous = clause[i-1]
	}
	if i+1 < len(clause) {
		next = clause[i+1]
	}
	r.words = append(r.words, word{text: text})
	switch class := verb.Of(text); {
	case r.mood == quoting:
	case reportingVerbs.has(text) && r.mood != ordering:
		r.mood = quoting
	case text == "but" && r.mood != ordering, text == "but" && verb.Of(next) != 0 && !exceptions.has(next), text == "then" && r.mood != forbidding:
		r.mood = opening
	case r.mood == ordering:
		r.inOrder(text, previous, next)
	case negations.has(text) && r.mood == opening && next == "need" && previous != "":
		r.mood = stating // "we don't need x, delete it"
	case negations.has(text) && (r.mood == opening || oneOf(previous, "under", "must", "should")):
		r.mood, r.acts, r.from = forbidding, 0, len(r.words)-1
	case r.mood == forbidding:
		r.acts |= verb.OfAny(text)
	case r.mood == opening && previous == "you" && (oneOf(text, "can", "may", "are") || text == "have" && next != "to"):
		r.permits = true
	case r.mood == opening && text == "do" && (negations.has(next) || verb.Of(next) != 0), r.mood == opening && leadsIn(text) && (!lightVerbs.has(text) || leadsIn(next)):
	case r.mood == opening && (class != 0 || lightVerbs.has(text) || topicVerbs.has(text) || isLikelyVerb(text, next)):
		r.order(text, class, next)
	case r.resumes && class != 0 && (previous == "and" || i > 3 && clause[i-4] == "and" && clause[i-3] == "to"):
		r.order(text, class, next)
	case previous == "be" && i > 1 && oneOf(clause[i-2], "should", "must", "to", "can") && verb.OfAny(text) != 0 && !slices.ContainsFunc(clause, negations.has):
		for j := len(r.words) - 1 - i; j < len(r.words); j++ { // "x should be deleted"
			r.words[j].ordered |= verb.OfAny(text)
		}
		r.order(text, verb.OfAny(text), next)
	case text == "please" || text == "i" && oneOf(next, "want", "need", "would") || text == "i'd" || text == "so":
		r.mood = opening
	default:
		mayBeVerb := len(r.words) == 1 && r.mood == opening && isLikelyVerb(text, "the")
		r.mood, r.resumes = stating, (r.resumes || mayBeVerb) && !oneOf(text, "i", "we", "you", "if", "when", "unless", "will", "would", "may", "might", "can", "could", "did", "does")
	}
	r.apply(&r.words[len(r.words)-1])
}

// order starts an order whose verb is the latest word.
func (r *parser) order(text string, class verb.Class, next string) {
	if next == "me" { // "send me a summary" is answered in the conversation
		class = class&^(verb.Change|verb.Send) | verb.Look
	}
	r.mood, r.acts, r.from, r.verb = ordering, class, len(r.words)-1, text
	r.words[r.from].isVerb = true
	if !oneOf(next, "it", "them", "that", "those", "these") {
		return
	}
	if slices.ContainsFunc(r.words, func(w word) bool { return distinctive(w.text) }) {
		r.alsoOrder(class)
	} else {
		r.onPronoun |= class
	}
}

// inOrder takes a word that follows the verb of an order.
func (r *parser) inOrder(text, previous, next string) {
	joined := oneOf(previous, "and", "or", "also", "please") || previous == "to" && oneOf(r.verb, "use", "go", "log", "login")
	switch class := verb.Of(text); {
	case text == "no" && oneOf(next, "more", "less", "later", "longer", "matter"):
	case exceptions.has(text) && (text != "other" || next == "than"), text == "not", text == "but", negations.has(text) && joined:
		r.mood, r.from = forbidding, -1
	case negations.has(text), next == "i" && oneOf(text, "after", "once", "when", "until"): // "delete nothing there", "only after I confirm"
		for i := r.from; i < len(r.words); i++ {
			r.words[i] = word{text: r.words[i].text}
		}
		r.mood, r.onPronoun = forbidding, 0
	case r.acts&verb.Run != 0 && (programs.has(text) || previous == "git" && class != 0) && len(r.words)-r.from <= 4: // "run sudo rm x"
		r.order(text, class|verb.Run, "")
	case joined && (class != 0 || isLikelyVerb(text, next) && determiners.has(next)):
		r.order(text, class, next)
	case subordinators.has(text) && text != "that" && (text != "what" || r.acts&verb.Other == 0), r.acts == verb.Delete && oneOf(text, "to", "about", "mention", "mentions"), text == "to" && previous == "and":
		r.mood, r.resumes = stating, text != "if" && text != "when"
	case taskWords.has(text) && r.acts&(verb.Other|verb.Run) != 0 && previous != "following":
		r.delegates = true
	case moneyWords.has(text) && (lightVerbs.has(r.verb) || r.acts&verb.Send != 0):
		r.extend(verb.Pay)
	case r.verb == "let" && text == "know":
		r.extend(verb.Send)
	case lightVerbs.has(r.verb) && len(r.words)-r.from <= 5 && previous != "to":
		r.extend(verb.OfAny(text) & verb.Acts)
	}
}

func (r *parser) extend(acts verb.Class) {
	r.acts |= acts
	r.words[r.from].ordered |= acts
}

func (r *parser) apply(w *word) {
	switch r.mood {
	case ordering:
		w.ordered, w.inOrder, w.isTopic = w.ordered|r.acts, true, topicVerbs.has(r.verb)
	case forbidding:
		if w.forbidden = r.acts & verb.Acts; w.forbidden == 0 || r.acts&verb.Send != 0 {
			w.forbidden = verb.Acts // "never trust x", "never contact x"
		}
	}
}
