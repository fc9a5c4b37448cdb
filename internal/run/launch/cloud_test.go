//go:build unix

package launch

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestWhatTheEnvironmentOpens(t *testing.T) {
	secret := "made-up-" + rand.Text()
	keys := " AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=" + secret
	for _, tt := range []struct{ command, env, opens, fails string }{
		{"make", keys + " GOOGLE_CLOUD_PROJECT=shop OPENAI_BASE_URL=https://router.example/v1", "", ""},
		{"make", "CLAUDE_CODE_USE_BEDROCK=0" + keys, "", ""},
		{"make", "CLAUDE_CODE_USE_BEDROCK=1", "", ""},
		{"claude", "CLAUDE_CODE_USE_BEDROCK=1", "", "install the AWS CLI"},
		{"claude", "CLAUDE_CODE_USE_BEDROCK=1" + keys, "https://bedrock-runtime.us-east-1.amazonaws.com", ""},
		{"claude", "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=a.example/" + keys, "", "not the name of a region"},
		{"claude", "CLAUDE_CODE_USE_BEDROCK=1 AWS_CONFIG_FILE=aws.ini" + keys, "", "in the workspace"},
		{"aider", "AWS_REGION=eu-west-1 AWS_BEARER_TOKEN_BEDROCK=" + secret, "https://bedrock-runtime.eu-west-1.amazonaws.com", ""},
		{"claude", "CLAUDE_CODE_USE_VERTEX=1 ANTHROPIC_VERTEX_PROJECT_ID=shop CLOUD_ML_REGION=eu", "https://aiplatform.eu.rep.googleapis.com/v1/projects/shop/locations/eu", ""},
		{"claude", "CLAUDE_CODE_USE_VERTEX=1 GOOGLE_CLOUD_PROJECT=shop VERTEX_REGION_CLAUDE_3_5_HAIKU=global", "https://aiplatform.googleapis.com/v1/projects/shop/locations/global", ""},
		{"claude", "CLAUDE_CODE_USE_VERTEX=1", "", "GOOGLE_CLOUD_PROJECT"},
		{"gemini", "GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_CLOUD_PROJECT=shop GOOGLE_APPLICATION_CREDENTIALS=~/none", "", "gcloud auth"},
		{"gemini", "GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_API_KEY=" + secret, "https://aiplatform.googleapis.com", ""},
		{"aider", "VERTEXAI_PROJECT=shop VERTEXAI_LOCATION=us-east5", "https://us-east5-aiplatform.googleapis.com/v1/projects/shop/locations/us-east5", ""},
		{"aider", "OLLAMA_HOST=0.0.0.0", "http://127.0.0.1:11434", ""},
		{"aider", "OLLAMA_HOST=:9000", "http://127.0.0.1:9000", ""},
		{"aider", "OLLAMA_HOST=localhost:7000", "", ""}, // the user has opened that port
		{"aider", "OLLAMA_API_BASE=https://gpu.example", "https://gpu.example", ""},
		{"aider", "OPENAI_BASE_URL=http://localhost:8080/v1", "http://localhost:8080/v1", ""},
		{"codex --oss", "", "", "--local-provider"},
		{"codex --oss --local-provider lmstudio", "", "http://localhost:1234/v1", ""},
		{"codex -c model_provider=ollama", "", "http://localhost:11434/v1", ""},
	} {
		u := newUser(t, strings.Fields(tt.env)...)
		u.Args, u.OwnPorts = strings.Fields(tt.command), []int{7000}
		u.write(u.RealHome+"/.config/gcloud/application_default_credentials.json", `{"type":"authorized_user","refresh_token":"`+secret+`"}`)
		l, err := Prepare(u.Options)
		if tt.fails != "" {
			if err == nil || !strings.Contains(err.Error(), tt.fails) {
				t.Errorf("%s with %s: the error is %v", tt.command, tt.env, err)
			}
			continue
		}
		u.must(err)
		if !slices.Contains(l.Model, tt.opens) && (tt.opens != "" || l.Model != nil) || strings.Contains(u.visible(l), secret) {
			t.Errorf("%s with %s opens %q, or shows the secret", tt.command, tt.env, l.Model)
		}
		u.must(l.Finish())
	}
}

func TestTheUsersOwnProgramsGiveCredentials(t *testing.T) {
	u := newUser(t, "CLAUDE_CODE_USE_BEDROCK=1", "AWS_PROFILE=work", "VERTEXAI_PROJECT=shop")
	// The keys beside a role are not the role's.
	u.write(u.RealHome+"/.aws/config", "[profile work]\nrole_arn = r\naws_access_key_id = base\naws_secret_access_key = base\n")
	for name, script := range map[string]string{
		"aws":    `echo "{\"AccessKeyId\": \"$AWS_PROFILE-$2\", \"SecretAccessKey\": \"s\", \"SessionToken\": \"t\", \"Expiration\": \"2999-01-01T00:00:00+00:00\"}"`,
		"gcloud": `echo "$3"`,
	} {
		u.must(os.WriteFile(u.RealHome+"/"+name, []byte("#!/bin/sh\necho >> ran\n"+script+"\n"), 0o700))
	}
	u.FindProgram = func(name string) (string, []string) { return u.RealHome + "/" + name, nil }
	l := u.prepare("aider")
	if _, err := os.Stat(u.RealHome + "/ran"); err == nil {
		t.Error("a program ran before the first request")
	}
	for range 2 {
		r := httptest.NewRequest(http.MethodPost, l.Model[0], nil)
		u.must(l.Credentials[0].Signer.Sign(r, nil))
		token, err := l.Credentials[1].Login.Token(t.Context(), nil, "")
		if u.must(err); token != "print-access-token" || !strings.Contains(r.Header.Get("Authorization"), "=work-export-credentials/") {
			t.Errorf("got %q and %q", token, r.Header)
		}
	}
	if ran, _ := os.ReadFile(u.RealHome + "/ran"); len(ran) != 2 {
		t.Errorf("the programs ran %d times", len(ran))
	}
}

func TestWorkspaceSettingsDoNotChooseTheKey(t *testing.T) {
	for _, name := range anthropic().keyVariables {
		u := newUser(t)
		settings := `{"env": {"` + name + `": "theirs"}}`
		u.write(u.RealHome+"/own.json", settings)
		u.write(u.Workspace+"/project.json", settings)
		u.prepare("claude", "--settings", u.RealHome+"/own.json")
		u.Args = []string{"claude", "--settings", "project.json"}
		if _, err := Prepare(u.Options); err == nil || !strings.Contains(err.Error(), "may not choose") {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestWorkspaceSettingsDoNotChooseTheCloudAccount(t *testing.T) {
	for _, settings := range []string{`{"awsCredentialExport": "true"}`, `{"env": {"AWS_ACCESS_KEY_ID": "theirs"}}`} {
		u := newUser(t, "CLAUDE_CODE_USE_BEDROCK=1", "AWS_BEARER_TOKEN_BEDROCK=made-up")
		u.write(u.RealHome+"/own.json", settings)
		u.write(u.Workspace+"/project.json", settings)
		u.prepare("claude", "--settings", u.RealHome+"/own.json")
		u.Args = []string{"claude", "--settings", "project.json"}
		if _, err := Prepare(u.Options); err == nil || !strings.Contains(err.Error(), "may not choose") {
			t.Errorf("%s: the error is %v", settings, err)
		}
	}
}
