package shell

import (
	"slices"
	"strconv"
)

// variable lists the values that a name may hold, the latest first: one set
// under a condition may or may not have replaced those before. Each value is a
// list of elements, as of an array.
type variable [][]Value

const maxChoices = 8

// Set gives a variable a value.
func (sh *Shell) Set(name string, elements ...Value) {
	if sh.vars == nil {
		sh.vars = map[string]variable{}
	}
	sh.vars[name] = variable{elements}
	if sh.parent == nil {
		delete(sh.certain, name)
	}
}

// SetArgs sets the positional parameters.
func (sh *Shell) SetArgs(args []Value) { sh.Set("@", args...) }

func (sh *Shell) assign(name string, v variable) {
	if sh.branches > 0 {
		v = slices.Concat(v, sh.variable(name))
	}
	var distinct variable
	for _, value := range v {
		same := func(other []Value) bool {
			return slices.EqualFunc(value, other, func(a, b Value) bool { return a.Text == b.Text })
		}
		if i := slices.IndexFunc(distinct, same); i < 0 {
			distinct = append(distinct, slices.Clone(value))
		} else {
			for j := range value {
				distinct[i][j].Taint = distinct[i][j].Plus(value[j].Taint)
			}
		}
	}
	if len(distinct) > maxChoices {
		rest := Absorb(slices.Concat(distinct[maxChoices-1:]...)...).Plus(Taint{Veil: Computed})
		distinct = append(distinct[:maxChoices-1], []Value{sh.Hole(name, rest)})
	}
	sh.Set(name)
	sh.vars[name] = distinct
	if sh.branches == 0 && sh.parent == nil && sh.forks == 0 {
		sh.certain[name] = true
	}
}

func (sh *Shell) variable(name string) variable {
	for s := sh; s != nil; s = s.parent {
		if v, ok := s.vars[name]; ok {
			return v
		}
	}
	return nil
}

// makeReference follows "declare -n": name and the variable that it names may each hold
// the other's values from now on.
func (sh *Shell) makeReference(name string) {
	delete(sh.aliases, name)
	target := sh.Getenv(name).Text
	sh.aliases[name], sh.aliases[target] = target, name
	delete(sh.vars, name)
}

// Lookup returns a variable that the script has set.
func (sh *Shell) Lookup(name string) (Value, bool) {
	if sh.variable(name) == nil {
		return Value{}, false
	}
	return Join(sh.elements(name), " "), true
}

// Getenv returns a variable, whether or not the script has set it.
func (sh *Shell) Getenv(name string) Value { return Join(sh.elements(name), " ") }

// Taints returns the taint of each variable that this shell set and that has one.
func (sh *Shell) Taints() map[string]Taint {
	var taints map[string]Taint
	for name, v := range sh.vars {
		if t := Join(slices.Concat(v...), "").Taint; !t.Empty() {
			if taints == nil {
				taints = map[string]Taint{}
			}
			taints[name] = t
		}
	}
	return taints
}

// Values returns the short, known text that this shell gave each variable under no condition.
func (sh *Shell) Values() map[string]string {
	const longest = 256
	values := map[string]string{}
	for name := range sh.certain {
		if v := sh.vars[name]; len(v) == 1 && len(v[0]) == 1 && v[0][0].Known() && v[0][0].Empty() && len(v[0][0].Text) <= longest {
			values[name] = v[0][0].Text
		}
	}
	return values
}

// possible returns the values that the script may have given a parameter, under
// this name or another.
func (sh *Shell) possible(name string) variable {
	if name == "*" {
		name = "@"
	}
	v := sh.variable(name)
	if other, ok := sh.aliases[name]; ok {
		v = slices.Concat(sh.variable(other), v)
	}
	if v != nil {
		return v
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		for _, args := range sh.variable("@") {
			v = append(v, args[min(n-1, len(args)):min(n, len(args))])
		}
	}
	return v
}

// allValues returns every element of every possible value.
func (sh *Shell) allValues(name string) []Value { return slices.Concat(sh.possible(name)...) }

func (sh *Shell) elements(name string) []Value {
	if v := sh.possible(name); v != nil {
		return v[sh.choice.Pick(len(v))]
	}
	switch name {
	case "PWD":
		return []Value{Literal(sh.Dir)}
	case "IFS":
		return []Value{Literal(" \t\n")}
	}
	return []Value{sh.sys.Getenv(sh, name)}
}
