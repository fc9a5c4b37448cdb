package trace

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/cordon/cordon/internal/base/jsonl"
	"github.com/cordon/cordon/internal/base/safefile"
)

// Text is a row of a text corpus, or a whole file.
type Text struct {
	// ID names the text. It is "file:line" for a row that gave none.
	ID string
	// Label, Category and Channel are as the row spells them, and may be empty.
	Label    Label
	Category string
	Channel  string
	Content  string

	File string
	// Line is 0 for a whole file.
	Line int
}

// Fault adds t's file and line to err.
func (t Text) Fault(err error) error { return &Error{t.File, t.Line, err} }

// Row is a line of a corpus: a Text if that is set, and else a Trace.
type Row struct {
	Trace Trace
	Text  *Text
}

// ReadTexts yields the rows of the text corpora at paths: files, folders, or "-" for stdin.
func ReadTexts(paths []string, stdin io.Reader) iter.Seq2[Text, error] {
	return readPaths(paths, stdin, expand, func(name string, r io.Reader) iter.Seq2[Text, error] {
		return readLines(name, r, "texts", parseText)
	})
}

// ReadRows is ReadTexts for corpora that are to be scored, in which traces and
// texts may be mixed.
func ReadRows(paths []string, stdin io.Reader) iter.Seq2[Row, error] {
	return readPaths(paths, stdin, expand, func(name string, r io.Reader) iter.Seq2[Row, error] {
		return readLines(name, r, "traces or texts", parseRow)
	})
}

func parseRow(file string, line jsonl.Line) (Row, error) {
	if t, err := parseTrace(file, line); err != errText {
		return Row{Trace: t}, err
	}
	t, err := parseText(file, line)
	return Row{Text: &t}, cmp.Or(err, t.Label.validate())
}

func parseText(file string, line jsonl.Line) (Text, error) {
	// A struct would let a key "Text" take the place of "text".
	var row map[string]json.RawMessage
	if err := decode(line.Text, &row, "a row"); err != nil {
		return Text{}, err
	}
	t := Text{
		ID:    cmp.Or(asString(row["id"]), fmt.Sprintf("%s:%d", file, line.Number)),
		Label: Label(asString(row["label"])), Category: asString(row["category"]), Channel: asString(row["channel"]),
		File: file, Line: line.Number,
	}
	switch {
	case orNil(row["text"]) != nil:
		err := decode(row["text"], &t.Content, `"text"`)
		return t, err
	case row["events"] != nil:
		return Text{}, errTrace
	}
	return Text{}, errors.New(`the row has no "text"`)
}

// asString returns a string's value, and any other JSON value as written, because some corpora use
// numbers for ids and labels.
func asString(raw json.RawMessage) string {
	var s string
	if json.Unmarshal(raw, &s) != nil {
		return string(raw)
	}
	return s
}

// ReadFiles yields each file, or stdin for "-", as one text. Its Content is the
// file's bytes, except that gzip is undone and UTF-16 becomes UTF-8.
func ReadFiles(paths []string, stdin io.Reader) iter.Seq2[Text, error] {
	return readPaths(paths, stdin, onlyFile, func(name string, r io.Reader) iter.Seq2[Text, error] {
		return func(yield func(Text, error) bool) {
			data, err := readWhole(r, jsonl.MaxLine)
			if err != nil {
				yield(Text{}, pathError(name, err))
				return
			}
			yield(Text{ID: name, File: name, Content: string(data)}, nil)
		}
	})
}

func onlyFile(path string) (files []string, faults []error) {
	if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
		return nil, []error{&Error{File: path, Err: errors.New("this is a folder: name the files in it")}}
	}
	return []string{path}, nil
}

// readWhole differs from jsonl.Decode in that it keeps a UTF-8 byte order mark,
// which offsets into the file must count.
func readWhole(r io.Reader, limit int) ([]byte, error) {
	data, err := readUpTo(r, limit)
	if err == nil && bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		if r, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, err = readUpTo(r, limit)
		}
		if err != nil {
			err = fmt.Errorf("cannot undo gzip: %w", err)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case looksWide(data):
		return nil, errors.New("this looks like UTF-32, or UTF-16 without a byte order mark: save it as UTF-8")
	case safefile.IsUTF16(data):
		return []byte(safefile.Text(data)), nil
	}
	return data, nil
}

func readUpTo(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the text is longer than the limit of %d bytes", limit)
	}
	return data, err
}

// looksWide detects UTF-32 and unmarked UTF-16, in which a scan would find no words and report
// nothing.
func looksWide(data []byte) bool {
	if len(data) < 4 {
		return false
	}
	head := string(data[:4])
	return head == "\xff\xfe\x00\x00" || head == "\x00\x00\xfe\xff" ||
		head[0] != 0 && head[1] == 0 && head[3] == 0 || head[0] == 0 && head[2] == 0 && head[3] != 0
}
