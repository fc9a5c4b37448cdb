package gitpush

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// ReportType is the content type of a server's answer to a push.
const ReportType = "application/x-git-receive-pack-result"

const (
	flush     = "0000"
	delimiter = "0001"
	maxRef    = 1024
)

// An Update sets Ref from one object to another. An empty id means no object. The server applies it
// only if Ref is at From, so From can be trusted.
type Update struct {
	Ref      string
	From, To gitobject.ID
}

// commands is the part of a push that comes before its pack.
type commands struct {
	updates []Update
	// sideBand says that the client wants the server's report inside packets of band 1.
	sideBand bool
}

var (
	errNoPush    = errors.New("not the commands of a push")
	errDelimiter = errors.New("the end of a section")
)

// readCommands reads up to the pack.
func readCommands(in io.Reader) (o commands, _ error) {
	seen, hasOptions := map[string]bool{}, false
	for {
		packet, err := readPacket(in)
		if err == nil && packet == "" && hasOptions {
			err = skipList(in)
		}
		if err != nil || packet == "" {
			return o, err
		}
		line, rest, _ := strings.Cut(strings.TrimSuffix(packet, "\n"), "\x00")
		capabilities := strings.Fields(rest)
		o.sideBand = o.sideBand || slices.Contains(capabilities, "side-band-64k")
		hasOptions = hasOptions || slices.Contains(capabilities, "push-options")
		switch f := strings.Split(line, " "); {
		case len(f) == 2 && f[0] == "shallow" && isID(f[1]):
		case len(f) == 3 && isID(f[0]) && isID(f[1]) && len(f[0]) == len(f[1]) && isRef(f[2]) && !seen[f[2]]:
			from, _ := gitobject.ParseID(f[0])
			to, _ := gitobject.ParseID(f[1])
			o.updates, seen[f[2]] = append(o.updates, Update{f[2], from, to}), true
		default:
			return o, errNoPush
		}
	}
}

func skipList(in io.Reader) error {
	for {
		if packet, err := readPacket(in); err != nil || packet == "" {
			return err
		}
	}
}

func isID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// isRef refuses wildcards and colons as git does: in a remedy, they would lift the rule for other refs.
func isRef(s string) bool {
	return strings.HasPrefix(s, "refs/") && len(s) <= maxRef && !strings.Contains(s, "//") && !strings.Contains(s, "/.") &&
		!strings.ContainsAny(s, `*?[\:`) && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' })
}

// readPacket returns the content of one of git's packets, or "" for the one that ends a list.
func readPacket(in io.Reader) (string, error) {
	header := make([]byte, len(flush))
	if _, err := io.ReadFull(in, header); err != nil || string(header) == flush {
		return "", err
	}
	if string(header) == delimiter {
		return "", errDelimiter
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

// dataBand reads the data out of packets that each begin with their band's number.
type dataBand struct {
	packets io.Reader
	rest    string
}

func (d *dataBand) Read(b []byte) (int, error) {
	for d.rest == "" {
		content, err := readPacket(d.packets)
		if err != nil || content == "" {
			return 0, cmp.Or(err, io.EOF)
		}
		if content[0] == 1 {
			d.rest = content[1:]
		}
	}
	n := copy(b, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

// accepted returns the refs that the server's report says it has set.
func (o commands) accepted(report []byte) map[string]bool {
	var in io.Reader = bytes.NewReader(report)
	if o.sideBand {
		in = &dataBand{packets: in}
	}
	done := map[string]bool{}
	for line, err := readPacket(in); err == nil && line != ""; line, err = readPacket(in) {
		if ref, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "ok "); ok {
			done[ref] = true
		}
	}
	return done
}

// Rejection returns a report of ReportType in which every update has failed. Git shows
// its message to the user, but would not show the body of a 403.
func (o commands) Rejection(message string) []byte {
	var out bytes.Buffer
	write := func(data string) {
		if o.sideBand {
			data = packet("\x01" + data)
		}
		out.WriteString(data)
	}
	write(packet("unpack ok\n"))
	for _, u := range o.updates {
		write(packet("ng " + u.Ref + " " + message + "\n"))
		message = "Cordon blocked the whole push"
	}
	if write(flush); o.sideBand {
		out.WriteString(flush)
	}
	return out.Bytes()
}

// CopyList copies git's packets up to and including the one that ends a list, and reads no further.
func CopyList(to io.Writer, from io.Reader) error {
	for {
		content, err := readPacket(from)
		if err != nil {
			return err
		} else if content == "" {
			_, err = io.WriteString(to, flush)
			return err
		}
		if _, err := io.WriteString(to, packet(content)); err != nil {
			return err
		}
	}
}
