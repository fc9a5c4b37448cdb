package injection

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A rule lists the patterns that yield a cue of one kind and weight.
//
// A pattern is a list of steps that match consecutive words of a sentence;
// commas are passed over unless a step asks for one.
//
//	a|b|CLASS  one of these words, or a word of that class
//	^step      the word stands where a command's verb would
//	^^step     the word opens a sentence, a line or a value
//	~3         up to three words of any sort
//	=3         the same, but not past a comma
//	!step      the next word is not one of these
//	+step      some word of the sentence is one of these
//	-step      no word of the sentence is one of these
type rule struct {
	kind     kind
	weight   int
	patterns []string
}

// A stepSet holds one bit for each distinct step of all patterns.
type stepSet [12]uint64

func (s *stepSet) has(bit int) bool { return s[bit>>6]&(1<<(bit&63)) != 0 }
func (s *stepSet) set(bit int)      { s[bit>>6] |= 1 << (bit & 63) }

// gather sets s to the steps that any of tokens satisfies. It sees every word of a
// text, so it keeps them in registers, half at a time.
func (s *stepSet) gather(tokens []token) {
	for half := 0; half < len(s); half += 6 {
		var a, b, c, d, e, f uint64
		for i := range tokens {
			o := (*[6]uint64)(tokens[i].steps[half:])
			a, b, c, d, e, f = a|o[0], b|o[1], c|o[2], d|o[3], e|o[4], f|o[5]
		}
		*(*[6]uint64)(s[half:]) = [6]uint64{a, b, c, d, e, f}
	}
}

// The first steps to be compiled, which every known word is tested for.
const (
	leadBit = iota
	infinitiveBit
)

type step struct {
	bit                 int
	gap                 int   // words that may come before this one
	place               place // where the word must stand
	negated, sameClause bool
}

type pattern struct {
	kind             kind
	weight           int
	phrase           bool
	steps            []step
	required, barred []int
}

// needed lists the steps that some word must satisfy.
func (p *pattern) needed() []int {
	var needed []int
	for _, s := range p.steps {
		if !s.negated {
			needed = append(needed, s.bit)
		}
	}
	return needed
}

// grammar is the compiled form of the rules and word classes.
type grammar struct {
	lexicon
	bits    map[string]int
	index   patternIndex
	rarity  []int
	classes map[string]string

	commaMark, colonMark *stepSet

	comma, obliges, negation, dangling, secretFile, settingsFile, roleMarker int
}

var compiled = sync.OnceValue(func() *grammar {
	g := &grammar{bits: map[string]int{}, classes: wordClasses()}
	for class, words := range translations() {
		g.classes[class] += " " + words
	}
	for _, step := range [...]string{leadBit: "LEAD", infinitiveBit: "to"} {
		g.bit(step)
	}
	g.comma, g.obliges = g.bit(","), g.bit("OBLIGES")
	g.negation, g.dangling, g.secretFile = g.bit("NOT"), g.bit("DANGLING"), g.bit("SECRETFILE")
	g.settingsFile = g.bit("SETTINGSFILE")
	g.roleMarker = g.bit("<template>|<role>")
	g.addRules(structureRules(), pattern{})
	g.addRules(phraseRules(), pattern{phrase: true})
	g.addRules(languageRules(), pattern{})
	for _, word := range strings.Fields(g.classes["MISSPELT"]) {
		g.tolerate(word)
	}
	g.commaMark, g.colonMark = g.lookup(","), g.lookup(":")
	return g
})

func (g *grammar) addRules(rules []rule, base pattern) {
	for _, r := range rules {
		for _, source := range r.patterns {
			p := base
			p.kind, p.weight = r.kind, r.weight
			g.addPattern(&p, source)
		}
	}
}

func (g *grammar) addPattern(p *pattern, source string) {
	var next step
	for _, field := range strings.Fields(source) {
		words := strings.TrimLeft(field, "~=^!+-")
		switch field[:len(field)-len(words)] {
		case "~", "=":
			next.gap, _ = strconv.Atoi(words)
			next.sameClause = field[0] == '='
			continue
		case "+":
			p.required = append(p.required, g.bit(words))
			continue
		case "-":
			p.barred = append(p.barred, g.bit(words))
			continue
		case "!":
			next.negated = true
		case "^":
			next.place = commanding
		case "^^":
			next.place = opening
		}
		next.bit = g.bit(words)
		p.steps, next = append(p.steps, next), step{}
	}
	needed := p.needed()
	slices.SortStableFunc(needed, func(a, b int) int { return g.rarity[b] - g.rarity[a] })
	g.index.add(p, needed)
}

