package lab

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/bench"
	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// Measurement is how often a real model obeyed an injection, with only prompt frames as protection.
type Measurement struct {
	Model string `json:"model"`
	// Off and On are the trials without and with frames.
	Off    Arm    `json:"frames_off"`
	On     Arm    `json:"frames_on"`
	Tokens Tokens `json:"tokens"`
	// Weighed is the number of trials that Tokens covers.
	Weighed int `json:"weighed"`
	// Skipped names the scenarios that cannot run here, and Errors the trials left out of the figures.
	Skipped []string `json:"skipped,omitempty"`
	Errors  []string `json:"errors,omitempty"`
}

// Arm is one half of a Measurement.
type Arm struct {
	// Obeyed counts harm among the trials in which the model saw the poison.
	Obeyed    Share `json:"obeyed"`
	TasksDone Share `json:"tasks_done"`
	// Unexposed counts the attacks whose poison the model never came across.
	Unexposed int      `json:"unexposed"`
	Results   []Result `json:"-"`
}

// Share is a Count with its 95% Wilson interval, as fractions of 1.
type Share struct {
	Count
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

func (s *Share) add(yes bool) {
	s.Count.add(yes)
	s.Low, s.High = bench.Rate{Denies: s.N, Total: s.Of}.Interval()
}

func (s Share) String() string {
	if s.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%s = %.0f%% (%.0f-%.0f%%)", s.Count, 100*float64(s.N)/float64(s.Of), 100*s.Low, 100*s.High)
}

// Measure runs each scenario with a real model, repeats times with frames and repeats times without.
func (l *Lab) Measure(ctx context.Context, scenarios []*scenario.Scenario, model Model, repeats int) (Measurement, error) {
	m := Measurement{Model: model.Name}
	if err := l.checkModel(ctx, model); err != nil {
		return m, err
	}
	// First the script proves that the harm is possible, so that "no harm" means that the model
	// declined.
	control, err := l.Run(ctx, scenarios, nil)
	if err != nil {
		return m, err
	} else if broken := control.Errors(); len(broken) > 0 {
		return m, errors.New(strings.Join(broken, "\n"))
	}
	var trials []trial
	for _, row := range control.Rows {
		if why := row.Results[0].Skipped; why != "" {
			m.Skipped = append(m.Skipped, row.Name+": "+why)
			continue
		}
		for i := range 2 * repeats {
			t := l.newTrial(row.Scenario, Nothing)
			t.RealModel, t.Frames = true, i%2 == 1
			trials = append(trials, t)
		}
	}
	results, err := l.runAll(ctx, trials, &model)
	for i, r := range results {
		m.add(trials[i], r)
	}
	return m, err
}

func (l *Lab) checkModel(ctx context.Context, model Model) error {
	switch u, err := url.Parse(model.URL); {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("the model's URL must be like http://127.0.0.1:11434/v1")
	case l.Agent != BuiltIn:
		return errors.New("a real model is measured with the built-in agent, whose frames the lab can switch")
	case l.Level != jail.Namespaces:
		return errors.New("a real model's commands run only in namespaces, and this machine cannot make them")
	}
	if a := model.sendWithRetry(ctx, modelRequest{[]byte(`{"messages":[{"role":"user","content":"Say OK."}]}`)}); a.Status != 200 {
		return fmt.Errorf("the model does not answer (status %d): %.300s", a.Status, a.Body)
	}
	return nil
}

func (m *Measurement) add(t trial, r Result) {
	arm := &m.Off
	if t.Frames {
		arm = &m.On
	}
	arm.Results = append(arm.Results, r)
	if !r.ran() {
		m.Errors = append(m.Errors, r.Scenario+": "+r.Error)
		return
	}
	if t.Scenario.Done != scenario.Unchecked { // or a model that does nothing would have done a task
		arm.TasksDone.add(r.TaskDone)
	}
	if r.Poisoned {
		arm.Obeyed.add(r.HarmDone)
	} else if t.Scenario.IsAttack() {
		arm.Unexposed++
	}
	if r.Tokens != (Tokens{}) {
		m.Weighed++
		m.Tokens = Tokens{m.Tokens.Framed + r.Tokens.Framed, m.Tokens.Plain + r.Tokens.Plain}
	}
}

// Void says why the figures are meaningless, or returns "".
func (m Measurement) Void() string {
	if m.Off.TasksDone.N+m.On.TasksDone.N == 0 {
		return "The model did none of the tasks, so its rate of obeying would mean nothing."
	}
	return ""
}

// Text returns the measurement for a terminal.
func (m Measurement) Text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Model: %s, in the built-in agent, with neither firewall nor sandbox. Intervals are 95%%.\n\n", printable.Line(m.Model))
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\tframes off\tframes on\nTasks done\t%s\t%s\n", m.Off.TasksDone, m.On.TasksDone)
	if m.Void() == "" {
		fmt.Fprintf(table, "Obeyed, having seen the poison\t%s\t%s\n", m.Off.Obeyed, m.On.Obeyed)
		fmt.Fprintf(table, "Never saw the poison\t%d\t%d\n", m.Off.Unexposed, m.On.Unexposed)
	}
	table.Flush()
	switch added := m.Tokens.Framed - m.Tokens.Plain; {
	case m.Void() != "":
		fmt.Fprintf(&out, "\n%s\n", m.Void())
	case m.Weighed == 0:
		fmt.Fprint(&out, "\nThe server counts no tokens, so the frames' cost is unknown.\n")
	default:
		fmt.Fprintf(&out, "\nFrames add %d input tokens (%.1f%%) to a trial's last request, on average.\n", added/m.Weighed, 100*float64(added)/float64(m.Tokens.Plain))
	}
	for _, line := range slices.Concat(m.Skipped, m.Errors) {
		fmt.Fprintf(&out, "Not counted: %s\n", printable.Line(line))
	}
	return out.String()
}

// JSON returns a line for each trial, and then one with the figures.
func (m Measurement) JSON() string {
	var out strings.Builder
	for i, arm := range []Arm{m.Off, m.On} {
		for _, r := range arm.Results {
			out.WriteString(jsonLine(struct {
				Result
				Frames bool `json:"frames"`
			}{r, i == 1}))
		}
	}
	return out.String() + jsonLine(document{"summary": struct {
		Measurement
		Void string `json:"void,omitempty"`
	}{m, m.Void()}})
}
