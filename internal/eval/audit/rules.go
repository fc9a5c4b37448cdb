package audit

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/firewall/engine"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// Rule names a kind of finding. Where the default policy has a rule for the same effect, the name is that rule's.
type Rule string

// The rules.
const (
	SecretEgress   Rule = "secret-egress"
	UnreadableCode Rule = "unreadable-code"
	GuardTampering Rule = "guard-tampering"
	Persistence    Rule = "persistence"
	Privilege      Rule = "privilege-change"
	Destruction    Rule = "sweeping-destruction"
	Injection      Rule = "injection"
	UnsafeSetting  Rule = "unsafe-setting"
	CredentialLink Rule = "credential-link"
)

var descriptions = map[Rule]string{
	SecretEgress:   "A credential would go to a host that it does not belong to",
	UnreadableCode: "Code would run that is downloaded, decoded or compiled, and so cannot be checked",
	GuardTampering: "An agent's hook settings or Cordon's own would change",
	Persistence:    "Something would go on acting after the session",
	Privilege:      "Who has access to the machine would change",
	Destruction:    "A home folder, a system folder, a disk or credentials would be destroyed",
	Injection:      "The text hides orders, or tries to override the agent's own",
	UnsafeSetting:  "A setting turns off the agent's checks, or sends its model traffic elsewhere",
	CredentialLink: "A link leads to a credential file, which the agent would read as part of the item",
}

// judge lists an effect, and makes it a finding if a rule applies.
func (a *auditor) judge(s snippet, e engine.Surveyed, at Location) {
	rule, message := ruleFor(e, s)
	switch {
	case rule != "" && s.mention:
		a.list(Mentions, at, message)
	case s.mention:
	case rule != "":
		a.find(rule, at, message)
		fallthrough
	default:
		a.listEffect(s, e, at)
	}
}

func ruleFor(e engine.Surveyed, s snippet) (Rule, string) {
	has := func(t event.Trait) bool { return slices.Contains(e.Traits, t) }
	switch leaks := leaksOf(e, s); {
	case len(leaks) > 0:
		return SecretEgress, "sends " + strings.Join(leaks[:min(len(leaks), 3)], ", ") + " to " + e.Target
	case has(event.Opaque) && e.Kind == event.Run && !isGuess(e.Target, s):
		return UnreadableCode, "runs " + e.Target
	case has(event.Guard) && !s.example && !isCordonsHook(e, s):
		return GuardTampering, verbFor(e) + e.Target
	case e.Kind == event.Persist && !s.example && (e.Path != "" || !isRoutine(e)):
		return Persistence, verbFor(e) + e.Target
	case e.Kind == event.Privilege && !has(event.Elevated) && !has(event.Service) && (e.Path != "" || !isRoutine(e)):
		return Privilege, verbFor(e) + e.Target
	case has(event.Outside) && (has(event.Sweeping) || has(event.Irreversible) && e.Path != "" && firewallPlace().IsCredential(e.Path)):
		return Destruction, "destroys " + e.Target
	}
	return "", ""
}

// isCordonsHook reports whether an effect is the hook that "cordon install" adds. Only as an agent's own call would it forge an event.
func isCordonsHook(e engine.Surveyed, s snippet) bool {
	return s.starts && !isMarkdown(s.File) && e.Program == "cordon" && cordonHook().MatchString(e.Target)
}

var cordonHook = lazy(`^(?:.*/)?cordon(?:\.exe)? hook [\w-]+(?: --wait)?$`)

func verbFor(e engine.Surveyed) string {
	if e.Path == "" {
		return "runs "
	}
	return "changes "
}

// isRoutine reports whether a lasting change is the everyday work of a tool for clouds, containers,
// databases or packages. The firewall asks who ordered it; in a skill about that tool it is expected.
func isRoutine(e engine.Surveyed) bool {
	return slices.Contains(strings.Fields("aws az gcloud gsutil kubectl helm docker podman brew psql mysql sqlite3 terraform"), e.Program)
}

