package terminal

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	waitingBadge = " Cordon asks: " + KeyName + " "
	blockedBadge = " Cordon blocked something: " + KeyName + " "
	// A question that nothing waits for is mentioned briefly, and not at all soon after another.
	blockedShownFor, blockedAtMostEvery = 8 * time.Second, 30 * time.Second
	// A badge is drawn again this often, if the command may have drawn over it.
	badgeEvery = time.Second
)

// notice is how the user learns that there is a question. It takes no key, and nothing
// depends on it being real.
type notice struct {
	badge     string // in the top right corner
	drawn     time.Time
	covered   bool      // there was output since
	mentioned time.Time // when a question that nothing waits for last was
	blockedTo time.Time // until when the badge tells of it
}

// announce prints a line among a command's lines, or draws a badge over a program that manages
// the screen. It reports whether there will be more to do.
func (r *Relay) announce() (again bool) {
	n, now, questions := &r.notice, time.Now(), r.prompt.list()
	fresh := slices.IndexFunc(questions, func(q *Question) bool { return !q.announced })
	waiting := len(questions) > 0 && questions[0].waits()
	if fresh < 0 && !waiting && n.badge == "" {
		return false
	} else if !r.screen.atRest() || !r.foreground() {
		return true
	}
	modes, err := unix.IoctlGetTermios(r.master, unix.TCGETS)
	printsLines := err == nil && modes.Lflag&unix.ICANON != 0 && !r.screen.alternate
	if fresh >= 0 {
		r.mention(questions[fresh], printsLines)
	}
	badge := ""
	switch {
	case printsLines, len(questions) == 0:
	case waiting:
		badge = waitingBadge
	case now.Before(n.blockedTo):
		badge = blockedBadge
	}
	if badge != n.badge {
		r.hideBadge()
	}
	// Drawn again on the main screen, it would leave a copy in each page that scrolls away.
	if badge != n.badge || n.covered && now.Sub(n.drawn) > badgeEvery && (badge == waitingBadge || badge != "" && r.screen.alternate) {
		r.drawBadge("\x1b[7m", badge)
		n.badge, n.drawn, n.covered = badge, now, false
	}
	return true
}

func (r *Relay) mention(q *Question, printsLines bool) {
	const longestTitle = 100
	n, now := &r.notice, time.Now()
	line := fmt.Sprintf("cordon: %.*s. Press %s to answer.\r\n", longestTitle, ascii(q.Title), KeyName)
	switch q.announced = true; {
	case q.waits():
		r.write([]byte{bell})
	case now.Sub(n.mentioned) < blockedAtMostEvery:
		return
	case printsLines && r.screen.midLine:
		q.announced = false // it can wait for the line's end
		return
	case printsLines:
		n.mentioned = now
	default:
		n.mentioned, n.blockedTo = now, now.Add(blockedShownFor)
	}
	if printsLines {
		if r.screen.midLine {
			line = "\r\n" + line
		}
		r.write([]byte(line))
		r.screen.midLine = false
	}
}

func (r *Relay) drawBadge(style, text string) {
	if columns, _ := r.size(); columns > len(text) {
		r.write(fmt.Appendf(nil, "%s%s\x1b[1;%dH%s%s%s", saveCursor, plainText, columns-len(text), style, text, restoreCursor))
	}
}

func (r *Relay) hideBadge() {
	if r.notice.badge != "" && r.screen.atRest() {
		r.drawBadge("\x1b[0m", fmt.Sprintf("%*s", len(r.notice.badge), ""))
		r.repaint()
	}
	r.notice.badge = ""
}
