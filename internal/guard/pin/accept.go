package pin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/guard/store"
)

// poisonRule is the default rule that stops a poisoned tool.
const poisonRule = "poisoned-tool"

// Exemptions are kept where a store's sessions read them: a fleet's in the store, and one user's in a file.
type Exemptions interface {
	// Set adds or removes one, unless that is done already.
	Set(ctx context.Context, exemption grant.Grant, holds bool) error
}

// Poisoned reports whether p's tool was found to give the model orders. An exempt one that changes
// stays so, since no rule checks it any more.
func Poisoned(p store.Pin) bool { return p.Why == poisonRule || Exempt(p) }

// Exempt reports whether the user has accepted p's tool in spite of its poison.
func Exempt(p store.Pin) bool { return p.Accepted == poisonRule }

func exemption(p store.Pin) grant.Grant {
	return grant.Grant{Kind: grant.Exception, Rule: poisonRule, Value: serverOf(p) + "/" + p.Tool}
}

// Approve accepts the definition that p offers, unless another has come since.
// If it was withheld as poisoned, that rule skips the tool from now on; the pin
// still stops any later change.
func Approve(ctx context.Context, db *store.Store, exemptions Exemptions, p store.Pin) error {
	if !Withheld(p) {
		return store.ErrNotFound
	}
	next := p
	next.Pinned, next.Offered, next.Why, next.Time = p.Offered, nil, "", time.Now()
	if !Exempt(p) { // or else taking it back must reach to before the exemption
		next.Accepted, next.Replaced = p.Why, p.Pinned
	}
	if err := db.SwapPin(ctx, p, next); err != nil || p.Why != poisonRule {
		return err
	}
	if err := exemptions.Set(ctx, exemption(p), true); err != nil {
		return errors.Join(fmt.Errorf("the tool stays withheld, since its exemption cannot be written: %w", err), db.SwapPin(ctx, next, p))
	}
	return nil
}

// Withdraw takes back the user's acceptance of p's tool, with any exemption. The tool is withheld again.
func Withdraw(ctx context.Context, db *store.Store, exemptions Exemptions, p store.Pin) error {
	if p.Accepted == "" {
		return store.ErrNotFound
	}
	if Exempt(p) { // first, so that a failure leaves something to take back
		if err := exemptions.Set(ctx, exemption(p), false); err != nil {
			return fmt.Errorf("the tool's exemption cannot be removed: %w", err)
		}
	}
	return db.SwapPin(ctx, p, store.Pin{Pinned: p.Replaced, Offered: latest(p), Why: p.Accepted, Time: time.Now()})
}
