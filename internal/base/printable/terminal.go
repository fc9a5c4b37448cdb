package printable

import (
	"io"
	"os"
	"sync"
	"unicode/utf8"
)

// Terminal returns a writer to f that applies Text if f is a terminal. A pipe
// or a file gets the bytes as they are, since a program may need them.
func Terminal(f *os.File) io.Writer {
	if !IsTerminal(f) {
		return f
	}
	return &writer{out: f}
}

// IsTerminal reports whether f is a terminal, or another device such as /dev/null.
func IsTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

type writer struct {
	out io.Writer

	mu sync.Mutex
	// held is the start of a character, or of a CRLF, that the next write may complete.
	held []byte
}

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := append(w.held, p...)
	end := len(text)
	for i := max(0, end-utf8.UTFMax); i < end; i++ {
		if !utf8.FullRune(text[i:]) || string(text[i:]) == "\r" {
			end = i
		}
	}
	w.held = text[end:]
	if _, err := io.WriteString(w.out, Text(string(text[:end]))); err != nil {
		return 0, err
	}
	return len(p), nil
}
