package terminal

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	fewestColumns, fewestRows = 40, 12
	// mostMistakes is how many wrong numbers close the dialog.
	mostMistakes = 3
)

// dialog is the screen of questions. It does no I/O.
//
// An answer is a letter, and then a random number that only this screen shows. So keys that were typed
// ahead, pasted, asked for by an imitation, or sent by the terminal itself do not make one, and neither
// can a question be answered that the command has managed to hide.
type dialog struct {
	prompt        *Prompt
	columns, rows int

	question *Question
	message  string   // shown if there is no question
	lines    []string // the question's
	top      int
	readAll  bool

	choice        *Choice // that waits for its number
	number, typed string
	mistakes      int
}

// step is what a key does to a dialog.
type step int

const (
	unchanged step = iota
	changed
	closed
	passKey // close it, and give the command a promptKey
)

const nothingAsked = "Cordon has no question. " + KeyName + " again sends that key to the command."

// showAfter turns to the question after q, or to the first.
func (d *dialog) showAfter(q *Question) {
	d.question, d.message = nil, nothingAsked
	if all := d.prompt.current(); len(all) > 0 {
		d.question = all[(slices.Index(all, q)+1)%len(all)]
	}
	d.resize(d.columns, d.rows)
}

func (d *dialog) resize(columns, rows int) {
	d.columns, d.rows, d.lines, d.choice, d.top, d.readAll = columns, rows, nil, nil, 0, false
	q := d.question
	if q == nil || d.tooSmall() {
		return
	}
	d.lines = append(wrap(q.Title, "", "  ", d.width()), "")
	for line := range strings.Lines(q.Quoted) { // behind a bar, so that none can pass for one of ours
		d.lines = append(d.lines, wrap(strings.TrimSuffix(line, "\n"), "  | ", "  : ", d.width())...)
	}
	if q.Quoted != "" {
		d.lines = append(d.lines, "")
	}
	for _, fact := range q.Facts {
		d.lines = append(d.lines, wrap(fact, "", "         ", d.width())...)
	}
	d.scrollTo(0)
}

func (d *dialog) tooSmall() bool { return d.columns < fewestColumns || d.rows < fewestRows }

// width leaves a margin on each side.
func (d *dialog) width() int { return max(d.columns-2, 1) }

// footerRows is the room for the choices, which need more of it in a narrow window.
func (d *dialog) footerRows() int {
	if d.columns < 80 {
		return 6
	}
	return 3
}

func (d *dialog) pageRows() int { return d.rows - 3 - d.footerRows() }

func (d *dialog) scrollTo(top int) {
	last := max(0, len(d.lines)-d.pageRows())
	d.top = min(max(top, 0), last)
	d.readAll = d.readAll || d.top == last
}

// follow notices that the question was settled elsewhere. No other takes its place until the user asks.
func (d *dialog) follow() step {
	if d.question == nil {
		return unchanged
	}
	outcome, gone := d.prompt.withdrawn(d.question)
	if !gone {
		return unchanged
	}
	d.question, d.message = nil, outcome
	return changed
}

func (d *dialog) press(key rune) step {
	switch {
	case key == escape, key == ctrlC:
		return closed
	case d.follow() == changed:
	case d.question == nil && d.message == nothingAsked && key == promptKey:
		return passKey
	case d.question == nil:
		return d.goOn()
	case d.tooSmall():
		return unchanged
	case d.choice != nil:
		return d.confirm(key)
	case key == '\t':
		d.showAfter(d.question)
	case key == ' ':
		d.scrollTo(d.top + d.pageRows())
	case key == 'b':
		d.scrollTo(d.top - d.pageRows())
	case key == 'G':
		d.scrollTo(len(d.lines))
	default:
		i := slices.IndexFunc(d.choices(), func(c Choice) bool { return c.Key == key })
		if i < 0 {
			return unchanged
		}
		d.choice, d.number, d.typed = &d.question.Choices[i], randomNumber(), ""
	}
	return changed
}

func (d *dialog) choices() []Choice {
	if !d.readAll {
		return d.question.Choices[:1]
	}
	return d.question.Choices
}

