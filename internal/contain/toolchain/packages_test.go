//go:build linux

package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func (f *fixture) read(name string) string {
	f.Helper()
	data, err := os.ReadFile(filepath.Join(f.RealHome, name))
	f.check(err)
	return string(data)
}

// overlayAt finds the overlay at a path in the real home.
func (f *fixture) overlayAt(plan Plan, name string) Overlay {
	f.Helper()
	i := slices.IndexFunc(plan.Overlays, func(o Overlay) bool { return o.Target == filepath.Join(f.RealHome, name) })
	if i < 0 {
		f.Fatalf("nothing is overlaid at %s: %+v", name, plan.Overlays)
	}
	return plan.Overlays[i]
}

func TestPackageManagersKeepSettingsButNoSecrets(t *testing.T) {
	f := newFixture(t)
	f.write(
		".npmrc", "\ufeffshamefully-hoist=true\r\nnode-linker=hoisted\r\notp=246810\r\ncustom=SECRET\r\n",
		".config/pnpm/rc", "save-prefix=~\r//npm.example/:_authToken=SECRET\n",
		".config/pnpm/config.yaml", "minimumReleaseAge: 60\nregistries: {default: 'https://me:SECRET@pnpm.example/'}\n_auth: SECRET\n",
		".yarnrc", "# comment\n\"@a:registry\" \"https://me:SECRET@classic.example\"\n\"//classic.example/:_authToken\" SECRET\nignore-engines true\n",
		".yarnrc.yml", "enableScripts: false\nnpmAuthToken: SECRET\nnpmScopes:\n  a: {npmRegistryServer: 'https://berry.example', npmAuthIdent: SECRET}\n",
		".bunfig.toml", "[install]\nregistry = \"https://me:SECRET@bun.example\"\nscopes.a = {url = \"https://a.example\", token = \"SECRET\"}\n",
	)
	f.prepare()
	all := contents(f.Home)
	if strings.Contains(all, f.secret) || strings.Contains(all, "246810") {
		t.Errorf("a secret got through:\n%s", all)
	}
	for _, want := range []string{
		"shamefully-hoist=true", "node-linker=hoisted", "save-prefix=~", "minimumReleaseAge: 60", "https://pnpm.example/", `"https://classic.example"`,
		`"ignore-engines" true`, "enableScripts: false", "https://berry.example", "https://bun.example", "https://a.example",
	} {
		if !strings.Contains(all, want) {
			t.Errorf("%q is missing", want)
		}
	}
}

func TestWherePnpmsStoreIs(t *testing.T) {
	for name, c := range map[string]struct {
		files, env []string
		want       string
	}{
		"default":           {want: ".local/share/pnpm/store"},
		"PNPM_HOME":         {env: []string{"PNPM_HOME=@/p"}, want: "p/store"},
		".npmrc":            {files: []string{".npmrc", "store-dir=~/s"}, want: "s"},
		"rc":                {files: []string{".config/pnpm/rc", "store-dir=${HOME}/s"}, want: "s"},
		"variable":          {files: []string{".npmrc", "store-dir=~/other"}, env: []string{"pnpm_config_store_dir=@/s"}, want: "s"},
		"not the project's": {files: []string{"work/.npmrc", "store-dir=~/private", "private/x", ""}, want: ".local/share/pnpm/store"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Overlays = true
			f.write(append(c.files, "work/package.json", "")...)
			f.setenv(append(c.env, "HOME="+f.RealHome)...)
			if o := f.overlayAt(f.prepare(), c.want); o.Lower == o.Target || fileExists(o.Target) {
				t.Errorf("before the user has a store: %+v", o)
			}
			f.write(c.want+"/v10/x", "")
			if o := f.overlayAt(f.prepare(), c.want); o.Lower != o.Target || !strings.Contains(contents(f.Home), "store-dir="+o.Target+"\n") {
				t.Errorf("%+v\n%s", o, contents(f.Home))
			}
		})
	}
}

func TestOnlyProjectsThatUseAStorePayForItsOverlay(t *testing.T) {
	for manifest, want := range map[string]int{"work/go.mod": 0, "work/package.json": 1, "work/web/package.json": 1} {
		f := newFixture(t)
		f.Overlays = true
		f.write(pnpmStore+"/v10/x", "", manifest, "")
		if got := f.prepare().Overlays; len(got) != want {
			t.Errorf("with %s: %+v", manifest, got)
		}
	}
}

func TestCopyOfPnpmsIndexGivesWayToANewerOne(t *testing.T) {
	f := newFixture(t)
	f.Overlays = true
	f.write(pnpmStore+"/v11/index.db", "", "work/package.json", "")
	plan := f.prepare()
	upper := f.overlayAt(plan, pnpmStore).Upper
	f.sh("mkdir " + upper + "/v11; touch " + upper + "/v11/index.db")
	for _, age := range []time.Duration{-time.Hour, time.Hour} {
		plan.Close()
		f.check(os.Chtimes(filepath.Join(f.RealHome, pnpmStore, "v11/index.db"), time.Time{}, time.Now().Add(age)))
		if plan = f.prepare(); fileExists(upper, "v11/index.db") != (age < 0) {
			t.Errorf("the user's index is newer by %v, and the copy is there: %t", age, age > 0)
		}
	}
}

func TestProjectNamesTheUsersStoreAfterwards(t *testing.T) {
	for name, c := range map[string]struct {
		record   string
		links    []string
		readOnly bool
		restored bool
	}{
		"after a kill":        {record: "work/node_modules/.modules.yaml", restored: true},
		"read-only workspace": {record: "work/node_modules/.modules.yaml", readOnly: true},
		"linked file":         {record: "work/.envrc", links: []string{"work/node_modules/.modules.yaml", "-> ../.envrc"}},
		"linked folder":       {record: "work/.claude/.modules.yaml", links: []string{"work/node_modules", "-> .claude"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.ReadOnly = c.readOnly
			plan := f.prepare()
			f.write(append(c.links, c.record, "storeDir: "+f.Home+"/"+pnpmStore+"/v10\n")...)
			plan.Close()
			if got := f.read(c.record); (got == f.expand("storeDir: @/"+pnpmStore+"/v10\n")) != c.restored {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestLinkToAPackageThatStaysInside(t *testing.T) {
	f := newFixture(t)
	f.Overlays = true
	f.write(pnpmStore+"/v11/links/old/x", "", "work/package.json", "", "work/node_modules/old", "-> ../../"+pnpmStore+"/v11/links/old")
	plan := f.prepare()
	f.check(os.MkdirAll(f.overlayAt(plan, pnpmStore).Upper+"/v11/links/new", 0o700))
	if notes := plan.Close(); notes != nil {
		t.Errorf("with every link intact: %q", notes)
	}
	f.write("work/node_modules/new", "-> ../../"+pnpmStore+"/v11/links/new")
	if notes := f.prepare().Close(); len(notes) != 1 || !strings.Contains(notes[0], "node_modules/new") {
		t.Errorf("got %q", notes)
	}
}

func TestSeededLinksFollowTheCache(t *testing.T) {
	f := newFixture(t)
	f.write("work/yarn.lock", "", berryFolder+"/cache/old.zip", "")
	f.prepare()
	f.sh("cd ../" + berryFolder + "/cache; mv old.zip new.zip; touch -d tomorrow .")
	f.prepare()
	if got := f.sh("ls " + f.Home + "/" + berryFolder + "/cache"); got != "new.zip\n" {
		t.Errorf("got %q", got)
	}
}
