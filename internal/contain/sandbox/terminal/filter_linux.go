package terminal

import (
	"bytes"
	"regexp"
	"sync"
)

const (
	bell, cancel, substitute, escape = 0x07, 0x18, 0x1a, 0x1b
	// introducers follow an escape to start a control string: OSC, DCS, APC, PM and SOS.
	introducers = "]P_^X"
	// longestHead is more than it takes to tell what a control string is for.
	longestHead = 16
)

// harmless matches the start of a control string that only changes the display
// or asks about it: titles, colours, links, the pointer, notifications, progress,
// marks of prompts, queries of capabilities, and sixel pictures.
var harmless = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\]([012458]|1[01279]|22|99|133);|\]1(04|1[012])|\]9;(4;|[[:alpha:]])|\]777;notify;|P[$+]q|P[\d;]*q)`)
})

// outputFilter removes from a command's output the control strings that are not known to be harmless.
// Others can make a terminal set or read the clipboard, transfer files, open URLs or run remote
// commands, and make a multiplexer pass anything on.
//
// A string's start is buffered until it is classified, so nothing depends on where the user's terminal
// would take it to end.
type outputFilter struct {
	// onClipboard, if set, is called for each string for the clipboard.
	onClipboard func()

	state filterState
	head  []byte // of a string, from its introducer on
	last  byte   // that was passed on
}

type filterState int

const (
	passing filterState = iota
	afterEscape
	inHead
	dropping
)

// filter appends to out what may be shown of data.
func (s *outputFilter) filter(out, data []byte) []byte {
	for _, b := range data {
		switch ends := b == bell || b == cancel || b == substitute; {
		case b == escape:
			s.state = afterEscape
		case s.state == passing:
			out = s.pass(out, b)
		case s.state == afterEscape:
			out = s.followEscape(out, b)
		case ends:
			s.state = passing
		case s.state == inHead:
			out = s.extendHead(out, b)
		}
	}
	return out
}

func (s *outputFilter) followEscape(out []byte, b byte) []byte {
	switch {
	case bytes.IndexByte([]byte(introducers), b) >= 0:
		s.state, s.head = inHead, append(s.head[:0], b)
		return out
	case b == cancel, b == substitute, b > 0x7f: // these end the sequence in some terminals only
		s.state = passing
	case b >= ' ' && b != 0x7f:
		s.state, out = passing, s.pass(out, escape)
	}
	return s.pass(out, b) // a control character acts at once, and the sequence goes on
}

func (s *outputFilter) extendHead(out []byte, b byte) []byte {
	switch s.head = append(s.head, b); {
	case harmless().Match(s.head):
		s.state, s.last = passing, b
		return append(append(out, escape), s.head...)
	case string(s.head) == "]52;", string(s.head) == "]5522;", string(s.head) == "]1337;Copy":
		if s.state = dropping; s.onClipboard != nil {
			s.onClipboard()
		}
	case len(s.head) == longestHead:
		s.state = dropping
	}
	return out
}

// pass appends b. It turns the C1 form of an introducer, in UTF-8, into a blank.
func (s *outputFilter) pass(out []byte, b byte) []byte {
	const lead, offset, noBreakSpace = 0xc2, 0x40, 0xa0
	if s.last == lead && bytes.IndexByte([]byte(introducers), b-offset) >= 0 {
		b = noBreakSpace
	}
	s.last = b
	return append(out, b)
}
