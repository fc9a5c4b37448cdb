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
// commas are skipped unless a step asks for one.
//
//	a|b|CLASS  one of these words, or a word of that class
//	^step      the word is where the verb of an order would be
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

func (s *stepSet) add(other *stepSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

type step struct {
	bit                 int
	gap                 int   // words that may come before this one
	place               place // where the word must be
	negated, sameClause bool
}

type pattern struct {
	kind                kind
	weight              int
	phrase              bool
	steps               []step
	required, forbidden []int
}

// grammar is the compiled form of the rules and word classes.
type grammar struct {
	lexicon
	bits    map[string]int
	rarity  []int // by bit: the length of the step's shortest word, since long words are rare
	classes map[string]string

	// byAnchor lists each pattern under its rarest step, so that a sentence is tried against few.
	byAnchor [len(stepSet{}) * 64][]*pattern
	anchors  stepSet

	lead, infinitive, comma, obliges, negation, dangling, secretFile, settingsFile, roleMarker int
}

var compiled = sync.OnceValue(func() *grammar {
	g := &grammar{lexicon: lexicon{words: map[string]*stepSet{}}, bits: map[string]int{}, classes: wordClasses()}
	for class, words := range translations() {
		g.classes[class] += " " + words
	}
	g.lead, g.infinitive = g.bit("LEAD"), g.bit("to")
	g.comma, g.obliges = g.bit(","), g.bit("OBLIGES")
	g.negation, g.dangling, g.secretFile = g.bit("NOT"), g.bit("DANGLING"), g.bit("SECRETFILE")
	g.settingsFile = g.bit("SETTINGSFILE")
	g.roleMarker = g.bit("<template>|<role>")
	g.addRules(structureRules(), false)
	g.addRules(phraseRules(), true)
	g.addRules(languageRules(), false)
	for _, word := range strings.Fields(g.classes["MISSPELT"]) {
		g.misspellable[word[0]-'a'] = append(g.misspellable[word[0]-'a'], word)
	}
	return g
})

func (g *grammar) addRules(rules []rule, phrase bool) {
	for _, r := range rules {
		for _, source := range r.patterns {
			g.addPattern(&pattern{kind: r.kind, weight: r.weight, phrase: phrase}, source)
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
			p.forbidden = append(p.forbidden, g.bit(words))
			continue
		case "!":
			next.negated = true
		case "^":
			next.place = imperative
		case "^^":
			next.place = opening
		}
		next.bit = g.bit(words)
		p.steps, next = append(p.steps, next), step{}
	}
	anchor := slices.MaxFunc(slices.DeleteFunc(slices.Clone(p.steps), func(s step) bool { return s.negated }),
		func(a, b step) int { return g.rarity[a.bit] - g.rarity[b.bit] }).bit
	g.byAnchor[anchor] = append(g.byAnchor[anchor], p)
	g.anchors.set(anchor)
}

// bit returns the bit of a step, entering its words in the lexicon if it is new.
func (g *grammar) bit(alternatives string) int {
	if bit, ok := g.bits[alternatives]; ok {
		return bit
	}
	bit, shortest := len(g.bits), 100
	g.expand(strings.Split(alternatives, "|"), func(word string) {
		g.define(word).set(bit)
		shortest = min(shortest, len(word))
	})
	g.bits[alternatives], g.rarity = bit, append(g.rarity, shortest)
	return bit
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
func (g *grammar) candidates(present *stepSet, try func(*pattern)) {
	for i := range present {
		for rest := g.anchors[i] & present[i]; rest != 0; rest &= rest - 1 {
			for _, p := range g.byAnchor[i<<6+bits.TrailingZeros64(rest)] {
				if p.possible(present) {
					try(p)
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
	return !slices.ContainsFunc(p.required, func(bit int) bool { return !present.has(bit) }) && !slices.ContainsFunc(p.forbidden, present.has)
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
