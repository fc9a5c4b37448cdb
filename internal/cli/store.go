package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/daemon"
	"github.com/cordon/cordon/internal/pin"
	"github.com/cordon/cordon/internal/store"
)

// storeVariable keeps a database's password off the command line. It is not the
// flag's default, which --help would print.
const storeVariable = "CORDON_STORE"

func storeFlag(cmd *cobra.Command, location *string) {
	cmd.Flags().StringVar(location, "store", "", "use the store at this postgres:// `URL` or path (default $"+storeVariable+", or else this user's)")
}

// openStore opens what storeFlag named, for writing. Only the user's own store is
// created: any other that is missing is a slip, and would look like a quiet day.
func openStore(dirs config.Dirs, location string) (*store.Store, error) {
	if location = cmp.Or(location, os.Getenv(storeVariable)); location == "" {
		if err := dirs.MakeState(); err != nil {
			return nil, err
		}
		return store.Open(dirs.StoreFile())
	}
	reader, err := store.OpenReadOnly(location)
	if err != nil {
		return nil, err
	}
	reader.Close()
	return store.Open(location)
}

// allowedEditor writes where the sessions of db, which storeFlag named, will look.
func allowedEditor(dirs config.Dirs, db *store.Store, location string) pin.EditAllowed {
	return func(ctx context.Context, edit func(*config.Allowed) error) error {
		if isShared(dirs, cmp.Or(location, os.Getenv(storeVariable))) {
			return daemon.EditSharedAllowed(ctx, db, edit)
		}
		return dirs.EditAllowed(edit)
	}
}
