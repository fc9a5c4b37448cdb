package sse

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

type mustNotRead struct{ *testing.T }

func (r mustNotRead) Read([]byte) (int, error) {
	r.Error("Read waited for more input after a complete event")
	return 0, io.EOF
}

func TestCompleteEventIsNotDelayed(t *testing.T) {
	for _, end := range []string{"\n", "\r", "\r\n"} {
		stream := strings.ReplaceAll("id: 1\ndata: a\ndata:b\n\n", "\n", end)
		e, err := Read(bufio.NewReader(io.MultiReader(iotest.OneByteReader(strings.NewReader(stream)), mustNotRead{t})), 100)
		if err != nil || string(e.Raw) != stream || string(e.Data) != "a\nb" || e.Field("id") != "1" || e.Truncated {
			t.Errorf("%q: got %+v, %v", stream, e, err)
		}
	}
}

func TestLimitCoversAllLines(t *testing.T) {
	if _, err := Read(bufio.NewReader(strings.NewReader(strings.Repeat("data: a\n", 20))), 100); err != ErrTooLarge {
		t.Errorf("got %v", err)
	}
}
