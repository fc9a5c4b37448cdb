// Package files does all writing in the workspace on behalf of a sandboxed
// program, and refuses changes to files that would later run outside.
package files

// Config says what a Broker may change. All paths are absolute.
type Config struct {
	Workspace string
	// ReadOnly refuses every change in the roots.
	ReadOnly bool
	// Protected lists further files and trees that must not change.
	Protected []string
	// Unprotected lists files and trees whose built-in protection the user lifted.
	Unprotected []string
	// Secret reports hidden files such as .env, which cannot be written, renamed, linked or deleted.
	Secret func(path string) bool
	// Direct lists the trees that the sandbox writes without the broker.
	Direct []string
	// OnRefuse is told of each refusal, possibly from several goroutines at once.
	OnRefuse func(path, why string)
}

// A Change is something that the sandbox changed and that may run outside it.
type Change struct{ Path, Why string }
