package login

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/toolconfig"
)

const maxFile = 4 << 20

var errBlank = errors.New("its file is empty")

// document is a login file. Its values are named by JSON pointer.
type document struct{ root hujson.Value }

// readDocument treats a missing file as an empty object.
func readDocument(path string) (document, error) {
	content, err := safefile.Read(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		content = []byte("{}")
	} else if err != nil {
		return document{}, err
	}
	if content = []byte(safefile.Text(content)); len(bytes.TrimSpace(content)) == 0 {
		return document{}, errBlank
	}
	d, err := parseDocument(content)
	if err != nil { // the parser's message may quote a token
		return d, fmt.Errorf("%s is not JSON: log in again outside the sandbox", path)
	}
	return d, nil
}

func parseDocument(content []byte) (d document, err error) {
	if err = toolconfig.CheckDepth(content); err == nil {
		d.root, err = hujson.Parse(content)
	}
	return d, err
}

// get returns the value at pointer, or the zero value if it is not a T.
func get[T any](d document, pointer string) (value T) {
	if found := d.root.Find(pointer); found != nil && found.Value != nil {
		plain := found.Clone()
		plain.Standardize()
		json.Unmarshal(plain.Pack(), &value)
	}
	return value
}

// timeAt reads a count of units since 1970.
func (d document) timeAt(pointer string, unit time.Duration) time.Time {
	if count := get[float64](d, pointer); count > 0 {
		return time.UnixMilli(int64(count) * unit.Milliseconds())
	}
	return time.Time{}
}

// pick returns those of an object's members that are named.
func (d document) pick(pointer string, names ...string) map[string]any {
	picked := map[string]any{}
	for name, value := range get[map[string]any](d, pointer) {
		if slices.Contains(names, name) {
			picked[name] = value
		}
	}
	return picked
}

// with returns the text with changes applied, and every other byte as it was. It skips an empty
// string, which is a token that the issuer did not replace.
func (d document) with(changes map[string]any) ([]byte, error) {
	root := d.root.Clone()
	for _, pointer := range slices.Sorted(maps.Keys(changes)) {
		if changes[pointer] == "" {
			continue
		}
		patch, _ := json.Marshal([]map[string]any{{"op": "add", "path": pointer, "value": changes[pointer]}})
		if root.Patch(patch) != nil {
			return nil, fmt.Errorf("it has no place for %s", pointer)
		}
	}
	return root.Pack(), nil
}
