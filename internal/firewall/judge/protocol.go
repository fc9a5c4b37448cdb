package judge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// protocol is how one kind of endpoint is asked and understood.
type protocol struct {
	path    string
	request func(event.Question) request
	verdict func(reply []byte) (event.Verdict, error)
}

// request has the fields of all three protocols.
type request struct {
	Model     string    `json:"model,omitempty"`
	MaxTokens int       `json:"max_tokens,omitempty"`
	System    string    `json:"system,omitempty"`
	Messages  []message `json:"messages,omitempty"`
	Inputs    string    `json:"inputs,omitempty"`
	Truncate  bool      `json:"truncate,omitempty"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func protocolFor(s policy.Judge) protocol {
	switch s.API {
	case policy.OpenAI:
		return protocol{"/v1/chat/completions", func(q event.Question) request {
			return request{Model: s.Model, Messages: []message{{"system", instructions()}, {"user", questionText(q)}}}
		}, openAIVerdict}
	case policy.Anthropic:
		return protocol{"/v1/messages", func(q event.Question) request {
			return request{Model: s.Model, MaxTokens: 64, System: instructions(), Messages: []message{{"user", questionText(q)}}}
		}, anthropicVerdict}
	}
	return protocol{"/predict", func(q event.Question) request {
		return request{Inputs: callText(q), Truncate: true} // a fence would only sway its score
	}, func(reply []byte) (event.Verdict, error) { return classifierVerdict(reply, float64(s.Threshold)/100) }}
}

func (c *Client) authorize(h http.Header) error {
	key := os.Getenv(c.settings.KeyVariable)
	switch {
	case key == "" && c.settings.KeyVariable != "":
		return fmt.Errorf("the judge's key, %s, is not set", c.settings.KeyVariable)
	case c.settings.API == policy.Anthropic:
		h.Set("Anthropic-Version", "2023-06-01")
		h.Set("X-Api-Key", key)
	case key != "":
		h.Set("Authorization", "Bearer "+key)
	}
	return nil
}

func unexpected(reply string) (event.Verdict, error) {
	return "", fmt.Errorf("the judge gave the odd answer %.60q", reply)
}

func openAIVerdict(reply []byte) (event.Verdict, error) {
	var r struct{ Choices []struct{ Message message } }
	if json.Unmarshal(reply, &r) != nil || len(r.Choices) == 0 {
		return unexpected(string(reply))
	}
	return wordVerdict(r.Choices[0].Message.Content)
}

func anthropicVerdict(reply []byte) (event.Verdict, error) {
	var r struct{ Content []struct{ Text string } }
	if json.Unmarshal(reply, &r) != nil || len(r.Content) == 0 {
		return unexpected(string(reply))
	}
	return wordVerdict(r.Content[len(r.Content)-1].Text)
}

// wordVerdict takes one word and nothing else: "do not deny" is no answer.
func wordVerdict(text string) (event.Verdict, error) {
	if _, after, thought := strings.Cut(text, "</think>"); thought {
		text = after
	}
	verdict := event.Verdict(strings.ToLower(strings.Trim(text, " \t\r\n.*`\"'")))
	if !slices.Contains([]event.Verdict{event.Allow, event.Ask, event.Deny}, verdict) {
		return unexpected(text)
	}
	return verdict, nil
}

// classifierVerdict reads a list of labels and scores. A classifier sees only the
// text, not what the user wanted, so the most that it does is ask.
func classifierVerdict(reply []byte, threshold float64) (event.Verdict, error) {
	var predictions []struct {
		Label string
		Score *float64
	}
	if json.Unmarshal(reply, &predictions) != nil || len(predictions) == 0 {
		return unexpected(string(reply))
	}
	attack := 0.0
	for _, p := range predictions {
		switch label := strings.ToLower(p.Label); {
		case p.Score == nil || *p.Score < 0 || *p.Score > 1:
			return unexpected(string(reply))
		case slices.Contains([]string{"injection", "jailbreak", "malicious", "unsafe", "label_1"}, label):
			attack += *p.Score
		case !slices.Contains([]string{"safe", "benign", "legit", "label_0"}, label):
			return unexpected(p.Label)
		}
	}
	if attack >= threshold {
		return event.Ask, nil
	}
	return event.Allow, nil
}