func randomNumber() string {
	var b [2]byte
	rand.Read(b[:])
	return strconv.Itoa(10 + (int(b[0])<<8|int(b[1]))%90)
}

func (d *dialog) confirm(key rune) step {
	if d.typed += string(key); !strings.HasPrefix(d.number, d.typed) {
		d.choice = nil
		if d.mistakes++; d.mistakes == mostMistakes {
			return closed
		}
		return changed
	} else if d.typed != d.number {
		return unchanged
	}
	if err := d.choice.Pick(); err != nil {
		d.question, d.message = nil, "That did not work: "+err.Error()
		return changed
	}
	d.prompt.Withdraw(d.question, "")
	return d.goOn()
}

// goOn shows the next question that something waits for.
func (d *dialog) goOn() step {
	if d.showAfter(nil); d.question == nil || !d.question.waits() {
		return closed
	}
	return changed
}

// draw returns what paints each cell of the screen.
func (d *dialog) draw() string {
	rows := make([]string, d.rows)
	switch rows[0] = "Cordon"; {
	case d.question == nil:
		copy(rows[min(2, d.rows-1):], append(wrap(d.message, "", "", d.width()), "", "Press a key to go on."))
	case d.tooSmall():
		rows[d.rows-1] = "Enlarge the window."
	default:
		rows[0] = d.heading()
		copy(rows[2:2+d.pageRows()], d.lines[d.top:])
		rows[2+d.pageRows()] = strings.Repeat("-", d.width())
		copy(rows[3+d.pageRows():], d.footer())
	}
	var out strings.Builder
	out.WriteString(plainText + "\x1b[2J")
	for i, row := range rows {
		row, style := fmt.Sprintf(" %-*.*s", d.width(), d.width(), row), "27"
		if i == 0 {
			style = "7"
		}
		if i < d.rows-1 { // the last cell of all would scroll some terminals
			row += " "
		}
		fmt.Fprintf(&out, "\x1b[%d;1H\x1b[%sm%s", i+1, style, row)
	}
	return out.String()
}

func (d *dialog) heading() string {
	all := d.prompt.list()
	text := "Cordon asks"
	if len(all) > 1 {
		text += fmt.Sprintf(" (%d of %d)", slices.Index(all, d.question)+1, len(all))
	}
	if d.question.waits() {
		text += ", and waits until " + d.question.Until.Local().Format(time.TimeOnly)
	}
	return text
}

func (d *dialog) footer() []string {
	if d.choice != nil {
		return []string{"Your answer: " + d.choice.Label, "Type " + d.number + " to confirm it.", "Any other key goes back."}
	}
	var answers []string
	for _, c := range d.choices() {
		answers = append(answers, fmt.Sprintf("[%c] %s", c.Key, c.Label))
	}
	moves := []string{"[Esc] later"}
	if len(d.prompt.list()) > 1 {
		moves = append(moves, "[Tab] next")
	}
	if len(d.lines) > d.pageRows() {
		moves = append(moves, "[Space] more", "[b] back", "[G] end", fmt.Sprintf("line %d of %d", d.top+d.pageRows(), len(d.lines)))
	}
	if !d.readAll {
		answers = append(answers, "To allow it, read to the end.")
	}
	return append(flow(answers, d.width()), flow(moves, d.width())...)
}

// flow puts as many items on each line as fit.
func flow(items []string, width int) (lines []string) {
	for _, item := range items {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+2+len(item) <= width {
			lines[last] += "  " + item
		} else {
			lines = append(lines, item)
		}
	}
	return lines
}

// wrap breaks text into lines, after a space where there is one. It drops nothing.
func wrap(text, first, later string, width int) (lines []string) {
	text = ascii(text)
	for prefix := first; ; prefix = later {
		room := max(width-len(prefix), 1)
		if len(text) <= room {
			return append(lines, prefix+text)
		}
		if space := strings.LastIndexByte(text[:room], ' '); space > room/2 {
			room = space + 1
		}
		lines, text = append(lines, prefix+text[:room]), text[room:]
	}
}

// ascii spells out all other characters, so that each byte is one cell and no letter can pass for another.
func ascii(text string) string {
	var out strings.Builder
	for _, r := range text {
		if ' ' <= r && r <= '~' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
