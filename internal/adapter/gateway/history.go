package gateway

import (
	"crypto/rand"
	"hash/maphash"
	"slices"
	"strings"
)

// A session without a name is found by its history. The setup (tools and system prompts) may change
// with every request, and old messages may fall out of a window, so a long history is known by its end.

// tailLength is how many entries, with the model's words between them, tell conversations apart.
const tailLength = 6

// history is the hashes of a conversation's entries.
type history struct{ setup, dialogue []uint64 }

func (h *history) add(seed maphash.Seed, e entry) {
	if e.setup {
		h.setup = append(h.setup, e.sum)
	} else {
		h.dialogue = append(h.dialogue, maphash.Comparable(seed, [2]uint64{e.sum, e.after}))
	}
}

// historyKey names the state that has read the first n entries of the dialogue. Short
// conversations are often alike, so theirs must have the same setup too.
func (s *session) historyKey(n int) stateKey {
	sums := s.history.dialogue[max(0, n-tailLength):n]
	if n < tailLength {
		sums = slices.Concat(s.history.setup, sums)
	}
	key := maphash.Comparable(s.x.seed, [2]string{s.workspace, s.x.app.endUser})
	for _, sum := range sums {
		key = maphash.Comparable(s.x.seed, [2]uint64{key, sum})
	}
	return stateKey{client: s.x.client.id, history: key}
}

// claim takes the unnamed session that has read the most of the dialogue, or else starts one. The
// claim is exclusive until close, so two conversations that start alike share nothing.
func (s *session) claim(entries []entry) {
	for _, e := range entries {
		s.history.add(s.x.seed, e)
	}
	for n := len(s.history.dialogue); n > 0; n-- {
		key := s.historyKey(n)
		state, ok := s.x.states.Take(key)
		if !ok {
			continue
		} else if !isSubsequence(s.history.dialogue[:n], state.lastRead.dialogue) { // an edit before the tail
			s.x.states.Put(key, state)
			break
		}
		s.sessionState = state
		for _, e := range entries {
			if !e.setup {
				n--
			}
			if e.setup && !slices.Contains(state.lastRead.setup, e.sum) || !e.setup && n < 0 {
				s.waiting = append(s.waiting, e)
			}
		}
		return
	}
	s.sessionState, s.waiting = &sessionState{id: "gateway-" + strings.ToLower(rand.Text()[:16])}, entries
}

// offer lets the conversation's next request claim the session.
func (s *session) offer() {
	if n := len(s.history.dialogue); n > 0 {
		s.lastRead = s.history
		s.x.states.Put(s.historyKey(n), s.sessionState)
	}
}

// isSubsequence reports whether part is whole with some items left out.
func isSubsequence(part, whole []uint64) bool {
	for _, sum := range whole {
		if len(part) > 0 && part[0] == sum {
			part = part[1:]
		}
	}
	return len(part) == 0
}
