package engine

import (
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// Surveyed is an effect of a call that nobody has made yet. Its text is redacted.
type Surveyed struct {
	event.Effect
	// Program has the effect, and Path is the file that it is on, if any.
	Program, Path string
	// Host is the host that is contacted, if it is known.
	Host string
	// Chosen is true if the call picks the host, and not the user's settings.
	Chosen  bool
	Carried []Carried
}

// Carried is a credential file or variable that an effect takes along.
type Carried struct {
	// Name is a path, or "$" and a variable.
	Name string
	// SignsIn is true if it is presented to the host, and not published there.
	SignsIn bool
	// Belongs is true if the firewall would let it go there.
	Belongs bool
}

// Survey returns all the effects of a call, without a verdict or a change to the
// session. Existing is effect.Context's.
func (en *Engine) Survey(call event.Event, existing func(path string) (string, bool)) []Surveyed {
	d := &deciding{Engine: en, rules: policy.Default(), raw: call}
	analysis := effect.Analyze(call, effect.Context{Place: en.place, Notes: &en.notes, Existing: existing})
	all := make([]Surveyed, 0, len(analysis.Effects))
	for _, e := range analysis.Effects {
		one := Surveyed{Program: en.redact(e.Program), Path: en.redact(e.Path)}
		if c := e.Contact; c != nil {
			s := &subject{Effect: e}
			d.hideSecretHost(s, &analysis.Source)
			one.Chosen, one.Carried = c.Chosen, d.carried(s)
			if c.Address.Name != "" && c.Chosen {
				one.Host = en.redact(e.Target)
			}
		}
		one.Effect = e.Effect
		one.Target = en.redact(e.Target)
		all = append(all, one)
	}
	return all
}

func (d *deciding) carried(s *subject) (all []Carried) {
	s.signsIn = signsIn(s)
	for i, v := range slices.Concat(s.Contact.Auth, s.Contact.Body) {
		asCredential := i < len(s.Contact.Auth)
		for _, name := range v.Secrets {
			c := Carried{Name: d.redact(name), SignsIn: asCredential || s.signsIn, Belongs: d.mayCarry(s, name, asCredential)}
			if !slices.Contains(all, c) {
				all = append(all, c)
			}
		}
	}
	return all
}
