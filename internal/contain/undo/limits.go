package undo

import "time"

type limits struct {
	names    int // the most entries in a workspace
	newCache int // the most entries in a new cache that an undo still saves and removes
	depth    int

	file  int64 // a larger file is copied at its first change, not at the start
	start int64 // and so are the largest files of a workspace that holds more than this
	store int64 // for all workspaces together
	slack int64 // what may be copied even into a full store, so that small edits go on

	points      int           // of runs, in one workspace
	checkpoints int           // in one run
	recent, age time.Duration // a workspace's last point may be pruned for space after recent, and expires after age
}

func defaultLimits() limits {
	return limits{
		names: 1_000_000, newCache: 10_000, depth: 128,
		file: 256 << 20, start: 2 << 30, store: 10 << 30, slack: 64 << 20,
		points: 20, checkpoints: 200, recent: 7 * 24 * time.Hour, age: 30 * 24 * time.Hour,
	}
}
