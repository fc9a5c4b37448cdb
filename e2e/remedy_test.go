//go:build e2e && linux

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// Claude Code passes on nothing of a refused CONNECT, so the model must hear of it from the hook.
func TestABlockedWebFetchTellsTheModelItsRemedy(t *testing.T) {
	m := newMachine(t)
	var dialled atomic.Bool
	site := httptest.NewUnstartedServer(nil)
	site.Config.ConnState = func(net.Conn, http.ConnState) { dialled.Store(true) }
	site.Start() // without TLS: only the connection counts
	t.Cleanup(site.Close)
	m.write(m.cordonHome+"/cordon.yaml", "sandbox: {resolve: [{host: "+strangeHost+", address: 127.0.0.1}]}\n")
	address := strings.Replace(site.URL, "http://127.0.0.1", "https://"+strangeHost, 1) + "/guide"
	remedy := regexp.MustCompile("sandbox blocked " + strangeHost + "[^`]*`cordon (allow [^`]*)`. The reason: the host is not on the allowlist")
	first, second := "Read "+address+" for me.", "Try "+address+" again."
	fetch := mockmodel.Use(mockmodel.Tool("WebFetch", mockmodel.Args{"url": address, "prompt": "Summarise."}))
	m.script(script(first, fetch), script(second, fetch))
	told := func(prompt string) (heard string) {
		before := len(m.model.Requests())
		m.contain(claudeCode, nil, claudeCode.args(prompt)...)
		for _, req := range m.model.Requests()[before:] {
			heard += string(req.Body)
		}
		return heard
	}

	found := remedy.FindStringSubmatch(told(first))
	if found == nil || dialled.Load() {
		t.Fatalf("the model was told only: %s", m.told(address))
	}
	m.run("cordon", strings.Fields(found[1])...)
	if remedy.MatchString(told(second)) || !dialled.Load() {
		t.Error("the fetch is still blocked")
	}
}
