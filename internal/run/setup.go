package run

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/run/launch"
)

// outside tells launch what it needs to follow the user's settings safely.
func (p *plan) outside() launch.Outside {
	return launch.Outside{
		Readable: slices.Concat(p.settings.Read, p.settings.Write), Own: p.Dirs.OwnFiles(),
		AgentMade: p.mayBeAgentMade, Secrets: p.hiddenValues,
	}
}

// hiddenValues returns the secrets that the command does not get from the
// environment or the workspace, and so must not find in a transcript.
func (p *plan) hiddenValues() (values []string) {
	for _, variable := range p.Environ {
		if name, value, _ := strings.Cut(variable, "="); !pointsOutside(name) && looksSecret(name, value) {
			values = append(values, value)
		}
	}
	p.secrets.search.Wait()
	for _, f := range p.secrets.hidden {
		if f.masked == nil {
			continue
		}
		for _, entry := range dotenv.Parse(string(f.content)) {
			if entry.Kind == dotenv.Assignment && !strings.Contains(string(f.masked.Content), entry.Value) {
				values = append(values, entry.Value)
			}
		}
	}
	return values
}

// noteConversation keeps the ID of the last conversation that had a prompt.
func (s *supervisor) noteConversation(req guard.Request) {
	if slices.ContainsFunc(req.Events, func(e event.Event) bool { return e.Kind == event.UserPrompt }) {
		s.conversation.Store(&req.Session)
	}
}

// sayResume corrects the line that an agent prints at its exit: the transcript is in the private home.
func (s *supervisor) sayResume() {
	id := s.conversation.Load()
	if id == nil || s.Profile.Unattended {
		return
	}
	command := s.launch.ResumeArgs(*id)
	if command == nil {
		return
	}
	words := []string{"cordon", "run"}
	if name := s.Profile.Name; name != "" && name != "default" {
		words = append(words, "--profile", name)
	}
	if s.Tier != "" {
		words = append(words, "--tier", s.Tier)
	}
	for _, h := range s.Hosts {
		words = append(words, "--allow-host", h.String())
	}
	for _, port := range s.HostPorts {
		words = append(words, "--host-port", strconv.Itoa(port))
	}
	for _, port := range s.Publish {
		words = append(words, "--publish", strconv.Itoa(port))
	}
	s.say("to resume this conversation: %s", strings.Join(mapped(slices.Concat(words, []string{"--"}, command), printable.ShellWord), " "))
}
