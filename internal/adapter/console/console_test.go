package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/bench"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/pin"
	"github.com/cordon/cordon/internal/guard/store"
)

// fixture is a console on a store of its own.
type fixture struct {
	testing.TB
	Options
	handler http.Handler
	token   string
}

func newFixture(tb testing.TB) *fixture {
	dir := tb.TempDir()
	return openFixture(tb, config.Dirs{Config: dir, State: dir})
}

func openFixture(tb testing.TB, dirs config.Dirs) *fixture {
	f := &fixture{TB: tb, Options: Options{Dirs: dirs, Scorecard: func() (json.RawMessage, error) {
		card, err := bench.BuiltIn()
		if err != nil {
			return nil, err
		}
		return json.Marshal(card)
	}, Hosts: []string{"cordon.example"}}}
	var err error
	f.Store, err = store.Open(dirs.StoreFile())
	f.must(err)
	tb.Cleanup(func() { f.Store.Close() })
	f.Exemptions = func(*store.Store) pin.Exemptions { return guard.Exemptions{Grants: guard.Grants{Dirs: dirs}} }
	f.token, f.Authorize = NewToken("alex")
	f.handler = New(f.Options)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// send makes a request with the token. Each header is "Name: value", and replaces the usual one.
func (f *fixture) send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "http://127.0.0.1:7780"+Path+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+f.token)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	return w
}

func get[Reply any](f *fixture, format string, args ...any) (reply Reply) {
	f.Helper()
	w := f.send("GET", "api/"+fmt.Sprintf(format, args...), "")
	if w.Code != http.StatusOK {
		f.Fatalf(format+": %d %s", append(args, w.Code, w.Body)...)
	}
	f.must(json.Unmarshal(w.Body.Bytes(), &reply))
	return reply
}

// play puts events through the real firewall and into the store.
func (f *fixture) play(options cordon.SessionOptions, events ...event.Event) {
	f.Helper()
	firewall, err := cordon.New(cordon.Options{Store: f.Store, Key: make([]byte, 32)})
	f.must(err)
	session := firewall.Session(options)
	for _, e := range events {
		_, err := session.Inspect(f.Context(), e)
		f.must(err)
	}
}

func (f *fixture) waitingCall(args string) (id string) {
	id, err := f.Store.AddApproval(f.Context(), store.Approval{
		Session: "one", Time: time.Now(), Expires: time.Now().Add(time.Hour),
		Event: event.Event{Kind: event.ToolCall, Tool: "Bash", Args: json.RawMessage(args)},
	})
	f.must(err)
	return id
}

