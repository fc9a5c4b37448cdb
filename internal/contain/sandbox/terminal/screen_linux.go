package terminal

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	saveCursor, restoreCursor = "\x1b7", "\x1b8" // with its colours, character sets and origin
	// plainText undoes what could hide or change our text. The colours are set outright,
	// since the command can make the default ones alike.
	plainText = "\x1b(B\x0f\x1b[?6l\x1b]104;231;235\x1b\\\x1b]8;;\x1b\\\x1b[0;38;5;231;48;5;235m"
	// interrupt ends a sequence that is half sent, and the modes in which output does not show:
	// VT52, the printer, the status line and synchronized output.
	interrupt = "\x18\x1b\\\x1b<\x1b[4i\x1b[0$}\x1b[?2026l"
	// wholeScreen ends margins, insertion and protection from erasure.
	wholeScreen = "\x1b[?69l\x1b[r\x1b[4l\x1bW"
)

// screen follows what the command does to the user's terminal, to give it back as it was. Only that
// depends on it: a question is drawn in the same way whatever the command has made it believe.
type screen struct {
	scanner
	alternate bool
	// These hold the last sequence that set each.
	margins, sideMode, sideMargins, insertion string

	midLine  bool
	halfRune []byte
}

func (s *screen) follow(data []byte) {
	if len(data) == 0 {
		return
	}
	s.midLine = data[len(data)-1] != '\n'
	tail := append(s.halfRune, data[max(0, len(data)-utf8.UTFMax):]...)
	s.halfRune = nil
	for i, b := range slices.Backward(tail) {
		if utf8.RuneStart(b) {
			if !utf8.FullRune(tail[i:]) {
				s.halfRune = tail[i:]
			}
			break
		}
	}
	for ; len(data) > 0; data = data[1:] {
		if s.state == inText {
			i := bytes.IndexByte(data, escape)
			if i < 0 {
				return
			}
			data = data[i:]
		}
		if token := s.next(data[0]); len(token) > 1 {
			s.apply(token)
		}
	}
}

func (s *screen) apply(token string) {
	parameters, final := splitCSI(token)
	modes, private := strings.CutPrefix(parameters, "?")
	numeric := func() bool { return strings.Trim(parameters, "0123456789;") == "" }
	switch {
	case token == "\x1bc", token == "\x1b[!p": // a full and a soft reset
		s.margins, s.sideMode, s.sideMargins, s.insertion = "", "", "", ""
		s.alternate = s.alternate && final != 0
	case final == 'r' && numeric():
		s.margins = token
	case final == 's' && parameters != "" && numeric():
		s.sideMargins = token
	case final == 'h', final == 'l':
		for mode := range strings.SplitSeq(modes, ";") {
			switch {
			case private && (mode == "47" || mode == "1047" || mode == "1049"):
				s.alternate = final == 'h'
			case private && mode == "69":
				s.sideMode, s.sideMargins = "\x1b[?69"+string(final), ""
			case !private && mode == "4":
				s.insertion = "\x1b[4" + string(final)
			}
		}
	}
}

// atRest reports whether something can be written without cutting into the command's output.
func (s *screen) atRest() bool { return s.state == inText && s.halfRune == nil }

// take returns what clears the way for a question. The terminal keeps the main screen for us, but
// a program on the alternate one has to draw it again.
func (s *screen) take() string {
	if s.alternate {
		return interrupt + saveCursor + wholeScreen
	}
	return interrupt + saveCursor + "\x1b[?1049h" + wholeScreen
}

// giveBack undoes take, and starts anew the sequence that it cut off.
func (s *screen) giveBack() string {
	leave := "\x1b[0m\x1b[2J"
	if !s.alternate {
		leave += "\x1b[?1049l"
	}
	cutOff := s.halfRune
	if s.state != inText {
		cutOff = s.partial
	}
	return leave + s.sideMode + s.sideMargins + s.margins + s.insertion + restoreCursor + string(cutOff)
}
