// Cordon lets an AI agent work on text that nobody has vetted. It runs the agent
// in a sandbox, judges each tool call by what it would do and who asked for it,
// and can take a run back. It also guards MCP servers and model APIs, and takes
// strangers' issues to draft pull requests.
//
//	cordon demo             # a hijacked agent without and with Cordon
//	cordon run -- claude    # in your project; or codex, gemini, or any command
//	cordon help             # every command
package main

import (
	"os"

	"github.com/cordon/cordon/internal/cli"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

func main() {
	sandbox.Init()
	os.Exit(cli.Main())
}
