package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/guard/store"
)

func newLogVerifyCommand() *cobra.Command {
	var (
		source storeFlag
		noted  string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record was changed, removed or added",
		Long: `Follows the log's hash chain and prints its head. Whoever can write to the store
can also compute the chain anew: to catch that, keep the head somewhere else and
give it as --head the next time.

Exit status: 0 if the chain is whole, 1 if it is broken, 2 if it cannot be read.`,
		Example: `  cordon log verify
  cordon log verify --head "$(cat /mnt/safe/cordon-head)"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if noted == "" && cmd.Flags().Changed("head") {
				return errors.New("--head is empty")
			}
			var v store.Verification
			db, err := source.open(store.OpenReadOnly)
			switch {
			case err == nil:
				defer db.Close()
				v, err = db.Verify(cmd.Context(), noted)
			case err == errNoLog && noted != "":
				v.Faults, err = []store.Fault{{Problem: "the log is gone"}}, nil
			case err == errNoLog:
				err = nil
			}
			if err == nil {
				err = writeVerification(cmd.OutOrStdout(), v, asJSON)
			}
			if err == nil && len(v.Faults) > 0 {
				return exitStatus(1)
			}
			return err
		},
	}
	source.register(cmd)
	cmd.Flags().StringVar(&noted, "head", "", "also check that the record with this `HASH` is still in the chain")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	return cmd
}

func writeVerification(w io.Writer, v store.Verification, asJSON bool) error {
	type fault struct {
		ID      int64  `json:"id,omitempty"`
		Problem string `json:"problem"`
	}
	var (
		faults []fault
		text   strings.Builder
	)
	for _, f := range v.Faults {
		faults = append(faults, fault(f))
		fmt.Fprintln(&text, "  "+f.Problem)
	}
	switch {
	case asJSON:
		return writeJSONLine(w, struct {
			Whole   bool    `json:"whole"`
			Checked int64   `json:"checked"`
			Kept    int64   `json:"unchecked"`
			Erased  int64   `json:"erased,omitempty"`
			Head    string  `json:"head,omitempty"`
			Faults  []fault `json:"faults,omitempty"`
		}{len(faults) == 0, v.Checked, v.Kept, v.Erased, v.Head, faults})
	case len(faults) > 0:
		_, err := fmt.Fprintf(w, "The chain is BROKEN:\n%s", &text)
		return err
	case v.Checked == 0:
		fmt.Fprintln(&text, "The chain has no records.")
	default:
		fmt.Fprintf(&text, "The chain is whole: %s, %d to %d.\nHead: %s\n", counted(int(v.Checked), "record"), v.First, v.Last, v.Head)
	}
	if v.Erased > 0 {
		fmt.Fprintf(&text, "Erased: %s. \"cordon log --outcome erased\" says when and by whom.\n", counted(int(v.Erased), "record"))
	}
	if v.Kept > 0 {
		fmt.Fprintf(&text, "Not checked: %s from before the last pruning, kept for sessions in use.\n", counted(int(v.Kept), "record"))
	}
	_, err := io.WriteString(w, text.String())
	return err
}
