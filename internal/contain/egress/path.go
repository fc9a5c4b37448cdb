package egress

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
)

func addressOf(u *url.URL) (host.Address, error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return host.Address{}, errors.New("a proxy request needs a whole http or https URL")
	}
	a, err := host.Parse(u.Host)
	if a.Port == 0 {
		a.Port = defaultPort(u.Scheme)
	}
	return a, err
}

func defaultPort(scheme string) int {
	if scheme == "https" {
		return 443
	}
	return 80
}

// authorityOf formats an address for a URL or a Host header.
func authorityOf(scheme string, to host.Address) string {
	if to.Port == defaultPort(scheme) {
		return to.String()[:strings.LastIndexByte(to.String(), ':')]
	}
	return to.String()
}

// normalise removes a path's empty and dot segments. It refuses a path that servers could read in
// different ways, such as one with an encoded dot segment.
func normalise(u *url.URL) error {
	escaped := u.EscapedPath()
	clean := path.Clean("/" + escaped)
	if strings.HasSuffix(escaped, "/") && clean != "/" {
		clean += "/"
	}
	decoded, err := url.PathUnescape(clean)
	if err != nil {
		return err
	}
	lower := strings.ToLower(decoded)
	ambiguous := strings.ContainsFunc(decoded, func(r rune) bool { return r < ' ' || r == 0x7f || r == '\\' || r == '\ufffd' }) ||
		slices.ContainsFunc([]string{"%2e", "%2f", "%5c", "%25"}, func(twice string) bool { return strings.Contains(lower, twice) })
	for segment := range strings.SplitSeq(decoded, "/") {
		name, _, _ := strings.Cut(segment, ";")
		ambiguous = ambiguous || strings.HasPrefix(name, ".") && strings.Trim(name, ". ") == "" && !strings.HasPrefix(name, "...")
	}
	if ambiguous {
		return errors.New("servers would disagree about what this path means")
	}
	u.Path, u.RawPath = decoded, clean
	return nil
}

// MatchPath reports whether a normalised URL's path matches a pattern, as in
// Rule.Paths. Servers differ on whether %2F ends a segment: both readings must match.
func MatchPath(pattern string, u *url.URL) bool {
	want := strings.Split(strings.TrimPrefix(pattern, "/"), "/")
	literal := strings.Split(strings.TrimPrefix(u.EscapedPath(), "/"), "/")
	for i, segment := range literal {
		literal[i], _ = url.PathUnescape(segment)
	}
	matches := func(segments []string) bool {
		return glob(want, segments, "**", func(p, s string) bool {
			return glob([]byte(p), []byte(s), '*', func(a, b byte) bool { return a == b })
		})
	}
	return matches(literal) && matches(strings.Split(strings.TrimPrefix(u.Path, "/"), "/"))
}

// glob matches a sequence in which star stands for any run of elements. It backtracks only to the
// latest star, so no input makes it slow.
func glob[T comparable](pattern, input []T, star T, match func(p, in T) bool) bool {
	p, in, afterStar, resume := 0, 0, -1, 0
	for in < len(input) {
		switch {
		case p < len(pattern) && pattern[p] == star:
			p++
			afterStar, resume = p, in
		case p < len(pattern) && match(pattern[p], input[in]):
			p, in = p+1, in+1
		case afterStar >= 0:
			resume++
			p, in = afterStar, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(t T) bool { return t != star })
}

func (rule Rule) isLimited() bool { return len(rule.Methods)+len(rule.Paths) > 0 }

func (rule Rule) permits(method string, u *url.URL) bool {
	return (len(rule.Methods) == 0 || slices.ContainsFunc(rule.Methods, func(m string) bool { return strings.ToUpper(m) == method })) &&
		(len(rule.Paths) == 0 || slices.ContainsFunc(rule.Paths, func(pattern string) bool { return MatchPath(pattern, u) }))
}
