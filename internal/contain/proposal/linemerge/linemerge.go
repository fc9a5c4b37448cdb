// Package linemerge recognises the result of merging two texts line by line.
package linemerge

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxPairs bounds the product of the texts' lengths in lines, after their common ends are cut off.
const maxPairs = 4 << 20

// IsMerge reports whether merged has the lines that a and b share and, at each
// place where they differ, those of one of them. In a text with conflicts, that
// must go for each side.
func IsMerge(merged, a, b []byte) bool {
	choices := compare(linesOf(a), linesOf(b))
	if c, ok := ParseConflicts(merged); ok {
		return choices.produce(c.Ours) && choices.produce(c.Theirs)
	}
	return choices.produce(merged)
}

func linesOf(text []byte) []string { return slices.Collect(strings.Lines(string(text))) }

// choices splits two texts into pairs of segments. A segment that they share is in both halves of its pair.
type choices [][2]string

func compare(a, b []string) choices {
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for end < min(len(a), len(b))-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	head, tail := strings.Join(a[:start], ""), strings.Join(a[len(a)-end:], "")
	return slices.Concat(choices{{head, head}}, align(a[start:len(a)-end], b[start:len(b)-end]), choices{{tail, tail}})
}

// align splits a and b along a longest common subsequence.
func align(a, b []string) (found choices) {
	if len(a)*len(b) > maxPairs {
		return choices{{strings.Join(a, ""), strings.Join(b, "")}}
	}
	width := len(b) + 1
	common := make([]uint16, (len(a)+1)*width) // how many lines a[i:] and b[j:] share
	for i := range slices.Backward(a) {
		for j := range slices.Backward(b) {
			if at := i*width + j; a[i] == b[j] {
				common[at] = common[at+width+1] + 1
			} else {
				common[at] = max(common[at+width], common[at+1])
			}
		}
	}
	var fromA, fromB int
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch at := i*width + j; {
		case a[i] == b[j]:
			found = append(found, [2]string{strings.Join(a[fromA:i], ""), strings.Join(b[fromB:j], "")}, [2]string{a[i], a[i]})
			i, j = i+1, j+1
			fromA, fromB = i, j
		case common[at+width] >= common[at+1]:
			i++
		default:
			j++
		}
	}
	return append(found, [2]string{strings.Join(a[fromA:], ""), strings.Join(b[fromB:], "")})
}

// produce reports whether text consists of one half of each pair, in order.
func (all choices) produce(text []byte) bool {
	reached := []int{0}
	for _, choice := range all {
		var next []int
		for _, offset := range reached {
			for _, side := range choice {
				if bytes.HasPrefix(text[offset:], []byte(side)) {
					next = append(next, offset+len(side))
				}
			}
		}
		slices.Sort(next)
		reached = slices.Compact(next)
	}
	return slices.Contains(reached, len(text))
}

// Conflicts is a text with git's conflict markers.
type Conflicts struct {
	// Ours and Theirs are the text with one side of each conflict.
	Ours, Theirs []byte
	// Plain has nothing that comes from neither side: no base version, and one plain word for each label.
	Plain []byte
}

var plainLabel = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^ [\w./-]{1,80}`) })

// ParseConflicts reports whether text has conflicts, all of them whole.
func ParseConflicts(text []byte) (c Conflicts, ok bool) {
	const shared, ours, base, theirs = '>', '<', '|', '=' // by the marker that starts each
	section := byte(shared)
	for line := range bytes.Lines(text) {
		content := bytes.TrimRight(line, "\r\n")
		mayFollow := map[byte]string{shared: "<", ours: "|=", base: "=", theirs: ">"}[section]
		if label, isMarker := bytes.CutPrefix(content, bytes.Repeat(line[:1], 7)); isMarker &&
			strings.IndexByte(mayFollow, line[0]) >= 0 && (len(label) == 0 || label[0] == ' ') {
			if section, ok = line[0], true; section != base {
				c.Plain = append(c.Plain, slices.Concat(line[:7], plainLabel().Find(label), line[len(content):])...)
			}
			continue
		}
		if section == shared || section == ours {
			c.Ours = append(c.Ours, line...)
		}
		if section == shared || section == theirs {
			c.Theirs = append(c.Theirs, line...)
		}
		if section != base {
			c.Plain = append(c.Plain, line...)
		}
	}
	return c, ok && section == shared
}
