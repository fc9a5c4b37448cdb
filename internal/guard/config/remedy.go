package config

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"
)

// CarryOut adds to a what the "cordon allow" line of a decision's remedy would.
func (a *Allowed) CarryOut(remedy string) error {
	line, ok := strings.CutPrefix(remedy, "cordon allow ")
	words, err := shell.Fields(line, func(string) string { return "" })
	switch {
	case !ok || err != nil || len(words) == 0:
	case words[0] == "--call" && len(words) == 2:
		a.Calls = with(a.Calls, words[1])
		return nil
	case words[0] == "--request" && len(words) == 3:
		request, err := ParseRequest(words[1], words[2])
		if err == nil {
			a.Sandbox.Requests = with(a.Sandbox.Requests, request)
		}
		return err
	case words[0] == "--rule" && len(words) > 3 && words[2] == "--":
		for _, target := range words[3:] {
			a.Exceptions = with(a.Exceptions, Exception{Rule: words[1], Target: target})
		}
		return nil
	case !strings.HasPrefix(words[0], "-"):
		for _, name := range words {
			a.Hosts = with(a.Hosts, name)
		}
		return nil
	}
	return fmt.Errorf("no rule can be made of the remedy %q", remedy)
}

func with[T comparable](list []T, entry T) []T {
	if slices.Contains(list, entry) {
		return list
	}
	return append(list, entry)
}
