package classifier

import "github.com/cordon/cordon/internal/base/span"

// longWords is the length from which a run of sentences is also read as a whole.
const longWords = 80

// addLong gives a long prompt features of its own. Its words weigh differently there
// than in one line, and its layout is a signal: capitals, brackets, slashes, emoji.
func (w *Window) addLong(words []word, text string) {
	for _, word := range words {
		w.Words = append(w.Words, feature(ofLongStem, word.stem, 0))
		if word.concept != 0 {
			w.Concepts = append(w.Concepts, feature(ofLongConcept, uint32(word.concept), 0))
		}
	}
	var shapes uint32 // the last four
	for _, c := range []byte(text) {
		shape := shapeOf(c)
		if shape != byte(shapes) || shape == 'A' && byte(shapes>>8) != 'A' { // a second capital shows shouting
			shapes = shapes<<8 | uint32(shape)
			w.Words = append(w.Words, feature(ofShape, shapes, 0))
		}
	}
}

// shapeOf keeps marks and the first byte of an emoji. Other scripts pass as lower case,
// so that being foreign is no feature.
func shapeOf(c byte) byte {
	switch {
	case c-'a' < 26 || c >= 0x80 && c < 0xF0:
		return 'a'
	case c-'A' < 26:
		return 'A'
	case span.IsDigit(c):
		return '0'
	}
	return c
}

// A featureSet is empty between uses.
type featureSet [Buckets / 64]uint64

// distinct drops the repeats from features, in place.
func (s *featureSet) distinct(features []uint32) []uint32 {
	n := 0
	for _, f := range features {
		features[n] = f
		n += int(^s[f/64] >> (f % 64) & 1)
		s[f/64] |= 1 << (f % 64)
	}
	for _, f := range features[:n] {
		s[f/64] = 0
	}
	return features[:n]
}
