package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/cordon/cordon/internal/adapter/transcript"
	"github.com/cordon/cordon/internal/base/jsonl"
)

// sniffLimit bounds what is read of a file to learn its format and its session.
const sniffLimit = 64 << 20

// ReadWithTranscripts yields the traces at paths: files, folders, or "-" for stdin.
// A file may also be an agent's transcript in one of formats, which are known by
// their content. The files of a session and of its subagents make one trace.
func ReadWithTranscripts(paths []string, stdin io.Reader, formats ...transcript.Format) iter.Seq2[Trace, error] {
	return func(yield func(Trace, error) bool) {
		sessions := findSessions(paths, formats)
		readPaths(paths, stdin, expand, func(name string, r io.Reader) iter.Seq2[Trace, error] {
			if s, known := sessions[identity(name)]; known && s == nil {
				return Read(name, r)
			} else if known {
				return s.read(openFile)
			}

			var head bytes.Buffer
			s := sniff(io.TeeReader(r, &head), formats)
			if r = io.MultiReader(&head, r); s == nil {
				return Read(name, r)
			}
			s.files = []string{name}
			return s.read(func(string) (io.ReadCloser, error) { return io.NopCloser(r), nil })
		})(yield)
	}
}

func openFile(name string) (io.ReadCloser, error) { return os.Open(name) }

// session is the files of one transcript.
type session struct {
	id     string
	format *transcript.Format
	files  []string
	done   bool
}

// findSessions gives each regular file its session, or nil if it is no transcript.
func findSessions(paths []string, formats []transcript.Format) map[string]*session {
	byFile, byID := map[string]*session{}, map[string]*session{}
	var visit func(file string)
	visit = func(file string) {
		if _, seen := byFile[identity(file)]; seen || file == "-" {
			return
		}
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			return
		}
		f, err := os.Open(file)
		if err != nil {
			return // reading it reports the error
		}
		s := sniff(f, formats)
		f.Close()
		if s != nil && s.id != "" {
			s = cmp.Or(byID[s.id], s)
			byID[s.id] = s
		}
		if byFile[identity(file)] = s; s == nil {
			return
		}
		if s.files = append(s.files, file); s.format.Companions != nil {
			for _, companion := range s.format.Companions(file) {
				visit(companion)
			}
		}
	}
	for _, path := range paths {
		files, _ := expand(path) // as above
		for _, file := range files {
			visit(file)
		}
	}
	return byFile
}

// sniff returns nil unless r starts like a transcript.
func sniff(r io.Reader, formats []transcript.Format) *session {
	var s *session
	for line, err := range jsonl.LinesUpTo(io.LimitReader(r, sniffLimit), sniffLimit) {
		if s == nil {
			var own struct{ Events json.RawMessage }
			i := slices.IndexFunc(formats, func(f transcript.Format) bool { _, ok := f.Identify(line.Text); return ok })
			if err != nil || i < 0 || json.Unmarshal(line.Text, &own) != nil || own.Events != nil {
				return nil
			}
			s = &session{format: &formats[i]}
		}
		if s.id, _ = s.format.Identify(line.Text); s.id != "" {
			break
		}
	}
	return s
}

// read yields the session's faults and then its trace, the first time that it is called.
func (s *session) read(open func(string) (io.ReadCloser, error)) iter.Seq2[Trace, error] {
	return func(yield func(Trace, error) bool) {
		if s.done {
			return
		}
		s.done = true
		// The root agent's file goes first: a subagent's lies deeper, or is named later.
		slices.SortStableFunc(s.files, func(a, b string) int { return len(a) - len(b) })
		var files [][]transcript.Row
		for _, name := range s.files {
			rows, faults := s.readFile(name, open)
			for _, err := range faults {
				if !yield(Trace{}, err) {
					return
				}
			}
			files = append(files, rows)
		}
		t := Trace{ID: cmp.Or(s.id, s.files[0]), File: s.files[0], Line: 1}
		if t.Run.Workspace, t.Run.Events = transcript.Merge(files); len(t.Run.Events) > 0 {
			yield(t, nil)
		}
	}
}

func (s *session) readFile(name string, open func(string) (io.ReadCloser, error)) (rows []transcript.Row, faults []error) {
	const mostFaults = 100
	f, err := open(name)
	if err != nil {
		return nil, []error{pathError(name, err)}
	}
	defer f.Close()
	reader := s.format.NewReader()
	for line, err := range jsonl.Lines(f) {
		var row transcript.Row
		if err == nil {
			row, err = reader.Read(line.Text)
		}
		if err == nil && len(row.Events) > 0 {
			rows = append(rows, row)
		} else if err != nil && len(faults) < mostFaults {
			faults = append(faults, &Error{name, line.Number, err})
		}
	}
	if err := reader.Finish(); err != nil {
		faults = append(faults, &Error{File: name, Err: err})
	}
	return rows, faults
}
