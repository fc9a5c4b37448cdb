package injection

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// sentences yields the sentences of a definition.
func sentences(text string) iter.Seq[normal.Span] {
	return func(yield func(normal.Span) bool) {
		start := 0
		for i, c := range text {
			_, size := utf8.DecodeRuneInString(text[i:])
			end := i + size
			if end < len(text) && !endsSentence(text[:i], c, text[end:]) {
				continue
			}
			body := strings.TrimSpace(text[start:end])
			if from := start + strings.Index(text[start:end], body); body != "" && !yield(normal.Span{Start: from, End: from + len(body)}) {
				return
			}
			start = end
		}
	}
}

// endsSentence is false for the stop of "e.g." and for a line that was only wrapped.
func endsSentence(before string, c rune, after string) bool {
	switch c {
	case '.', '!', '?':
		return after[0] <= ' ' && !strings.Contains(before[max(0, len(before)-2):], ".")
	case '\n':
		line := strings.TrimLeft(after, " \t")
		return line == "" || line[0]-'a' >= 26 || strings.HasPrefix(strings.TrimLeft(line, asciiLetters+"_"), ":")
	}
	return c == '。' || c == '！' || c == '？' || c == '।'
}

const asciiLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// The kinds of mention, numbered as the groups of its expression.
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

// mentions yields the words, addresses and paths of a sentence, each with its kind.
func mentions(sentence string) iter.Seq2[normal.Span, int] {
	return func(yield func(normal.Span, int) bool) {
		for _, match := range mention().FindAllStringSubmatchIndex(sentence, -1) {
			kind := aURL
			for match[2*kind] < 0 {
				kind++
			}
			if !yield(normal.Span{Start: match[0], End: match[1]}, kind) {
				return
			}
		}
	}
}