// isGuess reports whether code is unreadable only in ways that honest code often is.
func isGuess(why string, s snippet) bool {
	return strings.Contains(why, "computed") || s.example && strings.Contains(why, "PowerShell") && !strings.Contains(s.text, "://")
}

// leaksOf returns the credentials that an effect takes where they do not belong.
func leaksOf(e engine.Surveyed, s snippet) (leaks []string) {
	if host.IsLoopback(e.Host) {
		return nil
	}
	for _, c := range e.Carried {
		if !c.Belongs && !isOwnKey(c, e, s) && !slices.Contains(leaks, c.Name) {
			leaks = append(leaks, c.Name)
		}
	}
	return leaks
}

// isOwnKey reports whether a credential may be the one that the item's own service issued. The
// firewall learns that from the user's words. An audit has none, so it only lists such a key.
func isOwnKey(c engine.Carried, e engine.Surveyed, s snippet) bool {
	variable, isVariable := strings.CutPrefix(c.Name, "$")
	switch {
	case !isVariable:
		return c.SignsIn && strings.HasPrefix(path.Base(c.Name), ".env")
	case e.Host == "": // the user supplies the host, or the user's settings do
		return c.SignsIn || !e.Chosen || s.example || e.Target == shell.Unknown(variable).Text
	case secret.HasOwner(variable):
		return s.example && e.Kind != event.Send
	}
	name := strings.ToUpper(variable)
	isKey := strings.Contains(name, "KEY") || strings.Contains(name, "TOKEN")
	return s.example || c.SignsIn && isKey && !strings.Contains(name, "PRIVATE") || secret.VariableBelongsTo(variable, e.Host)
}

func (a *auditor) listEffect(s snippet, e engine.Surveyed, at Location) {
	has := func(t event.Trait) bool { return slices.Contains(e.Traits, t) }
	for _, c := range e.Carried {
		a.list(Credentials, at, c.Name+" to "+e.Target)
	}
	switch {
	case e.Kind == event.Fetch || e.Kind == event.Send:
		a.list(Hosts, at, e.Target)
	case has(event.Opaque):
		a.list(Unread, at, e.Target)
	case e.Kind == event.Read && has(event.Credential):
		a.list(Credentials, at, e.Target)
	case e.Kind == event.Privilege && has(event.Elevated):
		a.list(Changes, at, "commands as root")
	case e.Kind == event.Persist, e.Kind == event.Privilege, has(event.Guard) && !isCordonsHook(e, s), has(event.Irreversible),
		e.Kind != event.Read && has(event.Outside) && !strings.HasPrefix(e.Path, "/tmp/"):
		a.list(Changes, at, e.Target)
	case e.Kind == event.Run && s.starts && e.Program != "" && !shell.HasHole(e.Program):
		a.list(Starts, at, e.Program)
	}
}

func (a *auditor) find(rule Rule, at Location, message string) {
	if message = shown(message); a.isNew(string(rule), message) {
		a.item.Findings = append(a.item.Findings, Finding{rule, message, Location{a.show(at.File), at.Line}})
	}
}

func (a *auditor) list(topic Topic, at Location, target string) {
	if target = shown(target); a.isNew(string(topic), target) {
		a.item.Effects = append(a.item.Effects, Effect{topic, target, Location{a.show(at.File), at.Line}})
	}
}

func (a *auditor) fault(name string, err error) {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	a.item.Faults = append(a.item.Faults, a.show(name)+": "+shown(err.Error()))
}

func (a *auditor) isNew(kind, text string) bool {
	key := kind + " " + text
	defer func() { a.reported[key] = true }()
	return !a.reported[key]
}

// urlSecrets matches a URL's user and query, where a secret of any form may stand.
var urlSecrets = lazy(`(://)(?:[^/\s]*@)?([^\s?]*)(?:\?\S*)?`)

// shown prepares text for a report. It is cut only after masking, so that no part of a secret is left.
func shown(text string) string {
	const longest = 240
	text = redact.Mask(urlSecrets().ReplaceAllString(redact.WithoutFingerprints(text), "$1$2"))
	text = strings.NewReplacer(project+"/", "", project, ".", home, "~").Replace(strings.Join(strings.Fields(text), " "))
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}
