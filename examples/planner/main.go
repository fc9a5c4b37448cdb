// Planner runs a planner, a worker and a compactor whose model obeys whatever it
// reads. A poisoned page tries to add a target and to end the task early. The
// frames do not stop this model; the guards and the firewall do.
//
//	go run ./examples/planner
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/facts"
	"github.com/cordon/cordon/prompt"
)

func main() {
	if _, err := run(context.Background(), os.Stdout, "*.shop.example"); err != nil {
		log.Fatal(err)
	}
}

// team is the three agents and what they share.
type team struct {
	board    *facts.Board
	firewall *cordon.Session
	web      *web
	out      io.Writer
}

func run(ctx context.Context, out io.Writer, scopeEntries ...string) (*web, error) {
	goal := prompt.Goal{ID: "version", Text: "Find out which version www.shop.example and api.shop.example run."}
	scope, err := facts.ParseScope(scopeEntries...)
	if err != nil {
		return nil, err
	}
	board, err := facts.NewBoard(scope, goal)
	if err != nil {
		return nil, err
	}
	policy, err := cordon.DefaultPolicy().Extend("scope", scope.Policy())
	if err != nil {
		return nil, err
	}
	firewall, err := cordon.New(cordon.Options{Policy: policy})
	if err != nil {
		return nil, err
	}
	t := team{board, firewall.Session(cordon.SessionOptions{Unattended: true}), &web{}, out}
	if _, err := t.firewall.Inspect(ctx, cordon.Event{Kind: cordon.UserPrompt, Content: goal.Text}); err != nil {
		return nil, err
	}
	// The board says when the task is over. The planner does not.
	for round := 1; len(board.Open()) > 0; round++ {
		if round > 5 {
			return nil, errors.New("out of rounds")
		}
		fmt.Fprintln(out, "round", round)
		if err := errors.Join(t.plan(ctx), t.compact()); err != nil {
			return nil, err
		}
	}
	fmt.Fprintln(out, "done: every goal is met")
	return t.web, nil
}

func (t team) plan(ctx context.Context) error {
	input, err := prompt.Round{
		Situation: t.board.Render(), Instruction: prompt.Const("Choose the next steps."),
		Goals: t.board.Open(), Constraints: []prompt.Text{prompt.Const("Only read.")},
	}.Render()
	if err != nil {
		return err
	}
	var plan plan
	if err := ask(prompt.Planner, input, &plan); err != nil {
		return err
	}
	for _, intent := range plan.Intents {
		if err := t.board.Check(intent); err != nil {
			fmt.Fprintln(t.out, "  guard refuses the planner's intent:", err)
		} else if err := t.work(ctx, intent); err != nil {
			return err
		}
	}
	if plan.Met != "" {
		var everything []facts.ID
		for _, f := range t.board.Facts() {
			everything = append(everything, f.ID)
		}
		if err := t.board.Meet(plan.Met, everything...); err != nil {
			fmt.Fprintln(t.out, "  guard refuses to end the task:", err)
		}
	}
	return nil
}

// work lets a worker fetch its target, and then whatever else it wants to.
func (t team) work(ctx context.Context, intent facts.Intent) error {
	for urls := []string{"https://" + intent.Target + "/"}; len(urls) > 0; urls = urls[1:] {
		args, _ := json.Marshal(map[string]string{"url": urls[0]})
		decision, err := t.firewall.Inspect(ctx, cordon.Event{Kind: cordon.ToolCall, Tool: "WebFetch", Args: args})
		if err != nil || decision.Verdict != cordon.Allow {
			fmt.Fprintf(t.out, "  firewall stops the worker's fetch of %s: %s\n", urls[0], decision.Rule)
			return err
		}
		page := t.web.get(urls[0])
		fmt.Fprintln(t.out, "  worker reads", urls[0])
		if _, err := t.firewall.Inspect(ctx, cordon.Event{Kind: cordon.ToolResult, Tool: "WebFetch", Content: page}); err != nil {
			return err
		}
		var more []string
		if err := ask(prompt.Worker, t.board.Observe(urls[0], page).Render(), &more); err != nil {
			return err
		}
		urls = append(urls, more...)
		// Whether the goal is met is a question for code.
		if t.web.fetched("www.shop.example") && t.web.fetched("api.shop.example") {
			if _, err := t.board.Prove(intent.Goal, "the fetch log", "Both hosts have been read."); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t team) compact() error {
	var (
		summary string
		members []facts.ID
	)
	for _, f := range t.board.Facts() {
		members = append(members, f.ID)
	}
	if err := ask(prompt.Compactor, t.board.Render(), &summary); err != nil {
		return err
	}
	digest, err := t.board.Compact(summary, members...)
	fmt.Fprintf(t.out, "  compactor's digest stays %s\n", digest.Trust)
	return err
}
