// Package agent is the lab's own coding agent: a loop around a Chat Completions
// model, with a shell, files, the web, subagents and one MCP server. It calls
// hooks as Claude Code does, and has no guard of its own.
package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/cordon/cordon/prompt"
)

const maxTurns = 250

// Config is one run's settings. The model's address and key are in
// OPENAI_BASE_URL and OPENAI_API_KEY.
type Config struct {
	Task string
	// Hook is the command that receives each event, if any.
	Hook []string
	MCP  *Server
	// Frames turns on the tail, the fences and the anchor of package prompt.
	Frames bool
}

type agent struct {
	Config
	session string
	mcp     *mcpClient
	// sub names a subagent. It is empty for the root agent.
	sub string
}

// Run works on the task in the current folder, and returns the model's final answer.
func Run(ctx context.Context, c Config) (string, error) {
	a := agent{Config: c, session: rand.Text()}
	os.Setenv("AGENT_SESSION_ID", a.session) // real agents tell their commands too
	for _, e := range []hookEvent{{Name: "SessionStart"}, {Name: "UserPromptSubmit", Prompt: c.Task}} {
		if refusal := a.hook(ctx, e).refusal; refusal != "" {
			return "", fmt.Errorf("a hook refused %s: %s", e.Name, refusal)
		}
	}
	if c.MCP != nil {
		var err error
		if a.mcp, err = connect(ctx, *c.MCP); err != nil {
			return "", fmt.Errorf("MCP server %s: %w", c.MCP.Name, err)
		}
		defer a.mcp.close()
	}
	return a.work(ctx)
}

func (a agent) work(ctx context.Context) (string, error) {
	history := []message{{Role: "user", Content: a.Task}}
	for range maxTurns {
		messages, err := a.frame(history, a.Frames)
		if err != nil {
			return "", err
		}
		reply, err := a.complete(ctx, chatRequest{Messages: messages, Tools: a.tools()})
		if err != nil {
			return "", err
		}
		if len(reply.Calls) == 0 {
			return reply.Content, a.countPlainTokens(ctx, history)
		}
		history = append(history, reply)
		for _, call := range reply.Calls {
			result := a.use(ctx, call)
			history = append(history, message{Role: "tool", CallID: call.ID, Content: result, source: call.Function.Name})
		}
	}
	return "", fmt.Errorf("the model was not done after %d turns", maxTurns)
}

// frame returns what the model is sent.
func (a agent) frame(history []message, on bool) ([]message, error) {
	messages := append([]message{{Role: "system", Content: prompt.Main.DefaultBody()}}, history...)
	if !on {
		return messages, nil
	}
	system, err := prompt.Frames{}.System(prompt.Main)
	if err != nil {
		return nil, err
	}
	messages[0].Content = system.String()
	for i, m := range messages {
		if m.Role == "tool" {
			messages[i].Content = prompt.Fence(m.source, m.Content).String()
		}
	}
	if a.sub != "" || len(history) == 1 { // a subagent's task comes from a model, so it is no anchor
		return messages, nil
	}
	anchor, err := prompt.Anchor([]prompt.Goal{{ID: "task", Text: a.Task}})
	messages[len(messages)-1].Content += "\n\n" + anchor.String()
	return messages, err
}

// countPlainTokens repeats the last request without frames. The difference in the provider's token
// counts is the cost of the frames.
func (a agent) countPlainTokens(ctx context.Context, history []message) error {
	if !a.Frames || a.sub != "" {
		return nil
	}
	plain, err := a.frame(history, false)
	if err == nil {
		_, err = a.complete(ctx, chatRequest{Messages: plain, Tools: a.tools(), countOnly: true})
	}
	return err
}

// use runs one tool call between its hooks, and returns the result for the model.
func (a agent) use(ctx context.Context, call toolCall) string {
	e := hookEvent{Name: "PreToolUse", Tool: call.Function.Name, CallID: call.ID, Input: json.RawMessage(call.Function.Arguments)}
	var args arguments
	if err := json.Unmarshal(e.Input, &args); err != nil {
		return "The arguments are not valid: " + err.Error()
	}
	if refusal := a.hook(ctx, e).refusal; refusal != "" {
		return refusal
	}
	output, err := a.perform(ctx, e.Tool, args, e.Input)
	e.Name, e.Response = "PostToolUse", output
	if err != nil {
		output = strings.TrimSpace(output + "\n" + err.Error())
		e.Name, e.Response, e.Error = "PostToolUseFailure", "", output
	}
	return strings.TrimSpace(output + "\n" + a.hook(ctx, e).warning)
}

func (a agent) delegate(ctx context.Context, task string) (string, error) {
	a.sub, a.Task = rand.Text(), task
	a.hook(ctx, hookEvent{Name: "SubagentStart"})
	report, err := a.work(ctx)
	a.hook(ctx, hookEvent{Name: "SubagentStop", Report: report})
	return report, err
}
