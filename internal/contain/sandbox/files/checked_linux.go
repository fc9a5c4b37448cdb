package files

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// stageChecked answers an open of one of git's own files whose content the rules check. It must be
// written whole, not edited.
func (b *Broker) stageChecked(p *dirEntry, o *openCall, refusal error) error {
	isNew := o.has(unix.O_EXCL) || b.rules.Replaceable(p.path) && (!p.exists || o.has(unix.O_TRUNC))
	if !isNew {
		return refusal
	}
	return b.stage(p, o, &stagedFile{
		commit:  func(p *dirEntry, content []byte, n fileMode, _ bool) error { return b.installChecked(p, content, n, 0) },
		refusal: &rules.Refusal{Path: p.path, Why: "cannot be written by a shell's redirection, which would not learn of a refusal"},
	}, nil)
}

// renameChecked emulates renaming src to a checked file.
func (b *Broker) renameChecked(src, dst *dirEntry, flags uint) error {
	return b.renameByCopy(src, func(v history.Version) error { return b.installChecked(dst, v.Content, modeOf(&src.stat), flags) })
}

func (b *Broker) maskedAt(abs string) MaskedConfig {
	if b.masked == nil {
		return nil
	}
	return b.masked(abs)
}

// renameMasked is renameChecked for a config that a mount hides. A rename would take the mount away.
func (b *Broker) renameMasked(src *dirEntry, dst string, store MaskedConfig) error {
	if !src.exists {
		return unix.ENOENT
	} else if !src.kind().IsRegular() || !b.rules.Checked(dst) {
		return &rules.Refusal{Path: dst, Why: "a hidden secret file"}
	}
	defer b.rules.Watch(dst)
	return b.renameByCopy(src, func(v history.Version) error {
		err := store(v.Content, func(real []byte) error { return b.rules.Accept(dst, real) })
		if _, explained := err.(*rules.Refusal); err != nil && !explained {
			return &rules.Refusal{Path: dst, Why: err.Error()}
		}
		return err
	})
}

// renameByCopy has install put the bytes of src into a new file, since the
// caller may still hold src open, and then removes src.
func (b *Broker) renameByCopy(src *dirEntry, install func(history.Version) error) error {
	if err := b.rules.Modify(src.path); err != nil {
		return err
	}
	if err := b.rules.Remove(src.path); err != nil {
		return err
	}
	v, err := src.version()
	if err != nil {
		return err
	}
	if err := install(v); err != nil {
		return err
	}
	return unix.Unlinkat(src.dir, src.name, 0)
}

func (b *Broker) installChecked(p *dirEntry, content []byte, n fileMode, flags uint) error {
	if err := b.rules.Accept(p.path, content); err != nil {
		return err
	}
	defer b.wrote(p.path)
	defer b.rules.Watch(p.path) // so that this change does not trigger a new survey
	return p.install(n, flags, writing(content))
}