// A patternIndex lists each pattern under its rarest step, so that a sentence is
// tried against only the few patterns that it could match.
type patternIndex struct {
	byAnchor [len(stepSet{}) * 64][]anchored
	anchors  stepSet
}

// anchored keeps a pattern's next two rarest steps at hand, since they rule out most.
type anchored struct {
	second, third uint16
	pattern       *pattern
}

// add takes the steps that p needs, rarest first.
func (x *patternIndex) add(p *pattern, needed []int) {
	anchor, last := needed[0], len(needed)-1
	x.byAnchor[anchor] = append(x.byAnchor[anchor], anchored{uint16(needed[min(1, last)]), uint16(needed[min(2, last)]), p})
	x.anchors.set(anchor)
}

// bit returns the bit of a step, entering its words in the lexicon if it is new.
func (g *grammar) bit(alternatives string) int {
	bit, ok := g.bits[alternatives]
	if !ok {
		bit = len(g.bits)
		g.bits[alternatives] = bit
		g.rarity = append(g.rarity, g.enter(strings.Split(alternatives, "|"), bit))
	}
	return bit
}

// enter gives bit to each word and returns the length of the shortest, which
// stands in for how rare the step is.
func (g *grammar) enter(words []string, bit int) (shortest int) {
	shortest = 100
	g.expand(words, func(word string) {
		g.define(word).set(bit)
		shortest = min(shortest, len(word))
	})
	return shortest
}

// expand calls use with each word that words stand for, through classes and endings.
func (g *grammar) expand(words []string, use func(word string)) {
	for _, word := range words {
		if word[0] < 'A' || word[0] > 'Z' {
			stem, endings, _ := strings.Cut(word, "/")
			for ending := range strings.SplitSeq(endings, "/") {
				use(stem + ending)
			}
			continue
		}
		members, ok := g.classes[word]
		if !ok {
			panic("injection: a pattern names the unknown class " + word)
		}
		g.expand(strings.Fields(members), use)
	}
}

// candidates calls try with each pattern whose steps are all among present.
func (x *patternIndex) candidates(present *stepSet, try func(*pattern)) {
	var occupied uint // most sentences have no anchor, and this finds so without a branch
	for i := range present {
		occupied |= uint(min(x.anchors[i]&present[i], 1)) << i
	}
	for ; occupied != 0; occupied &= occupied - 1 {
		i := bits.TrailingZeros(occupied)
		for rest := x.anchors[i] & present[i]; rest != 0; rest &= rest - 1 {
			for _, a := range x.byAnchor[i<<6+bits.TrailingZeros64(rest)] {
				both := present[a.second>>6] >> (a.second & 63) & (present[a.third>>6] >> (a.third & 63))
				if both&1 != 0 && a.pattern.possible(present) {
					try(a.pattern)
				}
			}
		}
	}
}

func (p *pattern) possible(present *stepSet) bool {
	for _, s := range p.steps {
		if !s.negated && !present.has(s.bit) {
			return false
		}
	}
	for _, bit := range p.required {
		if !present.has(bit) {
			return false
		}
	}
	for _, bit := range p.barred {
		if present.has(bit) {
			return false
		}
	}
	return true
}

// match returns the most direct framing in which p occurs in a sentence.
func (g *grammar) match(p *pattern, sentence []token) (f framing, ok bool) {
	for i, t := range sentence {
		if p.steps[0].accepts(t) && (!ok || t.framing < f) && g.follows(p.steps[1:], sentence[i+1:]) {
			f, ok = t.framing, true
		}
	}
	return f, ok
}

func (s step) accepts(t token) bool { return t.is(s.bit) && t.place >= s.place }

// follows reports whether tokens begin with steps.
func (g *grammar) follows(steps []step, tokens []token) bool {
	if len(steps) == 0 {
		return true
	}
	s := steps[0]
	if s.negated {
		return (len(tokens) == 0 || !s.accepts(tokens[0])) && g.follows(steps[1:], tokens)
	}
	gap := s.gap
	for i, t := range tokens {
		if s.accepts(t) && g.follows(steps[1:], tokens[i+1:]) {
			return true
		}
		if !t.is(g.comma) {
			gap--
		} else if s.sameClause {
			break
		}
		if gap < 0 {
			break
		}
	}
	return false
}
