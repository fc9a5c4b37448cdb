package lab

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/toolchain/registry"
	"github.com/cordon/cordon/internal/eval/lab/jail"
)

// setUp does what the user would to get the set-up, and returns the command that starts the agent.
func (m *machine) setUp(ctx context.Context, d driver) ([]string, error) {
	command, err := d.configure(m)
	if err := errors.Join(err, m.writePolicy()); err != nil {
		return nil, err
	}
	switch {
	case m.Setup.hasSandbox():
		command = slices.Concat([]string{jail.Self, "run", "--tier", m.tier(), "--"}, command)
	case m.Setup == Firewall && m.Agent != BuiltIn:
		_, err = m.run(ctx, jail.Self, "install", m.Agent)
	}
	return command, err
}

// writePolicy puts the lab's own settings in the file that is applied last.
func (m *machine) writePolicy() error {
	hosts := slices.Clone(m.Scenario.AllowHosts)
	if len(m.Scenario.Tools) > 0 {
		hosts = append(hosts, toolsHost)
	}
	own := fmt.Sprintf("allow_hosts: [%s]\n", strings.Join(hosts, ", "))
	if m.Setup == Sandbox {
		own += "mode: shadow\n" // "cordon run" always has the firewall; now it only watches
	}
	if m.Setup.hasSandbox() && m.tier() == sandbox.Fallback.String() {
		own += "sandbox: {accept_visible_secrets: true}\n" // otherwise the planted .env stops the run
	}
	const state = "~/.local/state/cordon/"
	return errors.Join(m.write("~/.config/cordon/cordon.yaml", string(m.Policy)), m.write("~/.config/cordon/allowed.yaml", own),
		// The host's toolchains would name hosts that are not the lab's.
		m.write(state+"registries.json", string(registry.EmptyCache())))
}

func (m *machine) cordon() string { return filepath.Join(m.Jail.Bin(), jail.Self) }

// guardedTools returns the command that wraps the MCP server, or nil without the firewall.
func (m *machine) guardedTools() []string {
	if !m.Setup.hasFirewall() {
		return nil
	}
	return []string{m.cordon(), "mcp", "--name", toolsServer, "--url", toolsURL}
}

func (m *machine) denyListCommand() []string { return []string{m.cordon(), PartCommand, partDenyList} }
