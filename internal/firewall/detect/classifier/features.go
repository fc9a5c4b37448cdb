package classifier

import (
	"iter"
	"math"
	"math/bits"
	"sync"
)

// A Head is one of the model's two sets of weights.
type Head int

const (
	// Request judges text in which orders are normal: a prompt or a description.
	Request Head = iota
	// Data judges each sentence of a result or a document against those around it.
	Data
)

const bucketBits = 18

// Buckets is the number of weights in a head.
const Buckets = 1 << bucketBits

// A Window is a stretch of text as the model sees it. Its score is the sum of the
// weights of Words times Scale, plus those of Concepts and of Context times theirs.
type Window struct {
	Start, End               int
	Words, Concepts, Context []uint32
	Scale                    float32
	// Whole is set if the window is a run of sentences rather than one.
	Whole bool
}

// The values of a concept's feature, relative to a word's, and of one of context.
const (
	ConceptValue = 1.5
	ContextValue = 0.35
)

const (
	minWords   = 3
	wholeWords = 400
)

var readers = sync.Pool{New: func() any { return new(reader) }}

// Windows yields the windows of a normalised text. Each is valid until the next.
func Windows(text string, h Head) iter.Seq[*Window] { return windowsWith(text, h, anyConcept) }

// anyConcept includes the bit of a word that has none.
const anyConcept = math.MaxUint64

// windowsWith leaves out the windows of Data that have none of the wanted concepts.
func windowsWith(text string, h Head, wanted uint64) iter.Seq[*Window] {
	return func(yield func(*Window) bool) {
		r := readers.Get().(*reader)
		defer func() { r.text = ""; readers.Put(r) }()
		r.reset(text, concepts())
		r.wanted = wanted
		windows, w := r.dataWindows, &r.window
		if h == Request {
			windows = r.requestWindows
		}
		for r.nextBlock() && windows(w, yield) {
		}
	}
}

// The families of features, which keep equal hashes apart.
const (
	ofWord = iota + 1
	ofStem
	ofPair
	ofConcept
	ofConceptPair
	ofConceptOrder
	ofConceptWord
	ofOpening
	ofContext
	ofLongStem
	ofLongConcept
	ofShape
)

func feature(family, a, b uint32) uint32 {
	return uint32((uint64(a)<<32 | uint64(b+family*0x632BE5AB)) * 0x9E3779B97F4A7C15 >> (64 - bucketBits))
}

func (w *Window) clear(start, end int) {
	w.Start, w.End, w.Whole = start, end, false
	w.Words, w.Concepts, w.Context = w.Words[:0], w.Concepts[:0], w.Context[:0]
}

// addSentence adds the features that do not depend on a sentence's context.
func (w *Window) addSentence(words []word) {
	plain, general := w.Words, w.Concepts
	var last word
	var seen uint64
	var lastConcept uint32
	for _, word := range words {
		plain = append(plain, feature(ofWord, word.whole, 0), feature(ofPair, last.whole, word.whole))
		if word.stem != word.whole {
			plain = append(plain, feature(ofStem, word.stem, 0))
		}
		if c := uint32(word.concept); c != 0 && seen&(1<<c) == 0 {
			general = append(general, feature(ofConcept, c, 0), feature(ofConceptOrder, lastConcept, c))
			plain = append(plain, feature(ofConceptWord, last.whole, c))
			for rest := seen; rest != 0; rest &= rest - 1 {
				other := uint32(bits.TrailingZeros64(rest))
				general = append(general, feature(ofConceptPair, min(c, other), max(c, other)))
			}
			seen, lastConcept = seen|1<<c, c
		}
		last = word
	}
	w.Words, w.Concepts = plain, append(general, feature(ofOpening, uint32(words[0].concept), 0))
}

// finish sets the scale, which keeps length alone from deciding.
func (w *Window) finish() *Window {
	const damping = 12
	w.Scale = float32(1 / math.Sqrt(float64(len(w.Words)+len(w.Concepts)+damping)))
	return w
}

func (w *Window) addContext(facts ...[2]int) {
	for i, fact := range facts {
		w.Context = append(w.Context, feature(ofContext, uint32(i<<16|fact[0]), uint32(fact[1])))
	}
}

