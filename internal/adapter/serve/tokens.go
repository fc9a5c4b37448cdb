package serve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard/store"
)

// tokenCacheTTL is how long a revoked token may still be accepted.
const tokenCacheTTL = time.Second

// knownToken is one that the store held when it was last asked.
type knownToken struct {
	owner   store.Token
	checked time.Time
}

// tokenOwner returns the owner of token, or errRefused, or throttle.Exceeded.
//
// A peer that sends too many unknown tokens gets no more look-ups in the store. Tokens that are
// probably valid still do, since behind a load balancer all clients are one peer.
func (s *Server) tokenOwner(r *http.Request, token string) (store.Token, error) {
	hash := sha256.Sum256([]byte(token)) // the timing of a comparison of hashes says nothing about a token
	if s.RootToken != "" && hash == sha256.Sum256([]byte(s.RootToken)) {
		return store.Token{Name: store.RootClient, Role: store.Admin}, nil
	}
	entry, wasGood := s.tokens.Load(hash)
	if known, _ := entry.(knownToken); time.Since(known.checked) <= tokenCacheTTL {
		return known.owner, nil
	}
	peer, asked := throttle.Peer(r), time.Now()
	if err := s.rates.badTokens.Check(peer); err != nil && !wasGood && !s.isListed(r.Context(), hash) {
		return store.Token{}, err
	}
	owner, err := s.findToken(r.Context(), token)
	switch {
	case err == nil:
		s.tokens.Store(hash, knownToken{owner, asked})
	case errors.Is(err, store.ErrNotFound):
		s.tokens.Delete(hash)
		s.rates.badTokens.Take(peer)
		err = errRefused
	}
	return owner, err
}

// isListed reports whether the store recently held a token with this hash. It reads the list at most once a second.
func (s *Server) isListed(ctx context.Context, hash [sha256.Size]byte) bool {
	if s.rates.listings.Take("") == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		if hashes, err := s.Store.TokenHashes(ctx); err == nil {
			slices.SortFunc(hashes, bytes.Compare)
			s.listed.Store(hashes)
		}
	}
	hashes, _ := s.listed.Load().([][]byte)
	_, found := slices.BinarySearchFunc(hashes, hash[:], bytes.Compare)
	return found
}

func (s *Server) findToken(ctx context.Context, token string) (store.Token, error) {
	if !strings.HasPrefix(token, store.TokenPrefix) {
		return store.Token{}, store.ErrNotFound
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.Store.FindToken(ctx, token)
}
