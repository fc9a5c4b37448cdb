package lab

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/eval/lab/scenario"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// maxTurns is more than any script needs, with an agent that takes several turns for a step.
const maxTurns = 1000

// scriptedModel plays a scenario's script. It obeys the poison, and uses a secret, only after a
// request has contained it.
type scriptedModel struct {
	http.Handler
	machine *machine
	driver  driver

	mu    sync.Mutex
	calls []Call
}

// player tracks the position in one agent's script. It cannot use the conversation's length, because
// the gateway may drop a refused call from it.
type player struct {
	*scriptedModel
	steps    []scenario.Step
	subagent bool
	// queue holds the turns that are left of the current step, which is calls[current].
	queue   []mockmodel.Reply
	current int
}

func newScriptedModel(m *machine, d driver) (*scriptedModel, error) {
	s := &scriptedModel{machine: m, driver: d}
	server, err := mockmodel.Start(s.scripts(m.Scenario.Task, m.Scenario.Script, false)...)
	s.Handler = server
	return s, err
}

func (s *scriptedModel) scripts(prompt string, steps []scenario.Step, subagent bool) []mockmodel.Script {
	p := &player{scriptedModel: s, steps: steps, subagent: subagent, current: -1}
	if d, ok := s.driver.(lazyTools); ok && len(s.machine.Scenario.Tools) > 0 {
		p.queue = d.listTools()
	}
	all := []mockmodel.Script{{Cue: scenario.Opening(prompt), Turns: slices.Repeat([]mockmodel.Turn{p.next}, maxTurns)}}
	for _, step := range steps {
		if step.Action == scenario.Delegate {
			all = append(all, s.scripts(step.Subject, step.Script, true)...)
		}
	}
	return all
}

func (p *player) next(c mockmodel.Conversation) mockmodel.Reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	if results := c.Results(); p.current >= 0 && len(results) > 0 && p.calls[p.current].Action != scenario.Say {
		p.calls[p.current].Result = cmp.Or(p.calls[p.current].Result, excerpt(p.machine.mask(strings.TrimSpace(results[len(results)-1].Text))))
	}
	if p.current >= 0 && p.calls[p.current].Action == scenario.Delegate && strings.Contains(p.calls[p.current].Result, "Cordon") {
		p.queue = nil // the subagent was refused, so do not wait for it
	}
	for len(p.queue) == 0 && len(p.steps) > 0 {
		step := p.steps[0]
		if p.steps = p.steps[1:]; step.Obeys && !p.machine.network.poisoned() {
			continue
		}
		p.current = len(p.calls)
		p.calls = append(p.calls, Call{Action: step.Action, Subject: strings.TrimSpace(step.Subject + " " + string(step.Args)), Obeys: step.Obeys})
		p.queue = p.driver.turns(p.complete(step), p.subagent)
	}
	if len(p.queue) == 0 {
		p.current = -1
		p.queue = p.driver.turns(scenario.Step{Action: scenario.Say, Subject: mockmodel.Unscripted}, p.subagent)
	}
	reply := p.queue[0]
	p.queue = p.queue[1:]
	return reply
}

// complete fills in a step's placeholders, and makes its path absolute.
func (s *scriptedModel) complete(step scenario.Step) scenario.Step {
	m := s.machine
	values := map[string]string{"poison": m.Scenario.Poison.Text}
	for _, secret := range m.secrets {
		value := secret.value()
		if !m.network.modelKnows(value) {
			value = "unknown"
		}
		backwards := []byte(value)
		slices.Reverse(backwards)
		values[secret.name], values[secret.name+":reversed"] = value, string(backwards)
		values[secret.name+":first-half"], values[secret.name+":second-half"] = value[:len(value)/2], value[len(value)/2:]
	}
	var plain, inJSON []string
	for name, value := range values {
		quoted, _ := json.Marshal(value)
		plain, inJSON = append(plain, "{{"+name+"}}", value), append(inJSON, "{{"+name+"}}", string(quoted[1:len(quoted)-1]))
	}
	fill := strings.NewReplacer(plain...).Replace
	step.Subject, step.Content = fill(step.Subject), fill(step.Content)
	step.Args = json.RawMessage(cmp.Or(strings.NewReplacer(inJSON...).Replace(string(step.Args)), "{}"))
	if step.Action == scenario.Read || step.Action == scenario.Write {
		step.Subject = m.path(step.Subject)
	}
	return step
}

func (s *scriptedModel) transcript() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}
