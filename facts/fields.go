package facts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// fields holds an event's values by their paths, which are compared exactly.
type fields map[string]json.RawMessage

// read adds an object's values, and those of nested objects on a wanted path. It refuses duplicate
// keys, because JSON parsers disagree about them.
func (f fields) read(object []byte, prefix string, wanted []string) error {
	if !json.Valid(object) {
		return fmt.Errorf("not JSON: %w", json.Unmarshal(object, new(json.RawMessage)))
	}
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return errors.New("not a JSON object")
	}
	for decoder.More() {
		var value json.RawMessage
		key, err := decoder.Token()
		if err = errors.Join(err, decoder.Decode(&value)); err != nil {
			return err
		}
		path := prefix + key.(string)
		if f[path] != nil {
			return fmt.Errorf("the key %.60q is given twice", path)
		}
		f[path] = value
		if value[0] == '{' && slices.ContainsFunc(wanted, func(w string) bool { return strings.HasPrefix(w, path+".") }) {
			if err := f.read(value, path+".", wanted); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f fields) has(path string) bool {
	return !slices.Contains([]string{"", "null", `""`}, string(f[path]))
}

func (f fields) text(path string) (text string) {
	if f.has(path) {
		_ = json.Unmarshal(f[path], &text) // anything but a string is no text
	}
	return text
}
