package toolsecret

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// MaskGit is [Mask] for a file of git's settings.
func MaskGit(path string, content []byte, public ...[]byte) (*File, error) {
	return mask(path, content, func(text string) []secret {
		found := scanUnknown(gitConfigName, text, public)
		entries, _ := gitconfig.Parse(content) // git stops at an error too
		hosts := hostsByValue{}
		for _, e := range entries {
			if e.Section != "http" || e.Name != "extraheader" {
				continue
			}
			value := e.Value[len(valuePrefix().FindString(e.Value)):]
			if servers := remoteHosts(entries); e.Subsection != "" {
				hosts.add(value, e.Subsection)
			} else if len(servers) == 1 { // see Restore
				hosts[value] = servers
			}
		}
		for i, s := range found {
			// A command can write comments and descriptions, so an address there is no reason to send it anything.
			if !slices.ContainsFunc(entries, func(e gitconfig.Entry) bool { return sendsLogin(e, s) }) {
				found[i].login = Login{}
			}
			found[i].login.IsEncoded = strings.HasSuffix(strings.ToLower(text[:s.Start]), "basic ")
		}
		hosts.apply(found)
		return found
	})
}

// addressIn returns the address that git connects to because of e, or "".
func addressIn(e gitconfig.Entry) string {
	switch {
	case e.Section == "url":
		return e.Subsection
	case e.Name == "url", e.Name == "pushurl", e.Name == "lfsurl", e.Name == "remote", e.Name == "pushremote", e.Name == "pushdefault":
		return e.Value
	}
	return ""
}

func sendsLogin(e gitconfig.Entry, s secret) bool {
	return strings.Contains(server(addressIn(e)), s.written) && slices.Contains(s.login.Hosts, webHost(addressIn(e)))
}

// server returns an address up to its path, or "" if it has no scheme.
func server(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if rest, _, _ = strings.Cut(rest, "/"); !ok {
		return ""
	}
	return scheme + "://" + rest
}

func remoteHosts(entries []gitconfig.Entry) (hosts []host.Address) {
	for _, e := range entries {
		if a := webHost(addressIn(e)); a.Name != "" && !slices.Contains(hosts, a) {
			hosts = append(hosts, a)
		}
	}
	return hosts
}

// Restore puts the secrets of a file from [MaskGit] into changed, which a hostile
// program may have written. It fails unless each goes only where it went before,
// and would be hidden there again.
func (f *File) Restore(changed []byte) ([]byte, error) {
	before, errBefore := gitconfig.Parse(f.Content)
	after, errAfter := gitconfig.Parse(changed)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, fmt.Errorf("cannot be checked: %w", err)
	}
	for _, e := range after {
		if err := f.checkEntry(e, before); err != nil {
			return nil, err
		}
	}
	var restored []byte
	var places []dotenv.Span
	for _, placeholder := range dotenv.FindPlaceholders(changed) {
		if i := slices.Index(f.Placeholders(), placeholder); i >= 0 {
			head, rest, _ := bytes.Cut(changed, []byte(placeholder))
			restored, changed = append(append(restored, head...), f.secrets[i].written...), rest
			places = append(places, dotenv.Span{Start: len(restored) - len(f.secrets[i].written), End: len(restored)})
		}
	}
	restored = append(restored, changed...)
	again, err := MaskGit(f.path, restored)
	if err != nil || len(restored) > dotenv.MaxSize || slices.ContainsFunc(places, func(p dotenv.Span) bool {
		return !slices.ContainsFunc(again.secrets, func(s secret) bool { return s.Start <= p.Start && p.End <= s.End })
	}) {
		return nil, errors.New("would have a secret where it could not be hidden")
	}
	return restored, nil
}

// checkEntry judges one setting of a changed file by those that the file had.
func (f *File) checkEntry(e gitconfig.Entry, before []gitconfig.Entry) error {
	if slices.Contains(before, e) {
		return nil
	}
	address := addressIn(e)
	rest := e.Subsection + " " + e.Value
	if prefix := server(address); prefix != "" && slices.ContainsFunc(before, func(old gitconfig.Entry) bool { return server(addressIn(old)) == prefix }) {
		rest = strings.Replace(rest, prefix, "", 1)
	}
	if slices.ContainsFunc(f.Placeholders(), func(placeholder string) bool { return strings.Contains(rest, placeholder) }) {
		return fmt.Errorf("%s.%s would take a hidden secret to another place", e.Section, e.Name)
	}
	sentToAll := slices.ContainsFunc(before, func(old gitconfig.Entry) bool {
		return old.Key() == "http.extraheader" && strings.Contains(old.Value, dotenv.PlaceholderPrefix)
	})
	if a := webHost(address); sentToAll && a.Name != "" && !slices.Contains(remoteHosts(before), a) {
		return fmt.Errorf("git would send the secret in http.extraHeader to %s too: outside, move that setting to http.URL.extraHeader", a.Name)
	}
	return nil
}
