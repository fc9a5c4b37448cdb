package lru

import "testing"

func TestCacheIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	c := New[int, int](10)
	for i := range 1000 {
		c.Put(i, i)
		if _, ok := c.Get(0); !ok || len(c.young)+len(c.old) > 20 {
			t.Fatalf("after %d: %v %v", i, c.young, c.old)
		}
	}
}
