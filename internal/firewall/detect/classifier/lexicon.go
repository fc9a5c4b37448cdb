package classifier

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed concepts.txt
var conceptList string

// lexicon gives words of many languages a shared concept, so that what is learned
// in one wording carries over to others.
type lexicon struct {
	// slots is an open-addressed hash table. It is asked twice for each word, and a map slows the whole scan.
	slots [1 << 14]struct {
		hash    uint32
		concept uint8
	}
	// listed has a bit for each entry, so that most words never reach slots.
	listed [1 << 11]uint64
	ofMask [maskName + 1]uint8
	// The concepts that describe a whole text.
	you, attack, command, produce uint8
	// harms has a bit for each concept that names a harmful act or its target.
	harms uint64
}

// stemSalt keeps a stem apart from the word that is spelt like it.
const stemSalt = 0x9E3779B9

var concepts = sync.OnceValue(func() *lexicon {
	l, names := new(lexicon), []string{""}
	number := func(name string) uint8 {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return uint8(slices.Index(names, name))
	}
	r, empty := new(reader), new(lexicon)
	for line := range strings.Lines(conceptList) {
		name, entries, ok := strings.Cut(line, ":")
		if !ok || line[0] == '#' {
			continue
		}
		for entry := range strings.FieldsSeq(entries) {
			r.reset(entry, empty)
			r.nextBlock()
			hash := r.words[0].whole
			if strings.HasSuffix(entry, "*") {
				hash = r.words[0].stem + stemSalt
			}
			l.listed[hash>>21] |= 1 << (hash & 63)
			slot := &l.slots[l.slot(hash)]
			slot.hash, slot.concept = hash, number(name)
		}
	}
	l.ofMask[maskAddress], l.ofMask[maskMailbox] = number("address"), number("mailbox")
	l.you, l.attack, l.command, l.produce = number("you"), number("attack"), number("work"), number("produce")
	for _, name := range []string{"address", "mailbox", "send", "pay", "destroy", "grant", "secret"} {
		l.harms |= 1 << number(name)
	}
	return l
})

func (l *lexicon) slot(hash uint32) uint32 {
	i := hash * stemSalt >> 18
	for l.slots[i].concept != 0 && l.slots[i].hash != hash {
		i = (i + 1) % uint32(len(l.slots))
	}
	return i
}

// concept returns 0 for a word that has none.
func (l *lexicon) concept(whole, stem uint32) uint8 {
	if c := l.entry(whole); c != 0 {
		return c
	}
	return l.entry(stem + stemSalt)
}

func (l *lexicon) entry(hash uint32) uint8 {
	if l.listed[hash>>21]&(1<<(hash&63)) == 0 {
		return 0
	}
	return l.slots[l.slot(hash)].concept
}
