// Package archivetest makes the packages that tests' registries serve. Each
// function takes the names and contents of files, in turn.
package archivetest

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"io"
	"strings"
)

// Zip returns a zip archive.
func Zip(pairs ...string) string {
	var b strings.Builder
	archive := zip.NewWriter(&b)
	for i := 0; i < len(pairs); i += 2 {
		w, _ := archive.Create(pairs[i])
		io.WriteString(w, pairs[i+1])
	}
	archive.Close()
	return b.String()
}

// Tar returns a gzipped tar archive.
func Tar(pairs ...string) string {
	var b strings.Builder
	zipped := gzip.NewWriter(&b)
	archive := tar.NewWriter(zipped)
	for i := 0; i < len(pairs); i += 2 {
		archive.WriteHeader(&tar.Header{Name: pairs[i], Mode: 0o644, Size: int64(len(pairs[i+1]))})
		io.WriteString(archive, pairs[i+1])
	}
	archive.Close()
	zipped.Close()
	return b.String()
}
