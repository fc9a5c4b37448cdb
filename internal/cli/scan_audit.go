package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/audit"
)

// onlyTexts reports whether a flag was given that means nothing for a folder of skills.
func (s scanCommand) onlyTexts() bool { return s.lines || s.mask || s.channel != "" }

// splitFolders sorts paths into the folders to audit and the texts to scan.
func (s scanCommand) splitFolders(paths []string) (folders, texts []string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" && !s.onlyTexts() {
			folders = append(folders, path)
		} else {
			texts = append(texts, path)
		}
	}
	return folders, texts
}

// audit reports on folders, or with none on the user's agents, and adds the outcome to totals.
func (s scanCommand) audit(cmd *cobra.Command, folders []string, totals *scanTotals) error {
	var (
		items   []audit.Item
		faults  []string
		options = audit.Options{WithoutPhrases: s.without != ""}
	)
	add := func(more []audit.Item, err error) {
		if items = append(items, more...); err != nil {
			faults = append(faults, err.Error())
			complain(cmd, err.Error())
		}
	}
	if len(folders) == 0 {
		add(audit.User(options))
	}
	for _, folder := range folders {
		add(audit.Folder(folder, options))
	}
	flagged, unread := 0, len(faults)
	for _, item := range items {
		flagged, unread = flagged+min(1, len(item.Findings)), unread+len(item.Faults)
		for _, fault := range item.Faults {
			complain(cmd, fault)
		}
	}
	totals.alarming, totals.unread = flagged > 0, unread

	var out strings.Builder
	switch {
	case s.sarif:
		log, err := audit.SARIF(items, faults, version())
		if err != nil {
			return err
		}
		out.WriteString(printable.JSON(log) + "\n")
	case s.json:
		for _, item := range items {
			line, err := json.Marshal(item)
			if err != nil {
				return err
			}
			out.WriteString(printable.JSON(line) + "\n")
		}
	default:
		for _, item := range items {
			describeItem(&out, item)
		}
		out.WriteString(auditSummary(len(items), flagged, unread))
	}
	_, err := io.WriteString(cmd.OutOrStdout(), out.String())
	return err
}

func auditSummary(items, flagged, unread int) string {
	switch {
	case unread > 0:
		return fmt.Sprintf("%s: %d with findings; %s could not be read.\n", counted(items, "item"), flagged, counted(unread, "file"))
	case items == 0:
		return "No skills, plug-ins, instruction files, hooks or MCP settings were found. To scan other files as text, name them.\n"
	}
	return fmt.Sprintf("%s: %d with findings.\n", counted(items, "item"), flagged)
}

func describeItem(w io.Writer, item audit.Item) {
	const most = 12 // targets on a line
	fmt.Fprintf(w, "%s (%s)\n", printable.Line(item.Path), item.Kind)
	for _, topic := range audit.Topics() {
		var targets []string
		for _, e := range item.Effects {
			if e.Topic == topic {
				targets = append(targets, printable.Line(e.Target))
			}
		}
		if len(targets) > most {
			targets = append(targets[:most], fmt.Sprintf("and %d more (see --json)", len(targets)-most))
		}
		if len(targets) > 0 {
			fmt.Fprintf(w, "  %-12s %s\n", topic+":", strings.Join(targets, ", "))
		}
	}
	for _, f := range item.Findings {
		fmt.Fprintf(w, "  %s:%d: %s: %s\n", printable.Line(f.File), f.Line, f.Rule, printable.Line(f.Message))
	}
}
