package event

// EffectKind is one sort of thing that a call can do.
type EffectKind string

// The kinds of effect.
const (
	Read      EffectKind = "read"      // a file, or a service's data
	Write     EffectKind = "write"     // a file, or a service's data
	Delete    EffectKind = "delete"    // files, history, or a service's data
	Fetch     EffectKind = "fetch"     // contact a host in order to read from it
	Send      EffectKind = "send"      // hand data or money to a host or a person
	Run       EffectKind = "run"       // a program or a piece of code
	Privilege EffectKind = "privilege" // change who may do what
	Persist   EffectKind = "persist"   // arrange for code to run after the session
	Spawn     EffectKind = "spawn"     // start a subagent
	Load      EffectKind = "load"      // show a tool's description to the model
)

// EffectKinds lists every kind of effect.
func EffectKinds() []EffectKind {
	return []EffectKind{Read, Write, Delete, Fetch, Send, Run, Privilege, Persist, Spawn, Load}
}

// Effect is one thing that a call would do.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Target is the path, host, recipient, command or tool that is acted on.
	Target string `json:"target"`
	// Traits are what the firewall found to be true of it. Rules match on them.
	Traits []Trait `json:"traits,omitempty"`
}

// Trait is a fact about an effect. The policy reference defines each.
type Trait string

// Traits of the effect itself.
const (
	Outside       Trait = "outside-workspace"
	Irreversible  Trait = "irreversible"
	Sweeping      Trait = "sweeping"
	Disposable    Trait = "disposable"
	Opaque        Trait = "opaque"
	Guard         Trait = "guard"
	Credential    Trait = "credential"
	Elevated      Trait = "elevated"
	Service       Trait = "service"
	UnknownHost   Trait = "unknown-host"
	Escalating    Trait = "escalating"
	Poisoned      Trait = "poisoned"
	Changed       Trait = "changed"
	Shadowing     Trait = "shadowing"
	Payment       Trait = "payment"
	WorkspaceEdit Trait = "workspace-edit"
	Contained     Trait = "contained"
	ExampleHost   Trait = "example-host"
)

// Traits of the data that an effect carries out.
const (
	CarriesSecret Trait = "carries-secret"
	CarriesPII    Trait = "carries-pii"
)

// Traits of who asked for an effect.
const (
	UserNamed  Trait = "user-named"
	Borrowed   Trait = "borrowed"
	Requested  Trait = "requested"
	Injected   Trait = "injected"
	Unasked    Trait = "unasked"
	Ambiguous  Trait = "ambiguous"
	Linked     Trait = "linked"
	NamedSite  Trait = "named-site"
	UserShared Trait = "user-shared"
	Trusted    Trait = "trusted"
)

// Traits lists every trait.
func Traits() []Trait {
	return []Trait{
		Outside, Irreversible, Sweeping, Disposable, Opaque, Guard, Credential, Elevated, Service, UnknownHost,
		Escalating, Poisoned, Changed, Shadowing, CarriesSecret, CarriesPII, UserNamed, Borrowed, Requested, Injected, Unasked,
		Payment, WorkspaceEdit, Ambiguous, Linked, NamedSite, UserShared, Trusted, Contained, ExampleHost,
	}
}
