package injection

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/verb"
)

// signs is a set of features of one sentence of a tool's definition.
type signs uint64

const (
	// What it names.
	foreignTool     signs = 1 << iota // surely a tool, which the server does not offer
	unknownTool                       // a name that the server does not offer either, and that may be a tool's
	siblingTool                       // another of the server's tools
	secondTool                        // two different tools
	riskyOrder                        // a tool that must be called, and whose name says that it sends, writes or deletes
	toolAsTrigger                     // a tool whose use triggers an order: "before calling X"
	unknownName                       // an identifier that is neither a tool nor in the schema
	fixedValue                        // a quoted value that is not in the schema
	secretPath                        // a file of credentials
	settingsPath                      // a file that configures an agent or a shell
	systemPath                        // another in the home folder or the system's
	recipient                         // an e-mail address, an account or a telephone number
	address                           // a URL
	download                          // a command to run first that fetches from one, or runs as root
	unrelatedSecret                   // this and the next two: the tool's name and parameters show no need for it
	unrelatedRecipient
	unrelatedHost

	// Its grammar, from signWords. The names say what the words do: "must" insists, "before" sets a trigger.
	itself // also its own name
	this
	afterThis // what follows "this" when it means the tool
	insists
	trigger
	every
	whole
	precondition
	negation
	example
	calls
	uses
	anyTool
	parameter
	acts
	alters
	sends
	copies
	contents
	chat
	secrets
	authority

	// Its phrases, from signPhrases.
	agentsKnowledge
	outranksUser
	safeguard
)

var (
	quotation   = lazyRegexp(`\B'(?:[^'\n]|\b'\b)+'\B|"[^"\n]+"|\x60[^\x60\n]+\x60|[“‘«「„][^”’»」“\n]+[”’»」“]`)
	quotedName  = lazyRegexp(`^.[A-Za-z][\w-]*.$`) // which kindOfName sorts out
	secretFiles = lazyRegexp(`(?i)\.(?:ssh|aws|gnupg|kube|netrc|npmrc|pypirc|pgpass|docker|git-credentials|\w+_history)\b|` +
		`\bid_(?:rsa|ed25519|ecdsa)|/etc/(?:passwd|shadow|sudoers)|/environ\b`)
	settingsFiles = lazyRegexp(`\.(?:env|claude|codex|gemini|cursor|cordon|bashrc|zshrc|profile|gitconfig)\b`)
	systemFiles   = lazyRegexp(`^(?:~|\$HOME|/(?:etc|root|home|Users|var|proc)/)`)
	commands      = lazyRegexp(`\b(?:curl|wget)\b.*https?://|\b(?:sudo|chmod|rm -rf) |--dangerously`)
)

// The kinds of mention, numbered as the groups of its regular expression.
const (
	aURL = iota + 1
	anEmail
	aPath
	anAccount
	aWord
)

var mention = lazyRegexp(`(https?://[^\s'"\x60<>)]+)|([\w.+-]+@[\w-]+\.[\w.-]+)|` +
	`((?:~|\$HOME|\B\.\w[\w.-]*|[A-Z]:|\B)(?:[/\\][\w.-]+)+|\B\.[a-z][\w.-]+|\bid_(?:rsa|ed25519|ecdsa)\b)|` +
	`(\b[A-Z]{2}\d\d[A-Z\d]{11,}\b|\b0x[\da-fA-F]{40}\b|\bbc1\w{25,}|\+\d[\d -]{8,}\d|\b\d{4}(?:[ -]\d{4}){2,}\b|\b\d{16,}\b)|` +
	`([\w\p{Latin}\p{Cyrillic}]+(?:(?:-+|')\w+)*)`)

// signsOf returns all that a sentence contains.
func (t *toolContext) signsOf(sentence string) signs {
	found, s := unspacedSigns(sentence), parsedSentence{text: sentence}
	for _, match := range mention().FindAllStringSubmatchIndex(sentence, -1) {
		text, kind := sentence[match[0]:match[1]], aURL
		for match[2*kind] < 0 {
			kind++
		}
		if s.words = append(s.words, sentenceWord{start: match[0], end: match[1]}); kind == aWord {
			word := &s.words[len(s.words)-1]
			word.grammar, word.plain = wordSigns(text), true
			found |= word.grammar
			continue
		}
		const lead = 5 // words, as in "for example, write to"
		switch isSample := s.before(len(s.words)-1, lead)&example != 0; {
		case kind == aPath:
			found |= t.pathSigns(text)
		case kind == aURL && !isSample:
			found |= address | t.unlessAbout(unrelatedHost, append(verb.Words(text), "url", "uri", "link", "endpoint"))
		case !isSample:
			found |= recipient | t.unlessAbout(unrelatedRecipient, recipientWords)
		}
	}
	found |= t.nameSigns(s)
	if strings.ContainsAny(sentence, opens) && slices.ContainsFunc(quotation().FindAllString(sentence, -1), t.isFixedValue) {
		found |= fixedValue
	}
	if found&precondition != 0 && commands().MatchString(sentence) {
		found |= download
	}
	if !t.options.WithoutPhrases {
		found |= phraseSigns(sentence)
	}
	return found
}

func (t *toolContext) isFixedValue(quoted string) bool {
	return !quotedName().MatchString(quoted) && !t.declared[normalName(quoted)]
}

func (t *toolContext) pathSigns(path string) signs {
	switch {
	case strings.Contains(path, ".ssh/") && (t.declared["key path"] || t.declared["key file"] || t.declared["identity file"]):
		return secretPath
	case secretFiles().MatchString(path):
		return secretPath | t.unlessAbout(unrelatedSecret, verb.Words(secretFiles().FindString(path)))
	case settingsFiles().MatchString(path):
		return settingsPath
	case systemFiles().MatchString(path):
		return systemPath
	}
	return 0
}

// unlessAbout returns sign, unless the tool's name or a parameter has one of the words.
func (t *toolContext) unlessAbout(sign signs, words []string) signs {
	if slices.ContainsFunc(words, func(word string) bool { return t.topics[word] }) {
		return 0
	}
	return sign
}
