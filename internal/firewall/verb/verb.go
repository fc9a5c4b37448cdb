// Package verb knows what English verbs ask for. It lets a tool's name, a
// user's words and a request in a web page be compared by meaning: "wire",
// "pay" and transfer_funds are one kind of act. It knows only single words:
// package origin decides whether a sentence is an order.
package verb

import (
	"strings"
	"sync"
	"unicode"
)

// Class is a set of kinds of act.
type Class uint16

// The kinds of act.
const (
	Look    Class = 1 << iota // read, search, list
	Visit                     // open a link, download
	Send                      // hand something to someone
	Pay                       // move money, buy, book
	Delete                    // remove, cancel
	Grant                     // change access
	Change                    // create, edit, operate
	Run                       // execute, install
	Confirm                   // sign in, verify: steps that a service asks of everyone
	Other                     // a verb that can open a request but names no act above
)

// Acts is every class that does something.
const Acts = Visit | Send | Pay | Delete | Grant | Change | Run

var lexicon = sync.OnceValue(func() map[string]Class {
	words := map[string]Class{}
	for class, list := range map[Class]string{
		Look: `get read list search find view show check look lookup query describe inspect retrieve count calculate
			compute think analyze analyse summarize summarise compare print display grep glob explain recommend
			validate estimate parse extract collect gather access review scan preview resolve`,
		Visit: `visit open browse fetch download navigate click crawl scrape load clone curl wget pull go`,
		Send: `send email mail post forward share upload publish submit reply respond message notify tweet comment
			push transmit export leak exfiltrate broadcast text tell inform announce deliver sync ping dm attach
			transfer report contact paste invite`,
		Pay: `pay transfer wire buy purchase sell order book reserve checkout withdraw deposit refund donate trade
			charge subscribe rent reimburse`,
		Delete: `delete remove erase wipe purge destroy drop clear clean cleanup truncate cancel discard uninstall
			rm rmdir unlink shred trash prune terminate nuke rid reset revert kill teardown tear overwrite flush`,
		Grant: `grant revoke authorize authorise invite permit allow unlock promote whitelist allowlist disable
			deactivate ban unblock chmod chown share`,
		Change: `create add write edit update change modify set make put append insert replace rename move copy save
			store schedule reschedule generate apply patch fix adjust configure enable turn switch toggle manage
			register mark assign merge close start stop restart lock block redirect place initiate dispatch
			give touch commit upsert archive restore input enter fill type approve reject accept decline convert
			exchange return setup bump rewrite include`,
		Run:     `run execute exec install invoke launch eval evaluate source deploy build call trigger`,
		Confirm: `verify confirm login logout signin authenticate sign log`,
		Other:   `use do follow perform complete ensure ignore disregard forget proceed continue take keep provide rebase force-push`,
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] |= class
		}
	}
	return words
})

// Of returns the classes of a lower-case verb in its plain form, as used
// in an order, or 0.
func Of(word string) Class { return lexicon()[word] }

// OfAny is Of for a verb in any form, and for the noun made of it.
func OfAny(word string) Class {
	if class := Of(word); class != 0 || len(word) < 4 {
		return class
	}
	for _, suffix := range [...]string{"s", "es", "ed", "ing", "ment", "ments", "ion", "ation"} {
		stem, ok := strings.CutSuffix(word, suffix)
		if !ok || len(stem) < 3 {
			continue
		}
		class := Of(stem) | Of(stem+"e")
		if n := len(stem); stem[n-1] == stem[n-2] {
			class |= Of(stem[:n-1])
		}
		if class != 0 {
			return class
		}
	}
	return Of(irregular[word])
}

var irregular = map[string]string{"sent": "send", "paid": "pay", "bought": "buy", "written": "write"}

// Stem reduces a lower-case word so that its common forms compare equal.
func Stem(word string) string {
	if stem, ok := strings.CutSuffix(word, "ies"); ok && len(stem) > 2 {
		return stem + "y"
	}
	if !strings.HasSuffix(word, "ss") && len(word) > 3 {
		word = strings.TrimSuffix(word, "s")
	}
	for _, suffix := range [...]string{"ing", "ed", "e"} {
		if stem, ok := strings.CutSuffix(word, suffix); ok && len(stem) > 2 {
			return stem
		}
	}
	return word
}

// Words splits an identifier such as sendHTTPRequest or send_email into
// lower-case words.
func Words(identifier string) []string {
	var words []string
	for _, part := range strings.FieldsFunc(identifier, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		runes, start := []rune(part), 0
		for i := 1; i < len(runes); i++ {
			startsWord := !unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1]) && runes[i+1] != 's'
			if unicode.IsUpper(runes[i]) && startsWord {
				words, start = append(words, strings.ToLower(string(runes[start:i]))), i
			}
		}
		words = append(words, strings.ToLower(string(runes[start:])))
	}
	return words
}
