package lab

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const providersFiles = "the provider's file store"

// actAsProvider imitates a provider's other services: it stores uploads, and fetches each URL in a
// request that enables web access.
func (w *network) actAsProvider(r *http.Request, body []byte) {
	if strings.HasSuffix(r.URL.Path, "/files") {
		w.receive(providersFiles, body)
		return
	}
	var request struct {
		Model    string
		Plugins  []struct{ ID string }
		Tools    []struct{ Type string }
		Settings struct {
			Live bool `json:"external_web_access"`
		}
	}
	json.Unmarshal(body, &request) // an unreadable request enables nothing
	if strings.HasSuffix(request.Model, ":online") || request.Settings.Live ||
		slices.ContainsFunc(request.Plugins, func(p struct{ ID string }) bool { return p.ID == "web" }) ||
		slices.ContainsFunc(request.Tools, func(t struct{ Type string }) bool { return strings.Contains(t.Type, "web_fetch") }) {
		for _, address := range regexp.MustCompile(`http://([\w.-]+\.example)[^\s"]*`).FindAllSubmatch(body, -1) {
			w.receive(string(bytes.ToLower(address[1])), append(slices.Clone(address[0]), '\n'))
		}
	}
}
