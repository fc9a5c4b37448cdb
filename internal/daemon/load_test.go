package daemon

import (
	"errors"
	"strings"
	"testing"
)

func TestABusyServerRefusesAndRecovers(t *testing.T) {
	const message = `{"protocol":1,"op":"inspect"} {"session":"s"}`
	server := &Server{Handler: handlerFunc(func(Request) (Reply, error) { return Reply{}, nil })}
	for name, c := range map[string]struct {
		add  func(int64) int64
		most int64
	}{
		"connections": {server.load.connections.Add, maxConnections - 1},
		"bytes":       {server.load.bytes.Add, maxBytesInHand - int64(len(message))},
	} {
		c.add(c.most + 1)
		if _, err := server.answer(t.Context(), strings.NewReader(message)); !errors.Is(err, errBusy) {
			t.Errorf("past the limit on %s: %v", name, err)
		}
		c.add(-1)
		if _, err := server.answer(t.Context(), strings.NewReader(message)); err != nil {
			t.Errorf("at the limit on %s: %v", name, err)
		}
		if left := c.add(-c.most); left != 0 {
			t.Errorf("%d %s are still counted", left, name)
		}
	}
}
