package egress

import "sync"

// missBudget is how many names that lead nowhere a narrowed session may ask
// registries for. Go and Maven try a few such names for each new dependency.
const missBudget = 200

// budget counts those names. Each is paid for before it is sent and refunded
// once found, so that parallel requests cannot overdraw.
type budget struct {
	mu       sync.Mutex
	settled  *sync.Cond
	inFlight int
	unproven map[urlKey]bool
	proven   map[urlKey]bool
}

func newBudget() *budget {
	b := &budget{unproven: map[urlKey]bool{}, proven: map[urlKey]bool{}}
	b.settled = sync.NewCond(&b.mu)
	return b
}

// reserve pays for a name. Call settle when its reply has been dealt with.
func (b *budget) reserve(name urlKey) (settle func(), ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for !b.proven[name] && !b.unproven[name] {
		switch {
		case len(b.unproven) < missBudget:
			b.unproven[name] = true
		case b.inFlight == 0:
			return nil, false
		default:
			b.settled.Wait()
		}
	}
	b.inFlight++
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.inFlight--
		b.settled.Broadcast()
	}, true
}

func (b *budget) found(name urlKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.unproven, name)
	if len(b.proven) < maxLinks {
		b.proven[name] = true
	}
}
