//go:build e2e && linux

package packages

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain/archivetest"
)

// manager is a package manager, and a project that prints the words of its dependencies.
type manager struct {
	name    string
	setUp   func(*machine)
	publish func(r *registry, name, version string)
	// These are shell commands. add depends on version $2 of $1, and test builds and runs the project.
	add, install, test string
	// installed is what install makes.
	installed string
	// volatile fits the files whose content differs between any two runs, as they hold times.
	volatile string
	// private fits the files that name the private cache in the fallback tier.
	private string
	// byLockFile is set if, in the fallback tier, only what the lock file names at the start is warm.
	byLockFile bool
}

const (
	runNode     = " --silent run test"
	pnpmRecords = `^node_modules/\.(modules\.yaml|pnpm-workspace-state)`
)

var managers = []manager{
	{name: "npm", byLockFile: true, setUp: node("npm", ""), publish: publishNPM, installed: "node_modules",
		add: "npm install -E $1@$2", install: "npm install", test: "npm" + runNode},
	{name: "pnpm10", setUp: node("pnpm", "node_modules/pnpm10/bin/pnpm.cjs"), publish: publishNPM, installed: "node_modules",
		add: "pnpm add $1@$2", install: "pnpm install", test: "pnpm" + runNode, volatile: pnpmRecords},
	{name: "pnpm12", setUp: pnpm12, publish: publishNPM, installed: "node_modules",
		add: "pnpm add $1@$2", install: "pnpm install", test: "pnpm" + runNode, volatile: pnpmRecords},
	{name: "yarn-classic-by-corepack", setUp: corepack, publish: publishNPM, installed: "node_modules",
		add: "corepack yarn add $1@$2", install: "corepack yarn install", test: "corepack yarn" + runNode},
	{name: "yarn-berry", setUp: yarnBerry, publish: publishNPM, installed: ".pnp.cjs .yarn",
		add: "yarn add $1@$2", install: "yarn install", test: "yarn run test", volatile: `install-state\.gz$`},
	{name: "bun", setUp: node("bun", "node_modules/@oven/*/bin/bun"), publish: publishNPM, installed: "node_modules",
		add: "bun add $1@$2", install: "bun install", test: "bun" + runNode},
	{name: "uv", byLockFile: true, setUp: uv, publish: publishWheel, installed: ".venv",
		add: "uv add $1==$2; echo \"import $1; print($1.WORD)\" >words/$1", install: "uv sync", test: `uv run python -Bc "$(cat words/*)"`,
		volatile: `(uv_cache\.json|RECORD)$`},
	// The program imports nothing from the standard library, which each cold cache would compile.
	{name: "go", setUp: golang, publish: publishModule, installed: "app", private: `^app$`,
		add: `printf 'package main\nimport "mod.example/%s"\nfunc init() { println(%s.Word) }\n' $1 $1 >$1.go; ` +
			"go get mod.example/$1@v$2",
		install: "go mod download", test: "go build -buildvcs=false && ./app 2>&1"},
	{name: "cargo", byLockFile: true, setUp: cargo, publish: publishCrate, installed: "target", private: `^target/`,
		add:     `cargo add $1@=$2; echo "println!(\"{}\", $1::WORD);" >words/$1; echo "fn main() { $(cat words/*) }" >src/main.rs`,
		install: "cargo fetch", test: "cargo run -q", volatile: `^target/\.rustc_info`},
	{name: "maven", setUp: maven, publish: publishJar,
		add:     `sed -i "/>$1</d; s#^</dependencies>#<dependency>` + coordinates("example", "$1", "$2") + `</dependency>\n&#" pom.xml`,
		install: "true", test: "mvn -B -q validate"}, // which fetches what it needs
}

func node(command, program string) func(*machine) {
	return func(m *machine) {
		m.provide("node", "")
		m.provide(command, program)
		m.write("~/.npmrc", "registry="+m.registry.url+"/\naudit=false\nupdate-notifier=false\n//unused.example/:_authToken="+m.token+"\n",
			"package.json", `{"name": "app", "version": "1.0.0", "license": "MIT", "scripts": {"test": "node main.js"}}`+"\n",
			"main.js", `for (const name in require("./package.json").dependencies) console.log(require(name))`)
	}
}

func pnpm12(m *machine) {
	node("pnpm", "node_modules/@pnpm/exe.*/pnpm")(m)
	m.write("~/.config/pnpm/config.yaml", "updateNotifier: false\nstoreDir: ~/stores/pnpm\n")
}

