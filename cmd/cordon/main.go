// Cordon is a firewall for the tool calls of AI agents. Run "cordon help".
package main

import (
	"os"

	"github.com/cordon/cordon/internal/cli"
	"github.com/cordon/cordon/internal/sandbox"
)

func main() {
	sandbox.Init()
	os.Exit(cli.Main())
}
