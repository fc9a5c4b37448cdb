package toolchain

import (
	"cmp"
	"encoding/xml"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

func (p *planner) maven() {
	const underHome = ".m2/repository"
	settings, exists := p.mavenSettings()
	user := cmp.Or(p.absolute(strings.Replace(strings.TrimSpace(settings.Local), "${user.home}", "~", 1)), p.userPath("", underHome))
	repository, lent := p.lend(user, underHome)
	// Java takes its home folder from the user database, not from HOME.
	options := "-Duser.home=" + p.Home
	if settings.Local = repository; !lent && p.show(user) {
		settings.addFirst(user)
		options += " -Daether.offline.protocols=file"
	}
	if exists || p.exists(user) || p.find("mvn") != "" || fileExists(p.Workspace, "mvnw") {
		p.addOptions("MAVEN_OPTS", options)
		data, _ := xml.MarshalIndent(settings, "", "  ")
		p.home.write(".m2/settings.xml", string(data)+"\n")
	}
	p.redirect("MAVEN_USER_HOME", ".m2")
	p.overlay(filepath.Join(p.userPath("MAVEN_USER_HOME", ".m2"), "wrapper", "dists"), ".m2/wrapper/dists")
}

// mavenSettings are those that are copied: the repositories, and no servers, proxies or properties.
type mavenSettings struct {
	XMLName  struct{}           `xml:"settings"`
	Local    string             `xml:"localRepository"`
	Offline  string             `xml:"offline,omitempty"`
	Groups   []string           `xml:"pluginGroups>pluginGroup"`
	Mirrors  []*mavenRepository `xml:"mirrors>mirror"`
	Profiles []mavenProfile     `xml:"profiles>profile"`
	Active   []string           `xml:"activeProfiles>activeProfile"`
}

type mavenProfile struct {
	ID           string             `xml:"id"`
	ByDefault    bool               `xml:"activation>activeByDefault"`
	Repositories []*mavenRepository `xml:"repositories>repository"`
	Plugins      []*mavenRepository `xml:"pluginRepositories>pluginRepository"`
}

type mavenRepository struct {
	ID        string       `xml:"id"`
	URL       string       `xml:"url"`
	MirrorOf  string       `xml:"mirrorOf,omitempty"`
	Blocked   string       `xml:"blocked,omitempty"`
	Releases  *mavenPolicy `xml:"releases"`
	Snapshots *mavenPolicy `xml:"snapshots"`
}

type mavenPolicy struct {
	Enabled   string `xml:"enabled,omitempty"`
	Updates   string `xml:"updatePolicy,omitempty"`
	Checksums string `xml:"checksumPolicy,omitempty"`
}

func (p *planner) mavenSettings() (settings mavenSettings, exists bool) {
	file := p.userPath("", ".m2/settings.xml")
	text := p.read(file)
	if text == "" {
		return settings, false
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // addresses are ASCII
	if err := decoder.Decode(&settings); err != nil {
		p.note("%s is not copied: %v", file, err)
		return mavenSettings{}, true
	}
	repositories := settings.Mirrors
	for _, profile := range settings.Profiles {
		repositories = slices.Concat(repositories, profile.Repositories, profile.Plugins)
	}
	for _, r := range repositories {
		r.URL = p.withoutSecrets(r.URL)
	}
	return settings, true
}

// addFirst has Maven look in a folder before it asks any server.
func (s *mavenSettings) addFirst(folder string) {
	const id = "cordon-local"
	first := []*mavenRepository{{
		ID: id, URL: (&url.URL{Scheme: "file", Path: folder}).String(), Releases: &mavenPolicy{Checksums: "ignore"}, Snapshots: &mavenPolicy{Checksums: "ignore"},
	}}
	for _, mirror := range s.Mirrors {
		mirror.MirrorOf = "!" + id + "," + mirror.MirrorOf
	}
	// The last profile's repositories are asked first.
	s.Profiles, s.Active = append(s.Profiles, mavenProfile{ID: id, Repositories: first, Plugins: first}), append(s.Active, id)
}
