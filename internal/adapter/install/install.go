// Package install adds Cordon's hooks to an agent's settings file and takes them
// out, leaving the rest of the file byte for byte.
package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard/config"
)

// Installer puts Cordon's hooks into one settings file and takes them out. It
// reads neither the policy nor the store, so it works when those are broken.
type Installer struct {
	Adapter hook.Adapter
	Dirs    config.Dirs
	Path    string // absolute
	DryRun  bool
}

// Change is what an Installer did, or would do.
type Change struct {
	Changed bool
	// Content is the file afterwards. It is nil if there is none.
	Content []byte
}

func (in Installer) isOurs(command string) bool { return hook.IsHook(in.Adapter, command) }

// Install adds the hooks for command, in place of any that Cordon added before.
func (in Installer) Install(command string) (Change, error) {
	before, settings, err := in.read()
	if err != nil {
		return Change{}, err
	}
	hooks := in.Adapter.Hooks(command)
	old := in.Dirs.Receipt(in.Path)
	receipt := old
	receipt.Path, receipt.Hooks = in.Path, map[string]json.RawMessage{}
	for _, h := range hooks {
		receipt.Hooks[h.Event] = h.Entry
	}
	complete := settings.Has(receipt.Hooks)
	removed := settings.remove(in.isOurs, old.Empty)
	change := Change{Content: before}
	if !complete || removed != len(hooks) {
		if removed == 0 {
			receipt.Created, receipt.Blank = missing(safefile.Resolve(in.Path)), nil
			if before != nil && isBlank(before) {
				receipt.Blank = new(string(before))
			}
		}
		if receipt.Empty, err = settings.add(hooks); err != nil {
			return Change{}, err
		}
		change = Change{Changed: true, Content: settings.Bytes()}
	}
	if in.DryRun {
		return change, nil
	}
	if err := in.commit(change, old, receipt); err != nil {
		return change, err
	}
	if t, ok := in.Adapter.(hook.Trusting); ok {
		return change, t.Trust(in.Path, change.Content)
	}
	return change, nil
}

// Uninstall removes the hooks. If nothing else has changed since Install, the
// file is again as it was, byte for byte.
func (in Installer) Uninstall() (Change, error) {
	before, settings, err := in.read()
	if err != nil {
		return Change{}, err
	}
	old := in.Dirs.Receipt(in.Path)
	change := Change{Content: before}
	if settings.remove(in.isOurs, old.Empty) > 0 {
		change = Change{Changed: true, Content: settings.Bytes()}
		if _, empty := spaceIfEmpty(&settings.root); empty && len(old.Created) > 0 {
			change.Content = nil
		} else if empty && old.Blank != nil {
			change.Content = []byte(*old.Blank)
		}
	}
	if in.DryRun {
		return change, nil
	}
	if t, ok := in.Adapter.(hook.Trusting); ok {
		err = t.Trust(in.Path, nil) // first, so that a folder made by Install can go
	}
	return change, errors.Join(err, in.commit(change, old, config.Receipt{}))
}

func (in Installer) read() (content []byte, settings *Settings, err error) {
	content, err = safefile.Read(in.Path, maxSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	_, comments := in.Adapter.(hook.Commented)
	settings, err = ParseSettings(in.Path, content, comments)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; the file was not changed", err)
	}
	return content, settings, nil
}

// commit changes the receipt first: a running agent's hook checks each change
// of the file against it, and so lets this one through.
func (in Installer) commit(change Change, old, next config.Receipt) error {
	if err := in.setReceipt(next); err != nil && next.Path != "" {
		return err
	}
	if !change.Changed {
		return nil
	}
	err := in.write(change.Content, old.Created)
	if err != nil {
		in.setReceipt(old)
	}
	return err
}

func (in Installer) setReceipt(r config.Receipt) error {
	if r.Path == "" {
		return in.Dirs.RemoveReceipt(in.Path)
	}
	return in.Dirs.SaveReceipt(r)
}

func (in Installer) write(content []byte, created []string) error {
	path := safefile.Resolve(in.Path)
	if content == nil {
		err := os.Remove(path)
		for _, dir := range created[1:] {
			os.Remove(dir) // fails, as it should, if the folder has been put to use
		}
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return safefile.Replace(path, content)
}

// missing lists path and those of its folders that do not exist.
func missing(path string) (paths []string) {
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		paths = append(paths, path)
	}
	return paths
}

// ReadSettings reads the settings file at path. A missing one is {}.
func ReadSettings(path string) (*Settings, error) {
	_, settings, err := Installer{Path: path}.read()
	return settings, err
}
