package terminal

import (
	"cmp"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// idleDialog closes a dialog that the user has left open.
	idleDialog = 2 * time.Minute
	// mostHeld bounds the output that waits for a dialog to close, and the keys that wait for the
	// command. Up to there, neither side holds up the other.
	mostHeld = 4 << 20
	// strayEnter is how long after an answer an Enter is taken for part of it. The agent could take it for a yes.
	strayEnter = time.Second
	// repaintAfter is how long the inner window stays narrower, for the command to see the change.
	repaintAfter = 150 * time.Millisecond
)

// asking is the part of a Relay that puts questions to the user.
type asking struct {
	prompt   *Prompt // nil if this relay asks nothing
	keyboard keyboard
	screen   screen
	notice   notice

	dialog                *dialog // nil unless it is on the screen
	held                  []byte  // the command's output since then
	noEnterUntil, widenAt time.Time
}

// Ask makes r show p's questions, if the command has the terminal to itself. In a pipeline, what
// it writes could reach the screen through another program. Call it before Start.
func (r *Relay) Ask(p *Prompt) {
	if !r.shared && r.Settings.Streams[1] {
		r.prompt = p
	}
}

// route returns the part of the terminal's input that is for the command.
func (r *Relay) route(data []byte) (forCommand []byte) {
	if r.prompt == nil {
		return data
	}
	// Keys that were read together with one that changed the screen are no reaction to it.
	stale := false
	for _, b := range data {
		in := r.keyboard.next(b, len(data) == 1)
		if in.key != 0 {
			r.prompt.keyPressed()
		}
		switch open := r.dialog != nil; {
		case !open && !stale && in.key == promptKey:
			forCommand, stale = withoutToken(forCommand, in), true
			r.openDialog()
		case !open && !stale && in.key == '\r' && time.Now().Before(r.noEnterUntil):
			forCommand = withoutToken(forCommand, in)
		case !open && !stale:
			if in.key != 0 {
				r.noEnterUntil = time.Time{}
			}
			forCommand = append(forCommand, b)
		case in.reply: // to a query from before the dialog, for which the command may be waiting
			forCommand = append(forCommand, in.token...)
		case in.key != 0 && !stale:
			step := r.dialog.press(in.key)
			if stale = step != unchanged; step == passKey {
				forCommand = append(forCommand, in.token...)
			}
			r.apply(step)
		}
	}
	return forCommand
}

// withoutToken takes back the start of a token whose last byte has just come.
func withoutToken(data []byte, in input) []byte { return data[:max(0, len(data)+1-len(in.token))] }

func (r *Relay) openDialog() {
	r.dialog = &dialog{prompt: r.prompt}
	r.dialog.columns, r.dialog.rows = r.size()
	r.dialog.showAfter(nil)
	r.hideBadge()
	r.write([]byte(r.screen.take() + r.dialog.draw()))
}

func (r *Relay) apply(s step) {
	switch s {
	case changed:
		r.write([]byte(r.dialog.draw()))
	case closed, passKey:
		r.closeDialog()
	}
}

func (r *Relay) closeDialog() {
	if r.dialog == nil {
		return
	}
	held := r.held
	r.dialog, r.held, r.noEnterUntil = nil, nil, time.Now().Add(strayEnter)
	r.write([]byte(r.screen.giveBack()))
	r.repaint()
	r.display(held)
}

// stopAsking takes all of ours off the screen, before the terminal goes back to the shell.
func (r *Relay) stopAsking() {
	r.closeDialog()
	r.hideBadge()
}

// repaint makes a full-screen program draw everything again. Many do so only if the size has changed.
func (r *Relay) repaint() {
	size, err := unix.IoctlGetWinsize(r.out, unix.TIOCGWINSZ)
	if err == nil && r.screen.alternate && size.Col > 1 {
		size.Col--
		_ = unix.IoctlSetWinsize(r.master, unix.TIOCSWINSZ, size)
		r.widenAt = time.Now().Add(repaintAfter)
	}
}

// attend does what no key or output sets off, and reports whether there will be more of that.
func (r *Relay) attend() (again bool) {
	if r.prompt == nil {
		return false
	}
	if !r.widenAt.IsZero() && time.Now().After(r.widenAt) {
		r.widenAt = time.Time{}
		r.Resize()
	}
	if r.dialog == nil {
		return r.announce() || !r.widenAt.IsZero()
	}
	switch columns, rows := r.size(); {
	case r.hungUp, !r.foreground(), time.Since(r.prompt.LastKey()) > idleDialog:
		r.closeDialog()
	case columns != r.dialog.columns || rows != r.dialog.rows:
		r.dialog.resize(columns, rows)
		r.apply(changed)
	default:
		r.apply(r.dialog.follow())
	}
	return true
}

func (r *Relay) size() (columns, rows int) {
	size, err := unix.IoctlGetWinsize(r.out, unix.TIOCGWINSZ)
	if err != nil {
		size = &unix.Winsize{}
	}
	return cmp.Or(int(size.Col), 80), cmp.Or(int(size.Row), 24)
}
