package event

import (
	"encoding/json"
	"errors"
	"time"
)

// ErrConflict is a store's error for a record whose Seq is taken.
var ErrConflict = errors.New("the session has a record with that number already")

// Record is one inspected event, redacted. A session's records are both its
// audit log and all that it needs to resume.
type Record struct {
	Session string `json:"session"`
	// Seq counts a session's records from 1, without gaps.
	Seq      int64     `json:"seq"`
	Time     time.Time `json:"time"`
	Event    Event     `json:"event"`
	Decision Decision  `json:"decision"`
	// Memory is what the session learned beyond Event. A store keeps it as it is.
	Memory json.RawMessage `json:"memory,omitempty"`
	// EndUser names whom the agent served, and Traceparent is the W3C header of the
	// application's trace. A server sets them.
	EndUser     string `json:"end_user,omitempty"`
	Traceparent string `json:"traceparent,omitempty"`
	// ViaAPI says that the event's sender enforces the decision and handles an ask itself.
	ViaAPI bool `json:"via_api,omitempty"`
	// Unasked says that the verdict is Ask, and that the event was refused because nobody could be asked.
	Unasked bool `json:"unasked,omitempty"`
}
