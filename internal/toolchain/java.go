package toolchain

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (p *planner) java() {
	p.home.write(".m2/settings.xml", p.mavenSettings())
	repository := p.userPath("", ".m2/repository")
	if lent := p.overlay(repository, ".m2/repository"); lent || p.find("mvn") != "" || p.exists(repository, "..") || fileExists(p.Workspace, "mvnw") {
		// Java takes its home folder from the user database, not from HOME.
		options := "-Duser.home=" + p.Home
		if !lent && p.show(repository) {
			options += " -Dmaven.repo.local.tail=" + repository // read-only, from Maven 3.9
		}
		if user := p.env["MAVEN_OPTS"]; !p.holdsSecret(user) {
			options = strings.TrimSpace(user + " " + options)
		}
		p.setenv("MAVEN_OPTS", options)
	}

	gradle := p.userPath("GRADLE_USER_HOME", ".gradle")
	p.setenv("GRADLE_USER_HOME", filepath.Join(p.Home, ".gradle"))
	p.overlay(filepath.Join(gradle, "wrapper", "dists"), ".gradle/wrapper/dists")
	if p.show(filepath.Join(gradle, "caches", "modules-2")) { // Gradle's locks rule out an overlay, but it has this
		p.setenv("GRADLE_RO_DEP_CACHE", filepath.Join(gradle, "caches"))
	}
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
	Enabled string `xml:"enabled,omitempty"`
}

// mavenSettings keeps the repositories, and drops servers, proxies and properties.
func (p *planner) mavenSettings() string {
	var settings struct {
		XMLName  struct{}           `xml:"settings"`
		Offline  string             `xml:"offline,omitempty"`
		Mirrors  []*mavenRepository `xml:"mirrors>mirror"`
		Profiles []struct {
			ID           string             `xml:"id"`
			ByDefault    bool               `xml:"activation>activeByDefault"`
			Repositories []*mavenRepository `xml:"repositories>repository"`
			Plugins      []*mavenRepository `xml:"pluginRepositories>pluginRepository"`
		} `xml:"profiles>profile"`
		Active []string `xml:"activeProfiles>activeProfile"`
	}
	file := p.userPath("", ".m2/settings.xml")
	text := p.read(file)
	if text == "" {
		return ""
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // addresses are ASCII
	if err := decoder.Decode(&settings); err != nil {
		p.note("%s is not copied: %v", file, err)
		return ""
	}
	repositories := settings.Mirrors
	for _, profile := range settings.Profiles {
		repositories = slices.Concat(repositories, profile.Repositories, profile.Plugins)
	}
	for _, r := range repositories {
		r.URL = p.withoutSecrets(r.URL)
	}
	data, _ := xml.MarshalIndent(settings, "", "  ")
	return string(data) + "\n"
}

func fileExists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}
