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

// tokenMemory is how long a token that was revoked can still be taken.
const tokenMemory = time.Second

// knownToken is one that the store held when it was last asked.
type knownToken struct {
	holder  store.Token
	checked time.Time
}

// holder returns whose token came with r, or errRefused, or throttle.Exceeded.
//
// A peer that sends too many unknown tokens gets no more look-ups in the store,
// except of tokens that are likely good: behind a load balancer, it is everybody.
func (s *Server) holder(r *http.Request, token string) (store.Token, error) {
	hash := sha256.Sum256([]byte(token)) // the timing of a comparison of hashes says nothing about a token
	if s.RootToken != "" && hash == sha256.Sum256([]byte(s.RootToken)) {
		return store.Token{Name: store.RootClient, Role: store.Admin}, nil
	}
	entry, wasGood := s.tokens.Load(hash)
	if known, _ := entry.(knownToken); time.Since(known.checked) <= tokenMemory {
		return known.holder, nil
	}
	peer, asked := throttle.Peer(r), time.Now()
	if err := s.rates.badTokens.Check(peer); err != nil && !wasGood && !s.isListed(r.Context(), hash) {
		return store.Token{}, err
	}
	holder, err := s.findToken(r.Context(), token)
	switch {
	case err == nil:
		s.tokens.Store(hash, knownToken{holder, asked})
	case errors.Is(err, store.ErrNotFound):
		s.tokens.Delete(hash)
		s.rates.badTokens.Take(peer)
		err = errRefused
	}
	return holder, err
}

// isListed reports whether the store lately held a token with this hash. One reading
// of the list serves a whole flood.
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
