package effect

import (
	"slices"
	"strings"
)

// This file tells an address that is only data from one that may be contacted.

// usesNetwork reports whether code has a mark of the network, other than a list called "requests" or a look at its own name.
func (s *source) usesNetwork() bool {
	bare := s.bare
	for _, method := range strings.Fields("append extend insert pop remove clear copy sort add items keys values") {
		bare = strings.ReplaceAll(bare, "requests."+method+"(", "")
	}
	if strings.Count(bare, "socket") == strings.Count(bare, "import socket\n")+strings.Count(bare, "import socket;")+strings.Count(bare, "socket.gethostname(") {
		bare = strings.ReplaceAll(bare, "socket", "")
	}
	return containsAny(bare, networkMarks...)
}

// isOnlyShown reports whether a string is printed, raised or compared, so that no later code gets it.
func (l literal) isOnlyShown() bool {
	lead := strings.TrimSuffix(strings.TrimSpace(l.lead), "f")
	endsIn := func(suffix string) bool { return strings.HasSuffix(lead, suffix) }
	return slices.ContainsFunc([]string{"print(", "console.log(", "console.error(", ".info(", ".debug(", ".warning(", "error(", ".startswith(", ".endswith(",
		".includes(", ".tobe(", ".toequal(", "==", "!=", "help="}, endsIn)
}

// labelFlag reports whether a flag's value is text to show or to put in what a program builds.
func labelFlag(flag string) bool {
	name := strings.ToLower(strings.ReplaceAll(flag, "-", ""))
	return strings.HasPrefix(flag, "--") && oneOf(name, "message", "text", "title", "description", "comment", "note", "label", "homepage", "withbugurl", "publicurl", "siteurl") ||
		flag == "--baseURL" // of a site that is built; "--base-url" is a client's server
}

// namesNoHost reports whether an address is of a scheme without hosts, as "about:blank" is.
func namesNoHost(address string) bool {
	scheme, rest, ok := strings.Cut(strings.ToLower(address), ":")
	port := rest[:strings.IndexAny(rest+"/", "/?#")]
	return ok && strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz") == "" && scheme != "" && !isURL(scheme+"://host") &&
		!containsAny(rest, "@", "//", `\`) && strings.Trim(port, "0123456789 \t\r\n") != ""
}
