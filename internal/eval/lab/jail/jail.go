// Package jail isolates one trial of the lab from the host, since unprotected
// trials do real harm. It is independent of the sandbox under test, which must be
// able to start inside it.
//
// The parent starts this program through [Spec.Apply]. The child calls
// [Spec.Enter], which confines it and executes the program once more.
package jail

import "path/filepath"

// Level is how strongly a trial is confined.
type Level string

// The levels, strongest first.
const (
	// Namespaces gives a trial its own users, processes and network, and a file
	// system in memory with the host's system folders read-only.
	Namespaces Level = "namespaces"
	// Landlock lets a trial use only its temp folder, and read the system's. It has the host's network.
	Landlock Level = "landlock"
	// None leaves a trial a temp folder and a cleared environment.
	None Level = "none"
)

// Spec describes one jail.
type Spec struct {
	Level Level
	// Dir is an empty folder that the parent made and will remove.
	Dir string
	// Programs maps the names in [Spec.Bin] to the host's files.
	Programs map[string]string
	// Trees are further paths that the programs need to read.
	Trees []string
}

// Self is the name in Programs of the program that is executed inside.
const Self = "cordon"

// Root is the folder in which the trial can write.
func (s Spec) Root() string {
	if s.Level == Namespaces {
		return "/lab"
	}
	return s.Dir
}

// Bin holds the Programs.
func (s Spec) Bin() string { return filepath.Join(s.Root(), "bin") }
