package jsonl

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write([]byte(text))
	w.Close()
	return b.String()
}

// read gives each line as NUMBER=TEXT, and each fault as NUMBER!MESSAGE.
func read(input string, limit int) string {
	var got []string
	for line, err := range LinesUpTo(strings.NewReader(input), limit) {
		if err != nil {
			got = append(got, fmt.Sprintf("%d!%v", line.Number, err))
		} else {
			got = append(got, fmt.Sprintf("%d=%s", line.Number, line.Text))
		}
	}
	return strings.Join(got, " ")
}

func TestEveryWayOfSavingReadsAlike(t *testing.T) {
	const text = "\"é\"\n\n{}\n"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, input := range map[string]string{
		"plain": text, "no last line end": strings.TrimSpace(text), "CRLF": strings.ReplaceAll(text, "\n", " \r\n"),
		"joined files": "\ufeff\"é\"\n\n\ufeff{}", "UTF-16LE": little, "UTF-16BE": big, "gzip": gzipped(text), "gzip of UTF-16": gzipped(little),
	} {
		if got := read(input, MaxLine); got != `1="é" 3={}` {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestFaults(t *testing.T) {
	whole := gzipped("1\n2\n")
	for input, want := range map[string]string{
		"": "",
		"1\n" + strings.Repeat("x", 1<<17) + "\n3": "1=1 2!the line is too long: the limit is 100 bytes 3=3",
		strings.Repeat("x", 200) + "\n2":           "1!the line is too long: the limit is 100 bytes 2=2",
		"{\n  \"a\": 1\n}\n":                       "1!" + errIndented.Error(),
		"{}\r{}\r":                                 "1!" + errBareCR.Error(),
		"```json\n{}\n":                            "1!" + errFence.Error() + " 2={}",
		"{\n{}\n":                                  "1={ 2={}",
		whole[:len(whole)-4]:                       "1=1 2=2 3!the gzip data is cut short: the rest of the file is missing",
	} {
		if got := read(input, 100); got != want {
			t.Errorf("%.20q: got %q, want %q", input, got, want)
		}
	}
}
