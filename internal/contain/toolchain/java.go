package toolchain

import (
	"cmp"
	"encoding/xml"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

func (p *planner) java() {
	p.maven()
	if !p.Overlays && (p.env["JAVA_HOME"] != "" || p.find("java") != "") {
		p.addOptions("JAVA_TOOL_OPTIONS", `-Djava.io.tmpdir="`+p.Temp+`"`) // Java ignores TMPDIR
	}

	gradle := p.user.Path("GRADLE_USER_HOME", ".gradle")
	p.setenv("GRADLE_USER_HOME", filepath.Join(p.Home, ".gradle"))
	p.overlayInHome(filepath.Join(gradle, "wrapper", "dists"), ".gradle/wrapper/dists")
	if p.show(filepath.Join(gradle, "caches", "modules-2")) { // Gradle's locks rule out an overlay, but it has this
		p.setenv("GRADLE_RO_DEP_CACHE", filepath.Join(gradle, "caches"))
	}
}

func (p *planner) maven() {
	const underHome = ".m2/repository"
	settings, exists := p.mavenSettings()
	user := cmp.Or(p.absolute(strings.Replace(strings.TrimSpace(settings.Local), "${user.home}", "~", 1)), p.user.Path("", underHome))
	repository, mounted := p.overlayInPlace(user, underHome)
	// Java takes its home folder from the user database, not from HOME.
	options := "-Duser.home=" + p.Home
	if settings.Local = repository; !mounted && p.show(user) {
		addFirst(&settings, user)
		options += " -Daether.offline.protocols=file"
	}
	if exists || p.exists(user) || p.find("mvn") != "" || fileExists(p.Workspace, "mvnw") {
		p.addOptions("MAVEN_OPTS", options)
		data, _ := xml.MarshalIndent(struct {
			XMLName struct{} `xml:"settings"`
			userconfig.Maven
		}{Maven: settings}, "", "  ")
		p.home.write(".m2/settings.xml", string(data)+"\n")
	}
	p.redirect("MAVEN_USER_HOME", ".m2")
	p.overlayInHome(filepath.Join(p.user.Path("MAVEN_USER_HOME", ".m2"), "wrapper", "dists"), ".m2/wrapper/dists")
}

// mavenSettings returns the user's settings without their secrets.
func (p *planner) mavenSettings() (_ userconfig.Maven, exists bool) {
	path := p.user.Path("", ".m2/settings.xml")
	text := p.read(path)
	file, err := userconfig.ParseMaven(text)
	if err != nil {
		if text != "" {
			p.note("%s is not copied: %v", path, err)
		}
		return userconfig.Maven{}, text != ""
	}
	for _, r := range file.Repositories() {
		r.URL = p.withoutSecrets(r.URL)
	}
	return file.Maven, true
}

// addFirst has Maven look in a folder before it asks any server.
func addFirst(s *userconfig.Maven, folder string) {
	const id = "cordon-local"
	unchecked := &userconfig.MavenPolicy{Checksums: "ignore"}
	first := []*userconfig.MavenRepository{{ID: id, URL: (&url.URL{Scheme: "file", Path: folder}).String(), Releases: unchecked, Snapshots: unchecked}}
	for _, mirror := range s.Mirrors {
		mirror.MirrorOf = "!" + id + "," + mirror.MirrorOf
	}
	// The last profile's repositories are asked first.
	s.Profiles, s.Active = append(s.Profiles, userconfig.MavenProfile{ID: id, Repositories: first, Plugins: first}), append(s.Active, id)
}
