package toolchain

import "path/filepath"

func (p *planner) java() {
	p.maven()
	if !p.Overlays && (p.env["JAVA_HOME"] != "" || p.find("java") != "") {
		p.addOptions("JAVA_TOOL_OPTIONS", `-Djava.io.tmpdir="`+p.Temp+`"`) // Java ignores TMPDIR
	}

	gradle := p.userPath("GRADLE_USER_HOME", ".gradle")
	p.setenv("GRADLE_USER_HOME", filepath.Join(p.Home, ".gradle"))
	p.overlay(filepath.Join(gradle, "wrapper", "dists"), ".gradle/wrapper/dists")
	if p.show(filepath.Join(gradle, "caches", "modules-2")) { // Gradle's locks rule out an overlay, but it has this
		p.setenv("GRADLE_RO_DEP_CACHE", filepath.Join(gradle, "caches"))
	}
}
