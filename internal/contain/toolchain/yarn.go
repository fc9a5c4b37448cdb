package toolchain

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

const berryFolder = ".yarn/berry"

var (
	berrySettings = []string{
		"npmRegistryServer", "npmScopes.*.npmRegistryServer", "unsafeHttpWhitelist", "nodeLinker", "nmMode", "nmHoistingLimits",
		"pnpMode", "compressionLevel", "checksumBehavior", "defaultSemverRangePrefix", "npmMinimalAgeGate", "npmPreapprovedPackages",
		"supportedArchitectures",
	}
	classicSettings = []string{
		"registry", "save-prefix", "init-license", "init-author-name", "init-author-email", "version-tag-prefix",
	}
)

func (p *planner) yarn() {
	p.yarnClassic()
	p.yarnBerry()
	p.cleanVariables("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER")
	p.redirectYarnSettings()
}

func (p *planner) yarnClassic() {
	const underHome = ".cache/yarn"
	cache := p.user.Path("", underHome)
	if os.Geteuid() == 0 && p.env["XDG_CACHE_HOME"] == "" {
		cache = "/usr/local/share/" + underHome // root's home, as Yarn sees it
	}
	var kept strings.Builder
	for line := range userconfig.Lines(p.user.File("", ".yarnrc")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		key, value = strings.Trim(key, `"`), strings.Trim(value, `" `)
		if key == "cache-folder" {
			cache = cmp.Or(p.absolute(value), cache)
		} else if slices.Contains(classicSettings, key) || isScopeRegistry(key) || userconfig.IsSwitch(key, value) {
			if !userconfig.IsSwitch(key, value) {
				value = strconv.Quote(p.withoutSecrets(value))
			}
			kept.WriteString(strconv.Quote(key) + " " + value + "\n")
		}
	}
	if cache = cmp.Or(p.absolute(p.env["YARN_CACHE_FOLDER"]), cache); !p.overlayInHome(cache, underHome) {
		p.seedLinks("yarn.lock", filepath.Join(cache, "v6"), underHome+"/v6", "npm-*")
	}
	p.redirect("YARN_CACHE_FOLDER", underHome)
	p.home.write(".yarnrc", kept.String()+"cache-folder "+strconv.Quote(filepath.Join(p.Home, underHome))+"\n")
}

func (p *planner) yarnBerry() {
	settings := userconfig.YAML(p.user.File("", ".yarnrc.yml"))
	user := p.user.Path("", berryFolder)
	if p.env["XDG_DATA_HOME"] != "" {
		user = p.user.Path("", ".local/share/yarn/berry")
	}
	user = cmp.Or(p.absolute(cmp.Or(p.env["YARN_GLOBAL_FOLDER"], settings.Text("globalFolder"))), user)

	kept := settings.Keep(berrySettings, p.withoutSecrets)
	folder, mounted := p.overlayInPlace(user, berryFolder)
	if mounted {
		kept["globalFolder"] = folder
		p.afterRun(func(workspace *os.Root) string { return p.copyOutArchives(workspace, folder) })
	} else {
		p.show(filepath.Join(user, "cache")) // .pnp.cjs names the archives there
		p.seedLinks("yarn.lock", filepath.Join(user, "cache"), berryFolder+"/cache", "*.zip")
		p.afterRun(func(workspace *os.Root) string { return p.restoreArchives(workspace, p.viaHOME(user)) })
	}
	if p.absolute(p.env["YARN_GLOBAL_FOLDER"]) != "" {
		p.setenv("YARN_GLOBAL_FOLDER", folder)
	}
	p.home.write(".yarnrc.yml", kept.YAML())
}

// copyOutArchives copies the packages that only the overlay holds into the private home, which exists
// outside too, and points the project at them. Nothing from inside may enter the user's cache, which
// other projects trust.
func (p *planner) copyOutArchives(workspace *os.Root, folder string) (note string) {
	upper, err := os.OpenRoot(p.upper(berryFolder))
	if err != nil {
		return ""
	}
	defer upper.Close()
	if !isFolderIn(upper, "cache") {
		return ""
	}
	var home privateHome
	defer home.close()
	return p.moveArchives(workspace, folder, filepath.Join(p.Home, berryFolder), func(name string) bool {
		if fileExists(folder, name) || home.root == nil && home.open(p.Home) != nil {
			return false
		}
		archive, err := safefile.HeadIn(upper, name, 1<<30)
		if err == nil {
			home.write(berryFolder+"/"+name, string(archive))
		}
		return err == nil && home.err == nil
	})
}

