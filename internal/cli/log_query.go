package cli

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard/store"
)

// logFilter is the flags that select a part of the log.
type logFilter struct {
	storeFlag
	store.Query
}

func (f *logFilter) register(cmd *cobra.Command) {
	f.storeFlag.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Session, "session", "", "only the sessions whose ID starts with `ID`")
	flags.StringVar(&f.Rule, "rule", "", "only what the rule `NAME` decided")
	flags.StringVar(&f.Tool, "tool", "", "only the tool `NAME`, as the agent spells it")
	flags.StringVar(&f.Client, "client", "", "only the sessions of the token `NAME`")
	flags.StringVar(&f.EndUser, "end-user", "", "only the records of the end user `ID`")
	flags.Func("workspace", "only the sessions in `FOLDER`", func(dir string) (err error) {
		dir, err = filepath.Abs(dir)
		f.Workspace = safefile.Resolve(dir) // as agents report it
		return err
	})
	flags.Func("since", "only from `TIME` on: an age such as 30m, 12h or 7d, or a date", setTime(&f.Since))
	flags.Func("until", "only before `TIME`", setTime(&f.Until))
}

func setTime(t *time.Time) func(string) error {
	return func(text string) (err error) {
		*t, err = parseTime(text, time.Now())
		return err
	}
}

// parseTime reads an age, or a date with or without a time. It is local unless it says otherwise.
func parseTime(text string, now time.Time) (time.Time, error) {
	for suffix, days := range map[string]int{"d": 1, "w": 7} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			if n, err := strconv.ParseUint(number, 10, 16); err == nil && int(n)*days < 100*365 {
				return now.AddDate(0, 0, -int(n)*days), nil
			}
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 && text != "0" {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil && 1970 <= t.Year() && t.Year() < 2200 {
			return t, nil
		}
	}
	return time.Time{}, errors.New(`give an age such as 30m, 12h or 7d, or a date such as 2026-03-31 or "2026-03-31 14:00"`)
}
