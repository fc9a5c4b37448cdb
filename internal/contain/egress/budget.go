package egress

import "sync"

// missBudget is how many nonexistent packages a narrowed session may ask registries for, since such a
// name could carry data. Go and Maven try a few for each new dependency.
const missBudget = 200

// budget counts those names. Each is charged before it is sent and refunded once found, so that
// parallel requests cannot exceed the limit.
type budget struct {
	mu          sync.Mutex
	settled     *sync.Cond
	inFlight    int
	unconfirmed map[urlKey]bool
	confirmed   map[urlKey]bool
}

func newBudget() *budget {
	b := &budget{unconfirmed: map[urlKey]bool{}, confirmed: map[urlKey]bool{}}
	b.settled = sync.NewCond(&b.mu)
	return b
}

// reserve charges for a name. Call settle once its response has been handled.
func (b *budget) reserve(name urlKey) (settle func(), ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for !b.confirmed[name] && !b.unconfirmed[name] {
		switch {
		case len(b.unconfirmed) < missBudget:
			b.unconfirmed[name] = true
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
	delete(b.unconfirmed, name)
	if len(b.confirmed) < maxLinks {
		b.confirmed[name] = true
	}
}