func corepack(m *machine) {
	node("yarn", "node_modules/yarn/bin/yarn.js")(m)
	m.write("~/.yarnrc", "registry \""+m.registry.url+"\"\ndisable-self-update-check true\n")
	m.env = append(m.env, "XDG_CACHE_HOME="+m.home+"/.cache") // or root's cache would be the machine's
	m.provide("corepack", "node_modules/corepack/dist/corepack.js")
	var files []string
	for _, name := range []string{"bin/yarn.js", "lib/cli.js", "lib/v8-compile-cache.js"} {
		content, err := os.ReadFile(filepath.Join(pinned, "node_modules/yarn", name))
		m.check(err)
		files = append(files, name, string(content))
	}
	m.registry.addNPM(map[string]any{"name": "yarn", "version": "1.22.0"}, files...)
	m.env = append(m.env, "COREPACK_NPM_REGISTRY="+m.registry.url, "COREPACK_INTEGRITY_KEYS=0", "COREPACK_DEFAULT_TO_LATEST=0")
	m.run(outside, `sed -i 's/^{/{"packageManager": "yarn@1.22.0", /' package.json`)
}

func yarnBerry(m *machine) {
	node("yarn", "node_modules/@yarnpkg/cli-dist/bin/yarn.js")(m)
	m.write("yarn.lock", "",
		"~/.yarnrc.yml", "npmRegistryServer: "+m.registry.url+"\nunsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\nnpmAuthToken: "+m.token+"\n")
}

func uv(m *machine) {
	m.provide("python3", "")
	m.provide("uv", "python/bin/uv")
	m.write("~/.config/uv/uv.toml", "python-downloads = \"never\"\n[[index]]\nurl = \""+m.registry.url+"\"\ndefault = true\n",
		"pyproject.toml", "[project]\nname = \"app\"\nversion = \"1.0.0\"\nrequires-python = \">=3.8\"\n", "words/.keep", "")
}

func golang(m *machine) {
	m.provide("go", "")
	m.write("~/.config/go/env", "GOPROXY="+m.registry.url+"\nGOSUMDB=off\nGOTOOLCHAIN=local\n", "~/.config/go/telemetry/mode", "off",
		"go.mod", "module app\n\ngo 1.21\n", "main.go", "package main\nfunc main() {}\n")
}

func cargo(m *machine) {
	m.provide("cargo", "")
	m.registry.extend("/config.json", `{"dl":"`+m.registry.url+`/{crate}-{version}.crate"}`)
	m.write("~/.cargo/config.toml", "[registry]\ndefault = \"r\"\n[registries.r]\nindex = \"sparse+"+m.registry.url+"/\"\n[build]\nincremental = false\n",
		"~/.cargo/credentials.toml", "[registry]\ntoken = \""+m.token+"\"\n",
		"Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n", "src/main.rs", "fn main() {}\n", "words/.keep", "")
}

// maven builds a plugin of its own, since Maven has none without a public registry.
func maven(m *machine) {
	m.provide("mvn", "")
	m.provide("javac", "")
	m.write("~/plugin/Words.java", `public class Words extends org.apache.maven.plugin.AbstractMojo {
	java.util.List<String> classpath;
	public void execute() {
		for (String path : classpath.subList(1, classpath.size())) {
			try (var jar = new java.util.zip.ZipFile(path)) {
				System.out.println(new String(jar.getInputStream(jar.getEntry("word")).readAllBytes()));
			} catch (java.io.IOException e) {
				throw new RuntimeException(e);
			}
		}
	}
}`)
	mvn, _ := exec.LookPath("mvn")
	class, _ := m.run(outside, `cd ~/plugin; javac -cp "$(dirname "$(realpath `+mvn+`)")/../lib/*" Words.java; cat Words.class`)
	plugin := coordinates("example", "words", "1")
	m.registry.addJar("example", "words", "1", archivetest.Zip("Words.class", class, "META-INF/maven/plugin.xml", "<plugin>"+plugin+`<mojos><mojo>
<goal>print</goal><implementation>Words</implementation><language>java</language><instantiationStrategy>per-lookup</instantiationStrategy>
<requiresDependencyResolution>compile</requiresDependencyResolution>
<parameters><parameter><name>classpath</name><type>java.util.List</type></parameter></parameters>
<configuration><classpath default-value="${project.compileClasspathElements}"/></configuration></mojo></mojos></plugin>`))
	m.registry.addJar("org.codehaus.plexus", "plexus-utils", "1.1", archivetest.Zip("empty", "")) // which Maven 3.8 adds to every plugin
	m.write("~/.m2/settings.xml", "<settings><servers><server><id>unused</id><password>"+m.token+"</password></server></servers>"+
		"<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>"+m.registry.url+"</url></mirror></mirrors></settings>",
		"pom.xml", strings.Join([]string{
			"<project><modelVersion>4.0.0</modelVersion>", coordinates("example", "app", "1"), "<packaging>pom</packaging><build><plugins><plugin>", plugin,
			"<executions><execution><phase>validate</phase><goals><goal>print</goal></goals></execution></executions></plugin></plugins></build>",
			"<dependencies>", "</dependencies></project>\n",
		}, "\n"))
	m.env = append(m.env, "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home="+m.home)
}
