package history

import (
	"bytes"
	"container/heap"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// Limits on one query. Commits and trees are cached for the next.
const (
	maxCommits     = 20_000 // from each source
	maxSearchTime  = 5 * time.Second
	maxTreeBytes   = 64 << 20
	maxVersions    = 100
	maxVersionSize = 1 << 20
)

// notLogged is the rank of what is not in the log.
const notLogged = math.MaxInt

// search looks for versions in the history behind a log's tips.
//
// A commit is tainted once the log says that a run may have made it. A walk from a tip stops at the
// commits that were tainted when that tip was logged. If there were any, a commit proves only the
// versions that it introduced, so that the user's commit on top of the agent's does not make the
// agent's content the user's.
type search struct {
	objects *gitobject.Repository
	logSize int64
	loaded  int // records

	local, remote *walk

	commits   map[gitobject.ID]gitobject.Commit
	trees     map[gitobject.ID][]byte
	treeBytes int
}

func newSearch(objects *gitobject.Repository) *search {
	s := &search{objects: objects, commits: map[gitobject.ID]gitobject.Commit{}, trees: map[gitobject.ID][]byte{}}
	s.local, s.remote = newWalk(user, agent, pushed, staged), newWalk(remote, pushed, unsure)
	return s
}

// load reads what has been added to the log.
func (s *search) load(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == s.logSize {
		return err
	}
	records, err := readLog(path)
	if err != nil {
		return err
	}
	for rank := s.loaded; rank < len(records); rank++ {
		s.local.add(records[rank], rank)
		s.remote.add(records[rank], rank)
	}
	s.loaded, s.logSize = len(records), info.Size()
	return nil
}

func (s *search) commit(id gitobject.ID) (gitobject.Commit, error) {
	if c, ok := s.commits[id]; ok {
		return c, nil
	}
	c, err := s.objects.Commit(id)
	if err == nil {
		s.commits[id] = c
	}
	return c, err
}

func (s *search) tree(id gitobject.ID) ([]byte, error) {
	if content, ok := s.trees[id]; ok {
		return content, nil
	}
	content, err := s.objects.Tree(id)
	if err == nil && s.treeBytes+len(content) <= maxTreeBytes {
		s.trees[id], s.treeBytes = content, s.treeBytes+len(content)
	}
	return content, err
}

// visit is a commit, and the rank of a tip that reaches it.
type visit struct {
	id   gitobject.ID
	rank int
	time int64 // of its child, or of its record
}

// walk goes through the commits behind one kind of tip, newest first.
type walk struct {
	source mark
	taints []mark
	// tainted holds the rank at which each id was first tainted, and firstTaint the least of them.
	tainted    map[gitobject.ID]int
	firstTaint int

	queue   visits
	ranks   map[gitobject.ID]int
	visited []visit
	missing []visit
}

func newWalk(source mark, taints ...mark) *walk {
	return &walk{source: source, taints: taints, tainted: map[gitobject.ID]int{}, firstTaint: notLogged, ranks: map[gitobject.ID]int{}}
}

func (w *walk) add(r record, rank int) {
	if r.mark == w.source {
		w.push(visit{r.id, rank, r.time})
	} else if slices.Contains(w.taints, r.mark) {
		w.tainted[r.id], w.firstTaint = min(rank, rankIn(w.tainted, r.id)), min(rank, w.firstTaint)
	}
}

func rankIn(ranks map[gitobject.ID]int, id gitobject.ID) int {
	if rank, ok := ranks[id]; ok {
		return rank
	}
	return notLogged
}

// push queues a commit, again if an earlier tip turns out to reach it.
func (w *walk) push(v visit) {
	if v.rank < rankIn(w.tainted, v.id) && v.rank < rankIn(w.ranks, v.id) {
		w.ranks[v.id] = v.rank
		heap.Push(&w.queue, v)
	}
}

// advance reads one more commit, and reports whether there was one to try.
func (w *walk) advance(s *search) bool {
	if len(w.queue) == 0 || len(w.visited) >= maxCommits {
		return false
	}
	v := heap.Pop(&w.queue).(visit)
	if w.ranks[v.id] < v.rank {
		return true
	}
	c, err := s.commit(v.id)
	if err != nil {
		w.missing = append(w.missing, v)
		return true
	}
	w.visited = append(w.visited, v)
	for _, parent := range c.Parents {
		w.push(visit{parent, v.rank, min(c.Time, v.time)})
	}
	return true
}

// retry queues what could not be read, which a fetch may have brought since.
func (w *walk) retry() {
	for _, v := range w.missing {
		heap.Push(&w.queue, v)
	}
	w.missing = nil
}

type visits []visit

func (q visits) Len() int      { return len(q) }
func (q visits) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *visits) Push(v any)   { *q = append(*q, v.(visit)) }

