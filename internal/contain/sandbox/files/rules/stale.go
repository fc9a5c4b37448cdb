package rules

import (
	"maps"
	"os"
	"time"
)

// sources are the git configs and hook folders that the survey read. The user can change them during a
// run, for example by installing a hook manager.
type sources struct {
	seen      map[string]os.FileInfo // nil for one that was absent
	nextCheck time.Time
}

// Watch records the current state of the git config or hook folder at p.
func (r *Rules) Watch(p string) {
	if r.sources.seen == nil {
		r.sources.seen = map[string]os.FileInfo{}
	}
	r.sources.seen[p], _ = os.Stat(p)
}

// IsStale reports whether a source has appeared or changed. It limits its checks to 2% of the time.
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

// Resurvey protects the paths that need it now. What was protected stays so. A newly protected file
// that the run has already written is reported.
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

// ProtectedCount returns a number that grows whenever another path is protected because something points at it.
func (r *Rules) ProtectedCount() int { return len(r.protectedPaths) }
