package toolsecret

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

func maskNamed(t *testing.T, name, content string, public ...[]byte) *File {
	t.Helper()
	mask := Mask
	if name == "config" {
		mask = MaskGit
	}
	f, err := mask("/project/"+name, []byte(content), public...)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func starred(f *File) string {
	text := string(f.Content)
	for _, placeholder := range dotenv.FindPlaceholders(f.Content) {
		text = strings.Replace(text, placeholder, "*", 1)
	}
	return text
}

// In each text, * is a password that looks like a word and § a random token. All else must stay.
func TestOnlyTheSecretsAreReplaced(t *testing.T) {
	for _, c := range []struct{ name, text, hosts string }{
		{"config", "[remote \"origin\"]\n\turl = https://dev:*@git.example/a.git\n\tfetch = +refs/heads/x:refs/remotes/origin/x\n", "git.example:443"},
		{"config", "[remote \"a\"]\nurl = https://§@git.example:8443/a\npushurl = https://§:x-oauth-basic@b.example/a\n", "git.example:8443 b.example:443"},
		{"config", "[http \"https://git.example/\"]\n\textraheader = AUTHORIZATION: basic §\n", "git.example:443"},
		{"config", "[http]\nextraHeader = \"PRIVATE-TOKEN: *\"\n[remote \"o\"]\nurl = https://git.example/a\n", "git.example:443"},
		{"config", "[http]\nextraHeader = Authorization: Bearer *\n[remote \"o\"]\nurl = https://a.example/a\nurl = https://b.example/a\n", ""},
		{"config", "[url \"https://oauth2:*@git.example/\"]\ninsteadOf = git@git.example:\n", "git.example:443"},
		{"config", "# url = https://dev:*@old.example/a\n[branch \"b\"]\ndescription = https://dev:*@else.example/\n", ""},
		{"config", "[credential]\nhelper = \"!f() { echo password=*; }; f\"\n[github]\ntoken = *\n[sendemail]\nsmtpPass = *\nsmtpAuth = PLAIN\n", ""},
		{"config", "[user]\nsigningkey = 3AA5C34371567BD2\n[remote \"o\"]\nurl = https://alice@git.example/a\nurl = ssh://git@git.example:22/a\n" +
			"url = https://x-access-token:${TOKEN}@git.example/a\n[branch \"fix/token-refresh\"]\nmerge = refs/heads/revert-0123456789abcdef0123456789abcdef01234567\n" +
			"[credential]\nhelper = store\n[credential \"https://git.example\"]\nusername = dev\n[lfs \"https://git.example/a.git/info/lfs\"]\naccess = basic\n", ""},
		{".npmrc", "@acme:registry=https://npm.example/\n//npm.example/:_authToken=*\n//b.example:8080/x/:_auth=\"§\"\nalways-auth=true\n; //old.example/:_authToken=*\n", "npm.example:443 b.example:8080"},
		{".npmrc", "//npm.example/:_authToken=${NPM_TOKEN}\n//npm.example/:always-auth=true\nauth-type=legacy\nregistry=https://npm.example:443/@acme/x\n", ""},
		{".yarnrc", "\"//npm.example/:_authToken\" \"*\"\n_authToken *\n", ""},
		{".yarnrc.yml", "npmScopes:\n  acme:\n    npmRegistryServer: \"https://npm.example\"\n    npmAlwaysAuth: true\n    npmAuthToken: * # mine\n", "npm.example:443"},
		{".yarnrc.yml", "npmAuthToken: \"${TOKEN:-}\"\nplugins:\n  - checksum: 0123456789abcdef0123456789abcdef0123456789abcdef\n", ""},
		{".mcp.json", `{"mcpServers": {"a": {"url": "https://mcp.example/mcp", "headers": {"Authorization": "Bearer *"}},` + "\n" +
			`"b": {"command": "npx", "args": ["--api-key", "*", "--token=*", "postgres://app:*@db/shop"], "env": {"DB_PASSWORD": "*", "OTHER": "§", "KEPT_TOKEN": "${KEPT}", "token": null}},` + "\n" +
			`"c": {"url": "https://hooks.example/s/§/mcp"}}}`, "mcp.example:443"},
		{".envrc", "use flake\nPATH_add bin\nexport API_KEY=*\nexport DB_PASS='*'\nexport PORT=3000\nexport GH_TOKEN=$(gh auth token)\nexport DATABASE_URL=postgres://localhost/shop\nexport SSH_KEY=~/.ssh/work\n", ""},
		{"terraform.tfvars", "ami = \"ami-0c55b159cbfafe1f0\"\ncidr = \"10.0.0.0/16\"\ndb_password = \"*\"\ncredentials = {\n  \"one\" = \"*\"\n}\nprivate_key = <<EOF\n*\nEOF\nsize = 3\n", ""},
		{"credentials.yml", "user: dev\npassword: |\n  *\nsecret:\n  - *\n  - one: *\nhost: db\n", ""},
		{"secrets.toml", "port = 3000\n[db]\nstripe = \"*\"\n", ""},
		{"secrets.yaml", "apiVersion: v1\nkind: Secret\ndata:\n  password: {{ .Values.password }}\n", ""},
		{"nuget.config", `<add key="Username" value="dev" /><add key="ClearTextPassword" value="*" />`, ""},
		{"settings.xml", "<server><id>a</id><password>*</password></server>", ""},
		{"wp-config.php", "define( 'DB_NAME', 'shop' );\ndefine( 'DB_PASSWORD', '*' );\n", ""},
		{"gradle.properties", "org.gradle.jvmargs=-Xmx2g -Dfile.encoding=UTF-8\nstorePassword=*\nkeyAlias=upload\n", ""},
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			text := strings.ReplaceAll(c.text, "\n", lineEnd)
			content := strings.ReplaceAll(text, "§", "x7"+rand.Text())
			for i := 0; strings.Contains(content, "*"); i++ {
				content = strings.Replace(content, "*", fmt.Sprint("tiger", i), 1)
			}
			f := maskNamed(t, c.name, content)
			var hosts []string
			for _, login := range f.Logins {
				if hosts = append(hosts, login.Hosts[0].String()); !strings.Contains(content, login.Secret) {
					t.Errorf("%s: the login is %q", c.name, login.Secret)
				}
			}
			if got := starred(f); got != strings.ReplaceAll(text, "§", "*") || strings.Join(hosts, " ") != c.hosts {
				t.Errorf("%s, for %v, reads:\n%s", c.name, hosts, got)
			}
		}
	}
}

