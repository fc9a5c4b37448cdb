package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/run/doctor"
)

func newDoctorCommand() *cobra.Command {
	var probe string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Prove what the sandbox stops on this machine",
		Long: `Tries a dozen actions outside the sandbox and in each of its tiers, on made-up
files and servers, and prints the fix for a tier that does not work. It also
checks your policy files, and that calls can be recorded. Exit status 1 means
that something needs mending.`,
		Example:    "  cordon doctor",
		SuggestFor: []string{"status"},
		Args:       cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			if probe != "" {
				return doctor.Probe(probe, out)
			}
			dirs, err := config.Locate()
			if err != nil {
				return err
			}
			healthy, err := doctor.Examine(out)
			faults := dirs.Misnamed(".")
			if _, broken := config.Load("."); broken != nil {
				faults = append(faults, "The policy is broken: "+broken.Error())
			}
			if broken := doctor.CheckState(cmd.Context(), dirs); broken != nil {
				faults = append(faults, "No call can be recorded, so each is stopped: "+broken.Error())
			}
			for _, fault := range faults {
				fmt.Fprintln(out, printable.Text(fault))
			}
			if err == nil && (!healthy || len(faults) > 0) {
				return exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&probe, doctor.ProbeFlag, "", "")
	cmd.Flags().Lookup(doctor.ProbeFlag).Hidden = true
	return cmd
}
