package gitpush

import (
	"cmp"
	"container/heap"
	"math"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// maxOlderCommits is how many older commits are searched before one counts as dropped. Dates can be wrong.
const maxOlderCommits = 1000

type commit struct {
	id gitobject.ID
	gitobject.Commit
}

// firstDropped returns a commit that is reachable from from but not from to, and that mayDrop rejects.
// It returns nil, and no error, only if it has proved that there is none.
func firstDropped(source *commits, from, to gitobject.ID, mayDrop func(gitobject.Commit) bool) (*commit, error) {
	kept := &ancestors{source: source, known: map[gitobject.ID]bool{to: true}, unread: []gitobject.ID{to}}
	kept.searchPack(from)
	seen := map[gitobject.ID]bool{}
	for queue := []gitobject.ID{from}; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if kept.known[id] || seen[id] {
			continue
		}
		seen[id] = true
		c, err := source.get(id)
		switch {
		case err != nil:
			if !kept.include(id, math.MaxInt64, maxOlderCommits) {
				return nil, err
			}
		case mayDrop(c.Commit):
			if !kept.include(id, c.Time, 0) {
				queue = append(queue, c.Parents...)
			}
		case !kept.include(id, c.Time, maxOlderCommits):
			if kept.readErr != nil {
				return nil, kept.readErr
			}
			return &c, nil
		}
	}
	return nil, nil
}

// ancestors walks a commit's history on demand. Dates, which anyone can forge, decide only the order
// and when to give up.
type ancestors struct {
	source *commits
	known  map[gitobject.ID]bool
	// unread holds the known commits whose parents have not been read yet.
	unread   []gitobject.ID
	frontier newestFirst
	// readErr is why some commit could not be read.
	readErr error
}

func (a *ancestors) addParents(c commit) {
	for _, parent := range c.Parents {
		if !a.known[parent] {
			a.known[parent], a.unread = true, append(a.unread, parent)
		}
	}
}

// searchPack follows the pushed commits until it meets id. That settles most pushes.
func (a *ancestors) searchPack(id gitobject.ID) {
	var elsewhere []gitobject.ID
	for len(a.unread) > 0 && !a.known[id] {
		next := a.unread[0]
		a.unread = a.unread[1:]
		if c, ok := a.source.pushed(next); ok {
			a.addParents(c)
		} else {
			elsewhere = append(elsewhere, next)
		}
	}
	a.unread = append(a.unread, elsewhere...)
}

// include searches for id among the commits no older than time, and then among at most older more.
func (a *ancestors) include(id gitobject.ID, time int64, older int) bool {
	for !a.known[id] {
		for _, next := range a.unread {
			if c, err := a.source.get(next); err != nil {
				a.readErr = cmp.Or(a.readErr, err)
			} else {
				heap.Push(&a.frontier, c)
			}
		}
		if a.unread = nil; len(a.frontier) == 0 {
			return false
		}
		if a.frontier[0].Time < time {
			if older--; older < 0 {
				return false
			}
		}
		a.addParents(heap.Pop(&a.frontier).(commit))
	}
	return true
}

type newestFirst []commit

func (h newestFirst) Len() int           { return len(h) }
func (h newestFirst) Less(i, j int) bool { return h[i].Time > h[j].Time }
func (h newestFirst) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *newestFirst) Push(c any)        { *h = append(*h, c.(commit)) }

func (h *newestFirst) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
