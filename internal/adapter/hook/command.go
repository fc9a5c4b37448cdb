package hook

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/guard/config"
)

// HookCommand is the shell command for a's hook. A cordonHome is carried along,
// because the agent may be started from a shell that does not set it.
func HookCommand(a Adapter, program, cordonHome string) string {
	command := quote(filepath.ToSlash(program)) + " hook " + a.Name()
	if cordonHome != "" {
		command = config.HomeVariable + "=" + quote(cordonHome) + " " + command
	}
	return command
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// onFailure follows every installed command, and marks it as Cordon's.
const onFailure = " || { echo 'Cordon could not decide: its hook failed."

// orExit makes command end with status whenever it fails, also if the program
// is missing or is killed.
func orExit(command string, status int) string {
	return fmt.Sprintf("%s%s If the program has moved, run cordon install again.' >&2; exit %d; }", command, onFailure, status)
}

// IsHook reports whether command is one that Cordon installed for a.
func IsHook(a Adapter, command string) bool {
	hook := " hook " + a.Name()
	return strings.Contains(command, hook+onFailure) || strings.Contains(command, hook+" "+WaitFlag+onFailure)
}
