package mcp

import "sync"

// maxListed is more tools than can be pinned.
const maxListed = 10_000

// toolPages follows a client through the pages of a server's tools.
type toolPages struct {
	mu    sync.Mutex
	next  string
	names []string
}

// add returns the names of all pages if this is the last and none was skipped, and otherwise nil.
func (t *toolPages) add(cursor, next string, names []string) (whole []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cursor == "" {
		t.names = []string{}
	} else if cursor != t.next || len(t.names) > maxListed {
		return nil
	}
	if t.names, t.next = append(t.names, names...), next; next != "" {
		return nil
	}
	return t.names
}
