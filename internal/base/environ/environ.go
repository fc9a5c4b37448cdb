// Package environ reads and changes an environment that is not this process's:
// a list of NAME=VALUE.
package environ

import (
	"slices"
	"strings"
)

// Get returns the value of name, or "". Of several, the last counts.
func Get(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// With returns a copy of env in which each NAME=VALUE replaces any of that name.
func With(env []string, variables ...string) []string {
	env = slices.Clone(env)
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), variable)
	}
	return env
}