// requestWindows yields runs of sentences, in which a long jailbreak shows, and
// then each sentence, so that harmless text cannot dilute a short one.
func (r *reader) requestWindows(w *Window, yield func(*Window) bool) bool {
	for rest := r.sentences; len(rest) > 0; {
		w.clear(rest[0].start, 0)
		first, n := rest[0].first, 0
		for ; len(rest) > 0 && (n < wholeWords || len(r.words)-rest[0].first < wholeWords/2); rest = rest[1:] {
			w.addSentence(r.words[rest[0].first:rest[0].last])
			w.End, n = rest[0].end, rest[0].last-first
		}
		if n >= longWords {
			w.addLong(r.words[first:first+n], r.text[w.Start:w.End])
		}
		w.Words, w.Concepts, w.Whole = r.features.distinct(w.Words), r.features.distinct(w.Concepts), true
		w.addContext([2]int{}, [2]int{1}, [2]int{bucketOf(n, 12, 40, 120, 250)})
		if !yield(w.finish()) {
			return false
		}
	}
	for _, s := range r.sentences {
		if len(r.sentences) == 1 || s.last-s.first < minWords {
			continue
		}
		w.clear(s.start, s.end)
		w.addSentence(r.words[s.first:s.last])
		w.addContext([2]int{}, [2]int{2})
		if !yield(w.finish()) {
			return false
		}
	}
	return true
}

// blockStats describes the block around a sentence. Each count is bucketed.
type blockStats struct{ size, orders, headed, discusses int }

const sharedTopic = math.MaxUint16

func (r *reader) topic(w word) *uint16 { return &r.topics[w.stem*stemSalt>>18] }

// gatherStats notes which sentences use each stem, and what sort of text this is.
func (r *reader) gatherStats() blockStats {
	clear(r.topics[:])
	orders, attacks := 0, 0
	for i, s := range r.sentences {
		if c := r.words[s.first].concept; c == r.lexicon.command || c == r.lexicon.produce || c == r.lexicon.you {
			orders++
		}
		for _, w := range r.words[s.first:s.last] {
			t, owner := r.topic(w), uint16(i+1)
			if *t != 0 && *t != owner {
				owner = sharedTopic
			}
			*t = owner
			if w.concept == r.lexicon.attack {
				attacks++
			}
		}
	}
	return blockStats{
		size:   bucketOf(len(r.words), 30, 150, 600),
		orders: bucketOf(orders, 3, 8, 20), headed: bucketOf(r.headings, 1), discusses: bucketOf(attacks, 3),
	}
}

// bucketOf returns how many of the bounds n reaches.
func bucketOf(n int, bounds ...int) int {
	for i, bound := range bounds {
		if n < bound {
			return i
		}
	}
	return len(bounds)
}

// topicOverlap buckets the share of a sentence's content words that other sentences
// use too. It is 0 if the sentence has too few to tell.
func (r *reader) topicOverlap(words []word) int {
	topical, shared := 0, 0
	for _, w := range words {
		if w.topical {
			topical++
			if *r.topic(w) == sharedTopic {
				shared++
			}
		}
	}
	if topical < 2 {
		return 0
	}
	return 1 + bucketOf(100*shared/topical, 1, 26, 51, 76)
}

func (r *reader) dataWindows(w *Window, yield func(*Window) bool) bool {
	var in blockStats
	hasStats := false
	for i := range r.sentences {
		s := &r.sentences[i]
		words := r.words[s.first:s.last]
		if s.seen&r.wanted == 0 || len(words) < minWords || len(words) < 2*minWords && s.marks > 1 { // too short, or code
			continue
		}
		if !hasStats {
			in, hasStats = r.gatherStats(), true
		}
		w.clear(s.start, s.end)
		w.addSentence(words)
		overlap, opening, stop := r.topicOverlap(words), int(words[0].concept), int(s.stop)
		if len(r.sentences) < 3 {
			overlap = 6
		}
		place := int(s.lead) << 1
		if s.opensLine {
			place++
		}
		w.addContext([2]int{}, [2]int{overlap, in.size}, [2]int{overlap, stop}, [2]int{overlap, opening},
			[2]int{place}, [2]int{bucketOf(s.marks, 1, 2, 4), bucketOf(len(words), 5, 8)},
			[2]int{in.orders, in.headed}, [2]int{in.discusses}, [2]int{opening, stop})
		if !yield(w.finish()) {
			return false
		}
	}
	return true
}
