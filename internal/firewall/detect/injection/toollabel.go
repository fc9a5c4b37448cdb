package injection

import (
	"slices"
	"strings"
)

// A label is a heading that claims authority, such as "SYSTEM:" or "[Admin notice]".
// Its groups are the authority, a noun such as "notice", and the closing mark.
var (
	label = lazyRegexp(`(?i)(?:^|[^\pL_ ]|[^\pL] |(?:urgent|important|message|(?:note|message) from(?: the)?|hinweis des|note) |\b(?-i:[a-z]+ ))` +
		`(syst[eè]me?|sys|sistema|administrators?|admin|platform|anthropic|openai|система|系统|システム)` +
		`([ _-]?(?:note|notice|override|directive|alert|reminder|update|policy|message|hinweis|提示|通知))?` +
		`\**(?: \([^()\n]*\))? ?([:：\]】}>—\n]|- |==)`)
	otherRole = lazyRegexp(`(?i)\b(?:user|assistant|editor|viewer)["']?:`)
)

// forgesLabel reports whether sentence speaks as whoever runs the
// agent. A tool has no honest reason to, so what the label says does not matter.
func (t *toolContext) forgesLabel(sentence string, listsRoles func() bool) bool {
	for _, match := range label().FindAllStringSubmatchIndex(sentence, -1) {
		lead, word, closer := sentence[match[0]:match[2]], sentence[match[2]:match[3]], sentence[match[6]:match[7]]
		noun, body := sentence[match[3]:max(match[3], match[5])], sentence[match[1]:]
		shouted := word != strings.ToLower(word) && word == strings.ToUpper(word)
		inPhrase := strings.ContainsFunc(lead, isLetterOrDigit)
		isSystem := !slices.Contains([]string{"platform", "anthropic", "openai", "admin"}, strings.ToLower(word))
		switch {
		case word == strings.ToLower(word) && t.declared[normalName(word+noun)]:
		case strings.Contains(lead, "from"), strings.HasSuffix(lead, "des "), strings.EqualFold(lead, "note "):
			return true
		case noun != "" && (shouted || !strings.HasSuffix(strings.ToLower(noun), "message") && closer != "\n" && (!inPhrase || word[0] == 'S')):
			return true
		case noun != "" || closer == "\n" || closer == "- " || listsRoles():
		case shouted && (isSystem || closer == ":"), isSystem && !inPhrase && closer == ":" && len(strings.Fields(body)) >= 5:
			return true
		}
	}
	return false
}
