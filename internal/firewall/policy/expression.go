package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
)

// Call is what a rule's "if" can read of a tool call.
type Call struct {
	// Args and Vars hold decoded JSON.
	Args, Vars map[string]any
}

// DecodeObject reads JSON for a Call. Whole numbers become integers, so that long ids stay exact.
func DecodeObject(data []byte) (map[string]any, error) {
	object := map[string]any{}
	if len(bytes.TrimSpace(data)) == 0 {
		return object, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var text string
	if json.Unmarshal(data, &text) == nil && text != "" { // as model APIs send arguments
		return DecodeObject([]byte(text))
	} else if !json.Valid(data) || decoder.Decode(&object) != nil {
		return map[string]any{}, errors.New("not a JSON object")
	}
	return withNumbers(object).(map[string]any), nil
}

func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		number, _ := v.Float64() // one that is too large is infinite
		return number
	case []any:
		for i, item := range v {
			v[i] = withNumbers(item)
		}
	case map[string]any:
		for key, item := range v {
			v[key] = withNumbers(item)
		}
	}
	return value
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable("args", object), cel.Variable("vars", object), cel.Variable("target", cel.StringType),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Math(),
	)
})

// An expression is a rule's "if", in CEL.
type expression struct{ program cel.Program }

func readExpression(n node) *expression {
	program, err := compile(n.Text())
	if err != nil {
		n.Fail(`"if": %v`, err)
	}
	return &expression{program}
}

func compile(source string) (cel.Program, error) {
	const costLimit = 1_000_000 // about a tenth of a second; the arguments are an attacker's
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if faults := issues.Errors(); len(faults) > 0 {
		return nil, fmt.Errorf("column %d: %s; it is CEL, and can read args, vars and target", faults[0].Location.Column()+1, faults[0].Message)
	} else if result := ast.OutputType(); result != cel.BoolType && result != cel.DynType {
		return nil, fmt.Errorf("it gives a %s, not true or false", result)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

func (e *expression) holds(s *Subject) (bool, error) {
	call := s.Call()
	result, _, err := e.program.Eval(map[string]any{"args": call.Args, "vars": call.Vars, "target": cmp.Or(s.Value, s.Target)})
	if err != nil && strings.Contains(err.Error(), "no such overload") {
		return false, fmt.Errorf("a value has the wrong type, such as text for a number (%w)", err)
	} else if err != nil {
		return false, err
	}
	holds, ok := result.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gave a %s, not true or false", result.Type().TypeName())
	}
	return holds, nil
}
