package gitsettings

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// fromEnvironment reads GIT_CONFIG_COUNT and its pairs, and then what "git -c"
// leaves in GIT_CONFIG_PARAMETERS.
func fromEnvironment(env []string) (entries []gitconfig.Entry, err error) {
	count, err := strconv.Atoi(cmp.Or(environ.Get(env, "GIT_CONFIG_COUNT"), "0"))
	if err != nil {
		return nil, errors.New("GIT_CONFIG_COUNT is not a number")
	}
	for i := range count {
		n := strconv.Itoa(i)
		e, ok := entryFor(environ.Get(env, "GIT_CONFIG_KEY_"+n))
		if !ok {
			return entries, errors.New("GIT_CONFIG_KEY_" + n + " is not a key")
		}
		e.Value = environ.Get(env, "GIT_CONFIG_VALUE_"+n)
		entries = append(entries, e)
	}
	for rest := strings.TrimSpace(environ.Get(env, "GIT_CONFIG_PARAMETERS")); rest != ""; rest = strings.TrimSpace(rest) {
		var key, value string
		var hasValue bool
		key, rest, _ = unquote(rest)
		if after, ok := strings.CutPrefix(rest, "="); ok {
			value, rest, hasValue = unquote(after)
		} else { // as git wrote it before 2.31
			key, value, hasValue = strings.Cut(key, "=")
		}
		e, ok := entryFor(key)
		if !ok {
			return entries, errors.New("GIT_CONFIG_PARAMETERS is not a list of quoted settings")
		}
		e.Value, e.Bare = value, !hasValue
		entries = append(entries, e)
	}
	return entries, nil
}

// unquote reads a word in single quotes, in which '\x' stands for x.
func unquote(text string) (word, rest string, ok bool) {
	for rest = text; strings.HasPrefix(rest, "'"); rest = rest[2:] {
		var part string
		if part, rest, ok = strings.Cut(rest[1:], "'"); !ok {
			break
		}
		if word += part; len(rest) < 3 || rest[0] != '\\' {
			return word, rest, true
		}
		word += rest[1:2]
	}
	return "", text, false
}

func entryFor(key string) (gitconfig.Entry, bool) {
	first, last := strings.Index(key, "."), strings.LastIndex(key, ".")
	if first <= 0 || last == len(key)-1 {
		return gitconfig.Entry{}, false
	}
	e := gitconfig.Entry{Section: strings.ToLower(key[:first]), Name: strings.ToLower(key[last+1:])}
	if first < last {
		e.Subsection = key[first+1 : last]
	}
	again, err := gitconfig.Parse([]byte(Format(e)))
	return e, err == nil && len(again) == 1 && again[0] == e
}
