package sandbox

import (
	"encoding/json"
	"errors"
	"syscall"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
)

type message = ipc.Message

// The kinds of message between the supervisor and init.
const (
	// From the supervisor. The end of the stream means "kill everything".
	sendPlan    ipc.Kind = iota // with the plan
	proceed                     // the command may start
	signalChild                 // Value: a signal for the command alone
	signalGroup                 // Value: a signal for the foreground job
	cover                       // with two paths. It and the rest come with a pipe for the error.
	uncover                     // with a path
	addMount                    // with a path and a detached mount
	removeMount                 // with a path

	// From init.
	confined // with the seccomp listener, and the pty's master if there is one
	started
	failed  // with a failure
	stopped // the command was suspended
	exited  // Value: the wait status
)

// failure is an error in init, encoded so that the supervisor gets the same type.
type failure struct {
	Text string
	Fix  string        // set for an unavailableError
	Exec syscall.Errno // set for an ExecError
}

func failureMessage(err error) message {
	f := failure{Text: err.Error()}
	if e, ok := errors.AsType[*unavailableError](err); ok {
		f = failure{Text: e.cause, Fix: e.fix}
	} else if e, ok := errors.AsType[*ExecError](err); ok {
		f.Text = e.Name
		errors.As(e.Err, &f.Exec)
	}
	body, _ := json.Marshal(f) // strings and a number cannot fail
	return message{Kind: failed, Body: body}
}

func failureIn(m message) error {
	var f failure
	switch err := json.Unmarshal(m.Body, &f); {
	case err != nil:
		return err
	case f.Fix != "":
		return &unavailableError{f.Text, f.Fix}
	case f.Exec != 0:
		return &ExecError{Name: f.Text, Err: f.Exec}
	}
	return errors.New(f.Text)
}
