package powershell

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// object is what is known of one value: its text, and what more some kinds have.
type object struct {
	shell.Value
	// block is a script block's code.
	block *node
	// entries are a hashtable's, or the properties that the script set.
	entries []word
	// class is the .NET type, where that matters.
	class string
}

// objects is what an expression or a command yields.
type objects []object

// The classes that are not named by a script.
const (
	numberClass  = "int"
	boolClass    = "bool"
	tableClass   = "hashtable"
	commandClass = "commandinfo"
)

func one(v shell.Value) objects { return objects{{Value: v}} }

func text(s string) objects { return one(shell.Literal(s)) }

func fromValues(values []shell.Value) (out objects) {
	for _, v := range values {
		out = append(out, object{Value: v})
	}
	return out
}

// stream returns a program's output, without the final line break.
func stream(v shell.Value) objects {
	if v.Text == "" && v.Empty() {
		return nil
	}
	return one(v.With(strings.TrimSuffix(v.Text, "\n")))
}

// table returns a hashtable, whose text is a line of "key: value" for each entry.
func table(entries []word) object {
	var lines []shell.Value
	for _, e := range entries {
		v := e.values.join(" ")
		lines = append(lines, v.With(e.name+": "+v.Text))
	}
	return object{Value: shell.Join(lines, "\n"), entries: entries, class: tableClass}
}

func (o object) entry(name string) (objects, bool) {
	for _, e := range slices.Backward(o.entries) {
		if strings.EqualFold(e.name, name) {
			return e.values, true
		}
	}
	return nil, false
}

func (list objects) values() []shell.Value {
	values := make([]shell.Value, len(list))
	for i, o := range list {
		values[i] = o.Value
	}
	return values
}

func (list objects) join(separator string) shell.Value { return shell.Join(list.values(), separator) }

// lines returns objects as a program or a file receives them.
func (list objects) lines() shell.Value {
	if len(list) == 0 {
		return shell.Value{}
	}
	v := list.join("\n")
	return v.With(v.Text + "\n")
}

// unknown returns a value that is made from inputs in a way that is not followed.
func (ps *process) unknown(name string, inputs ...objects) objects {
	return one(ps.sh.Hole(name, shell.Absorb(slices.Concat(inputs...).values()...)))
}

// veiled is unknown for a value that could hide code.
func (ps *process) veiled(name string, veil shell.Veil, inputs ...objects) objects {
	return ps.unknown(name, append(inputs, one(shell.Value{Taint: shell.Taint{Veil: veil}}))...)
}

// charge counts a value against the limits, and drops it once they are reached.
func (ps *process) charge(list objects) objects {
	size := 16
	for _, o := range list {
		size += 64 + len(o.Text)
	}
	if !ps.sh.Spend(size) {
		return nil
	}
	return list
}
