package userconfig

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"
)

// MavenFile is a settings.xml or a POM.
type MavenFile struct {
	Maven
	Project []*MavenRepository `xml:"repositories>repository"`
	Servers []struct {
		ID       string `xml:"id"`
		Username string `xml:"username"`
		Password string `xml:"password"`
	} `xml:"servers>server"`
}

// Maven is the part that may be copied: the repositories, and no servers, proxies or properties.
type Maven struct {
	Local    string             `xml:"localRepository"`
	Offline  string             `xml:"offline,omitempty"`
	Groups   []string           `xml:"pluginGroups>pluginGroup"`
	Mirrors  []*MavenRepository `xml:"mirrors>mirror"`
	Profiles []MavenProfile     `xml:"profiles>profile"`
	Active   []string           `xml:"activeProfiles>activeProfile"`
}

// MavenProfile is a named set of repositories.
type MavenProfile struct {
	ID           string             `xml:"id"`
	ByDefault    string             `xml:"activation>activeByDefault"`
	Repositories []*MavenRepository `xml:"repositories>repository"`
	Plugins      []*MavenRepository `xml:"pluginRepositories>pluginRepository"`
}

// MavenRepository is a repository or a mirror.
type MavenRepository struct {
	ID        string       `xml:"id"`
	URL       string       `xml:"url"`
	MirrorOf  string       `xml:"mirrorOf,omitempty"`
	Blocked   string       `xml:"blocked,omitempty"`
	Releases  *MavenPolicy `xml:"releases"`
	Snapshots *MavenPolicy `xml:"snapshots"`
}

// MavenPolicy says how a repository's releases or snapshots are fetched.
type MavenPolicy struct {
	Enabled   string `xml:"enabled,omitempty"`
	Updates   string `xml:"updatePolicy,omitempty"`
	Checksums string `xml:"checksumPolicy,omitempty"`
}

// ParseMaven reads text. With an error it returns what came before it.
func ParseMaven(text string) (f MavenFile, err error) {
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "")))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // addresses are ASCII
	err = decoder.Decode(&f)
	return f, err
}

// Repositories lists the mirrors and every profile's repositories.
func (m Maven) Repositories() []*MavenRepository {
	all := m.Mirrors
	for _, profile := range m.Profiles {
		all = slices.Concat(all, profile.Repositories, profile.Plugins)
	}
	return all
}
