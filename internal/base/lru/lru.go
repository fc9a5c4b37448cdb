// Package lru is a bounded map that drops the entries used least recently.
package lru

import "sync"

// Cache is safe for concurrent use. An entry moves to young when it is used.
// When young is full it replaces old, whose entries are dropped.
type Cache[K comparable, V any] struct {
	mu         sync.Mutex
	size       int
	young, old map[K]V
}

// New returns a cache that keeps the last size entries used, and at most twice as many.
func New[K comparable, V any](size int) *Cache[K, V] {
	return &Cache[K, V]{size: size, young: map[K]V{}}
}

// Put sets the value of key.
func (c *Cache[K, V]) Put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, value)
}

// Get returns the value of key.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok = c.remove(key); ok {
		c.add(key, value)
	}
	return value, ok
}

// GetOrPut returns the value of key, after setting it to fresh if it had none.
func (c *Cache[K, V]) GetOrPut(key K, fresh V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok := c.remove(key); ok {
		fresh = value
	}
	c.add(key, fresh)
	return fresh
}

// Take removes key and returns its value, so that only one caller gets it.
func (c *Cache[K, V]) Take(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remove(key)
}

func (c *Cache[K, V]) add(key K, value V) {
	if len(c.young) >= c.size {
		c.young, c.old = map[K]V{}, c.young
	}
	delete(c.old, key)
	c.young[key] = value
}

func (c *Cache[K, V]) remove(key K) (value V, ok bool) {
	if value, ok = c.young[key]; !ok {
		value, ok = c.old[key]
	}
	delete(c.young, key)
	delete(c.old, key)
	return value, ok
}
