package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

// Approval is a call that waits, or waited, for a person. All its text is
// redacted, but may be an attacker's.
type Approval struct {
	ID        string `json:"id"`
	Session   string `json:"session"`
	Workspace string `json:"workspace,omitempty"`
	Client    string `json:"client,omitempty"`
	// Run is the ID of the "cordon run" in which it waits, if any.
	Run string `json:"run,omitempty"`
	// EndUser and Traceparent are as in the call's record.
	EndUser     string         `json:"end_user,omitempty"`
	Traceparent string         `json:"traceparent,omitempty"`
	Event       event.Event    `json:"event"`
	Decision    event.Decision `json:"decision"`
	Time        time.Time      `json:"time"`
	Expires     time.Time      `json:"expires"`
	// Answer is empty while nobody has answered. By names who did.
	Answer event.Answer `json:"answer,omitempty"`
	By     string       `json:"by,omitempty"`
	// Result is the answer that took effect, and empty until one has. It falls short of
	// Answer if the call changed while it waited, or no rule could be written. Cause says why.
	Result event.Answer `json:"result,omitempty"`
	Cause  string       `json:"cause,omitempty"`
	// Abandoned says that there is no Result, and that no process waits with the call any more.
	Abandoned bool `json:"abandoned,omitempty"`
}

// ApprovalLease is how long an approval waits after a Renew or an Answer. It ends the wait of
// a call whose process was killed. The column "expires" holds the lease's end.
const ApprovalLease = 10 * time.Second

// Public returns a with its session named as its client names it.
func (a Approval) Public() Approval {
	if a.Client != "" {
		a.Session = strings.TrimSuffix(a.Session, "@"+a.Client)
	}
	return a
}

// ErrSettled is the error for an answer to an approval that no longer waits.
var ErrSettled = errors.New("no longer waits")

// AddApproval stores a as pending, and returns the ID that it gave it.
func (s *Store) AddApproval(ctx context.Context, a Approval) (id string, _ error) {
	a.Workspace = StoredPath(a.Workspace)
	a.ID, a.Answer, a.By = strings.ToLower(rand.Text()[:10]), "", ""
	question, err := marshal(a)
	if err != nil {
		return "", err
	}
	return a.ID, s.write(ctx, func(t tx) error {
		if _, err := t.lockChain(); err != nil { // as an erasure does
			return err
		}
		session := HashSession(a.Session)
		added, err := t.count(`INSERT INTO approvals (id, time, expires, question, session) SELECT $1, $2, $3, $4, $5
			WHERE EXISTS (SELECT 1 FROM sessions WHERE id = $5) OR NOT EXISTS (SELECT 1 FROM erased_sessions WHERE hash = $6)`,
			a.ID, nanos(a.Time), nanos(a.Expires), question, label(a.Session), session[:])
		if err == nil && added == 0 {
			return ErrErased
		}
		return err
	})
}

const selectApprovals = "SELECT answer, answered_by, result, cause, expires, question FROM approvals "

func scanApproval(rows *sql.Rows, a *Approval) error {
	var question []byte
	var leased int64
	if err := rows.Scan(&a.Answer, &a.By, &a.Result, &a.Cause, &leased, &question); err != nil {
		return err
	}
	a.Abandoned = a.Result == "" && leased <= nanos(time.Now())
	return json.Unmarshal(question, a)
}

// Approvals lists those that wait, oldest first.
func (s *Store) Approvals(ctx context.Context) ([]Approval, error) {
	return list(ctx, s, scanApproval, selectApprovals+"WHERE answer = '' AND expires > $1 ORDER BY time, id", nanos(time.Now()))
}

// WaitingIDs lists the IDs of what Approvals would, without reading the calls.
func (s *Store) WaitingIDs(ctx context.Context) ([]string, error) {
	return list(ctx, s, scanOne[string], "SELECT id FROM approvals WHERE answer = '' AND expires > $1 ORDER BY time, id", nanos(time.Now()))
}

// Approval returns one approval, answered or not, or ErrNotFound.
func (s *Store) Approval(ctx context.Context, id string) (Approval, error) {
	found, err := list(ctx, s, scanApproval, selectApprovals+"WHERE id = $1", label(id))
	if err != nil {
		return Approval{}, err
	} else if len(found) == 0 {
		return Approval{}, fmt.Errorf("approval %.40q: %w", id, ErrNotFound)
	}
	return found[0], nil
}

// Answer answers an approval in the name of by. The first answer wins: a later
// one gets ErrSettled, as does one after the expiry. The call that waits acts on
// it, in whichever process that is.
func (s *Store) Answer(ctx context.Context, id string, answer event.Answer, by string) error {
	if !answer.Approves() && answer != event.Refused {
		return fmt.Errorf("%.40q is no answer: use %s, %s, %s or %s", answer, event.Once, event.ForSession, event.Always, event.Refused)
	}
	if answer == event.ForRun || answer == event.ForWorkspace {
		if a, err := s.Approval(ctx, id); err != nil {
			return err
		} else if a.Run == "" {
			return fmt.Errorf(`approval %s does not wait in a "cordon run", so %q is no answer to it`, id, answer)
		}
	}
	err := s.change(ctx, "UPDATE approvals SET answer = $2, answered_by = $3, expires = $5 WHERE id = $1 AND answer = '' AND expires > $4",
		label(id), string(answer), label(by), nanos(time.Now()), nanos(time.Now().Add(ApprovalLease)))
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	switch a, err := s.Approval(ctx, id); {
	case err != nil:
		return err
	case a.Answer == "" || a.Answer == event.Unanswered:
		return fmt.Errorf("approval %s %w: its time ran out, or its caller left", id, ErrSettled)
	default:
		return fmt.Errorf("approval %s %w: the answer was %q", id, ErrSettled, a.Answer)
	}
}

// Settle ends an approval's wait, and returns it with the answer that it has for
// good: Unanswered, unless somebody was first.
func (s *Store) Settle(ctx context.Context, id string) (Approval, error) {
	err := s.change(ctx, "UPDATE approvals SET answer = $2 WHERE id = $1 AND answer = ''", id, string(event.Unanswered))
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Approval{}, err
	}
	return s.Approval(ctx, id)
}

// Renew says that a process still waits with a's call, or is acting on its answer.
func (s *Store) Renew(ctx context.Context, a Approval) error {
	end := nanos(time.Now().Add(ApprovalLease))
	return s.change(ctx, "UPDATE approvals SET expires = CASE WHEN answer = '' THEN CAST($2 AS BIGINT) ELSE $3 END WHERE id = $1",
		a.ID, min(nanos(a.Expires), end), end)
}

// SetResult records what came of an approval. The caller must have redacted cause.
func (s *Store) SetResult(ctx context.Context, id string, result event.Answer, cause string) error {
	return s.change(ctx, "UPDATE approvals SET result = $2, cause = $3 WHERE id = $1", id, string(result), clean(cause))
}

// AwaitResult returns an approval once it has a Result or is Abandoned.
func (s *Store) AwaitResult(ctx context.Context, id string) (Approval, error) {
	for ; ; time.Sleep(50 * time.Millisecond) {
		if a, err := s.Approval(ctx, id); err != nil || a.Result != "" || a.Abandoned {
			return a, err
		}
	}
}
