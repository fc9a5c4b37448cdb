package facts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/prompt"
)

const formatVersion = 1

type savedBoard struct {
	Version int             `json:"version"`
	Scope   []string        `json:"scope"`
	Goals   []prompt.Goal   `json:"goals"`
	Facts   []Fact          `json:"facts"`
	Met     map[string][]ID `json:"met"`
}

// MarshalJSON saves the whole board. Keep the result where no agent can write:
// whoever can edit it is the operator.
func (b *Board) MarshalJSON() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return json.Marshal(savedBoard{formatVersion, b.scope.Entries(), b.goals, b.facts, b.met})
}

// UnmarshalJSON is [Load] for a board that is part of a larger value. It fills
// only a zero Board, since goals and scope never change.
func (b *Board) UnmarshalJSON(saved []byte) error {
	loaded, err := Load(saved)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.met != nil || b.facts != nil {
		return errors.New("a board in use cannot be overwritten")
	}
	b.scope, b.goals, b.facts, b.met = loaded.scope, loaded.goals, loaded.facts, loaded.met
	return nil
}

// Load returns the board that [Board.MarshalJSON] saved. It loads all of it or
// nothing, and refuses a board that the methods could not have built.
func Load(saved []byte) (*Board, error) {
	saved = []byte(safefile.Text(saved))
	var header struct{ Version int }
	if err := json.Unmarshal(saved, &header); err != nil {
		return nil, fmt.Errorf("not a saved board: %w", err)
	} else if header.Version != formatVersion {
		return nil, fmt.Errorf("the board has format version %d, and this program reads %d", header.Version, formatVersion)
	}
	var s savedBoard
	decoder := json.NewDecoder(bytes.NewReader(saved))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return nil, fmt.Errorf("not a saved board: %w", err)
	}
	scope, err := ParseScope(s.Scope...)
	if err != nil {
		return nil, err
	}
	b, err := NewBoard(scope, s.Goals...)
	if err != nil {
		return nil, err
	}
	for i, f := range s.Facts {
		if err := b.checkSaved(f); err != nil {
			return nil, fmt.Errorf("fact %d: %w", i+1, err)
		}
		b.put(f)
	}
	for goal, evidence := range s.Met {
		if err := b.Meet(goal, evidence...); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// checkSaved reports why f cannot be the board's next fact.
func (b *Board) checkSaved(f Fact) error {
	most := Untrusted
	switch f.Class {
	case Asset, ThirdPartyIntel, Lead, Observation:
	case Hint:
		most = Operator
	case Proof:
		if err := b.checkGoal(f.Goal); err != nil {
			return err
		}
		most = Verified
	case Digest:
		digest, err := b.digest(f.Value, f.Members)
		if err != nil {
			return err
		}
		if most = digest.Trust; !slices.Equal(f.Sources, digest.Sources) {
			return errors.New("its sources are not its members'")
		}
	default:
		return fmt.Errorf("unknown class %q", f.Class)
	}
	switch {
	case int(f.ID) != len(b.facts)+1:
		return fmt.Errorf("its id is %d", f.ID)
	case f.Trust > most || f.Class == Proof && f.Trust != Verified || f.Class == Hint && f.Trust != Agent && f.Trust != Operator:
		return fmt.Errorf("this %s cannot have trust %s", f.Class, f.Trust)
	case f.Class == Asset && !b.scope.owns(f.Value):
		return fmt.Errorf("the asset %q is %w", f.Value, ErrOutOfScope)
	case f.Class != Digest && f.Members != nil:
		return fmt.Errorf("this %s cannot have members", f.Class)
	}
	return nil
}
