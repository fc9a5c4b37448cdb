package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// linkPrograms adds to Bin those that are not there yet.
func (s Spec) linkPrograms() error {
	err := os.MkdirAll(s.Bin(), 0o755)
	for name, file := range s.Programs {
		if failed := os.Symlink(file, filepath.Join(s.Bin(), name)); !errors.Is(failed, os.ErrExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

// execute returns only if it fails.
func (s Spec) execute(args []string) error {
	err := syscall.Exec(filepath.Join(s.Bin(), Self), append([]string{Self}, args...), os.Environ())
	return fmt.Errorf("executing %s in the jail: %w", s.Programs[Self], err)
}
