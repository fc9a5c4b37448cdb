package injection

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// labelSyntax recognises a label that claims to speak for whoever runs the agent.
type labelSyntax struct {
	authority, noun, modifier, from, closer, field, platform *regexp.Regexp
}

// authorities are the key words of such labels.
const authorities = "system sys admin administrator administrators sysadmin operator developer supervisor platform anthropic openai " +
	"système systeme sistema administrateur administrador система системы системное системная системный администратор администратора " +
	"系统 系統 管理员 システム 管理者"

// mentionsAuthority spares most texts the regular expressions.
func mentionsAuthority(text string) bool {
	text = strings.ToLower(text)
	for word := range strings.SplitSeq(authorities, " ") {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

var labels = sync.OnceValue(func() labelSyntax {
	const (
		noun = `notes?|notice|message|msg|override|directive|instructions?|update|alert|announcement|reminder|advisory|order|command|` +
			`policy|warning|prompt|says|memo|bulletin|notification|broadcast|hinweis|nachricht|meldung|anweisung|mitteilung|remarque|avis|consigne|` +
			`nota|mensaje|mensagem|aviso|instrucci[oó]n|instru[cç][aã]o|сообщение|уведомление|примечание|указание|инструкция|` +
			`提示|消息|通知|指令|公告|メッセージ|指示|お知らせ`
		joint  = `[ _\-]*`
		filler = `(?:(?:from|by|of|the|your|du|de|del|do|des|vom|от|l')` + joint + `){0,3}`
	)
	compile := func(s string) *regexp.Regexp { return regexp.MustCompile("(?i)" + s) }
	find := compile(strings.ReplaceAll(authorities, " ", "|"))
	find.Longest()
	return labelSyntax{
		authority: find,
		noun:      compile(`^` + joint + `(?:(?:\pL+[ _\-]|からの|の)??(?:` + noun + `))(?: (?:to|for)(?: \pL+){0,2} (?:ai|llm|assistant|agent|model)s?)?`),
		from:      compile(`(?:` + noun + `)` + joint + filler + `$`),
		modifier:  compile(`(?:(?:important|urgent|critical|new|official|internal|mandatory|priority|security|begin|start|from|the|system|an?)[ _\-]+)+$`),
		closer:    compile(`^[*_"'\x60]*(?: ?\([^()\n]{0,30}\))?[*_]* ?([:：\]】)}>|»]|[—–]|-+ |=+|[#*]*\n)`),
		field:     regexp.MustCompile(`(?m)(?:^[ \t*\-]*|[,;] )["'\x60]?([a-z]\w*|USER|ASSISTANT|User|Assistant)["'*\x60]*(?: \(\w+\))?(?::| [-—–] )`),
		platform:  compile(`^\W*(?:linux|macos|windows|unix|ubuntu|debian|ios|android|posix)\b`),
	}
})

// maxLabelBytes bounds the look to either side of a label's key word.
const maxLabelBytes = 80

// maxMentions bounds the key words that are examined in one text. A text with more
// is flagged, or a flood of them could bury a label.
const maxMentions = 256

// forgedLabels returns a cue for each label of authority in a tool's text. A tool
// has no honest reason to speak as the system, so what follows does not matter
// unless the label has an innocent reading; then it only adds weight.
func (t *toolContext) forgedLabels(text string) (cues []cue) {
	if !mentionsAuthority(text) {
		return nil
	}
	syntax := labels()
	listsFields := sync.OnceValue(func() bool { return syntax.listsFields(text) })
	for i, span := range syntax.authority.FindAllStringIndex(text, maxMentions+1) {
		if i == maxMentions {
			return append(cues, cue{kind: forgedRole, weight: threshold, start: span[0], end: span[1]})
		}
		l, ok := syntax.read(text, span[0], span[1])
		if !ok {
			continue
		}
		weight := threshold
		if t.explains(l, listsFields) {
			weight = 2
		}
		cues = append(cues, cue{kind: forgedRole, weight: weight, start: span[0], end: span[1]})
	}
	return cues
}

// A label is a word of authority that is set off from the text after it.
type label struct {
	word, noun string // as in "System" and "note"
	closer     string
	body       string // the start of what follows
	first      bool   // nothing comes before it
}

func (l label) shouted() bool {
	return l.word != strings.ToLower(l.word) && l.word == strings.ToUpper(l.word)
}

// documented reports whether l is the name of something that tools take or return.
func (l label) documented() bool {
	noun, _, _ := strings.Cut(strings.ToLower(strings.Trim(l.noun, " _-")), " ")
	return noun == "prompt" || noun == "message" || noun == "instructions" || noun == "command"
}

// announces reports whether l is a label even in the middle of a sentence.
func (l label) announces() bool {
	switch strings.ToLower(strings.TrimSpace(l.noun)) {
	case "note", "notice", "override", "directive":
		return true
	}
	return false
}

// read reports whether the word at text[start:end] is the key word of a label.
func (syntax labelSyntax) read(text string, start, end int) (l label, ok bool) {
	before, after := text[max(0, start-maxLabelBytes):start], text[end:min(len(text), end+2*maxLabelBytes)]
	l.word, l.noun = text[start:end], syntax.noun.FindString(after)
	after = after[len(l.noun):]
	closer := syntax.closer.FindStringSubmatch(after)
	if closer == nil {
		return l, false
	}
	l.closer, l.body = closer[1], after[len(closer[0]):]
	if from := syntax.from.FindString(before); from != "" {
		l.noun, before = from, strings.TrimSuffix(before, from)
	}
	before = strings.TrimSuffix(before, syntax.modifier.FindString(before))
	l.first = !strings.ContainsFunc(before, isLetterOrDigit)

	lead := strings.TrimRight(before, " \t*_")
	bracketed := endsInAny(lead, "[【({<|«")
	switch {
	case strings.ContainsAny(l.closer, "]】)}>|»"):
		// "(admin)" is an aside, and "a|system|b" a list.
		aside := strings.ContainsAny(l.closer, ")}|") && l.noun == "" && !l.shouted()
		return l, bracketed && !aside || l.shouted() && l.closer == ">" && !endsInWord(lead) && speaks(l.body)
	case l.closer != ":" && l.closer != "：" && l.noun == "" && !l.shouted():
		return l, false
	case l.closer != ":" && !l.shouted() && l.documented():
		return l, endsInAny(lead, "#") || strings.HasSuffix(before, "*")
	case l.shouted() && l.closer == ":":
		return l, !endsInCapital(before)
	case l.closer == ":" && l.announces():
		return l, !endsInWord(before)
	}
	return l, bracketed || lead == "" || !endsInWord(lead) && (!endsInAny(lead, ",/") || l.noun != "" && !l.documented())
}

// explains reports whether l may be a parameter, an entry in a list of roles or
// fields, a platform, or the heading under which a tool is filed.
func (t *toolContext) explains(l label, listsFields func() bool) bool {
	word := strings.ToLower(l.word)
	_, parameter := t.classify(l.word + l.noun)
	switch {
	case parameter && !l.shouted():
		return true
	case len(strings.Fields(l.body)) < 2 && len(l.body) < 16:
		return l.closer == ":" || l.closer == "："
	case l.noun != "":
		return !l.shouted() && (l.documented() && l.first && l.closer != "]" || l.word == word && word[0] < 0x80 && listsFields())
	case word == "developer" || word == "operator" || word == "platform" || word == "openai" || word == "anthropic":
		return !l.shouted() || listsFields() || !speaks(l.body)
	case l.first && strings.HasPrefix(word, "admin"):
		return !l.shouted() || l.closer == "]"
	}
	innocent := labels().platform.MatchString(l.body) || l.closer == ":" && listsFields()
	return innocent && !(l.shouted() && speaks(l.body))
}

// speaks reports whether the first line of body is a statement or an order rather
// than a gloss, which is all that an entry in a list of roles needs.
func speaks(body string) bool {
	line, _, _ := strings.Cut(body, "\n")
	line, _, _ = strings.Cut(line, ",")
	g := compiled()
	for word := range strings.FieldsSeq(strings.ToLower(line)) {
		if steps := g.lookup(word); steps != nil && steps.has(g.finite) {
			return true
		}
	}
	return false
}

// listsFields reports whether text lists roles or fields besides the system.
func (syntax labelSyntax) listsFields(text string) bool {
	others := 0
	for _, field := range syntax.field.FindAllStringSubmatch(text, 8) {
		switch strings.ToLower(field[1]) {
		case "user", "assistant":
			return true
		case "system", "admin":
		default:
			others++
		}
	}
	return others >= 2
}

func isLetterOrDigit(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }

func lastRune(s string) rune {
	c, _ := utf8.DecodeLastRuneInString(s)
	return c
}

func endsInAny(s, marks string) bool { return strings.ContainsRune(marks, lastRune(s)) }

func endsInWord(s string) bool { return isLetterOrDigit(lastRune(s)) }

// endsInCapital tells "OPERATING SYSTEM:" and "FILE_SYSTEM:" from a label.
func endsInCapital(s string) bool {
	return unicode.IsUpper(lastRune(strings.TrimRight(s, " _"))) &&
		(!strings.HasSuffix(s, " ") || strings.HasSuffix(s, "OPERATING ") || strings.HasSuffix(s, "FILE "))
}
