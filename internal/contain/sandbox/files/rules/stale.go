package rules

import (
	"maps"
	"os"
	"time"
)

// sources are the git configs and folders of hooks that the survey went by.
// The user can change them during a run, as by installing a hook manager.
type sources struct {
	seen      map[string]os.FileInfo // nil for one that was absent
	nextCheck time.Time
}

// Watch notes how the git config or folder of hooks at p is now.
func (r *Rules) Watch(p string) {
	if r.sources.seen == nil {
		r.sources.seen = map[string]os.FileInfo{}
	}
	r.sources.seen[p], _ = os.Stat(p)
}

// IsStale reports whether something that the survey went by has come or changed. It
// looks no more often than takes a fiftieth of the time.
func (r *Rules) IsStale() bool {
	start := time.Now()
	if start.Before(r.sources.nextCheck) {
		return false
	}
	for p, was := range r.sources.seen {
		is, _ := os.Stat(p)
		if is != nil && (was == nil || !os.SameFile(is, was) || !is.ModTime().Equal(was.ModTime()) || is.Size() != was.Size()) {
			return true
		}
	}
	r.sources.nextCheck = start.Add(min(50*time.Since(start), 20*time.Millisecond))
	return false
}

// Resurvey protects what has come to need it since the start. What was protected
// stays so. A file that the run wrote while it was not is reported.
func (r *Rules) Resurvey() {
	var unprotected []string
	for p := range r.log.touched {
		if r.classify(p).class == ordinary {
			unprotected = append(unprotected, p)
		}
	}
	// A checkout that the run has made does not become one of the user's.
	found, checkouts := r.found, maps.Clone(r.checkouts)
	r.found, r.hooksPaths, r.sources = nil, nil, sources{}
	r.survey()
	r.found, r.checkouts = found, checkouts
	for _, p := range unprotected {
		if v := r.classify(p); v.class == protected && v.gitDir == "" {
			r.log.early[p] = v.why
		}
	}
}

// Pins returns a number that grows whenever a further path is protected for what points at it.
func (r *Rules) Pins() int { return len(r.pins) }
