// Package span holds what the detectors of sensitive values share: where a value
// starts and ends, and how findings that overlap are combined.
package span

import (
	"cmp"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
)

// Disjoint sorts found in place and trims each finding to what no earlier one
// covers. Of two that start together the longer wins, then the one listed first.
func Disjoint(found []event.Finding) []event.Finding {
	slices.SortStableFunc(found, func(a, b event.Finding) int {
		return cmp.Or(a.Start-b.Start, b.End-a.End)
	})
	kept, end := found[:0], 0
	for _, f := range found {
		if f.End > end {
			f.Start, end = max(f.Start, end), f.End
			kept = append(kept, f)
		}
	}
	return kept
}

// Overlay returns all of top, and the parts of under that top leaves uncovered.
// Both must be sorted and disjoint, and so is the result.
func Overlay(top, under []event.Finding) []event.Finding {
	if len(under) == 0 {
		return top
	}
	return Disjoint(append(Subtract(under, top), top...))
}

// Subtract returns the parts of found that lie outside all of holes. Both must
// be sorted and disjoint.
func Subtract(found, holes []event.Finding) []event.Finding {
	var parts []event.Finding
	for _, f := range found {
		for len(holes) > 0 && holes[0].End <= f.Start {
			holes = holes[1:]
		}
		for _, hole := range holes {
			if hole.Start >= f.End {
				break
			}
			if hole.Start > f.Start {
				before := f
				before.End = hole.Start
				parts = append(parts, before)
			}
			f.Start = hole.End
		}
		if f.Start < f.End {
			parts = append(parts, f)
		}
	}
	return parts
}
