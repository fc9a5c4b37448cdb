package github

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/egress"
	"github.com/cordon/cordon/internal/printable"
)

// A push opens with a command for each ref, which shows a deletion or a moved tag.
// It does not show whether a branch moves forward: only the server's history can.

// DiscardRule is the rule whose exceptions let a push delete a ref or move a tag.
const DiscardRule = "irreversible"

const (
	reportType = "application/x-git-receive-pack-result"
	flush      = "0000"
	maxRef     = 1024
)

type push struct {
	commands []command
	// banded says that the client wants the server's report inside packets of band 1.
	banded bool
}

// command sets ref from one object's id to another. An id of zeros is none.
type command struct{ from, to, ref string }

func isNone(id string) bool { return strings.Trim(id, "0") == "" }

func (c command) discards() bool {
	return isNone(c.to) || !isNone(c.from) && strings.HasPrefix(c.ref, "refs/tags/")
}

// checkPush refuses a push that discards a ref, unless that holds only this run's work.
func (s *Repository) checkPush(r *http.Request) (egress.Grant, error) {
	var head bytes.Buffer
	p, err := readPush(io.TeeReader(io.LimitReader(r.Body, maxBody), &head))
	if err != nil || r.Header.Get("Content-Encoding") != "" {
		return egress.Grant{}, errors.New("a push must open with at most 2 MiB of commands, neither signed nor compressed")
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&head, r.Body), r.Body}

	var refused, targets []string
	for _, c := range p.commands {
		target := s.owner + "/" + s.name + ":" + c.ref
		if c.discards() && !s.made(c) && (s.mayDiscard == nil || !s.mayDiscard(target)) {
			refused, targets = append(refused, c.ref), append(targets, "'"+strings.ReplaceAll(target, "'", `'\''`)+"'")
		}
	}
	if len(refused) > 0 {
		const mostNamed = 10
		return egress.Grant{}, &egress.Refusal{
			Reason:     fmt.Sprintf("this push would discard what %s holds", refused[0]),
			Remedy:     printable.Line("cordon allow --rule " + DiscardRule + " -- " + strings.Join(targets[:min(len(targets), mostNamed)], " ")),
			AnswerType: reportType, Answer: p.rejection,
		}
	}
	var grant egress.Grant
	for _, c := range p.commands {
		if !isNone(c.to) {
			grant.Pushes = append(grant.Pushes, c.to)
		}
	}
	own := slices.DeleteFunc(p.commands, func(c command) bool { return !isNone(c.from) && !s.made(c) })
	if len(own) == 0 {
		return grant, nil
	}
	// A command is only a claim, until the server says that it was carried out.
	grant.ObservedType, grant.Observe = reportType, func(_ http.Header, report []byte) {
		done := p.accepted(report)
		for _, c := range own {
			if done[c.ref] {
				s.remember(refKey(c.ref, c.to))
			}
		}
	}
	return grant, nil
}

// made reports whether c's ref was created by this run, and stands where that put it.
func (s *Repository) made(c command) bool { return !isNone(c.from) && s.knows(refKey(c.ref, c.from)) }

func refKey(ref, id string) string { return "ref " + ref + " " + id }

var errNoPush = errors.New("not the commands of a push")

// readPush reads up to the packet that ends the commands.
func readPush(in io.Reader) (p push, _ error) {
	seen := map[string]bool{}
	for {
		packet, err := readPacket(in)
		if err != nil || packet == "" {
			return p, err
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(packet, "\n"), "\x00")
		p.banded = p.banded || slices.Contains(strings.Fields(capabilities), "side-band-64k")
		switch f := strings.Split(line, " "); {
		case len(f) == 2 && f[0] == "shallow" && isID(f[1]):
		case len(f) == 3 && isID(f[0]) && isID(f[1]) && len(f[0]) == len(f[1]) && isRef(f[2]) && !seen[f[2]]:
			p.commands, seen[f[2]] = append(p.commands, command{f[0], f[1], f[2]}), true
		default:
			return p, errNoPush
		}
	}
}

func isID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// isRef refuses wildcards as git does: in a remedy, they would lift the rule for other refs.
func isRef(s string) bool {
	return strings.HasPrefix(s, "refs/") && len(s) <= maxRef && !strings.Contains(s, "//") && !strings.Contains(s, "/.") &&
		!strings.ContainsAny(s, `*?[\`) && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' })
}

// readPacket returns the content of one of git's packets, or "" for the one that ends a list.
func readPacket(in io.Reader) (string, error) {
	header := make([]byte, len(flush))
	if _, err := io.ReadFull(in, header); err != nil || string(header) == flush {
		return "", err
	}
	size, err := strconv.ParseUint(string(header), 16, 16)
	if err != nil || int(size) <= len(header) {
		return "", errNoPush
	}
	content := make([]byte, int(size)-len(header))
	_, err = io.ReadFull(in, content)
	return string(content), err
}

func packet(content string) string { return fmt.Sprintf("%04x%s", len(flush)+len(content), content) }

// accepted returns the refs that the server's report says it has set.
func (p push) accepted(report []byte) map[string]bool {
	in := bytes.NewBuffer(report)
	if p.banded {
		inner := new(bytes.Buffer)
		for content, err := readPacket(in); err == nil && content != ""; content, err = readPacket(in) {
			if content[0] == 1 {
				inner.WriteString(content[1:])
			}
		}
		in = inner
	}
	done := map[string]bool{}
	for line, err := readPacket(in); err == nil && line != ""; line, err = readPacket(in) {
		if ref, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "ok "); ok {
			done[ref] = true
		}
	}
	return done
}

// rejection is a report that git shows its user, as it does not the body of a 403.
func (p push) rejection(message string) []byte {
	var out bytes.Buffer
	write := func(data string) {
		if p.banded {
			data = packet("\x01" + data)
		}
		out.WriteString(data)
	}
	write(packet("unpack ok\n"))
	for _, c := range p.commands {
		write(packet("ng " + c.ref + " " + message + "\n"))
		message = "Cordon blocked the whole push"
	}
	if write(flush); p.banded {
		out.WriteString(flush)
	}
	return out.Bytes()
}
