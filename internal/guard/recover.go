package guard

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

// RecoverAs turns a panic into an error. It must be deferred. Only the runtime's
// own messages are passed on, since any other value could quote an event.
func RecoverAs(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	if _, ok := cause.(runtime.Error); !ok {
		cause = fmt.Sprintf("panic with a %T", cause)
	}
	*err = fmt.Errorf("a bug in Cordon: %v", cause)
	fmt.Fprintf(os.Stderr, "%v\n%s", *err, debug.Stack())
}
