package event

// NoEffect is the effect, in a Contract, of a tool that stays within the agent.
const NoEffect EffectKind = "none"

// A Contract is what the builder of an agent says of one tool. The firewall goes
// by it, and does not guess from the tool's name or its arguments' names.
//
// Arguments and fields are named by their keys, with dots between those of nested objects.
type Contract struct {
	Effect EffectKind
	// Targets are the arguments that say what or whom the tool acts on.
	Targets []string
	// TrustedResult is true if no outsider can write any of the result.
	TrustedResult bool
	// TrustedFields are the parts of an otherwise untrusted result that no outsider can write.
	TrustedFields []string
	// Owner is the field that says whose each record of the result is.
	Owner string
}
