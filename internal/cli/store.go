package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// storeVariable keeps a database's password off the command line. It is not the
// flag's default, which --help would print.
const storeVariable = "CORDON_STORE"

// errNoLog says that this machine's store has not been made yet.
var errNoLog = errors.New("the log is empty: no hook has called yet")

// storeFlag is --store, which says which store to use.
type storeFlag struct{ value string }

func (s *storeFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.value, "store", "", "use the store at this postgres:// `URL` or path (default $"+storeVariable+", or else this user's)")
}

// named is empty unless the flag or the variable names a store.
// A remedy names its store without the password, which the variable then supplies.
func (s storeFlag) named() string {
	variable := os.Getenv(storeVariable)
	if store.IsURL(variable) && store.WithoutPassword(variable) == s.value {
		return variable
	}
	return cmp.Or(s.value, variable)
}

// isShared reports whether the store is any but the user's own.
func (s storeFlag) isShared(dirs config.Dirs) bool {
	path, _ := filepath.Abs(s.named())
	return s.named() != "" && safefile.Resolve(path) != safefile.Resolve(dirs.StoreFile())
}

// open calls how, unless the store is a file that does not exist.
func (s storeFlag) open(how func(location string) (*store.Store, error)) (*store.Store, error) {
	location, missing := s.named(), errors.New("the store is neither a postgres:// URL nor a file that exists") // it may hold a password
	if location == "" {
		dirs, err := config.Locate()
		if err != nil {
			return nil, err
		}
		location, missing = dirs.StoreFile(), errNoLog
	}
	if !store.IsURL(location) {
		if _, err := os.Stat(location); errors.Is(err, fs.ErrNotExist) {
			return nil, missing
		}
	}
	return how(location)
}

// read calls use with the store. If there is none yet, it says so instead.
func (s storeFlag) read(cmd *cobra.Command, use func(*store.Store) error) error {
	s.noteServer(cmd)
	db, err := s.open(store.OpenReadOnly)
	if err == errNoLog {
		fmt.Fprintln(cmd.ErrOrStderr(), emptyLog)
		return nil
	} else if err != nil {
		return err
	}
	defer db.Close()
	return use(db)
}

// create opens the store for writing, and makes it if need be.
func (s storeFlag) create(dirs config.Dirs) (*store.Store, error) {
	if s.isShared(dirs) {
		return store.Open(s.named())
	}
	if err := dirs.MakeState(); err != nil {
		return nil, err
	}
	return store.Open(dirs.StoreFile())
}

// edit is create, but makes only the user's own store: any other that is missing
// is a slip, and would look like a quiet day.
func (s storeFlag) edit(dirs config.Dirs) (*store.Store, error) {
	if s.isShared(dirs) {
		reader, err := s.open(store.OpenReadOnly)
		if err != nil {
			return nil, err
		}
		reader.Close()
	}
	return s.create(dirs)
}

// grants returns those that the sessions of the store, open as db, follow.
func (s storeFlag) grants(dirs config.Dirs, db *store.Store) guard.Grants {
	if !s.isShared(dirs) {
		db = nil
	}
	return guard.Grants{Dirs: dirs, Shared: db}
}

// noteServer tells the user of a connected machine why their own store is so quiet.
func (s storeFlag) noteServer(cmd *cobra.Command) {
	dirs, err := config.Locate()
	if err != nil || s.named() != "" {
		return
	}
	if server, _ := dirs.Server(); server.URL != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "This machine's own store gets only the calls under \"cordon run\". Others are decided by %s: use its console, or name its store with --store.\n", printable.Line(server.URL))
	}
}
