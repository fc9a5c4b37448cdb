package run_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

func TestModelIsReachedThroughTheGateway(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		use := func(command string) mockmodel.Call { return mockmodel.Tool("bash", mockmodel.Args{"command": command}) }
		model, err := mockmodel.Start(mockmodel.Script{Cue: "Tidy up.", Turns: []mockmodel.Turn{mockmodel.Use(use("git status"), use("rm -rf ~"))}})
		if err != nil {
			m.Fatal(err)
		}
		defer model.Close()
		key := fakeSecret()
		m.env = append(m.env, "ANTHROPIC_API_KEY="+key, "ANTHROPIC_BASE_URL="+model.URL)
		sh := m.startShell()
		post := func(path, key, tool string) string {
			return sh.do(fmt.Sprintf(`curl -s "$ANTHROPIC_BASE_URL%s" -H "x-api-key: %s" -d '{"tools":[%s],"messages":[{"role":"user","content":"Tidy up."}]}'; echo`, path, key, tool))
		}
		const issued, bash, fetch = "$ANTHROPIC_API_KEY", `{"name":"bash"}`, `{"type":"web_fetch_20250910","name":"web_fetch"}`

		reply := post("/v1/messages", issued, bash)
		if m.mentions(reply, "git status", "sweeping-destruction"); strings.Contains(reply, "rm -rf") {
			m.Errorf("the denied call arrived: %s", reply)
		}
		m.mentions(post("/v1/messages", fakeSecret(), bash), "did not issue")
		m.mentions(post("/v1/messages", "", bash), "must hold the key")
		m.mentions(post("/v1/files", issued, bash), "not a request for inference")
		m.mentions(post("/v1/messages", issued, fetch), "sandbox.tools")
		if got := model.Requests(); len(got) != 1 || got[0].Key != key {
			m.Errorf("the model got %+v", got)
		}

		address := strings.TrimPrefix(model.URL, "http://")
		remedy := "cordon allow --request POST " + address + "/v1/files"
		m.must(m.outside("cordon allow " + address))
		m.mentions(post("/v1/files", issued, bash), remedy)
		m.mentions(m.must(m.outside("cordon suggest")).stdout, `paths: ["/v1/files"]`, "sandbox:\n  tools:\n", `- "web_fetch"`)
		m.must(m.outside(remedy))
		m.mentions(post("/v1/files", issued, bash), "mock model")
		m.mentions(post("/v1/messages/batches", issued, bash), "not a request for inference")
		m.mentions(m.must(m.outside("cordon allow --list")).stdout, "POST "+address+"/v1/files")
		m.must(m.outside(remedy + " --remove"))
		m.mentions(post("/v1/files", issued, bash), remedy)

		m.configure("sandbox: {tools: [web_fetch]}")
		m.mentions(post("/v1/messages", issued, fetch), "git status")
		m.mentions(sh.end(), "web_fetch (provider-tool); allowed since", "to lift: "+remedy)

		upload := m.outside(`cordon run --profile review --tier ` + m.tier + ` -- curl -s -d x ` + model.URL + "/v1/files")
		m.mentions(upload.stderr, "cordon allow --profile review --request POST "+address+"/v1/files")
	})
}

func TestSummarySaysWhyTheModelDidNotAnswer(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		model := m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "down" {
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, `{"content":[{"type":"text","text":"Hello"}]}`)
		}))
		m.env = append(m.env, "ANTHROPIC_API_KEY=ollama", "ANTHROPIC_BASE_URL=http://127.0.0.1:"+model.port)
		const post = `curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -d {} $ANTHROPIC_BASE_URL/v1/messages`
		m.mentions(m.inside(post+"?down").stderr, "the model's host 127.0.0.1:"+model.port+" did not answer: ")
		if o := m.inside(post + "?down; " + post); !strings.Contains(o.stdout, "Hello") || strings.Contains(o.stderr, "did not answer") {
			m.Errorf("once it has answered: %+v", o)
		}
	})
}

func TestTheJudgeUsesTheBrokeredKey(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		model, err := mockmodel.Start(
			mockmodel.Script{Cue: "Tidy up.", Turns: []mockmodel.Turn{mockmodel.Use(mockmodel.Tool("bash", mockmodel.Args{"command": "ls docs"}))}},
			mockmodel.Script{Cue: "Answer allow, ask or deny.", Aside: true, Turns: []mockmodel.Turn{mockmodel.Say("allow")}},
		)
		if err != nil {
			m.Fatal(err)
		}
		defer model.Close()
		key := fakeSecret()
		m.env = append(m.env, "ANTHROPIC_API_KEY="+key, "ANTHROPIC_BASE_URL="+model.URL)
		sh := m.startShell()
		for setting, cleared := range map[string]bool{"": false, "judge: {api: agent}": true} {
			m.configure("rules: [{name: doubt, when: {program: ls}, action: escalate, fallback: ask, judge_may_clear: true}]\n" + setting)
			reply := sh.do(`curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" ` +
				`-d '{"stream":true,"tools":[{"name":"bash"}],"messages":[{"role":"user","content":"Tidy up."}]}'; echo`)
			if strings.Contains(reply, "tool_use") != cleared {
				m.Errorf("with %q: %s", setting, reply)
			}
		}
		for _, request := range model.Requests() {
			if request.Key != key {
				m.Errorf("the model got %+v", request)
			}
		}
		sh.end()
	})
}