func TestAccess(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		path    string
		headers []string
		want    int
	}{
		{"api/status", nil, 200},
		{"api/status", []string{"Authorization: "}, 401},
		{"api/status", []string{"Authorization: Bearer "}, 401},
		{"api/status", []string{"Authorization: Bearer " + f.token[1:]}, 401},
		{"api/status?token=" + f.token, []string{"Authorization: ", "Cookie: token=" + f.token}, 401},
		{"api/no-such-thing", []string{"Authorization: "}, 401},
		{"api/status", []string{"Host: localhost:7780"}, 200},
		{"api/status", []string{"Host: [::1]:7780"}, 200},
		{"api/status", []string{"Host: Cordon.example", "Origin: https://cordon.example"}, 200},
		{"api/status", []string{"Host: rebound.example:7780"}, 421},
		{"", []string{"Host: 127.0.0.1.rebound.example"}, 421},
		{"api/status", []string{"Origin: http://127.0.0.1:7780"}, 200},
		{"api/status", []string{"Origin: http://127.0.0.1:3000"}, 403},
		{"api/status", []string{"Origin: null"}, 403},
		{"api/status", []string{"Sec-Fetch-Site: same-site"}, 403},
		{"", []string{"Authorization: ", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 200},
		{"", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe"}, 403},
		{"app.js", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: script"}, 403},
	} {
		w := f.send("GET", c.path, "", c.headers...)
		if w.Code != c.want {
			t.Errorf("%s with %q: status %d, want %d", c.path, c.headers, w.Code, c.want)
		}
		if !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") || w.Header().Get("Set-Cookie") != "" {
			t.Errorf("%s with %q: headers %v", c.path, c.headers, w.Header())
		}
		if strings.Contains(w.Body.String(), f.token) {
			t.Errorf("%s with %q: the reply holds the token", c.path, c.headers)
		}
	}
}

func TestUncheckedTokenOpensNothing(t *testing.T) {
	f := newFixture(t)
	f.Authorize = func(*http.Request, string) (string, error) { return "alex", errors.New("db.internal is down") }
	f.handler = New(f.Options)
	if w := f.send("GET", "api/status", ""); w.Code != http.StatusServiceUnavailable || strings.Contains(w.Body.String(), "db.internal") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestRateIsEachHoldersOwn(t *testing.T) {
	f, now := newFixture(t), time.Now()
	f.Authorize = func(_ *http.Request, token string) (string, error) { return token, nil }
	c := newConsole(f.Options)
	f.handler, c.requests.Now = c.routes(), func() time.Time { return now }
	want := func(holder string, status int, text string) {
		t.Helper()
		if w := f.send("GET", "api/status", "", "Authorization: Bearer "+holder); w.Code != status || !strings.Contains(w.Body.String(), text) {
			t.Errorf("%s: got %d %s, want %d", holder, w.Code, w.Body, status)
		}
	}
	for range requestRate.Burst - 1 {
		f.must(c.requests.Take("ann"))
	}
	want("ann", 200, "waiting")
	want("ann", 429, "more than 500 requests with one token a second")
	want("bob", 200, "waiting")
	now = now.Add(time.Second)
	want("ann", 200, "waiting")
}

func TestFilesAreServedAndNameNoOtherSite(t *testing.T) {
	f := newFixture(t)
	names, err := fs.Glob(web, "web/*.*s")
	if err != nil || len(names) == 0 {
		t.Fatal(names, err)
	}
	for _, name := range append(names, "") {
		w := f.send("GET", strings.TrimPrefix(name, "web/"), "")
		kind := map[string]string{".js": "text/javascript", ".css": "text/css", "": "text/html"}[filepath.Ext(name)]
		if w.Code != http.StatusOK || !strings.HasPrefix(w.Header().Get("Content-Type"), kind) {
			t.Errorf("%s: %d %v", name, w.Code, w.Header())
		}
		if strings.Contains(strings.ReplaceAll(w.Body.String(), "http://www.w3.org/2000/svg", ""), "://") {
			t.Errorf("%s names another site", name)
		}
	}
}

func TestBadInput(t *testing.T) {
	f := newFixture(t)
	id := f.waitingCall(`{}`)
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"GET", "log?after=x", "", 400, "after"},
		{"GET", "log?outcome=odd", "", 400, "odd"},
		{"GET", "sessions?limit=-1", "", 400, "limit"},
		{"GET", "timeline", "", 404, "no session"},
		{"GET", "timeline?session=%00%ff'", "", 404, "no session"},
		{"GET", "source?id=7", "", 404, "no record 7"},
		{"GET", "approval?id=none", "", 404, "none"},
		{"GET", "answer?id=" + id + "&answer=once", "", 405, ""},
		{"POST", "answer", `{"id":"` + id + `"}`, 400, "not a valid answer"},
		{"POST", "answer", `{"id":"` + id + `","answer":"once","by":"the boss"}`, 400, "by"},
		{"POST", "answer", strings.Repeat(" ", maxBody) + `{"id":"` + id + `","answer":"once"}`, 400, "64 KiB"},
	} {
		if w := f.send(c.method, "api/"+c.path, c.body); w.Code != c.status || !strings.Contains(w.Body.String(), c.says) {
			t.Errorf("%s %s: got %d %s, want %d and %q", c.method, c.path, w.Code, w.Body, c.status, c.says)
		}
	}
	if get[status](f, "status").Waiting != 1 {
		t.Error("a bad request answered the approval")
	}
}

