package mockmodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// tokens is the usage that every reply claims: too little to cause a compaction.
const tokens = 10

// pieces cuts s as a stream would, so that clients have to join the deltas.
func pieces(s string) []string {
	var all []string
	for piece := range slices.Chunk([]rune(s), 24) {
		all = append(all, string(piece))
	}
	return all
}

// Writing ignores errors: a client that hung up is not the model's concern.

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Write(mustJSON(body))
}

// writeEvent sends one server-sent event, whose name may be empty.
func writeEvent[T any](w http.ResponseWriter, name string, data T) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", mustJSON(data))
	http.NewResponseController(w).Flush()
}

// flatText decodes content that is a string or a list of parts into its text.
type flatText string

func (t *flatText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct {
		Text   string
		Sealed string `json:"encrypted_content"` // as the script wrote it
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, p := range parts {
		*t = flatText(joinText(string(*t), p.Text, p.Sealed))
	}
	return nil
}

func roleOf(name string) Role {
	switch name {
	case "assistant", "model":
		return Model
	case "system", "developer":
		return System
	}
	return User
}
