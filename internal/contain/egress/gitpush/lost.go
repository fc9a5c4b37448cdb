package gitpush

import (
	"cmp"
	"container/heap"
	"math"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// patience is how many older commits are searched before one counts as dropped. Clocks can be wrong.
const patience = 1000

type commit struct {
	id gitobject.ID
	gitobject.Commit
}

// firstLost returns a commit that from leads to and to does not, and that is not
// expendable. It returns nil, and no error, only if it has proved that there is none.
func firstLost(source *commits, from, to gitobject.ID, expendable func(gitobject.Commit) bool) (*commit, error) {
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
			if !kept.include(id, math.MaxInt64, patience) {
				return nil, err
			}
		case expendable(c.Commit):
			if !kept.include(id, c.Time, 0) {
				queue = append(queue, c.Parents...)
			}
		case !kept.include(id, c.Time, patience):
			if kept.gap != nil {
				return nil, kept.gap
			}
			return &c, nil
		}
	}
	return nil, nil
}

// ancestors finds what a commit leads to, as far as it is asked. Times, which
// anyone can forge, decide only the order and when to give up.
type ancestors struct {
	source *commits
	known  map[gitobject.ID]bool
	// Of known, these have parents that are not looked at yet.
	unread []gitobject.ID
	edge   newestFirst
	// gap is why some commit could not be read.
	gap error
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

// include searches for id among the commits from its time on, and so many older ones.
func (a *ancestors) include(id gitobject.ID, time int64, older int) bool {
	for !a.known[id] {
		for _, next := range a.unread {
			if c, err := a.source.get(next); err != nil {
				a.gap = cmp.Or(a.gap, err)
			} else {
				heap.Push(&a.edge, c)
			}
		}
		if a.unread = nil; len(a.edge) == 0 {
			return false
		}
		if a.edge[0].Time < time {
			if older--; older < 0 {
				return false
			}
		}
		a.addParents(heap.Pop(&a.edge).(commit))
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