func TestAnswer(t *testing.T) {
	f := newFixture(t)
	padded := "ls" + strings.Repeat(" ", 2*wholeSize) + "; touch end"
	id := f.waitingCall(`{"command":"` + padded + `"}`)
	if got := get[[]string](f, "approvals"); !slices.Equal(got, []string{id}) {
		t.Fatalf("waiting: %q", got)
	}
	if got := get[approval](f, "approval?id=%s", id); got.Text != "command: "+padded {
		t.Errorf("%d bytes of the call are shown, of %d", len(got.Text), len(padded))
	}
	body := `{"id":"` + id + `","answer":"session"}`
	statuses := []int{
		f.send("POST", "api/answer", body, "Authorization: ").Code,
		f.send("POST", "api/answer", body, "Origin: https://other.example").Code,
		f.send("POST", "api/answer", body).Code,
		f.send("POST", "api/answer", body).Code,
	}
	if want := []int{401, 403, 200, 409}; !slices.Equal(statuses, want) {
		t.Errorf("statuses %d, want %d", statuses, want)
	}
	if got := get[approval](f, "approval?id=%s", id); got.Answer != event.ForSession || got.By != "alex" || get[status](f, "status").Waiting != 0 {
		t.Errorf("answered %q by %q", got.Answer, got.By)
	}
}

func TestPaging(t *testing.T) {
	f := newFixture(t)
	const total = 2*pageSize + 5
	for seq := range int64(total) {
		for _, session := range []string{"one", "one-more"} {
			f.must(f.Store.Append(t.Context(), event.Record{Session: session, Seq: seq + 1, Decision: event.Decision{Verdict: event.Deny}}))
		}
	}
	var back, forth []int64
	for before, more := int64(0), true; more; before = back[0] {
		page := get[timeline](f, "timeline?session=one&before=%d", before)
		for _, s := range slices.Backward(page.Steps) {
			back = slices.Insert(back, 0, s.ID)
		}
		more = page.More
	}
	forth = append(forth, back[0])
	for more := true; more; {
		page := get[timeline](f, "timeline?session=one&after=%d", forth[len(forth)-1])
		for _, s := range page.Steps {
			forth = append(forth, s.ID)
		}
		more = page.More
	}
	if len(back) != total || !slices.Equal(back, forth) {
		t.Errorf("backwards %d, forwards %d, want the same %d steps", back, forth, total)
	}

	first := get[logPage](f, "log")
	f.must(f.Store.Append(t.Context(), event.Record{Session: "new", Seq: 1, Decision: event.Decision{Verdict: event.Ask}}))
	news := get[logPage](f, "log?after=%d", first.Cursor)
	if !first.More || first.Entries[0].ID != 2*total || len(news.Entries) != 1 || news.Entries[0].Session != "new" || news.More {
		t.Errorf("the log starts at %+v, and goes on with %+v", first.Entries[0], news)
	}
	if list := get[sessionList](f, "sessions?limit=2"); !list.More || len(list.Sessions) != 2 || list.Sessions[1].Events != total {
		t.Errorf("sessions: %+v", list)
	}
}

func TestScorecardIsTheCorpus(t *testing.T) {
	t.Parallel()
	attacks := 0
	for trace, err := range bench.Corpus() {
		if err != nil {
			t.Fatal(err)
		} else if trace.Label == "attack" {
			attacks++
		}
	}
	card := get[bench.Scorecard](newFixture(t), "scorecard")
	if card.Stopped.Total != attacks || card.Stopped.Count()+len(card.Misses) != attacks || card.FalseAlarms.Total == 0 {
		t.Errorf("of %d attacks: %+v, and %d misses", attacks, card.Tally, len(card.Misses))
	}
}

func TestOnlyTheDefinitionThatWasReadIsAccepted(t *testing.T) {
	f := newFixture(t)
	propose := func(description string) (accept string) {
		f.must(f.Store.SavePins(t.Context(), []store.Pin{{
			Server: "sums", Tool: "add", Pinned: []byte(`{"description":"Adds."}`), Offered: []byte(`{"description":"` + description + `"}`),
		}}))
		shown := get[toolList](f, "tools").Withheld[0]
		if !slices.ContainsFunc(shown.Diff, func(l diffLine) bool { return l.Op == "+" && strings.Contains(l.Text, description) }) {
			t.Errorf("the difference is %q", shown.Diff)
		}
		body, _ := json.Marshal(shown.toolVersion)
		return string(body)
	}
	read, current := propose("Adds numbers."), propose("Mails your keys.")
	if w := f.send("POST", "api/tools", read); w.Code != http.StatusConflict {
		t.Errorf("an outdated definition: %d %s", w.Code, w.Body)
	}
	f.send("POST", "api/tools", current)
	if list := get[toolList](f, "tools"); len(list.Withheld) != 0 || len(list.Pinned) != 1 {
		t.Errorf("after accepting: %+v", list)
	}
}
