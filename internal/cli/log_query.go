package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/safefile"
	"github.com/cordon/cordon/internal/store"
)

// errNoLog says that this machine's store has not been made yet.
var errNoLog = errors.New("the log is empty: no hook has called yet")

// logSource is the flag that says which store to use.
type logSource struct{ location string }

func (s *logSource) register(cmd *cobra.Command) { storeFlag(cmd, &s.location) }

// open calls how, unless the store is a file that does not exist.
func (s logSource) open(how func(location string) (*store.Store, error)) (*store.Store, error) {
	location := cmp.Or(s.location, os.Getenv(storeVariable))
	if store.IsURL(location) {
		return how(location)
	}
	given := location != ""
	if !given {
		dirs, err := config.Locate()
		if err != nil {
			return nil, err
		}
		location = dirs.StoreFile()
	}
	if _, err := os.Stat(location); errors.Is(err, fs.ErrNotExist) && given {
		return nil, errors.New("the store is neither a postgres:// URL nor a file that exists") // it may hold a password
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoLog
	}
	return how(location)
}

// logFilter is the flags that select a part of the log.
type logFilter struct {
	logSource
	store.Query
}

func (f *logFilter) register(cmd *cobra.Command) {
	f.logSource.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Session, "session", "", "only the sessions whose ID starts with `ID`")
	flags.StringVar(&f.Rule, "rule", "", "only what the rule `NAME` decided")
	flags.StringVar(&f.Tool, "tool", "", "only the tool `NAME`, as the agent spells it")
	flags.StringVar(&f.Client, "client", "", "only the sessions of the token `NAME`")
	flags.Func("workspace", "only the sessions in `FOLDER`", func(dir string) (err error) {
		dir, err = filepath.Abs(dir)
		f.Workspace = safefile.Resolve(dir) // as agents report it
		return err
	})
	flags.Func("since", "only from `TIME` on: an age such as 30m, 12h or 7d, or a date", setTime(&f.Since))
	flags.Func("until", "only before `TIME`", setTime(&f.Until))
}

// read calls use with the store. If there is none yet, it says so instead.
func (s logSource) read(cmd *cobra.Command, use func(*store.Store) error) error {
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