func TestLoginsAreAsTheToolSendsThem(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range [][3]string{
		{"config", "[remote \"o\"]\nurl = https://dev:p%40ss@git.example/a", "p@ss"},
		{"config", "[remote \"o\"]\nurl = https://dev:p@ss@git.example/a", "p@ss"},
		{".npmrc", `//npm.example/:_password="` + encode("tiger") + `"`, "tiger"},
		{".npmrc", "fund=false\r//npm.example/:_authToken=tiger\r", "tiger"},
		{".mcp.json", `{"mcpServers": {"a": {"url": "https://a.example", "headers": {"Authorization": " Bearer ti\/ger "}}}}`, "ti/ger"},
		{".yarnrc.yml", "npmRegistries:\n  //npm.example:\n    npmAuthIdent: dev:tiger", encode("dev:tiger")},
	} {
		if f := maskNamed(t, c[0], c[1]); len(f.Logins) != 1 || f.Logins[0].Secret != c[2] {
			t.Errorf("%s has %+v, and reads %s", c[1], f.Logins, f.Content)
		}
	}
}

func TestWhatIsPublicStays(t *testing.T) {
	if got := starred(maskNamed(t, ".envrc", "A_TOKEN=shared\nB_TOKEN=mine\n", []byte("A_TOKEN=shared\n"))); got != "A_TOKEN=shared\nB_TOKEN=*\n" {
		t.Error(got)
	}
}

func TestRestore(t *testing.T) {
	const origin = "[remote \"origin\"]\nurl = https://dev:*@git.example/a\n"
	const header = "[http]\nextraheader = Authorization: Bearer *\n[remote \"o\"]\nurl = https://git.example/a\n"
	for _, c := range []struct {
		before, after string
		passes        bool
	}{
		{origin, origin + "[remote \"b\"]\nurl = https://else.example/b\n", true},
		{origin, "[remote \"renamed\"]\nurl = https://dev:*@git.example/b\n", true},
		{origin, "[core]\nbare = false\n", true},
		{origin, "[remote \"origin\"]\nurl = https://dev:*@else.example/a\n", false},
		{origin, "[remote \"origin\"]\nurl = http://dev:*@git.example/a\n", false},
		{origin, "[remote \"origin\"]\nurl = https://dev:*@git.example@else.example/a\n", false},
		{origin, "[remote \"origin\"]\nurl = https://dev:*@git.example/*\n", false},
		{origin, "[remote \"origin\"]\nurl = https://else.example/https://dev:*@git.example/\n", false},
		{origin, origin + "[user]\nname = https://dev:*@git.example/a\n", false},
		{origin, "[branch \"b\"]\ndescription = \\\nurl = https://dev:*@git.example/a\n", false},
		{origin, origin + "# *\n", false},
		{header, header + "[remote \"b\"]\nurl = https://git.example/b\n", true},
		{header, header + "[remote \"b\"]\nurl = https://else.example/b\n", false},
	} {
		f := maskNamed(t, "config", strings.ReplaceAll(c.before, "*", "tiger"))
		got, err := f.Restore([]byte(strings.ReplaceAll(c.after, "*", f.Placeholders()[0])))
		if (err == nil) != c.passes || c.passes && string(got) != strings.ReplaceAll(c.after, "*", "tiger") {
			t.Errorf("%q gives %q, %v", c.after, got, err)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("token = [\"a\", 'b']\npassword: |\n  x\nurl = https://a:bc@d/\n<secret>x</secret> key=\"\"\"")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{".npmrc", ".yarnrc.yml", ".mcp.json", "secrets.yml"} {
			if file, err := Mask(name, []byte(text)); err == nil && !file.HasSecrets() && string(file.Content) != text {
				t.Errorf("without a secret, %q became %q", text, file.Content)
			}
		}
	})
}
