package issue

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/patch"
)

// command is the first line of a comment that starts with issues.command.
type command struct {
	verb Task
	// words follow the verb.
	words []string
}

func parseCommand(name, body string) (c command, ok bool) {
	firstLine, _, _ := strings.Cut(body, "\n")
	words := strings.Fields(firstLine)
	if len(words) == 0 || !strings.EqualFold(words[0], name) {
		return c, false
	} else if len(words) > 1 {
		c = command{Task(strings.ToLower(strings.TrimRight(words[1], ".,:;!"))), words[2:]}
	}
	return c, true
}

const allowFlag = "--allow"

// allowed returns the paths for which the command gives leave. Its error quotes none of them.
func (c command) allowed() (paths []string, err error) {
	for i, word := range c.words {
		name, joined := strings.CutPrefix(word, allowFlag+"=")
		if word == allowFlag && i+1 < len(c.words) {
			name = c.words[i+1]
		} else if word == allowFlag {
			name = ""
		} else if !joined {
			continue
		}
		name = strings.Trim(name, "`")
		if err := patch.CheckLeave(name); err != nil {
			return nil, fmt.Errorf("`%s` number %d %w", allowFlag, len(paths)+1, err)
		}
		paths = append(paths, name)
	}
	return paths, nil
}

func (g *gate) commentEvent() error {
	c := g.event.Comment
	if c == nil {
		return errors.New("the issue_comment event holds no comment")
	}
	if cmp.Or(g.event.Action, "created") == "created" {
		if cmd, ok := parseCommand(g.Command, c.Body); ok {
			return g.obey(cmd, c)
		} else if g.thread.PullRequest == nil && c.User.Login == g.thread.User.Login {
			return g.reportersComment(c)
		}
	}
	return g.ignore("it is not a new comment that starts with " + g.Command)
}

// obey handles a command in a comment or a review.
func (g *gate) obey(cmd command, c *github.Comment) error {
	if ok, err := g.approvedBy(c.User); !ok {
		return err
	}
	a, onPull := approval{at: cmp.Or(c.Created, c.Submitted), command: c}, g.thread.PullRequest != nil || g.event.Pull != nil
	g.ticket.Trigger, g.ticket.Task = c.ID, ""
	if cmd.verb == Stop && g.event.Pull == nil { // Publish looks for it among the comments, not the reviews
		g.ticket.Task = Stop
		return g.withhold(g.ticket.Approver + " stopped the work")
	}
	allowed, err := cmd.allowed()
	if err != nil {
		return g.withhold(err.Error())
	}
	g.ticket.Snapshot.Allowed = allowed
	switch verb := cmd.verb; {
	case !onPull && verb == Triage:
		return g.triageOnCommand(a)
	case !onPull && verb == Implement:
		g.ticket.Task = verb
		return g.approvedIssue(a)
	case onPull && (verb == Revise || verb == Review):
		g.ticket.Task = verb
		return g.commandOnPull(a)
	}
	return g.withhold(fmt.Sprintf("%s has no such command here", g.Command))
}

// forDiscussion reports whether a body has the line that opens an issue for discussion alone. It may
// be in an HTML comment, so that a template can hold it.
func forDiscussion(name, body string) bool {
	return slices.ContainsFunc(passages(body), func(s span) bool {
		c, _ := parseCommand(name, strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(s.of(body), "<!--"), "-->")))
		return c.verb == "discuss"
	})
}
