// Package launch gets a command ready to run in the sandbox.
package launch

// Options describe one run.
type Options struct {
	Args, Environ                                  []string
	RealHome, Home, ReadOnlyDir, Workspace, Cordon string
	Unattended                                     bool
	MCPServers, Tools                              []string
	DryRun                                         bool
	Placeholder                                    func(secret string) string
}

// Launch is how to start the command.
type Launch struct {
	Agent       string
	Args, Env   []string
	ReadOnly    []string
	Model       []string
	Credentials []Credential
	Notes       []string
	Finish      func() error
}

// Credential is a secret for which the command holds a placeholder.
type Credential struct {
	Name, Secret, Placeholder string
	Hosts                     []string
}

// Prepare works out the launch.
func Prepare(o Options) (Launch, error) {
	return Launch{Args: o.Args, Finish: func() error { return nil }}, nil
}