// restoreArchives points the project back at the user's cache for each package that is there.
func (p *planner) restoreArchives(workspace *os.Root, folder string) (note string) {
	return p.moveArchives(workspace, filepath.Join(p.Home, berryFolder), folder, func(name string) bool { return fileExists(folder, name) })
}

// moveArchives edits Plug'n'Play's table: each archive in the folder from, for which move returns
// true, is then looked up in the folder to.
func (p *planner) moveArchives(workspace *os.Root, from, to string, move func(name string) bool) (note string) {
	for _, table := range []string{".pnp.cjs", ".pnp.data.json"} {
		err := rewrite(workspace, table, func(text []byte) []byte {
			location := regexp.MustCompile(`("packageLocation": ")(\./\.yarn/__virtual__/[^/"]+/)?([^"]*)/(cache/[^/"]+\.zip)`)
			return location.ReplaceAllFunc(text, func(match []byte) []byte {
				parts := location.FindStringSubmatch(string(match))
				key, virtual, folder, name := parts[1], parts[2], parts[3], parts[4]
				if folder != p.pnpPath(from, virtual != "") || !move(name) {
					return match
				}
				return []byte(key + virtual + p.pnpPath(to, virtual != "") + "/" + name)
			})
		})
		if err != nil {
			note = `run "yarn install" before you use this project outside: ` + err.Error()
		}
	}
	return note
}

// pnpPath returns a folder's path relative to the workspace. After a virtual package's prefix, a
// number stands for the steps up from .yarn.
func (p *planner) pnpPath(folder string, virtual bool) string {
	path, _ := filepath.Rel(p.Workspace, folder)
	if !virtual {
		return path
	}
	steps := 1
	for ; strings.HasPrefix(path, "../"); steps++ {
		path = path[len("../"):]
	}
	return strconv.Itoa(steps) + "/" + path
}

// redirectYarnSettings serves the fallback tier. Yarn reads the settings of each
// folder above the workspace, and stops at a file that it can see but not open. A
// preloaded module gives it the private copies of those in the real home.
func (p *planner) redirectYarnSettings() {
	if p.Overlays || !safefile.Within(p.Workspace, p.RealHome) || !fileExists(p.Workspace, "yarn.lock") {
		return
	}
	copies := map[string]string{}
	for _, name := range []string{".npmrc", ".yarnrc", ".yarnrc.yml"} {
		if file := filepath.Join(p.RealHome, name); fileExists(file) {
			copies[file] = filepath.Join(p.Home, name)
		}
	}
	if len(copies) == 0 {
		return
	}
	table, _ := json.Marshal(copies)
	module := p.writeProgram("yarn-settings.cjs", `const fs = require("fs"), copies = new Map(Object.entries(`+string(table)+`));
for (const name of ["readFile", "readFileSync"]) {
  const read = fs[name];
  fs[name] = function (path, ...rest) {
    const copy = copies.get(path);
    return read.call(this, copy === undefined ? path : fs.existsSync(copy) ? copy : "/dev/null", ...rest);
  };
}
`)
	p.addOptions("NODE_OPTIONS", "--require "+strconv.Quote(module))
}

// corepack keeps the copies of pnpm and Yarn that projects ask for.
func (p *planner) corepack() {
	const underHome = ".cache/node/corepack"
	cache := p.user.Path("COREPACK_HOME", underHome)
	p.redirect("COREPACK_HOME", underHome)
	p.cleanVariables("COREPACK_NPM_REGISTRY")
	if !p.overlayInHome(cache, underHome) {
		p.home.write(underHome+"/lastKnownGood.json", p.read(filepath.Join(cache, "lastKnownGood.json")))
		p.seedLinks("package.json", filepath.Join(cache, "v1"), underHome+"/v1", "*/[0-9]*")
	}
}
