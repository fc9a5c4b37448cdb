package undo

import (
	"time"
)

// amount is a number of names and the size of their content.
type amount struct {
	names int
	bytes int64
}

func (a amount) plus(b amount) amount  { return amount{a.names + b.names, a.bytes + b.bytes} }
func (a amount) minus(b amount) amount { return amount{a.names - b.names, a.bytes - b.bytes} }
func (a amount) least(b amount) amount { return amount{min(a.names, b.names), min(a.bytes, b.bytes)} }
func (a amount) over(b amount) bool    { return a.names > b.names || a.bytes > b.bytes }

type limits struct {
	workspace  amount // beyond this, Snapshot fails
	gitObjects amount // of one repository
	ignored    amount // of one ignored folder or file
	allIgnored amount
	file       int64
	depth      int
	points     int   // kept by pruning
	store      int64 // bytes, for one workspace
	age        time.Duration
}

func defaultLimits() limits {
	return limits{
		workspace: amount{1_000_000, 4 << 30}, gitObjects: amount{50_000, 2 << 30},
		ignored: amount{500, 32 << 20}, allIgnored: amount{10_000, 256 << 20},
		file: 512 << 20, depth: 128, points: 20, store: 8 << 30, age: 30 * 24 * time.Hour,
	}
}
