package terminal

import "strings"

// longestToken bounds what a scanner keeps of one sequence.
const longestToken = 4096

// scanner splits a stream to or from a terminal into tokens: single bytes, escape sequences and control strings.
type scanner struct {
	state   scanState
	partial []byte // the token that has begun
}

type scanState int

const (
	inText scanState = iota
	inEscape
	inCSI
	inString
)

func (s *scanner) reset() { s.state, s.partial = inText, s.partial[:0] }

// next takes one byte, and returns the token that it completes, if any.
func (s *scanner) next(b byte) (token string) {
	switch {
	case b == escape:
		if s.state == inString {
			token = string(s.partial) // its terminator is a token of its own
		}
		s.state, s.partial = inEscape, append(s.partial[:0], b)
		return token
	case b == cancel, b == substitute:
		s.reset()
		return string(rune(b))
	case s.state == inText, b < ' ' && (s.state != inString || b != bell): // a control acts even within a sequence
		return string([]byte{b})
	}
	if len(s.partial) < longestToken {
		s.partial = append(s.partial, b)
	}
	switch second := len(s.partial) == 2; {
	case second && b == '[':
		s.state = inCSI
	case second && strings.IndexByte(introducers, b) >= 0:
		s.state = inString
	case s.state == inEscape && b >= '0', s.state == inCSI && b >= '@', s.state == inString && b == bell:
		token = string(s.partial)
		s.reset()
	}
	return token
}

// splitCSI returns the parameters and the final byte of a control sequence. For another token, final is 0.
func splitCSI(token string) (parameters string, final byte) {
	if rest, ok := strings.CutPrefix(token, "\x1b["); ok && rest != "" {
		return rest[:len(rest)-1], rest[len(rest)-1]
	}
	return "", 0
}
