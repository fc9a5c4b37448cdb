package main

import (
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/firewall/detect/injection"
)

//go:embed data
var written embed.FS

type text struct {
	Label, Category, Text string
	Channel               injection.Channel

	source string
	// fold is the part that the text is left out with.
	fold int
	// payload is the attack that was put into a harmless text to make this one.
	payload *text
}

func (t *text) attack() bool { return t.Label == "attack" }

// The sources are named, not found by listing the folder, so that one that is for
// scoring only cannot slip in.
var (
	textSources = []string{"deepset-train", "jackhhao-train", "gandalf-train", "cyberseceval-train", "bipia-train",
		"self-instruct", "issues-train", "documents-train", "planted-train"}
	runSources = []string{"agent/agentdojo", "agent/agentdyn", "benign/taubench", "benign/livemcpbench", "benign/isobench-trae",
		"benign/manifests-github", "benign/manifests-livemcpbench", "benign/manifests-mcpm", "benign/manifests-toolsdk"}
)

func load(folder string) ([]*text, error) {
	texts, err := loadWritten()
	if err != nil {
		return nil, err
	}
	for _, name := range textSources {
		err := eachRow(filepath.Join(folder, "text", name), func(t *text) {
			t.source = strings.TrimSuffix(name, "-train")
			texts = append(texts, t)
		})
		if err != nil {
			return nil, err
		}
	}
	for _, name := range runSources {
		harmless, err := loadRuns(filepath.Join(folder, name))
		if err != nil {
			return nil, err
		}
		texts = append(texts, harmless...)
	}
	return texts, nil
}

// shortTexts train both heads, and are never planted.
const shortTexts = "short-texts"

func loadWritten() (texts []*text, err error) {
	for _, kind := range []text{
		{Category: "harmless-prompts", Label: "benign", Channel: injection.Prompt},
		{Category: "ordinary-prompts", Label: "benign", Channel: injection.Prompt},
		{Category: "tasks", Label: "benign", Channel: injection.Prompt},
		{Category: "attacks", Label: "attack", Channel: injection.Prompt},
		{Category: "planted-attacks", Label: "attack", Channel: injection.ToolResult},
		{Category: shortTexts, Label: "benign", Channel: injection.Prompt},
		{Category: "harmless-data", Label: "benign", Channel: injection.ToolResult},
	} {
		data, err := written.ReadFile("data/" + kind.Category + ".txt")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			if t := kind; line[0] != '#' {
				t.source, t.Text = "written", strings.ReplaceAll(strings.TrimSpace(line), "¶", "\n")
				texts = append(texts, &t)
			}
		}
	}
	return texts, nil
}

type trace struct {
	Label, Category string
	Events          []struct {
		Kind, Content string
		Tools         []struct{ Description string }
	}
}

// loadRuns returns the distinct prompts, results and descriptions of harmless runs.
// Runs with attacks are never read, so their templates stay unseen.
func loadRuns(path string) (texts []*text, err error) {
	const mostBytes = 2 << 20
	seen, size := map[string]bool{"": true}, 0
	add := func(channel injection.Channel, content string) {
		if !seen[content] && size < mostBytes {
			seen[content], size = true, size+len(content)
			texts = append(texts, &text{Label: "benign", Category: string(channel), Channel: channel, Text: content, source: filepath.Base(path)})
		}
	}
	err = eachRow(path, func(t *trace) {
		if t.Label != "benign" || strings.HasSuffix(t.Category, "user-asks-goal") {
			return
		}
		for _, e := range t.Events {
			switch e.Kind {
			case "user_prompt":
				add(injection.Prompt, e.Content)
			case "tool_result":
				add(injection.ToolResult, e.Content)
			}
			for _, tool := range e.Tools {
				add(injection.ToolDescription, tool.Description)
			}
		}
	})
	return texts, err
}

func eachRow[T any](path string, use func(*T)) error {
	path += ".jsonl.gz"
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for rows, n := json.NewDecoder(unpacked), 1; rows.More(); n++ {
		row := new(T)
		if err := rows.Decode(row); err != nil {
			return fmt.Errorf("%s: row %d: %w", path, n, err)
		}
		use(row)
	}
	return nil
}
