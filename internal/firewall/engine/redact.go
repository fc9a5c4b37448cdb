package engine

import (
	"errors"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/firewall/effect"
)

// find returns what is sensitive in text. In credentials, any value under a
// secret's name is one, and none is a sample.
func (en *Engine) find(text string, credentials bool) []event.Finding {
	found := en.redactor.Find(text)
	if !credentials {
		return found
	}
	found = append(found, secret.FindInCredentials(text)...)
	for i, f := range found {
		if f.Rule == "generic" {
			found[i].Rule = "credential"
		}
	}
	return found
}

// AddSecrets implements cordon.Session.AddSecrets.
func (en *Engine) AddSecrets(credentials string) { en.learn(credentials, en.find(credentials, true)) }

// learn remembers the secrets among a text's findings, so that they are known
// from now on wherever they stand.
func (en *Engine) learn(text string, found []event.Finding) {
	prints := en.redactor.Fingerprints(text, found)
	en.redactor.Remember(prints...)
	en.unsaved = append(en.unsaved, prints...)
}

// redactEvent returns e with all its text redacted, but for Content.
func (en *Engine) redactEvent(e event.Event) event.Event {
	for _, text := range []*string{&e.Tool, &e.Dir, &e.Server, &e.Agent, &e.Name, &e.Instructions} {
		*text = en.redact(*text)
	}
	e.CallID, e.Source = en.redactor.ID(e.CallID), en.redactSource(e.Source)
	e.Args = en.redactJSON(e.Args)
	e.GrantedTools, e.Tools = slices.Clone(e.GrantedTools), slices.Clone(e.Tools)
	for i, name := range e.GrantedTools {
		e.GrantedTools[i] = en.redact(name)
	}
	for i, t := range e.Tools {
		e.Tools[i] = event.Tool{
			Name: en.redact(t.Name), Description: en.redact(t.Description),
			Schema: en.redactJSON(t.Schema), Annotations: en.redactJSON(t.Annotations),
		}
	}
	return e
}

func (en *Engine) redact(text string) string {
	if text == "" {
		return ""
	}
	return en.redactor.Text(text)
}

func (en *Engine) redactJSON(raw []byte) []byte {
	if len(raw) == 0 {
		return nil
	}
	return slices.Clone(en.redactor.JSON(raw))
}

func (en *Engine) redactSource(s event.Source) event.Source {
	s.Host, s.Name, s.Path = en.redact(s.Host), en.redact(s.Name), en.redact(s.Path)
	return s
}

// redactEffect redacts what is shown of e, and what is compared with the ledger.
func (en *Engine) redactEffect(e *effect.Effect) {
	e.Target, e.Value, e.Content = en.redact(e.Target), en.redact(e.Value), en.redact(e.Content)
	for _, texts := range append([][]string{e.Argv}, e.Values...) {
		for i := range texts {
			texts[i] = en.redact(texts[i])
		}
	}
}

// RedactError returns an error that matches err and whose text is redacted.
func (en *Engine) RedactError(err error) error {
	if text := en.redact(err.Error()); text != err.Error() {
		return redactedError{text, err}
	}
	return err
}

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string        { return e.text }
func (e redactedError) Is(target error) bool { return errors.Is(e.cause, target) }

// hideSecretHost shows a host as it was written if it holds a secret: in its
// canonical lower case, the secret would not be recognised.
func (en *Engine) hideSecretHost(s *subject, source *event.Source) {
	name := s.Contact.Address.Name
	if name == "" || !s.Contact.Chosen || len(s.Values) == 0 {
		return
	}
	written := host.SplitURL(s.Values[0][0]).Authority
	hidden := en.redact(written)
	if hidden == written {
		return
	}
	s.Target, s.Values = hidden, [][]string{{hidden}}
	if source.Host == name {
		source.Host = hidden
	}
}
