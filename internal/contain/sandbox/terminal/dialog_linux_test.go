package terminal

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestOnlyKeysAreKeys(t *testing.T) {
	for sent, want := range map[string]string{
		"a\x1d":                                    "a\x1d",
		"<[93;5u<[93;5:3u<[93;69u<[53;5u":          "\x1d\x1d\x1d",
		"<[27;5;93~<[221;27;29;1;8;1_":             "\x1d\x1d",
		"<[97;1:1u<[97;1:3u<[57441;2u<[103;2u":     "aG",
		"<[57403u<[38:49;2u<[65;30;97;0;0;1_":      "41",
		"<[12;34R<[?62;4c<[?1u<[0n<[I<[<0;1;2M":    "",
		"<]11;rgb:a/a/a\a<P1+r61<\\<]la42<\\<[M a": "",
		"<[200~a\x1d42<[201~n":                     "n",
		"<]swallowed\x1da":                         "\x1da",
	} {
		var k keyboard
		got := ""
		for _, b := range []byte(strings.NewReplacer("[<", "[<", "<", "\x1b").Replace(sent)) {
			if key := k.next(b, false).key; key != 0 {
				got += string(key)
			}
		}
		if got != want {
			t.Errorf("%q gives the keys %q, want %q", sent, got, want)
		}
	}
}

func TestTheScreenIsGivenBack(t *testing.T) {
	for output, want := range map[string]string{
		"text":                     "<[?1049l<8",
		"<[?25;1049h<[3;9r<[4h":    "<[2J<[3;9r<[4h<8",
		"<[?1049h<[3;9r<ccut <[3":  "<[?1049l<8<[3",
		"<[?47h<[?47lcut \xe2\x80": "<[?1049l<8\xe2\x80",
	} {
		data := []byte(strings.ReplaceAll(output, "<", "\x1b"))
		for cut := range data {
			var s screen
			s.follow(data[:cut])
			if s.follow(data[cut:]); !strings.HasSuffix(s.giveBack(), strings.ReplaceAll(want, "<", "\x1b")) {
				t.Errorf("%q, cut at %d, is given back by %q", output, cut, s.giveBack())
			}
		}
	}
}

func openDialog(quoted string, columns, rows int, pick func() error) *dialog {
	d := &dialog{prompt: &Prompt{}, columns: columns, rows: rows}
	d.prompt.Post(&Question{Title: quoted, Quoted: quoted, Facts: []string{quoted}, Until: time.Now(), Choices: []Choice{
		{'n', "no", pick}, {'o', "once", pick}, {'r', "this run", pick}, {'w', "this workspace", pick}, {'a', "always", pick},
	}})
	d.showAfter(nil)
	return d
}

func (d *dialog) answer(key rune) (last step) {
	d.press(key)
	for _, digit := range d.number {
		last = d.press(digit)
	}
	return last
}

func TestHostileTextFitsAnyWindow(t *testing.T) {
	rowStart := regexp.MustCompile(`\x1b\[\d+;1H\x1b\[2?7m`)
	for _, size := range [][2]int{{1, 1}, {39, 30}, {40, 12}, {79, 12}, {80, 12}, {300, 90}} {
		d := openDialog("\x1b[2J\r\u009b\u202e\xff日本\n"+strings.Repeat("long ", 5000), size[0], size[1], nil)
		d.press('G')
		for _, row := range rowStart.Split(d.draw(), -1)[1:] {
			if row != ascii(row) || len(row) > max(size[0], 3) {
				t.Fatalf("%v has the row %q", size, row)
			}
		}
		if shown := d.draw(); !d.tooSmall() && !(strings.Contains(shown, "[a] always") && strings.Contains(shown, "[G] end")) {
			t.Errorf("%v lacks a key: %q", size, shown)
		}
	}
}

func TestALongCallMustBeReadBeforeItIsAllowed(t *testing.T) {
	picked := false
	d := openDialog("echo"+strings.Repeat("\n", 100)+"the rest", 80, 24, func() error { picked = true; return nil })
	if d.answer('o'); picked {
		t.Fatal("it was allowed unread")
	}
	for !d.readAll {
		d.press(' ')
	}
	if d.answer('o') != closed || !picked {
		t.Error("it could not be allowed")
	}
}

func TestGuessingEndsTheDialog(t *testing.T) {
	d := openDialog("echo", 80, 24, func() error { return errors.New("the disk is full") })
	for i := range mostMistakes {
		if d.press('a'); d.press('0') == closed != (i == mostMistakes-1) {
			t.Errorf("guess %d", i)
		}
	}
	if d.answer('a'); !strings.Contains(d.draw(), "the disk is full") {
		t.Errorf("the right number gives %q", d.draw())
	}
}
