// Package internal has no code. Its test keeps the layers of ARCHITECTURE.md apart.
package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/cordon/cordon"

// layers are in the order in which imports point. Package cordon is the library at the repository's root.
var layers = []string{"cli", "issue", "run", "eval", "adapter", "guard", "cordon", "firewall", "contain", "base"}

// layerOf takes a package's path from the repository's root. The small public packages use only base.
func layerOf(pkg string) string {
	switch rest, isInternal := strings.CutPrefix(pkg, "internal/"); {
	case isInternal:
		layer, _, _ := strings.Cut(rest, "/")
		return layer
	case pkg == "prompt", pkg == "facts":
		return "base"
	case pkg == ".":
		return "cordon"
	}
	return "cli"
}

func mayImport(from, to string) bool {
	if from == "firewall" && to == "contain" { // what decides touches no file or socket of a run
		return false
	}
	return slices.Index(layers, from) <= slices.Index(layers, to)
}

func TestImportsPointDown(t *testing.T) {
	repository, imports := os.DirFS(".."), 0
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && (entry.Name() == "node_modules" || name != "." && entry.Name()[0] == '.') {
			return fs.SkipDir
		} else if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rest, isOurs := strings.CutPrefix(imported, module); isOurs {
				imports++
				if from, to := layerOf(path.Dir(name)), layerOf(path.Clean("./"+rest)); !mayImport(from, to) {
					t.Errorf("%s imports %s, but %s may not use %s: hand the dependency in", name, imported, from, to)
				}
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("%d imports were read: %v", imports, err)
	}
}

func TestArchitectureNamesEachFolder(t *testing.T) {
	page, err := os.ReadFile("../ARCHITECTURE.md")
	if err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		if entry.IsDir() && (!slices.Contains(layers, entry.Name()) || !strings.Contains(string(page), "`"+entry.Name()+"/`")) {
			t.Errorf("internal/%s is not a layer of ARCHITECTURE.md and of this test", entry.Name())
		}
	}
}
