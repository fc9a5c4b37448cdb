// Package cloud holds the user's AWS and Google credentials outside the sandbox, for models on Bedrock
// and Vertex AI. It links neither SDK, and never asks a metadata service: credentials that no variable or
// file holds come from a Helper.
package cloud

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Helper runs one of the user's own programs outside the sandbox, and returns what it printed.
type Helper func(context.Context) ([]byte, error)

const (
	// margin is how long before its end a credential is renewed.
	margin = 5 * time.Minute
	// pause is the least time between renewals, so that the sandbox cannot make a helper run without end.
	pause = 10 * time.Second
	// fetchTimeout does not depend on the request, whose client may hang up while others wait.
	fetchTimeout = time.Minute
)

// renewed caches a credential that expires, and remembers the secrets of all that it has held.
type renewed[T any] struct {
	fetching sync.Mutex
	value    T
	err      error
	asked    time.Time
	expires  time.Time

	mu      sync.Mutex
	secrets []string
}

// get returns the credential. It calls fetch first if the credential is due, or if stale says so.
func (c *renewed[T]) get(ctx context.Context, stale func(T) bool, fetch func(context.Context) (T, time.Time, error)) (T, error) {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	now := time.Now().Round(0) // the wall clock also runs while the machine sleeps
	rejected := stale != nil && stale(c.value)
	if now.Sub(c.asked).Abs() < pause || !rejected && now.Add(margin).Before(c.expires) {
		return c.value, c.err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	value, expires, err := fetch(ctx)
	if c.asked = time.Now().Round(0); err == nil {
		c.value, c.expires, c.err = value, expires, nil
	} else if rejected || !now.Before(c.expires) { // until then the old one serves
		c.err, c.expires = err, time.Time{}
	}
	return c.value, c.err
}

func (c *renewed[T]) remember(secrets ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, secret := range secrets {
		if secret != "" && !slices.Contains(c.secrets, secret) {
			c.secrets = append(c.secrets, secret)
		}
	}
}

// Secrets returns every secret that has been held so far.
func (c *renewed[T]) Secrets() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.secrets)
}
