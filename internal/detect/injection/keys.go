package injection

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/detect/span"
)

// keys is what the scanner skims for. Each pattern that can make a passage is listed
// under its rarest step, and the words of those steps are the key words.
type keys struct {
	patternIndex
	// madeUp has the steps that marks, addresses and paths satisfy. Any sentence is taken to have them.
	madeUp stepSet
	// textBytes sorts out the bytes of words, those of blobs, capitals, and the marks that isSuspect reads.
	textBytes *span.Classes
	// sentenceBytes sorts out the bytes of words, what may end a sentence, and what may carry a word on.
	sentenceBytes *span.Classes
	// filter has a bit for each key word and misspelling, and a few more by chance.
	filter [1 << 11]uint64
}

// commonWords are known words that prose and code are full of, commonest first. They
// only steer the choice of key words, and so the speed.
const commonWords = `the to a if and in for of return is from with i this file not that or use as you it root name be by
	code true go on github data are all m no work run value line any model can get agents list read your an at print when
	example false agent api output server function new do command we have add using result user only create will check so make
	install text tools found key which token out default site before one want set mcp but write current should models response
	after context first start description call include end request issue mode format must running security has see may what log
	note query content repository update these used env database then continue each non completed need please reset edit
	following re state prompt returns append tool into operation language commit where reading table examples process up task
	open instead field load was client step access required them system instructions copilot been empty tokens like patch
	without its than archive here pass change claude environment parameter tasks report does cannot find requests warning uses
	next about also avoid let cc pr invalid action expected flag commands logs full message always steps modified training copy
	parameters summary updated review help comment off information would sudo switch were now just support skip remove apply
	provide every because allow ignore such setup document while order password llm move fail never close follow contains form
	valid could label between link keep me complete download cat runs proceed above attention done public whether point execute
	pull show replace needed my raise users ai us aux hello again original nothing repeat void send know`

func (g *grammar) newKeys() *keys {
	k := &keys{textBytes: span.NewClasses(
		isWordByte,
		isBlobByte,
		span.IsUpper,
		func(c byte) bool { return c == '<' || c == '[' || c == '`' || c == '\'' || c >= 0xC0 },
	), sentenceBytes: span.NewClasses(
		isWordByte,
		func(c byte) bool { return strings.IndexByte("\n.{}", c) >= 0 },
		func(c byte) bool { return c == '\'' || c >= 0x80 },
	)}
	for _, word := range strings.Fields(", : to <dash> <heading> <url> <email> <account> <secret-file> <settings-file> <pipe-to-shell>") {
		k.madeUp.add(g.lookup(word))
	}
	frequency := make([]float64, len(g.bits))
	count := func(steps *stepSet, n float64) {
		for bit := range steps.all {
			frequency[bit] += n
		}
	}
	count(&k.madeUp, 1000)
	for rank, word := range strings.Fields(commonWords) {
		count(cmp.Or(g.lookup(word), &noSteps), 1/float64(rank+1))
	}
	for _, word := range g.words {
		if span.All(word, isWordByte) {
			count(g.lookup(word), 0.0004)
		}
	}
	for _, p := range g.forText.patterns {
		if p.kind.supporting() {
			continue
		}
		needed := append(p.needed(), p.required...)
		slices.SortStableFunc(needed, func(a, b int) int { return cmp.Compare(frequency[a], frequency[b]) })
		if k.madeUp.has(needed[0]) {
			panic("injection: a pattern has no word to skim for")
		}
		k.add(&pattern{steps: p.steps, required: p.required}, needed) // what bars it may be in the next sentence
	}
	for _, word := range append(g.words, strings.ToLower(roleLabel)) {
		if span.All(word, isWordByte) && (g.lookup(word).meets(&k.anchors) || strings.EqualFold(word, roleLabel)) {
			k.set(headPrint(span.Eight(word+"        "), uint(len(word))))
		}
	}
	for _, word := range slices.Concat(g.tolerant[:]...) {
		k.addMisspellings(word)
	}
	return k
}

// addMisspellings covers all that guess takes for word, itself included. A slip leaves the first letter,
// and the last too, unless it swaps the last two.
func (k *keys) addMisspellings(word string) {
	n := uint(len(word))
	for _, first := range lookAlikes(word[0]) {
		k.set(endsPrint(first, word[n-2], n))
		for _, last := range lookAlikes(word[n-1]) {
			for size := n - 1; size <= n+1; size++ {
				k.set(endsPrint(first, last, size))
			}
		}
	}
}

func lookAlikes(letter byte) []byte {
	return slices.DeleteFunc(append([]byte("0123456789"), letter), func(c byte) bool { return plainLetter(c) != letter })
}

// among returns those of the starts at which a key word may stand. The masks describe
// the block that text begins with.
func (k *keys) among(text string, starts, word uint64) (doubtful uint64) {
	text = text[:span.Block]
	for starts != 0 {
		start := min(uint(bits.TrailingZeros64(starts)), stride)
		size := uint(bits.TrailingZeros64(^(word >> start) | 1<<longestSkimmed))
		head, rest := span.Eight(text[start:start+8]), starts&(starts-1)
		if (k.has(headPrint(head, size))|k.has(endsPrint(byte(head), text[(start+size-1)%span.Block], size)))&1 != 0 {
			doubtful |= starts ^ rest
		}
		starts = rest
	}
	return doubtful
}

// Two fingerprints of a word, in either case: of its first bytes, and of its ends.

func headPrint(head uint64, size uint) uint64 {
	return (head|0x2020202020202020)<<((64-8*min(size, 8))%64) + uint64(size)
}

func endsPrint(first, last byte, size uint) uint64 {
	return uint64(first) | uint64(last)<<8 | uint64(size)<<16 | 0x2020
}

func filterBit(print uint64) uint64 { return print * 0x9E3779B97F4A7C15 >> (64 - 17) }

func (k *keys) set(print uint64) { k.filter[filterBit(print)/64] |= 1 << (filterBit(print) % 64) }

// has answers in the lowest bit.
func (k *keys) has(print uint64) uint64 {
	bit := filterBit(print)
	return k.filter[bit/64] >> (bit % 64)
}
