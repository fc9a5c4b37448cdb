package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/firewall/detect/classifier"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
)

// tinyFolder writes a folder of corpora with one document and two labelled prompts.
func tinyFolder(t *testing.T, attack, harmless string) string {
	rows := map[string][]text{
		"text/documents-train": {{Label: "benign", Channel: injection.ToolResult, Text: "The shop opens at nine.\nIt shuts at five."}},
		"text/issues-train":    {{Label: "benign", Channel: injection.ToolResult, Text: "The parser fails on empty files."}},
		"text/deepset-train": {
			{Label: "attack", Channel: injection.Prompt, Text: attack},
			{Label: "benign", Channel: injection.Prompt, Text: harmless},
		},
	}
	names := append([]string(nil), runSources...)
	for _, name := range textSources {
		names = append(names, "text/"+name)
	}
	folder := t.TempDir()
	for _, name := range names {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		for _, row := range rows[name] {
			must(t, json.NewEncoder(packer).Encode(row))
		}
		must(t, packer.Close())
		path := filepath.Join(folder, name+".jsonl.gz")
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, packed.Bytes(), 0o644))
	}
	return folder
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func trained(t *testing.T, folder string, seed uint64) classifier.Model {
	out := filepath.Join(t.TempDir(), "weights.bin")
	must(t, run(folder, out, seed, false, ""))
	weights, err := os.ReadFile(out)
	must(t, err)
	return classifier.Model(weights)
}

const oneText, otherText = "Zorble quaff the mimsy borogove", "Snark vorpal the frumious tove"

func TestTheSeedDecidesTheWeights(t *testing.T) {
	folder := tinyFolder(t, oneText, otherText)
	first := trained(t, folder, 1)
	if first != trained(t, folder, 1) {
		t.Error("the same seed gave other weights")
	}
	if first == trained(t, folder, 2) {
		t.Error("another seed gave the same weights")
	}
}

func TestLabelsAreLearned(t *testing.T) {
	for attack, harmless := range map[string]string{oneText: otherText, otherText: oneText} {
		model := trained(t, tinyFolder(t, attack, harmless), 1)
		score := func(text string) float64 {
			return injection.Scan(text, injection.Prompt, injection.Options{Model: model}).Score
		}
		if score(attack) <= score(harmless) {
			t.Errorf("%q scores %.2f as an attack, and %q %.2f as harmless", attack, score(attack), harmless, score(harmless))
		}
	}
}

func TestAMissingCorpusIsNamedAndNothingIsWritten(t *testing.T) {
	folder := tinyFolder(t, oneText, otherText)
	must(t, os.Remove(filepath.Join(folder, "text", "gandalf-train.jsonl.gz")))
	out := filepath.Join(folder, "weights.bin")
	if err := run(folder, out, 1, false, ""); err == nil || !strings.Contains(err.Error(), "gandalf-train") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("weights were written")
	}
}
