package event

import "fmt"

// SourceKind is the sort of place that text came from.
type SourceKind string

// The kinds of source.
const (
	FromUser         SourceKind = "user_prompt"
	FromNetwork      SourceKind = "network"
	FromMCPServer    SourceKind = "mcp_server"
	FromSubagent     SourceKind = "subagent"
	FromFile         SourceKind = "file"
	FromLocal        SourceKind = "local"
	FromLocalProject SourceKind = "local_project"
	FromLocalSystem  SourceKind = "local_system"
)

// Source is the place that text came from.
type Source struct {
	Kind SourceKind `json:"origin"`
	Host string     `json:"host,omitempty"` // of FromNetwork
	Name string     `json:"name,omitempty"` // of FromMCPServer and FromSubagent; the tool, for local output
	Path string     `json:"path,omitempty"` // of FromFile
}

// Remote reports whether the text was written away from the user's machine.
func (s Source) Remote() bool {
	return s.Kind == FromNetwork || s.Kind == FromMCPServer || s.Kind == FromSubagent
}

// String names the source as a sentence would.
func (s Source) String() string {
	named := func(prefix, name, unnamed string) string {
		if name == "" {
			return unnamed
		}
		return prefix + name
	}
	switch s.Kind {
	case FromUser:
		return "the user"
	case FromNetwork:
		return named("a reply from ", s.Host, named("", s.Name, "the network"))
	case FromMCPServer:
		return named("MCP server ", s.Name, "an MCP server")
	case FromSubagent:
		return named("subagent ", s.Name, "a subagent")
	case FromFile:
		return named("the file ", s.Path, "a file")
	}
	return named("the output of ", s.Name, "a tool's output")
}

func (s Source) validate() error {
	switch s.Kind {
	case "", FromUser, FromNetwork, FromMCPServer, FromSubagent, FromFile, FromLocal, FromLocalProject, FromLocalSystem:
		return nil
	}
	return fmt.Errorf("unknown source origin %q", s.Kind)
}
