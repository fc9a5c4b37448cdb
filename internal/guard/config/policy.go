package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// WorkspaceFileName is the name of a workspace's policy file.
const WorkspaceFileName = ".cordon.yaml"

// MaxWorkspaceFile is the size of the largest policy file of a workspace, in bytes.
const MaxWorkspaceFile = 256 << 10

const maxUserFile = 16 << 20

// File is a policy file as it was read. Equal Files make equal policies.
type File struct {
	Path, Content string
	// Trusted is false for a workspace's file until the user trusts this content.
	Trusted bool
}

// Load returns the policy in force in workspace, or in none if that is empty.
func Load(workspace string) (*cordon.Policy, error) {
	dirs, err := Locate()
	if err != nil {
		return nil, err
	}
	files, err := dirs.Files(workspace)
	if err != nil {
		return nil, err
	}
	return Build(files)
}

// Files reads the policy files that exist, in the order in which they apply.
func (d Dirs) Files(workspace string) ([]File, error) {
	var files []File
	if d.BasePolicy != "" {
		files = append(files, File{Path: "Cordon's own additions", Content: d.BasePolicy, Trusted: true})
	}
	if d.AgentPolicy != "" {
		files = append(files, File{Path: "the agent profile", Content: d.AgentPolicy, Trusted: true})
	}
	own := []string{d.UserFile(), d.AllowedFile()}
	if workspace != "" && d.State != "" {
		own = append(own, d.AllowedIn(workspace))
	}
	if d.Run != "" {
		own = append(own, d.AllowedFor(d.Run))
	}
	for _, path := range own {
		content, err := readUserFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		files = append(files, File{Path: path, Content: string(content), Trusted: true})
	}
	if d.NamedPolicy != "" {
		content, err := safefile.Read(d.NamedPolicy, maxUserFile)
		if err != nil {
			return nil, err
		}
		files = append(files, File{Path: d.NamedPolicy, Content: string(content), Trusted: true})
	}
	if workspace == "" {
		return files, nil
	}
	if d.WorkspacePolicy != "" {
		content, err := safefile.Read(d.WorkspacePolicy, MaxWorkspaceFile)
		return append(files, File{Path: d.WorkspacePolicy, Content: string(content), Trusted: true}), err
	}
	file, err := d.WorkspaceFile(workspace)
	if errors.Is(err, fs.ErrNotExist) {
		return files, nil
	} else if err != nil {
		return nil, err
	}
	return append(files, file), nil
}

// Misnamed warns of each file that is nearly named as a policy file, and so is not read.
func (d Dirs) Misnamed(workspace string) (warnings []string) {
	for _, meant := range []string{d.UserFile(), filepath.Join(workspace, WorkspaceFileName)} {
		for _, path := range []string{strings.TrimSuffix(meant, ".yaml") + ".yml", meant + ".txt"} {
			if _, err := os.Lstat(path); err == nil {
				warnings = append(warnings, fmt.Sprintf("%s is not read: name it %s", path, filepath.Base(meant)))
			}
		}
	}
	return warnings
}

// readUserFile does not take a broken link for a user who wants no rules.
func readUserFile(path string) ([]byte, error) {
	if _, err := os.Lstat(path); err != nil { // most users have no file, and this runs for every call
		return nil, err
	}
	content, err := safefile.Read(path, maxUserFile)
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("%s is a link to %s, which does not exist", path, target)
		}
	}
	return content, err
}

// ReadNamed reads a policy file that the command line names, which may be a pipe.
func ReadNamed(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return safefile.ReadAll(file, maxUserFile)
}

// Build applies files to the default policy.
func Build(files []File) (*cordon.Policy, error) { return apply(cordon.DefaultPolicy(), files) }

// Settings is Build for the parts of Cordon that read more of a policy than the
// firewall's API shows.
func Settings(files []File) (*policy.Policy, error) { return apply(policy.Default(), files) }

func apply[P interface {
	Extend(string, []byte) (P, error)
	Tighten(string, []byte) (P, error)
}](p P, files []File) (_ P, err error) {
	for _, f := range files {
		add := p.Tighten
		if f.Trusted {
			add = p.Extend
		}
		if p, err = add(f.Path, []byte(f.Content)); err != nil {
			break
		}
	}
	return p, err
}

// WorkspaceFile reads a workspace's policy file. A link is refused, because it
// could point at a private file that an error message would then quote.
func (d Dirs) WorkspaceFile(workspace string) (File, error) {
	path, err := filepath.Abs(filepath.Join(workspace, WorkspaceFileName))
	if err != nil {
		return File{}, err
	}
	content, err := safefile.ReadNoLink(path, MaxWorkspaceFile)
	if err != nil {
		return File{}, err
	}
	trusted, _ := safefile.Read(d.trustNote(path), 1<<10) // unreadable is untrusted
	return File{Path: path, Content: string(content), Trusted: string(trusted) == digest(content)}, nil
}

func (d Dirs) trustNote(path string) string { return d.NoteFile("trust", filepath.Dir(path)) }

// Trust lets exactly this content, in exactly this place, loosen the policy.
func (d Dirs) Trust(f File) error {
	if err := d.MakeState(); err != nil {
		return err
	}
	return safefile.Replace(d.trustNote(f.Path), []byte(digest([]byte(f.Content))))
}

// Distrust undoes Trust. It returns fs.ErrNotExist if there is nothing to undo.
func (d Dirs) Distrust(workspace string) error {
	path, err := filepath.Abs(filepath.Join(workspace, WorkspaceFileName))
	if err != nil {
		return err
	}
	return os.Remove(d.trustNote(path))
}
