package origin

import (
	"iter"
	"slices"
)

// index lists the requests in which each token stands. A long session holds
// millions of postings, so they are chained through one slice without pointers.
type index struct {
	requests []*request
	chains   map[key]chain
	postings []posting
	// most bounds the postings of one token, unless it is 0. A token so common says
	// nothing; the earliest are kept, and the latest as the likeliest to be acted on.
	most int32
}

type chain struct{ latest, length int32 }

type posting struct{ request, previous int32 }

func newIndex(most int32) index { return index{chains: map[key]chain{}, most: most} }

// add lists r under keys, which must be distinct.
func (x *index) add(r *request, keys []key) {
	id := int32(len(x.requests))
	x.requests = append(x.requests, r)
	for _, k := range keys {
		c := x.chains[k]
		if x.most > 0 && c.length == x.most {
			x.postings[c.latest].request = id
			continue
		}
		x.chains[k] = chain{int32(len(x.postings)), c.length + 1}
		x.postings = append(x.postings, posting{id, c.latest})
	}
}

func (x *index) count(k key) int { return int(x.chains[k].length) }

func (x *index) has(k key) bool { return x.count(k) > 0 }

// with yields the requests listed under k, the latest first.
func (x *index) with(k key) iter.Seq[*request] {
	return func(yield func(*request) bool) {
		c := x.chains[k]
		for at := c.latest; c.length > 0 && yield(x.requests[x.postings[at].request]); c.length-- {
			at = x.postings[at].previous
		}
	}
}

// holding returns the requests that hold all of keys, the latest first.
func (x *index) holding(keys []key) []*request {
	if len(keys) == 0 {
		return nil
	}
	var found []*request
	for r := range x.with(slices.MinFunc(keys, func(a, b key) int { return x.count(a) - x.count(b) })) {
		if !slices.ContainsFunc(keys, func(k key) bool { return !r.has(k) }) {
			found = append(found, r)
		}
	}
	return found
}
