package shell

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

type function struct {
	body *syntax.Stmt
	// certain is false if the definition may not have run, in which case a
	// program of that name would.
	certain        bool
	called, active bool
	// conditions and forks are the run's counts when the active call began.
	conditions, forks int
	// args and dir are the active call's.
	args []Value
	dir  string
}

func (sh *Shell) define(f *syntax.FuncDecl) {
	if f.Name == nil {
		return
	}
	if old := sh.funcs[f.Name.Value]; old != nil && sh.branches > 0 {
		sh.followUncalled(f.Name.Value, old)
	}
	if sh.funcs == nil {
		sh.funcs = map[string]*function{}
	}
	sh.funcs[f.Name.Value] = &function{body: f.Body, certain: sh.branches == 0}
	if f.Name.Value == "command_not_found_handle" { // which bash calls by itself
		sh.followUncalled(f.Name.Value, sh.funcs[f.Name.Value])
	}
}

func (sh *Shell) function(name string) *function {
	for s := sh; s != nil; s = s.parent {
		if f, ok := s.funcs[name]; ok {
			return f
		}
	}
	return nil
}

// callFunction follows a function's body. A recursive call is followed once
// more, as a program, which ends the recursion.
func (sh *Shell) callFunction(f *function, args []Value, stdin Value) Value {
	if f.active {
		// A condition can end the recursion only if the calls differ. Without a fork it is only a loop.
		same := f.dir == sh.Dir && slices.EqualFunc(f.args, args, func(a, b Value) bool { return a.Known() && a.Text == b.Text })
		if (f.conditions == sh.conditions || same) && f.forks < sh.forks {
			sh.sys.Unreadable("a function that forks itself without end")
		}
		return sh.Exec(args, stdin)
	}
	if !f.certain {
		sh.Exec(args, stdin)
	}
	f.called, f.active = true, true
	f.conditions, f.forks, f.args, f.dir = sh.conditions, sh.forks, args, sh.Dir
	frame := sh.Sub()
	frame.SetArgs(args[1:])
	out := frame.stmt(f.body, stdin)
	f.active, sh.Dir = false, frame.Dir
	delete(frame.vars, "@")
	for name, v := range frame.vars {
		sh.assign(name, v)
	}
	return out
}

// Finish follows the functions that were defined and never called: an agent's
// shell may live on, and a later call may use them.
func (sh *Shell) Finish() {
	for _, name := range slices.Sorted(maps.Keys(sh.funcs)) {
		if f := sh.funcs[name]; !f.called {
			sh.followUncalled(name, f)
		}
	}
}

// followUncalled follows a function as if it were called with an unknown argument.
func (sh *Shell) followUncalled(name string, f *function) {
	sh.Sub().callFunction(f, []Value{Literal(name), sh.Hole("argument", Taint{})}, Value{})
}
