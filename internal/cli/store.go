package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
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
