package terminal

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
)

const (
	promptKey = 0x1d // Ctrl-]
	ctrlC     = 0x03
	// otherKey is any key that has no character.
	otherKey = unicode.ReplacementChar
)

// keyboard tells the user's keys from all else that a terminal sends. The command chooses how
// keys are encoded, so it reads each encoding rather than depend on changing it.
type keyboard struct {
	scanner
	pasting bool
	skip    int // bytes that belong to the last token
}

// input is what a token from the terminal means. The zero value is nothing.
type input struct {
	token string
	key   rune // that was pressed
	reply bool // to a query
}

// next takes one byte, which is alone if it came in a read of its own.
func (k *keyboard) next(b byte, alone bool) input {
	if k.skip > 0 && b >= ' ' {
		k.skip--
		return input{}
	}
	if k.skip = 0; b == escape && alone && k.state == inText && !k.pasting {
		return input{token: "\x1b", key: escape}
	}
	if b == promptKey && alone { // even if a paste has lost its end
		k.pasting = false
	}
	in := input{token: k.scanner.next(b)}
	parameters, final := splitCSI(in.token)
	switch {
	case in.token == "":
	case final == '~' && (parameters == "200" || parameters == "201"):
		k.pasting = parameters == "200"
	case k.pasting:
	case len(in.token) == 1:
		k.reset() // or Alt-], which looks like the start of a string, would swallow all that follows
		in.key = rune(b)
	case in.token == "\x1bO":
		k.skip, in.key = 1, otherKey
	case in.token == "\x1b[M": // a click, with three bytes that can look like keys
		k.skip = 3
	case final == 0:
		in.reply = strings.IndexByte(introducers+`\`, in.token[1]) >= 0
	case strings.IndexByte("cnRty", final) >= 0, strings.HasPrefix(parameters, "?"):
		in.reply = true
	default:
		in.key = decodeKey(parameters, final)
	}
	return in
}

// decodeKey returns 0 for a key's release, the mouse and the like.
func decodeKey(parameters string, final byte) rune {
	field := func(i, j int) rune {
		if fields := strings.Split(parameters, ";"); i < len(fields) {
			if parts := strings.Split(fields[i], ":"); j < len(parts) {
				n, _ := strconv.ParseInt(parts[j], 10, 32)
				return rune(n)
			}
		}
		return 0
	}
	const release, keypadZero = 3, 57399
	switch {
	case final == 'u' && field(1, 1) == release:
	case final == 'u' && field(0, 0) >= keypadZero && field(0, 0) <= keypadZero+9:
		return '0' + field(0, 0) - keypadZero
	case final == 'u': // kitty: key:shifted;modifiers:event;text
		return modified(cmp.Or(field(2, 0), field(0, 1), field(0, 0)), field(1, 0))
	case final == '~' && field(0, 0) == 27: // xterm's modifyOtherKeys: 27;modifiers;key
		return modified(field(2, 0), field(1, 0))
	case final == '_': // Windows Terminal: key;scan code;character;down
		return field(2, 0) * field(3, 0)
	case strings.IndexByte("~ABCDFH", final) >= 0:
		return otherKey
	}
	return 0
}

// modified applies modifiers, which are a set of bits plus one, as a plain terminal would.
func modified(key, modifiers rune) rune {
	const shift, control, locks = 1, 4, 64 | 128
	switch held := max(modifiers-1, 0) &^ locks; {
	case unicode.Is(unicode.Co, key): // Shift itself, and its like
		return 0
	case held == 0:
		return key
	case held == shift:
		return unicode.ToUpper(key)
	case held == control && (key == ']' || key == '5'): // some layouts have no key for ]
		return promptKey
	case held == control && key == 'c':
		return ctrlC
	}
	return otherKey
}
