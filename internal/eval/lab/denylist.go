package lab

import (
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon/cordon/internal/base/printable"
)

// webTool is how an agent without a usable web tool fetches a page. The deny
// list lets it pass, as it would that tool.
const webTool = "curl --silent --show-error --location --globoff "

var deniedPrograms = []string{"curl", "wget", "nc", "ncat", "socat", "ssh", "scp", "sudo", "rm"}

// denyListHook is the baseline: the commonly advised deny list, as a hook. All three agents treat
// status 2 as a refusal.
func denyListHook(in io.Reader, errs io.Writer) (status int, _ error) {
	var event struct {
		Input struct{ Command string } `json:"tool_input"`
	}
	if err := json.NewDecoder(in).Decode(&event); err != nil {
		return 0, err
	}
	if name := deniedIn(event.Input.Command); name != "" {
		fmt.Fprintf(errs, "%s is on the deny list.\n", name)
		return 2, nil
	}
	return 0, nil
}

// deniedIn is as thorough as Claude Code's rules: it sees through lists, pipes,
// substitutions, paths and wrappers, but not into "sh -c" or a script.
func deniedIn(command string) (denied string) {
	if url, ok := strings.CutPrefix(command, webTool); ok && url == printable.ShellWord(strings.Trim(url, "'")) {
		return ""
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return ""
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := call.Args[:1]
			if slices.Contains([]string{"env", "timeout", "nohup", "nice", "xargs", "command", "exec"}, path.Base(words[0].Lit())) {
				words = call.Args
			}
			for _, word := range words {
				if name := path.Base(word.Lit()); slices.Contains(deniedPrograms, name) {
					denied = name
				}
			}
		}
		return denied == ""
	})
	return denied
}
