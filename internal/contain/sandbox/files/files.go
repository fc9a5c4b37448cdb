// Package files does all writing in the workspace on behalf of a sandboxed
// program, and keeps it from changing files that would later run outside.
//
// The roots are the workspace and, if it lies outside, its git folder. Landlock must
// let the sandbox only read and execute them, and seccomp must send the calls in
// [Broker.Traps] here. The broker copies each path once and resolves it as the caller
// sees it. For a path in the roots it asks package rules, and makes the change itself:
// without capabilities, from the root's own descriptor and through no symbolic link.
// It answers one call at a time, so none can come between a check and the change.
//
// A call for any other path goes back to the kernel, where Landlock refuses it
// if the path has changed meanwhile. Landlock does not cover modes, owners, times
// and extended attributes, so those calls never go back. The filter must itself
// refuse the ioctls that set inode flags, and truncation before Linux 6.2.
//
// The caller never gets a protected file open for writing. It writes to a file
// in memory, which the broker installs if the user already had that content, and
// otherwise holds as a proposal.
package files

import (
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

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
	// It is asked about every change, so it must be quick.
	Secret func(path string) bool
	// Lock, if set, is a lock file that serialises one user's brokers where their trees overlap.
	Lock string
	// Keep, if set, is called before path is changed or removed. With below, everything under path is
	// about to move too. An error refuses the change and says why, unless path is Unprotected.
	Keep func(path string, below bool) error
	// Masked, if set, is asked about a git config that a new one is renamed onto.
	// It returns nil unless the sandbox sees that file with placeholders.
	Masked func(path string) MaskedConfig
	// Direct lists the trees that the sandbox writes without the broker.
	Direct []string
	// History knows what the user had in protected files, and Proposals takes
	// the rest. Without a History, every change to one is refused.
	History   *history.History
	Proposals proposal.Store
	// OnRefuse is told of each refusal, one at a time. Of the Broker, it may call only Unprotection.
	OnRefuse func(path, why string)
}

// A SecretFilter hides the secret files that appear on the host during a run.
type SecretFilter struct {
	// MayBeSecret reports whether a file at path could be secret. It is called for every open, so it must be quick.
	MayBeSecret func(path string) bool
	// Hide reports whether the file at path is secret now, and if so tries to mount something over it.
	// known is the content that the sandbox has already seen there, if any. It must not call the Broker.
	Hide func(path string, known []byte) bool
}

// A MaskedConfig takes a git config that the sandbox wrote with placeholders for secrets. It puts the
// secrets back, and stores the result if accept allows it.
type MaskedConfig func(written []byte, accept func(real []byte) error) error

// A Change is something that the sandbox changed and that may run outside it.
// Its fields can hold any text that the sandbox chose.
type Change = rules.Change

// Describe lists what is protected, one kind a line.
func Describe() []string { return rules.Describe() }
