package gateway

import "sync"

// cache is a map that forgets what has gone unused for longest. It is safe for
// concurrent use.
type cache[K comparable, V any] struct {
	mu         sync.Mutex
	size       int
	young, old map[K]V
}

// newCache returns a cache that holds at least size entries, and at most twice that.
func newCache[K comparable, V any](size int) *cache[K, V] {
	return &cache[K, V]{size: size, young: map[K]V{}}
}

func (c *cache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, value)
}

func (c *cache[K, V]) get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok = c.young[key]; !ok {
		if value, ok = c.old[key]; ok {
			c.add(key, value)
		}
	}
	return value, ok
}

// ensure returns the value under key, which is fresh if there was none.
func (c *cache[K, V]) ensure(key K, fresh V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok := c.remove(key); ok {
		fresh = value
	}
	c.add(key, fresh)
	return fresh
}

// take is get that also removes the entry, so that one caller alone has it.
func (c *cache[K, V]) take(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remove(key)
}

func (c *cache[K, V]) add(key K, value V) {
	if len(c.young) >= c.size {
		c.young, c.old = map[K]V{}, c.young
	}
	delete(c.old, key)
	c.young[key] = value
}

func (c *cache[K, V]) remove(key K) (value V, ok bool) {
	if value, ok = c.young[key]; !ok {
		value, ok = c.old[key]
	}
	delete(c.young, key)
	delete(c.old, key)
	return value, ok
}
