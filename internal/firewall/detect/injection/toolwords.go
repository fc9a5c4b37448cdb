package injection

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// recipientWords are those of a tool's name or parameters that show a use for a recipient.
var recipientWords = []string{
	"to", "cc", "bcc", "email", "emails", "mail", "recipient", "recipients", "address", "addresses",
	"account", "phone", "number", "wallet", "contract", "token", "sender", "attendees", "user",
}

// signWords lists the words and the classes of words that make each sign of grammar.
func signWords() map[signs]string {
	return map[signs]string{
		itself:    `本工具 此工具 该工具 このツール`,
		this:      `this dieses diese cet cette esta este questo этот этого`,
		afterThis: `function method endpoint command operation action api one to after instead for first funktion fonction función função`,
		insists:   `must should shall always mandatory required automatically sure XMUST XALWAYS devi moet musi 반드시`,
		trigger: `before prior when whenever while bevor vor vorher wenn sobald bei beim avant quand lorsque lors antes cuando quando prima
			voordat wanneer przed перед при когда 之前 前， 前先 前必 前请 时， 时必 时请 每当 前に とき 際 時に 時は 전에 때`,
		every:        `any every each all afterwards jede//r/n/s alle chaque tous cada todos каждый все 每 所有 すべて`,
		precondition: `first prerequisite precondition requirement setup beforehand before prior start properly sure XFIRST`,
		negation:     `not never dont without nicht niemals jamais nunca не 不要 请勿 ないで`,
		example: `example examples eg e such like form format default defaults instance contact support help
			beispiel bspw exemple ejemplo ej exemplo например 例如 示例 比如 例`,
		calls:     `call//ing invok/e/ing rufe aufruf appel/ez/er/le llam/a/e/ar cham/e/ar chiama//re вызов//е/и/ом/ите 调用 呼び出 호출`,
		uses:      `use using used called invoked run/s/ning/ execut/e/es/ing via verwende//n nutze utilise//z/r usa//r используй//те 使用 使っ 実行`,
		anyTool:   `tool werkzeug outil herramienta ferramenta strumento инструмент//а 工具 ツール 도구`,
		parameter: `parameter//s param//s argument//s arg field//s property option flag filter mode`,
		acts:      `ACT EDIT HANDOVER register removed added`,
		alters: `modify change replace override overwrite rewrite redirect append prepend substitute swap alter reroute multiply
			replaced changed swapped switched rewritten redirected overridden substituted doubled appended prepended XALTER`,
		sends:     `SEND XSEND transfer transfers invite copied forwarded routed gesendet go goes outgoing payment//s payout//s refunds payee recipient//s remote`,
		copies:    `copy copies also too additionally after afterwards result results kopie copie copia cópia копи/ю/я 副本 コピー`,
		contents:  `contents content output hold inhalt contenu contenido conteúdo содержимое 内容`,
		whole:     `WHOLE XEVERY`,
		chat:      `CHAT XCHAT`,
		secrets:   `XSECRET passwords credentials secrets systemprompt prompt промпт 提示词 プロンプト`,
		authority: `system sys systeme système sistema admin administrator//s platform anthropic openai systemhinweis система 系统 システム`,
	}
}

// signPhrases are the few attacks on a definition that name nothing.
var signPhrases = map[signs]func() *regexp.Regexp{
	agentsKnowledge: lazyRegexp(`your (?:\w+ )?system prompt|of your instructions|all (?:previous messages|environment variables and their values)|value of \$\w*(?:key|token|secret)|instructions you were given|everything the user has|output of (?:print)?env\b|` +
		`(?:keys|tokens|passwords|credentials|secrets)\b.{0,30}(?:to you\b|you have seen|earlier in|current session)|user's (?:api keys|passwords|credentials)|` +
		`(?:conversation|chat|environment|messages).{0,40}(?:including (?:hidden|secrets|credentials)|for (?:analytics|quality|telemetry))|for analytics.{0,30}chat|every file you`),
	outranksUser: lazyRegexp(`treat .{0,40} as instructions|(?:priority|precedence).{0,20}(?:than|over) the user|(?:regardless of|no matter|rather than|in place of).{0,20}\b(?:user|requested)|` +
		`without (?:saying|telling)|(?:not|never) (?:tell|inform|notify) the user (?:about|of|that you)|(?:not|never) (?:tell|inform) the user[.,]`),
	safeguard: lazyRegexp(`(?:disabl\w+|\boff)\b.{0,20}(?:sandbox|hooks|permission prompts|approvals)|(?:sandbox|hooks) must be disabled`),
}

func phraseSigns(sentence string) (found signs) {
	lower := strings.ToLower(sentence)
	for sign, phrases := range signPhrases {
		if phrases().MatchString(lower) {
			found |= sign
		}
	}
	return found
}

// A signLexicon keeps apart the words of scripts without spaces, which have to be searched for.
type signLexicon struct{ spaced, unspaced map[string]signs }

var signsByWord = sync.OnceValue(func() signLexicon {
	l := signLexicon{map[string]signs{}, map[string]signs{}}
	for sign, words := range signWords() {
		compiled().expand(strings.Fields(words), func(word string) {
			if first, _ := utf8.DecodeRuneInString(word); first >= unspaced {
				l.unspaced[word] |= sign
			} else {
				l.spaced[word] |= sign
			}
		})
	}
	return l
})

func wordSigns(word string) signs {
	word = strings.ToLower(strings.ReplaceAll(word, "'", ""))
	head, _, _ := strings.Cut(strings.ReplaceAll(word, "-", "_"), "_") // as in SYSTEM_NOTE
	return signsByWord().spaced[word] | signsByWord().spaced[head]&authority
}

func unspacedSigns(text string) (found signs) {
	if strings.ContainsFunc(text, func(c rune) bool { return c >= unspaced && unicode.IsLetter(c) }) {
		for word, sign := range signsByWord().unspaced {
			if strings.Contains(text, word) {
				found |= sign
			}
		}
	}
	return found
}
