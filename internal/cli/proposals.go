package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/record"
)

func newProposalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proposals [PATH...]",
		Short: "Read, accept or drop a run's changes to protected files",
		Long: `A run cannot put new content in a file that your editor, agent or git would obey.
Cordon keeps that content as a proposal, and this prints each as a diff. A PATH,
which may be a folder, picks some of them.`,
		Example: `  cordon proposals                        # read them
  cordon proposals accept .vscode         # write those in one folder
  cordon proposals drop                   # forget them all`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			return eachProposal(cmd.OutOrStdout(), args, false, (*proposals).print)
		},
	}
	var force bool
	accept := &cobra.Command{
		Use:     "accept [PATH...]",
		Short:   "Write the proposals to their files",
		Long:    `Writes the proposals to their files. From then on, runs may check that content out.`,
		Example: `  cordon proposals accept .vscode/settings.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return eachProposal(cmd.OutOrStdout(), args, true, func(s *proposals, p proposal.Proposal) error { return s.accept(p, force) })
		},
	}
	accept.Flags().BoolVar(&force, "force", false, "overwrite a file that has changed since")
	cmd.AddCommand(accept, &cobra.Command{
		Use:     "drop [PATH...]",
		Short:   "Forget the proposals",
		Long:    `Forgets the proposals, and leaves their files as they are.`,
		Example: `  cordon proposals drop .mcp.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return eachProposal(cmd.OutOrStdout(), args, true, (*proposals).drop)
		},
	})
	return cmd
}

// proposals are those of the workspace around the current folder.
type proposals struct {
	out            io.Writer
	dirs           config.Dirs
	dir, workspace string
	store          proposal.Store
}

// findProposals goes up to the nearest folder that has any. Without one, store is empty.
func findProposals(out io.Writer) (s *proposals, err error) {
	s = &proposals{out: out}
	if s.dirs, err = config.Locate(); err != nil {
		return nil, err
	}
	if s.dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	s.dir = safefile.Resolve(s.dir)
	for dir := s.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		store := record.Proposals(s.dirs, dir)
		if all, err := store.List(); err != nil || len(all) > 0 {
			s.workspace, s.store = dir, store
			break
		}
	}
	return s, nil
}

func eachProposal(out io.Writer, paths []string, changes bool, do func(*proposals, proposal.Proposal) error) error {
	s, err := findProposals(out)
	if err != nil {
		return err
	} else if s.store == "" && len(paths) == 0 {
		fmt.Fprintln(out, "No proposals.")
		return nil
	}
	if changes && s.store != "" {
		release, err := s.store.Reserve()
		if err != nil {
			return err
		}
		defer release()
	}
	picked, err := s.pick(paths)
	if err != nil {
		return err
	}
	// Deletions come first, since they may clear the way for the rest.
	slices.SortStableFunc(picked, func(a, b proposal.Proposal) int { return int(min(a.Kind, history.File) - min(b.Kind, history.File)) })
	var errs []error
	for _, p := range picked {
		if err := do(s, p); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name(p), err))
		}
	}
	return errors.Join(errs...)
}

func (s *proposals) pick(paths []string) (picked []proposal.Proposal, err error) {
	all, err := s.store.List()
	if err != nil || len(paths) == 0 {
		return all, err
	}
	isIn := func(p proposal.Proposal, path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.dir, path)
		}
		return safefile.Within(p.Path, path)
	}
	for _, path := range paths {
		if !slices.ContainsFunc(all, func(p proposal.Proposal) bool { return isIn(p, path) }) {
			return nil, fmt.Errorf(`there is no proposal for %s (see "cordon proposals")`, path)
		}
	}
	return slices.DeleteFunc(all, func(p proposal.Proposal) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return isIn(p, path) })
	}), nil
}

func (s *proposals) name(p proposal.Proposal) string {
	rel, _ := filepath.Rel(s.dir, p.Path) // both are absolute
	return printable.Line(rel)
}

func (s *proposals) print(p proposal.Proposal) error {
	fmt.Fprintf(s.out, "%s: %s\n", s.name(p), printable.Line(p.Describe()))
	review := record.NewReview(p)
	for _, note := range review.Notes() {
		fmt.Fprintln(s.out, " ", printable.Line(note))
	}
	if lines := record.Hunks(review.Current.Content, p.Content); len(lines) > 0 {
		fmt.Fprintln(s.out, "--- now\n+++ proposed\n"+strings.ReplaceAll(strings.Join(lines, "\n"), "\t", "    "))
	}
	return nil
}

func (s *proposals) accept(p proposal.Proposal, force bool) error {
	if err := s.store.Accept(p, s.workspace, s.dirs.State, force); errors.Is(err, proposal.ErrChanged) {
		return fmt.Errorf("%w; to overwrite it, add --force", err)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(s.out, "Accepted", s.name(p))
	return nil
}

func (s *proposals) drop(p proposal.Proposal) error {
	if err := s.store.Drop(p); err != nil {
		return err
	}
	fmt.Fprintln(s.out, "Dropped", s.name(p))
	if p.CheckedOut && p.Kind != history.Absent {
		fmt.Fprintf(s.out, "  Git overlooks the difference until it next checks this file out. To see it as your change: git update-index --no-assume-unchanged %s\n", printable.ShellWord(s.name(p)))
	}
	return nil
}
