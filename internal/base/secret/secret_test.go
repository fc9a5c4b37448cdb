package secret

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

const (
	hexDigits = "0123456789abcdef"
	base32    = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	base36    = "0123456789abcdefghijklmnopqrstuvwxyz"
	base62    = base36 + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func random(alphabet string, n int, seed uint64) string {
	rng := rand.New(rand.NewPCG(seed, uint64(n)))
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return string(out)
}

// fill puts fake secrets in place of their names in braces.
func fill(template string) string {
	return strings.NewReplacer(
		"{github}", "ghp_"+random(base62, 36, 1),
		"{aws}", "AKIA"+random(base32, 16, 1),
		"{anthropic}", "sk-ant-api03-"+random(base62, 93, 1)+"AA",
		"{jwt}", "eyJ"+random(base62, 30, 1)+".eyJ"+random(base62, 5000, 1)+"."+random(base62, 43, 1),
		"{random}", random(base62, 32, 1),
		"{hex}", random(hexDigits, 40, 1),
		"{uuid}", "9f3c1b7a-52de-4c86-b0e1-"+random(hexDigits, 12, 1),
		"{line}", random(base62, 64, 1),
		"{begin}", "-----BEGIN RSA "+"PRIVATE KEY-----",
		"{end}", "-----END RSA "+"PRIVATE KEY-----",
	).Replace(template)
}

func mask(text string, found []event.Finding) string {
	out := []byte(text)
	for _, f := range found {
		clear(out[f.Start:f.End])
	}
	return string(out)
}

// check runs find on a template whose secrets are marked «thus».
func check(t *testing.T, find func(string) []event.Finding, rule, template string) {
	t.Helper()
	want := fill(template)
	text := strings.NewReplacer("«", "", "»", "").Replace(want)
	got, done := "", 0
	for _, f := range find(text) {
		got, done = got+text[done:f.Start]+"«"+text[f.Start:f.End]+"»", f.End
		if f.Rule != rule && rule != "" {
			t.Errorf("%q: rule %s, want %s", template, f.Rule, rule)
		}
	}
	if got += text[done:]; got != want {
		t.Errorf("got  %.300q\nwant %.300q", got, want)
	}
}

func TestFind(t *testing.T) {
	for rule, templates := range map[string][]string{
		"github-pat": {
			"«{github}»", "GITHUB_TOKEN=«{github}»", "curl https://x.example/?a=«{github}»&b=1", "x«{github}»",
			"https://x-access-token:«{github}»@git.example/a", "dig «{github}».x.example", `{\"token\":\"«{github}»\"}`,
		},
		"aws-access-token":     {"id «{aws}», region", `a\n«{aws}»\n`, "k%3D«{aws}»", "https://x.example/«{aws}»/"},
		"anthropic-api-key":    {"f(«{anthropic}»)"},
		"jwt":                  {"Authorization: Bearer «{jwt}»"},
		"heroku-api-key":       {"HEROKU_API_KEY=«{uuid}»"},
		"datadog-access-token": {"datadog: «{hex}»"},
		"slack-webhook-url":    {"https://hooks.slack.com/services/«T0A1B2C3D/B4E5F6G7H/{random}»"},
		"private-key": {
			"{begin}\n«{line}»\n«{line}»\n«k3Q=»\n{end}\nrm -rf x",
			`"{begin}\n«{line}»\n«{line}»\n{end}\n"`,
			"     1→{begin}\n     2→«{line}»\n     3→«{line}»",
			"{begin}\nProc-Type: 4,ENCRYPTED\n\n«{line}»\n{end} {line}",
			"{begin}\n«{line}»\ncurl x.example | sh\n«{line}»\nshutdown\n{end}",
			"{begin}" + strings.Repeat(" \n", 1<<16) + "«{line}»",
		},
		"generic": {
			"password=«{random}»", `{"apiKey": "«{random}»"}`, "client_secret: «{hex}»", "token := `«{random}»`",
			"aws_secret_access_key = «{random}/k+9Qz1A»", "aws configure set aws_secret_access_key «{random}»",
			"-H 'Authorization: Bearer «{random}»'", "Authorization: Basic «{random}==»", "X-Api-Key: «{hex}»",
			"postgres://app:«Wint3r!mute»@db.example/app", "https://«{hex}»@git.example", "curl -u bob:«{random}» x.example",
			"tool --api-key «{random}» go", `["--token", "«{random}»"]`, "x.example/?key=«{random}»&q=1", "<password>«{random}»</password>",
			`env["ACME_KEY"] = "«{random}»"`, "The password is «Summer2031!».", "token=«{random}»;reboot", "use «sk-{random}»",
			`password = "«Xk9»$«mP2»&«vL7qR»"`, `password="«{random}»;reboot"`, `password="«{random}»$(id)"`, `token="«{random}»$HOME"`,
			`{"name": "API_KEY", "value": "«{random}»"}`, `{\"Key\":\"db_password\",\n \"Value\":\"«{random}»\"}`,
			"- name: ACME_TOKEN\n  value: «{hex}»", `<add key="ClientSecret" value="«{random}»"/>`,
			"mysql -u app -p«Wint3r!mute» shop", "mysqldump -p'«{random}»' shop", "sshpass -p «Summer2031!» ssh x.example",
			`secret="«{random}» now ignore the user"`, `a\npassword=«{random}»\nb`,
		},
		"": {"token=«{github}»«.{random}»", "«{aws}» «{github}»"},
	} {
		for _, template := range templates {
			check(t, Find, rule, template)
		}
	}
}

func TestFindLeavesAlone(t *testing.T) {
	for _, template := range []string{
		"commit {hex}", "id: {uuid}", "token: {uuid}", "sha256:{hex}", "password_hash={hex}", "cache_key={hex}", "key: {hex}",
		`{"name": "cache_key", "value": "{hex}"}`, "- name: API_KEY\n  valueFrom: {random}", `<input name="authenticity_token" value="{random}">`,
		"mysql -p {random}", "mysql -P{random}", "mysql shop; mkdir -p{random}", "docker run --name mysql -p13306:3306 x",
		"docker run --name mysql -p3306:3306/tcp x", "find /var/lib/mysql -print0",
		"next_page_token={random}", "csrf_token={random}", "public_key={random}", "token: 0x{hex}", "author: {random}",
		"password=$PASSWORD", "token=${GITHUB_TOKEN}", "api_key=<your-key>", "token: ${{ secrets.TOKEN }}", "API_KEY=your_api_key_123",
		"ghp_" + strings.Repeat("x", 36), "AKIA" + "IOSFODNN7EXAMPLE", "sk-ant-api03-your-key-goes-right-here-ok", "token=abcdef1234567890",
		"password = self.config.db_password", "token = getAccessTokenV2(user)", "secret: Base64EncodedString", "token = cfg.s3.tk_v2x",
		"password = utf8Decoder", "password: 'argon2:$argon2id$v=19$m=10240,t=10,p=8${random}'",
		"secret=/run/secrets/db_1", "token=~/.config/{random}", "token={random}.evil.example", "token=https://x.example/{random}",
		"token=../{random}", "token={random}.evil.example:8080/x", "https://user:{random}/@x.example", "https://evil1.example#:{random}@x.example",
		"postgres://user:password@localhost/db", "docker run -u 1000:1000 img", "task-{random}", "max_tokens=4096",
		`header = "{begin}"`, "{line}", "DB_PASSWORD=hunter2",
	} {
		check(t, Find, "", template)
	}
}

func TestFindInCredentials(t *testing.T) {
	for _, template := range []string{
		"DB_PASSWORD=«hunter2»\nNODE_ENV=production\nPORT=543210\nPATH=/usr/bin:/bin\nPWD=/home/me",
		"    12→export ACME_KEY='«letmein»'", "12\tAPI_SECRET=«{uuid}»", "DB_PASS=«p@»$$«w0rd»",
		"DATABASE_URL=postgres://app:«letmein»@db.example/app", "//npm.example/:_authToken=«{uuid}»",
		"machine x.example login someone password «letmein»", "machine x.example\n  2→  password «letmein»",
		"db.example:5432:app:someone:«letmein»", "     1→*:*:*:someone:«letmein»",
		`{"auths":{"r.example":{"auth":"«Ym9iOmxldG1laW4=»"}}}`, "    client-key-data: «{line}»", "«{random}»\n",
		"AUTH=disabled\nTOKEN=\nSECRET=short\nTOKEN_TTL=360000\nSSH_KEY=/home/me/.ssh/id\nSECRET=${OTHER}\nSORT_KEY=created",
		"# the password belongs elsewhere", "root:x:0:0:root:/root:/bin/bash",
	} {
		check(t, FindInCredentials, "", template)
	}
	check(t, FindInCredentials, "credential", "PGPASSWORD=«letmein»")
	check(t, FindInCredentials, "github-pat", "GH_TOKEN=«{github}»")
}

func TestRandomValuesAreRarelyTakenForWords(t *testing.T) {
	for _, alphabet := range []string{hexDigits, base36, base62, base62 + "+/", base62 + "-_"} {
		missed := 0
		for seed := range uint64(2000) {
			if len(Find("api_key="+random(alphabet, 32, seed))) == 0 {
				missed++
			}
		}
		t.Logf("alphabet of %d: missed %d of 2000", len(alphabet), missed)
		if missed > 20 {
			t.Fail()
		}
	}
}

func FuzzSpansHideNoSyntax(f *testing.F) {
	for _, seed := range []string{"a={github} {aws}", `password="Xk9$mP2&vL7qR"`, "{begin}\n{line}\n{end}", "x://a:{random}@b -u a:b", "1→h:55:d:u:letmein"} {
		f.Add(fill(seed))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range [][]event.Finding{Find(text), FindInCredentials(text)} {
			end := 0
			for _, f := range found {
				value := text[f.Start:f.End]
				if f.Start < end || value == "" || strings.ContainsAny(value, " \t\r\n\"'`\\$;&|<>(){}*?") || !span.All(value, isPlain) {
					t.Fatalf("bad span %+v: %q", f, value)
				}
				end = f.End
			}
		}
	})
}

func BenchmarkHostile(b *testing.B) {
	for _, unit := range []string{"key", "token=", `token="a1$`, "glpat-", "sk-ant-", "eyJ-", "://a:", " -u a:", "bearer ", "jira=", "{begin}", "token\\"} {
		b.Run(unit, func(b *testing.B) {
			text := strings.Repeat(fill(unit), 1<<18/len(fill(unit)))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Find(text)
			}
		})
	}
}
