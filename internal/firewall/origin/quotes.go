package origin

import (
	"bytes"
	"compress/flate"
	"io"
	"strings"
	"sync"
	"unicode/utf8"
)

// quotes keeps the wording of requests, to explain a decision with. Nearly all
// are never read again, so full pages are compressed.
type quotes struct {
	full [][]byte
	open []byte
}

// quote is the place of one text in quotes.
type quote struct {
	page        uint32
	start, size uint16
}

const pageSize = 60 << 10

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only on an unknown level
	return w
}}

// add keeps the first limit bytes of text, with single spaces between its words.
func (q *quotes) add(text string, limit int) quote {
	if len(q.open)+limit > pageSize {
		q.turnPage()
	}
	if text = text[:min(len(text), limit)]; !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "")
	}
	start := len(q.open)
	for word := range strings.FieldsSeq(text) {
		if len(q.open) > start {
			q.open = append(q.open, ' ')
		}
		q.open = append(q.open, word...)
	}
	return quote{uint32(len(q.full)), uint16(start), uint16(len(q.open) - start)}
}

func (q *quotes) turnPage() {
	var page bytes.Buffer
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&page) // which cannot fail to take bytes
	w.Write(q.open)
	w.Close()
	q.full, q.open = append(q.full, bytes.Clone(page.Bytes())), q.open[:0]
}

func (q *quotes) text(at quote) string {
	page := q.open
	if int(at.page) < len(q.full) {
		page, _ = io.ReadAll(flate.NewReader(bytes.NewReader(q.full[at.page])))
	}
	return string(page[at.start:][:at.size])
}
