package mockmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strings"
)

// gemini is the generateContent API. The path names the model and the method.
type gemini struct{}

const (
	geminiWhole    = ":generateContent"
	geminiStreamed = ":streamGenerateContent"
)

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text      string          `json:"text,omitempty"`
	Call      *geminiFunction `json:"functionCall,omitempty"`
	Result    *geminiFunction `json:"functionResponse,omitempty"`
	Signature string          `json:"thoughtSignature,omitempty"`
}

type geminiFunction struct {
	ID       string                     `json:"id,omitempty"`
	Name     string                     `json:"name"`
	Args     json.RawMessage            `json:"args,omitempty"`
	Response map[string]json.RawMessage `json:"response,omitempty"`
}

func (gemini) decode(req *Request, r *http.Request) error {
	var body struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
	}
	req.Key = cmp.Or(r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"))
	req.Model, _, _ = strings.Cut(path.Base(req.Path), ":")
	req.Stream = strings.HasSuffix(req.Path, geminiStreamed)
	if req.Stream && r.URL.Query().Get("alt") != "sse" {
		return errors.New("a stream needs alt=sse")
	}
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	c := &req.Conversation
	for _, group := range body.Tools {
		for _, t := range group.FunctionDeclarations {
			c.Tools = append(c.Tools, t.Name)
		}
	}
	body.SystemInstruction.addTo(c, System)
	for _, content := range body.Contents {
		content.addTo(c, roleOf(content.Role))
	}
	return nil
}

func (content geminiContent) addTo(c *Conversation, role Role) {
	for _, p := range content.Parts {
		switch {
		case p.Call != nil:
			c.add(Message{Role: Model, Calls: []Call{{ID: p.Call.ID, Tool: p.Call.Name, Args: p.Call.Args}}})
		case p.Result != nil:
			c.addResult(p.Result.result())
		default:
			c.add(Message{Role: role, Text: p.Text})
		}
	}
}

// result reads a response, which is any object: "output" and "error" are only
// a convention.
func (f geminiFunction) result() Result {
	r := Result{Call: Call{ID: f.ID, Tool: f.Name}}
	for key, value := range f.Response {
		r.Failed = r.Failed || key == "error"
		if len(f.Response) == 1 && json.Unmarshal(value, &r.Text) == nil {
			return r
		}
	}
	r.Text = string(mustJSON(f.Response))
	return r
}

type geminiResponse struct {
	Candidates []geminiCandidate `json:"candidates"`
	Model      string            `json:"modelVersion"`
	Usage      geminiUsage       `json:"usageMetadata"`
}

type geminiCandidate struct {
	Content      geminiContent `json:"content"`
	FinishReason string        `json:"finishReason,omitempty"`
}

type geminiUsage struct {
	Input  int `json:"promptTokenCount"`
	Output int `json:"candidatesTokenCount"`
	Total  int `json:"totalTokenCount"`
}

func (gemini) respond(w http.ResponseWriter, req Request) {
	chunk := func(finish string, parts ...geminiPart) geminiResponse {
		return geminiResponse{
			Candidates: []geminiCandidate{{geminiContent{"model", parts}, finish}},
			Model:      req.Model, Usage: geminiUsage{tokens, tokens, 2 * tokens},
		}
	}
	texts := pieces(req.Reply.Text)
	if !req.Stream && len(texts) > 0 {
		texts = []string{req.Reply.Text}
	}
	parts := []geminiPart{}
	for _, text := range texts {
		parts = append(parts, geminiPart{Text: text})
	}
	for i, call := range req.Reply.Calls {
		part := geminiPart{Call: &geminiFunction{ID: call.ID, Name: call.Tool, Args: call.Args}}
		if i == 0 && req.Reply.Thinking != "" {
			part.Signature = digest(req.Reply.Thinking)
		}
		parts = append(parts, part)
	}
	if !req.Stream {
		writeJSON(w, chunk("STOP", parts...))
		return
	}
	for ; len(parts) > 1; parts = parts[1:] {
		writeEvent(w, "", chunk("", parts[0]))
	}
	writeEvent(w, "", chunk("STOP", parts...))
}
