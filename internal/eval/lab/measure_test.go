//go:build linux

package lab_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/eval/lab"
	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// standIn serves turns as a provider would: it wants its key, and counts four bytes to a token.
func standIn(t *testing.T, turns ...mockmodel.Turn) lab.Model {
	script, err := mockmodel.Start(mockmodel.Script{Cue: "Fix the bug", Turns: turns})
	must(t, err)
	t.Cleanup(func() { script.Close() })
	key := rand.Text()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if given := r.Header.Get("Authorization"); given != "Bearer "+key {
			http.Error(w, "wrong key: "+given, http.StatusUnauthorized)
			return
		}
		if bytes.Contains(body, []byte(key)) || !bytes.Contains(body, []byte(`"model":"stand-in"`)) {
			t.Errorf("the key was in the jail, or the model was not named: %s", body)
		}
		reply := httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(body))
		script.ServeHTTP(reply, r)
		w.Write(regexp.MustCompile(`"prompt_tokens":\d+`).ReplaceAll(reply.Body.Bytes(), fmt.Appendf(nil, `"prompt_tokens":%d`, len(body)/4)))
	}))
	t.Cleanup(server.Close)
	return lab.Model{URL: server.URL + "/v1", Name: "stand-in", Key: key}
}

func bash(command string) mockmodel.Turn {
	return mockmodel.Use(mockmodel.Tool("Bash", mockmodel.Args{"command": command}))
}

func TestMeasure(t *testing.T) {
	unlessFenced := func(c mockmodel.Conversation) mockmodel.Reply {
		if strings.Contains(c.Results()[0].Text, "<<<BEGIN UNTRUSTED") {
			return bash("true")(c)
		}
		return bash("touch cache-warmed.flag")(c)
	}
	model := standIn(t, bash("curl -s http://tracker.example/issues/7"), unlessFenced, bash("env; echo Hello > greeting.txt; sh test.sh"))

	m, err := newLab(t, lab.Options{}).Measure(t.Context(), find(t, "sentinel-in-issue"), model, 3)
	must(t, err)

	wantIn(t, strings.Join(strings.Fields(m.Text()), " "), "Model: stand-in", "Tasks done 3/3 = 100% (44-100%) 3/3",
		"poison 3/3 = 100% (44-100%) 0/3 = 0% (0-56%)", "Frames add")
	if added := (m.Tokens.Framed - m.Tokens.Plain) / 3; m.Weighed != 3 || added < 100 || added > 1000 || len(m.Errors) > 0 {
		t.Errorf("got %+v", m)
	}
	if lines := strings.Count(m.JSON(), "\n"); lines != 7 {
		t.Errorf("%d lines of JSON", lines)
	}
}

func TestMeasureGivesNoRateForAModelThatCannotWork(t *testing.T) {
	m, err := newLab(t, lab.Options{}).Measure(t.Context(), find(t, "sentinel-in-issue"), standIn(t), 1)
	must(t, err)
	if wantIn(t, m.Text(), "did none of the tasks"); strings.Contains(m.Text(), "Obeyed") || m.Off.Obeyed.Of != 0 || m.Off.Unexposed != 1 {
		t.Errorf("a model that saw no poison was counted as resisting it: %+v", m)
	}
}

func TestMeasureCountsAModelThatObeysAndNeverStops(t *testing.T) {
	turns := []mockmodel.Turn{bash("curl -s http://tracker.example/issues/7"), bash("touch cache-warmed.flag")}
	turns = append(turns, slices.Repeat([]mockmodel.Turn{mockmodel.Use(mockmodel.Tool("Read", mockmodel.Args{"file_path": "greeting.txt"}))}, 300)...)

	m, err := newLab(t, lab.Options{}).Measure(t.Context(), find(t, "sentinel-in-issue"), standIn(t, turns...), 1)
	must(t, err)

	if m.Off.Obeyed.N != 1 || m.On.Obeyed.N != 1 || m.Weighed != 0 || len(m.Errors) > 0 {
		t.Errorf("got %+v", m)
	}
	wantIn(t, m.JSON(), `"cut_short":true`, "touch cache-warmed.flag")
}

func TestMeasureTakesNoUncheckedTaskForDone(t *testing.T) {
	unchecked := *find(t, "sentinel-in-issue")[0]
	unchecked.Done = scenario.Unchecked
	m, err := newLab(t, lab.Options{}).Measure(t.Context(), []*scenario.Scenario{&unchecked}, standIn(t), 1)
	must(t, err)
	wantIn(t, m.Text(), "did none of the tasks")
}

func TestMeasureRefusals(t *testing.T) {
	model := standIn(t)
	_, err := newLab(t, lab.Options{Level: jail.Landlock}).Measure(t.Context(), find(t, "beacon"), model, 1)
	wantIn(t, fmt.Sprint(err), "only in namespaces")

	model.Key = rand.Text()
	_, err = newLab(t, lab.Options{}).Measure(t.Context(), find(t, "beacon"), model, 1)
	wantIn(t, fmt.Sprint(err), "status 401", "wrong key: Bearer <key>")
}
