package undo

import (
	"path"
	"slices"
)

// caches are the folders that a tool fills and can fill again. A name that
// people use too counts only with one of its marks, given relative to the folder.
//
// What git ignores says nothing here: databases, notes and keys are ignored too.
var caches = map[string][]string{
	"node_modules": nil, ".pnpm-store": nil, ".next": nil, ".nuxt": nil, ".svelte-kit": nil, ".turbo": nil, ".parcel-cache": nil, ".angular": nil,
	"__pycache__": nil, ".pytest_cache": nil, ".mypy_cache": nil, ".ruff_cache": nil, ".tox": nil, ".nox": nil,
	".dart_tool": nil, ".zig-cache": nil, ".stack-work": nil,

	"venv": {"pyvenv.cfg"}, ".venv": {"pyvenv.cfg"}, "env": {"pyvenv.cfg"}, ".env": {"pyvenv.cfg"},
	"cache": {"CACHEDIR.TAG"}, ".cache": {"CACHEDIR.TAG"},
	"target": {"CACHEDIR.TAG", "maven-status"},
	"build":  {"CMakeCache.txt", "meson-info"},
}

func (d *untrustedDir) isCache(dir string) bool {
	marks, known := caches[path.Base(dir)]
	return known && (marks == nil || slices.ContainsFunc(marks, func(mark string) bool { return d.exists(dir + "/" + mark) }))
}
