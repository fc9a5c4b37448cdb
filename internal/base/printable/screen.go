package printable

import (
	"io"
	"os"
)

// Screen returns the terminal that w leads to, or nil. What is written there
// is not cleaned, so that Cordon's own text can move the cursor.
func Screen(w io.Writer) io.Writer {
	if cleaned, ok := w.(*writer); ok {
		w = cleaned.out
	}
	if f, ok := w.(*os.File); ok && IsTerminal(f) {
		return f
	}
	return nil
}
