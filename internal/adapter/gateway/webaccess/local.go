package webaccess

import (
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

var (
	nothing = pattern(`^$`)

	// ollama is the form of Ollama's own requests, as its package api defines them.
	ollama = &API{
		fields: []string{
			"messages", "prompt", "suffix", "system", "template", "context", "raw", "images", "format", "options", "truncate", "shift",
			"input", "dimensions", "name", "verbose",
		},
		inspect: clientTools, before: nothing,
	}
	// plainText continues or counts a text, as llama.cpp does. No call can come of it.
	plainText = &API{
		fields:  []string{"prompt", "suffix", "echo", "best_of", "n_predict", "n_keep", "n_probs", "grammar", "json_schema", "content", "add_special", "with_pieces"},
		inspect: clientTools,
	}

	// describesServer matches what Ollama, llama.cpp and LM Studio tell about themselves and their models.
	describesServer = pattern(`^/(|api/(tags|version|ps|v[01]/models)|health|props)$`)
)

// asksLocalServer reports whether r only reads the state of a server that the user runs. Such a server is
// on loopback or has no TLS.
func asksLocalServer(r *http.Request, below string) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead}, r.Method) && r.URL.RawQuery == "" &&
		(r.URL.Scheme == "http" || host.IsLoopback(r.URL.Hostname())) && describesServer().MatchString(below)
}
