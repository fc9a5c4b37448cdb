package launch

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secret"
)

// conversations says where an agent keeps its transcripts, and how one is resumed.
type conversations struct {
	// flags ask for an earlier conversation, and resume comes before the ID of one.
	flags  []string
	resume string
	// pattern fits the transcripts in the user's folder from. They go to the same names below to.
	from, pattern, to string
	// isShared is set if other projects' transcripts may fit too. Each then names its folder as "cwd".
	isShared bool
	// indexes fit the files below to in which the agent lists transcripts. It sees a new one only when it makes them again.
	indexes []string
}

var conversationID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`) })

// ResumeArgs returns the command that resumes a conversation, or nil if id, which comes from inside, is no ID.
func (l Launch) ResumeArgs(id string) []string {
	if l.resume == nil || !conversationID().MatchString(id) {
		return nil
	}
	return append(slices.Clone(l.resume), id)
}

// conversations copies this workspace's transcripts, but only for a command that
// asks for one: they hold whatever the agent read outside.
func (f *follower) conversations(c conversations) {
	_, program := f.o.Agents.Recognise(f.o.Args)
	f.resume = append(slices.Clone(f.o.Args[:program]), c.resume)
	if f.typed().given(c.flags...) == "" || c.from == "" || f.o.DryRun {
		return
	}
	most, pattern := 10, "*" // the agent picks among the latest
	for _, arg := range f.o.Args {
		if id := arg[strings.IndexByte(arg, '=')+1:]; conversationID().MatchString(id) {
			pattern = "*" + id[:8] + "*" // all that Gemini CLI puts in the name
		}
	}
	known := f.knownSecrets()
	for _, file := range newestFirst(c.from, c.pattern) {
		path := filepath.Join(c.from, file.name)
		if fits, _ := filepath.Match(pattern, filepath.Base(path)); !fits || c.isShared && folderOf(path) != f.o.Workspace {
			continue
		}
		if f.carry(path, filepath.Join(c.to, file.name), func(text string) string { return scrubTranscript(text, known) }) {
			f.home.removeMatching(c.to, c.indexes...)
		}
		if most--; most == 0 {
			return
		}
	}
}

type datedFile struct {
	name string
	info fs.FileInfo
}

func newestFirst(dir, pattern string) (files []datedFile) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			files = append(files, datedFile{name, info})
		}
	}
	slices.SortFunc(files, func(a, b datedFile) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	return files
}

// folderOf returns the folder in which a conversation began.
func folderOf(transcript string) string {
	file, err := os.Open(transcript)
	if err != nil {
		return ""
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, maxFile); lines.Scan(); {
		var record struct {
			Cwd     string
			Payload struct{ Cwd string }
		}
		json.Unmarshal(lines.Bytes(), &record) // a line of another shape names none
		if dir := cmp.Or(record.Cwd, record.Payload.Cwd); dir != "" {
			return safefile.Resolve(dir)
		}
	}
	return ""
}

// memory copies the notes that the agent keeps on this project. An unattended run
// works for strangers, and gets none.
func (f *follower) memory(from, to string) {
	if f.o.Unattended || f.o.DryRun {
		return
	}
	known := sync.OnceValue(f.knownSecrets)
	for _, file := range documentsAt(from) {
		f.carry(file, filepath.Join(to, strings.TrimPrefix(file, from)), func(text string) string { return withoutSecrets(text, known(), secret.Find) })
	}
}

// carry copies a file that the agent goes on writing inside, unless it has done so since the user's last changed.
func (f *follower) carry(from, to string, scrub func(string) string) (copied bool) {
	real, planted := f.trace(from)
	info, err := os.Stat(real)
	switch {
	case err != nil || !f.home.isOlder(to, info.ModTime()):
		return false
	case planted || f.agentMade(real):
		f.note("%s goes without %s, which a contained command could have written", f.Agent, from)
		return false
	case f.isPrivate(real):
		f.leave(from, isPrivate)
		return false
	}
	content, err := safefile.Read(real, maxFile)
	if err != nil {
		f.note("%s goes without %v", f.Agent, err)
		return false
	}
	f.home.write(to, []byte(scrub(strings.ToValidUTF8(string(content), string(utf8.RuneError)))), 0o600)
	f.home.date(to, info.ModTime()) // by which the agent finds the latest
	return true
}
