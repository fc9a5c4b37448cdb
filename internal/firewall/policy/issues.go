package policy

import (
	"math"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/yamlfile"
)

// Dispatch says whose text starts an agent without a maintainer's approval.
type Dispatch string

// The modes of dispatch.
const (
	DispatchAll     Dispatch = "all"
	DispatchTrusted Dispatch = "trusted"
	DispatchNever   Dispatch = "never"
)

// Dispatches lists the modes, the strictest last.
func Dispatches() []Dispatch { return []Dispatch{DispatchAll, DispatchTrusted, DispatchNever} }

// Issues is what the files say about work on a repository's issues.
type Issues struct {
	Dispatch Dispatch
	// Label and Command are the two ways in which a maintainer approves.
	Label, Command string
	// Bots holds the ids of the bots whose own text is trusted.
	Bots []int64
	// Account is the login under which Cordon's token posts.
	Account string

	Triage, Review          bool
	TriagePerDay, MaxRounds int
	MaxPatchKiB             int

	// Agent is claude, codex or gemini, or a whole command line.
	Agent               []string
	Build, Instructions string
	// Models, MaxTurns and MaxTokens limit each task, unless they are zero. The agent is given the first model.
	Models              []string
	MaxTurns, MaxTokens int
	// Names holds the agents' display names, by profile.
	Names                         map[string]string
	CommitterName, CommitterEmail string
}

// Issues returns the settings of "cordon issue".
func (p *Policy) Issues() Issues {
	s := Issues{
		Dispatch: DispatchTrusted, Label: "cordon", Command: "/cordon", Account: "github-actions[bot]",
		TriagePerDay: 20, MaxRounds: 3, MaxPatchKiB: 1024, Agent: []string{"claude"}, Names: map[string]string{},
		CommitterName: "github-actions[bot]", CommitterEmail: "41898282+github-actions[bot]@users.noreply.github.com",
	}
	for _, change := range p.issues {
		change(&s)
	}
	return s
}

// readIssues returns a change for each key, so that a later file replaces only what it names.
func readIssues(n node) (changes []func(*Issues)) {
	whole := func(least, most int) func(node) int { return func(n node) int { return n.Int(least, most) } }
	names := yamlfile.Fields{}
	for _, task := range []string{"triage", "implement", "revise", "review"} {
		names[task] = setting(&changes, node.Text, func(s *Issues, v string) { s.Names[task] = v })
	}
	committer := yamlfile.Fields{
		"name":  setting(&changes, node.Text, func(s *Issues, v string) { s.CommitterName = v }),
		"email": setting(&changes, node.Text, func(s *Issues, v string) { s.CommitterEmail = v }),
	}
	n.Map(yamlfile.Fields{
		"auto_dispatch":  setting(&changes, yamlfile.OneOf(Dispatches()...), func(s *Issues, v Dispatch) { s.Dispatch = v }),
		"label":          setting(&changes, node.Text, func(s *Issues, v string) { s.Label = v }),
		"command":        setting(&changes, readCommandWord, func(s *Issues, v string) { s.Command = v }),
		"bots":           setting(&changes, readBots, func(s *Issues, v []int64) { s.Bots = v }),
		"account":        setting(&changes, node.Text, func(s *Issues, v string) { s.Account = v }),
		"triage":         setting(&changes, node.Bool, func(s *Issues, v bool) { s.Triage = v }),
		"triage_per_day": setting(&changes, whole(0, 1000), func(s *Issues, v int) { s.TriagePerDay = v }),
		"review":         setting(&changes, node.Bool, func(s *Issues, v bool) { s.Review = v }),
		"max_rounds":     setting(&changes, whole(0, 100), func(s *Issues, v int) { s.MaxRounds = v }),
		"agent":          setting(&changes, readAgent, func(s *Issues, v []string) { s.Agent = v }),
		"model":          setting(&changes, readModels, func(s *Issues, v []string) { s.Models = v }),
		"max_turns":      setting(&changes, whole(0, 100_000), func(s *Issues, v int) { s.MaxTurns = v }),
		"max_tokens":     setting(&changes, whole(0, 2_000_000_000), func(s *Issues, v int) { s.MaxTokens = v }),
		"build":          setting(&changes, node.Text, func(s *Issues, v string) { s.Build = v }),
		"instructions":   setting(&changes, node.Text, func(s *Issues, v string) { s.Instructions = v }),
		"max_patch_kib":  setting(&changes, whole(1, 16384), func(s *Issues, v int) { s.MaxPatchKiB = v }),
		"names":          func(n node) { n.Map(names) },
		"committer":      func(n node) { n.Map(committer) },
	})
	return changes
}

func setting[T any](changes *[]func(*Issues), read func(node) T, set func(*Issues, T)) func(node) {
	return func(n node) {
		value := read(n)
		*changes = append(*changes, func(s *Issues) { set(s, value) })
	}
}

// stricterDispatch is all that counts of an untrusted file's changes.
func stricterDispatch(changes []func(*Issues)) func(*Issues) {
	theirs := Issues{Names: map[string]string{}}
	for _, change := range changes {
		change(&theirs)
	}
	return func(s *Issues) {
		if slices.Index(Dispatches(), theirs.Dispatch) > slices.Index(Dispatches(), s.Dispatch) {
			s.Dispatch = theirs.Dispatch
		}
	}
}

func readCommandWord(n node) string {
	word := n.Text()
	if len(word) < 2 || !strings.ContainsAny(word[:1], "/@") || len(strings.Fields(word)) != 1 {
		n.Fail(`the command must be one word that starts with "/" or "@"`)
	}
	return word
}

func readBots(n node) []int64 {
	return yamlfile.List(n, func(n node) int64 { return int64(n.Int(1, math.MaxInt)) })
}

func readModels(n node) []string { return yamlfile.List(n, node.Text) }

func readAgent(n node) []string {
	args := yamlfile.List(n, node.Text)
	if len(args) == 0 {
		n.Fail("agent needs claude, codex, gemini, or a command as a list of words")
	}
	return args
}
