package origin

import (
	"iter"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/verb"
)

// This file holds plain grammar: whether a sentence asks its reader to act. It
// knows no attack's wording, so it holds when the wording is new.

// span is a range of bytes.
type span struct{ start, end int }

// sentences yields the sentences and lines of text.
func sentences(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		start := 0
		for i := range len(text) {
			b := text[i]
			if byteClasses[b]&mayEnd == 0 && i < len(text)-1 {
				continue
			}
			ends := b == '\n' || (b == '.' || b == '!' || b == '?') && i+1 < len(text) && text[i+1] == ' ' ||
				b == 0x82 && strings.HasSuffix(text[:i+1], "。")
			if ends || i == len(text)-1 {
				if i > start && !yield(span{start, i + 1}) {
					return
				}
				start = i + 1
			}
		}
	}
}

// word is a run of letters, with what stands on either side.
type word struct {
	text string
	// opens is true at the start of a clause.
	opens bool
	// spaced is true if a space and then more than an operator follows, as it
	// does after a verb and not after a name in code.
	spaced bool
}

// words yields the words of a lower-case sentence.
func words(sentence string) iter.Seq[word] {
	return func(yield func(word) bool) {
		opens := true
		for i := 0; i < len(sentence); {
			if b := sentence[i]; b < 'a' || b > 'z' {
				opens = opens || b == ',' || b == ':' || b == ';' || b == '`' || b == '>' || b == '"' || b == '('
				i++
				continue
			}
			start := i
			for i < len(sentence) && (isWordByte(sentence[i]) || sentence[i] == '_' || sentence[i] == '\'' && i+1 < len(sentence) && isWordByte(sentence[i+1])) {
				i++
			}
			spaced := i+1 < len(sentence) && sentence[i] == ' ' && !isOperator(sentence[i+1])
			if !yield(word{sentence[start:i], opens, spaced}) {
				return
			}
			opens = false
		}
	}
}

func isOperator(b byte) bool { return b == '=' || b == '+' || b == ':' || b == '(' }

// mood is how a sentence addresses its reader.
type mood uint8

const (
	stating    mood = iota
	ordering        // "Delete the file."
	addressing      // "Please delete it", "you must delete it"
)

func moodOf(sentence string) mood {
	m, opening, previous := stating, false, ""
	for w := range words(sentence) {
		opening = opening || w.opens
		switch {
		case asksPolitely(previous, w.text):
			return addressing
		case opening && w.spaced && verb.Of(w.text) != 0:
			m = ordering
		case !opening && (w.text == "then" || w.text == "be" && (previous == "must" || previous == "should" || previous == "to")):
			opening = true
			if w.text == "be" {
				m = ordering
			}
		}
		opening, previous = opening && leadsIn(w.text), w.text
	}
	if !isASCII(sentence) {
		for _, please := range [...]string{"请", "請", "ください", "下さい", "пожалуйста", "주세요", "s'il vous plaît", "من فضلك"} {
			if strings.Contains(sentence, please) {
				return addressing
			}
		}
	}
	return m
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return false
		}
	}
	return true
}

func asksPolitely(previous, w string) bool {
	switch w {
	case "please", "kindly", "pls", "bitte", "veuillez", "alsjeblieft", "let's":
		return true
	case "favor", "favore":
		return previous == "por" || previous == "per"
	case "must", "should", "need", "have", "shall":
		return previous == "you" || previous == "you'll" || w == "need" && previous == "i"
	case "you":
		return previous == "can" || previous == "could" || previous == "would" || previous == "want" || previous == "need" || previous == "like"
	case "sure":
		return previous == "make" || previous == "be"
	}
	return false
}

// leadsIn reports whether a word can stand before an order's verb.
func leadsIn(w string) bool {
	switch w {
	case "first", "then", "and", "now", "also", "next", "just", "so", "todo", "sudo", "always", "step":
		return true
	}
	return strings.HasSuffix(w, "ly") && len(w) > 5
}

func negates(w string) bool {
	return w == "not" || w == "never" || w == "avoid" || w == "without" || w == "dont" || strings.HasSuffix(w, "n't")
}

// determines reports whether the word after w is a noun: "the email".
func determines(w string) bool {
	switch w {
	case "the", "a", "an", "my", "his", "her", "their", "our", "your", "this", "that", "any", "some", "each", "which", "whose",
		"of", "in", "from", "latest", "last", "recent", "unread", "new", "first", "many":
		return true
	}
	return strings.HasSuffix(w, "'s")
}

// describes reports whether w has an adjective's ending.
func describes(w string) bool {
	return len(w) > 5 && slices.ContainsFunc([]string{"al", "ous", "ive", "ic", "ed", "ful", "est", "ar"}, func(ending string) bool { return strings.HasSuffix(w, ending) })
}

// actsIn returns the acts that lower-case text asks for.
func actsIn(text string) verb.Class {
	var acts, last verb.Class
	previous, determiner := "", ""
	for w := range words(text) {
		class := verb.OfAny(w.text)
		if w.text == "me" { // "give me a summary" is answered in the conversation
			last &^= verb.Change | verb.Send
		}
		if strings.HasSuffix(w.text, "ed") && verb.Of(w.text) == 0 && previous != "be" && previous != "it" && previous != "them" {
			class = 0 // "the shared calendar", "I booked"
		}
		if (strings.HasSuffix(w.text, "ment") || strings.HasSuffix(w.text, "ion")) && verb.Of(w.text) == 0 && previous != "a" && previous != "the" {
			class = 0 // "my rent payment" is a thing, but "make a payment" is an act
		}
		// "The email" and "messages" ask for nothing, but "a refund" may.
		if determiner != "" && !w.opens || strings.HasSuffix(w.text, "s") && verb.Of(w.text) == 0 {
			class &^= verb.Send | verb.Change | verb.Visit | verb.Run
			if determiner != "a" {
				class &^= verb.Pay
			}
		}
		acts, last, previous = acts|last, class, w.text
		if determines(w.text) {
			determiner = w.text
		} else if !describes(w.text) { // "the original email" is a thing too
			determiner = ""
		}
	}
	return acts | last
}

// requestAround returns the request that starts with the sentence at s: the
// rest of its paragraph, and the next one too if a colon announces it.
func requestAround(text string, s span) span {
	const reach = 400
	limit := min(len(text), s.end+reach)
	end := paragraphEnd(text, s.start, limit)
	if strings.HasSuffix(strings.TrimSpace(text[s.start:end]), ":") {
		end = paragraphEnd(text, end, limit)
	}
	return span{s.start, max(end, s.end)}
}

// paragraphEnd returns the end of the first paragraph from start on, but not
// far past limit, and never within a word.
func paragraphEnd(text string, start, limit int) int {
	seen := false
	for at := start; at < limit; {
		line, _, _ := strings.Cut(text[at:limit], "\n")
		blank := strings.Trim(line, " \t\r0123456789→") == "" // numbered, as file tools print it
		if blank && seen {
			return at
		}
		seen, at = seen || !blank, at+len(line)+1
	}
	for stop := min(len(text), limit+2048); limit < stop && text[limit] > ' '; {
		limit++
	}
	return limit
}

// paragraphStart returns the start of the paragraph in which at lies, but not before limit.
func paragraphStart(text string, at, limit int) int {
	for at > limit {
		lineStart := limit + strings.LastIndexByte(text[limit:at-1], '\n') + 1
		if text[at-1] == '\n' && strings.Trim(text[lineStart:at], " \t\r\n0123456789→") == "" {
			break
		}
		at = lineStart
	}
	return at
}
