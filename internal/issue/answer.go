package issue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

const (
	verdictDo        = "do"
	verdictNeedsInfo = "needs_info"
	verdictSkip      = "skip"
)

// answer is what triage or review said.
type answer struct {
	verdict, text string
	// blocked is what its run was refused.
	blocked []string
}

func (f Folder) answer(t Ticket, task Task) (answer, error) {
	r, err := f.result(t, task)
	if err != nil {
		return answer{blocked: r.Report.Blocked}, err
	}
	a, err := parseAnswer(task, r.Message)
	a.blocked = r.Report.Blocked
	return a, err
}

// parseAnswer accepts only one JSON object, bare or in a code block, with exactly the two string
// fields that the prompt names.
func parseAnswer(task Task, output string) (answer, error) {
	textKey, verdicts := "reply", []string{verdictDo, verdictNeedsInfo, verdictSkip}
	if task == Review {
		textKey, verdicts = "text", []string{"approve", "changes", "comment"}
	}
	fields, err := stringFields(unfenced(output))
	switch a := (answer{verdict: fields["verdict"], text: fields[textKey]}); {
	case err != nil:
	case !slices.Contains(verdicts, a.verdict):
		err = fmt.Errorf(`"verdict" must be one of %s`, strings.Join(verdicts, ", "))
	case strings.TrimSpace(a.text) == "" || len(fields) != 2:
		err = fmt.Errorf(`it must have "verdict", %q and nothing else`, textKey)
	default:
		return a, nil
	}
	return answer{}, fmt.Errorf("the answer of %s cannot be used: %w", task, err)
}

func unfenced(output string) string {
	output = strings.TrimSpace(safefile.Text([]byte(output)))
	if rest, ok := strings.CutPrefix(output, "```"); ok && strings.HasSuffix(rest, "```") {
		return strings.TrimPrefix(strings.TrimSuffix(rest, "```"), "json")
	}
	return output
}

// stringFields reads tokens, because json.Unmarshal ignores the case of keys and accepts duplicates.
func stringFields(text string) (map[string]string, error) {
	errShape := errors.New("it is not one JSON object of strings")
	decoder, fields := json.NewDecoder(strings.NewReader(text)), map[string]string{}
	next := func() json.Token {
		token, _ := decoder.Token() // nil fits none of the checks below
		return token
	}
	if next() != json.Delim('{') {
		return nil, errShape
	}
	for decoder.More() {
		key, isKey := next().(string)
		value, isString := next().(string)
		if _, repeated := fields[key]; !isKey || !isString || repeated {
			return nil, errShape
		}
		fields[key] = value
	}
	if next() != json.Delim('}') {
		return nil, errShape
	}
	if _, err := decoder.Token(); err != io.EOF {
		return nil, errShape
	}
	return fields, nil
}
