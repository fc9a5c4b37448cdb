package main

import (
	"regexp/syntax"
	"slices"
	"strings"
)

const (
	mostPrefixes  = 12
	longestPrefix = 10
)

// prefixes returns lower-case strings, one of which starts every match of re.
func prefixes(re *syntax.Regexp) []string {
	all, _ := expand(re)
	for i, p := range all {
		all[i] = strings.ToLower(p[:min(len(p), longestPrefix)])
	}
	slices.Sort(all)
	var shortest []string
	for _, p := range all {
		if len(shortest) == 0 || !strings.HasPrefix(p, shortest[len(shortest)-1]) {
			shortest = append(shortest, p)
		}
	}
	return shortest
}

// expand lists the ways in which re can start, and whether they are whole matches.
func expand(re *syntax.Regexp) (starts []string, whole bool) {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpWordBoundary:
		return []string{""}, true
	case syntax.OpLiteral:
		return []string{string(re.Rune)}, true
	case syntax.OpCapture:
		return expand(re.Sub[0])
	case syntax.OpQuest:
		starts, whole = expand(re.Sub[0])
		return append(starts, ""), whole
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= re.Rune[i+1] && len(starts) <= mostPrefixes; r++ {
				starts = append(starts, string(r))
			}
		}
		if len(starts) <= 6 {
			return starts, true
		}
	case syntax.OpAlternate:
		whole = true
		for _, sub := range re.Sub {
			more, isWhole := expand(sub)
			starts, whole = append(starts, more...), whole && isWhole
		}
		return starts, whole
	case syntax.OpConcat:
		return expandSequence(re.Sub)
	}
	return []string{""}, false
}

func expandSequence(parts []*syntax.Regexp) (starts []string, whole bool) {
	starts = []string{""}
	for _, part := range parts {
		tails, whole := expand(part)
		if len(starts)*len(tails) > mostPrefixes {
			return starts, false
		}
		var longer []string
		for _, start := range starts {
			for _, tail := range tails {
				longer = append(longer, start+tail)
			}
		}
		if starts = longer; !whole {
			return starts, false
		}
	}
	return starts, true
}

// leastLength returns the length of the shortest match of re.
func leastLength(re *syntax.Regexp) int {
	n := 0
	switch re.Op {
	case syntax.OpLiteral:
		n = len(re.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		n = 1
	case syntax.OpRepeat:
		n = re.Min * leastLength(re.Sub[0])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			n += leastLength(sub)
		}
	case syntax.OpAlternate:
		n = leastLength(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			n = min(n, leastLength(sub))
		}
	}
	return n
}