func (q visits) Less(i, j int) bool {
	return q[i].time > q[j].time || q[i].time == q[j].time && q[i].rank < q[j].rank
}

func (q *visits) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// query is a search for one version at one path.
type query struct {
	*search
	rel    string
	wanted []gitobject.Entry
}

// newQuery returns false if no git object has this content, as is usual for a command's own edits.
func (s *search) newQuery(rel string, v Version) (*query, bool) {
	q := &query{search: s, rel: rel}
	mode := map[Kind]gitobject.Mode{File: gitobject.File, Executable: gitobject.Executable, Symlink: gitobject.Symlink}[v.Kind]
	if mode == 0 {
		q.wanted = []gitobject.Entry{{}}
		return q, v.Kind == Absent
	}
	forms := [][]byte{v.Content}
	if n := bytes.Count(v.Content, []byte("\r\n")); v.Kind != Symlink && n > 0 && n == bytes.Count(v.Content, []byte("\n")) {
		forms = append(forms, bytes.ReplaceAll(v.Content, []byte("\r\n"), []byte("\n")))
	}
	for _, content := range forms {
		id := s.objects.Format().BlobID(content)
		if _, err := s.objects.Read(id); err == nil || errors.Is(err, gitobject.ErrTooLarge) {
			q.wanted = append(q.wanted, gitobject.Entry{Mode: mode, ID: id})
		}
	}
	return q, len(q.wanted) > 0
}

func (q *query) found() bool { return q.until(q.proves) }

// files returns the latest contents of a regular file in the commits behind the tips, whoever made those.
func (s *search) files(rel string) (contents [][]byte) {
	seen := map[gitobject.ID]bool{}
	s.until(func(_ *walk, v visit) bool {
		entry, err := gitobject.Lookup(s.tree, s.commits[v.id].Tree, rel)
		if err == nil && !seen[entry.ID] && (entry.Mode == gitobject.File || entry.Mode == gitobject.Executable) {
			seen[entry.ID] = true
			if o, err := s.objects.Read(entry.ID); err == nil && len(o.Content) <= maxVersionSize {
				contents = append(contents, o.Content)
			}
		}
		return len(seen) == maxVersions
	})
	return contents
}

// until visits commits until done returns true, and reports whether it did.
func (s *search) until(done func(*walk, visit) bool) bool {
	deadline := time.Now().Add(maxSearchTime)
	s.remote.retry()
	walks, next := []*walk{s.local, s.remote}, []int{0, 0}
	for going := true; going && time.Now().Before(deadline); {
		going = false
		for i, w := range walks {
			switch {
			case next[i] == len(w.visited):
				going = w.advance(s) || going
			case done(w, w.visited[next[i]]):
				return true
			default:
				next[i], going = next[i]+1, true
			}
		}
	}
	return false
}

func (q *query) proves(w *walk, v visit) bool {
	if held, _ := q.holds(v.id); !held {
		return false
	}
	if v.rank < w.firstTaint {
		return true
	}
	for _, parent := range q.commits[v.id].Parents {
		if held, err := q.holds(parent); held || err != nil {
			return false
		}
	}
	return !slices.ContainsFunc(q.wanted, func(e gitobject.Entry) bool { return rankIn(w.tainted, stagedKey(q.rel, e)) < v.rank })
}

func (q *query) holds(commit gitobject.ID) (bool, error) {
	c, err := q.commit(commit)
	if err != nil {
		return false, err
	}
	entry, err := gitobject.Lookup(q.tree, c.Tree, q.rel)
	return err == nil && slices.Contains(q.wanted, entry), err
}
