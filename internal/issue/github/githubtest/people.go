package githubtest

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

// These methods simulate what people do on the site. Most return the resulting event.

// User returns the account with that login.
func User(login string) github.User {
	u := github.User{Login: login, ID: int64(crc32.ChecksumIEEE([]byte(login))), Type: "User"}
	if strings.HasSuffix(login, "[bot]") {
		u.Type = "Bot"
	}
	return u
}

func repository() github.Repository {
	return github.Repository{FullName: Repository, Owner: github.User{Login: "acme", Type: "Organization"}, DefaultBranch: "main"}
}

// now moves the clock on, so that no two things happen at once.
func (s *Server) now() time.Time {
	s.clock = s.clock.Add(time.Second)
	return s.clock
}

// Wait lets time pass.
func (s *Server) Wait(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock = s.clock.Add(d)
}

func (s *Server) newThread(kind, by, title, body string) *thread {
	number, now := len(s.threads)+1, s.now()
	s.threads = append(s.threads, &thread{Issue: github.Issue{
		Number: number, Title: title, Body: body, User: User(by), State: "open", Created: now, Updated: now,
		URL: fmt.Sprintf("%s/%s/%s/%d", s.URL, Repository, kind, number),
	}})
	return s.threads[number-1]
}

func (s *Server) newPull(by, branch, title, body string) *thread {
	t := s.newThread("pull", by, title, body)
	t.PullRequest, t.Head, t.Base = &struct{}{}, github.Branch{Ref: branch, Repo: repository()}, github.Branch{Ref: "main", Repo: repository()}
	return t
}

func (s *Server) newComment(t *thread, by, body, anchor string) github.Comment {
	s.lastID++
	t.Updated = s.now()
	association := "NONE"
	if s.roles[by] != "" && by != "admin" { // whose membership is private
		association = "COLLABORATOR"
	}
	return github.Comment{
		ID: s.lastID, User: User(by), Association: association, Body: body,
		Created: t.Updated, Updated: t.Updated, URL: fmt.Sprint(t.URL, "#", anchor, s.lastID),
	}
}

func (s *Server) editComment(t *thread, id int64, body string) github.Comment {
	c := &t.comments[slices.IndexFunc(t.comments, func(c github.Comment) bool { return c.ID == id })]
	c.Body, c.Updated = body, s.now()
	return *c
}

// act makes a change to a thread, or a new thread if number is 0.
func (s *Server) act(name, action, by string, number int, change func(*thread, *github.Event) *thread) github.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := github.Event{Name: name, Action: action, Sender: User(by), Repository: repository()}
	var t *thread
	if number > 0 {
		t = s.threads[number-1]
	}
	t = change(t, &e)
	t.Updated = s.clock
	if issue := s.current(t); strings.HasPrefix(name, "pull_request") {
		issue.PullRequest, e.Pull = nil, &issue
	} else {
		issue.Head, issue.Base, e.Issue = github.Branch{}, github.Branch{}, &issue
	}
	return e
}

// Open opens an issue.
func (s *Server) Open(by, title, body string) github.Event {
	return s.act("issues", "opened", by, 0, func(*thread, *github.Event) *thread { return s.newThread("issues", by, title, body) })
}

// OpenPull opens a pull request from a branch of the remote. A stranger's counts as a fork's.
func (s *Server) OpenPull(by, branch, title, body string) github.Event {
	return s.act("pull_request", "opened", by, 0, func(*thread, *github.Event) *thread {
		t := s.newPull(by, branch, title, body)
		if s.roles[by] == "" && !User(by).IsBot() {
			t.Head.Repo.FullName = by + "/app"
		}
		return t
	})
}

// Edit replaces an issue's body.
func (s *Server) Edit(by string, number int, body string) github.Event {
	return s.act("issues", "edited", by, number, func(t *thread, _ *github.Event) *thread {
		t.Body, t.Updated = body, s.now()
		return t
	})
}

// Label applies a label.
func (s *Server) Label(by string, number int, label string) github.Event {
	return s.act("issues", "labeled", by, number, func(t *thread, e *github.Event) *thread {
		t.labels, t.Updated, e.Label.Name = append(t.labels, label), s.now(), label
		return t
	})
}

// Comment adds a comment.
func (s *Server) Comment(by string, number int, body string) github.Event {
	return s.act("issue_comment", "created", by, number, func(t *thread, e *github.Event) *thread {
		c := s.newComment(t, by, body, "issuecomment-")
		t.comments, e.Comment = append(t.comments, c), &c
		return t
	})
}

// EditComment replaces a comment's text.
func (s *Server) EditComment(by string, number int, id int64, body string) github.Event {
	return s.act("issue_comment", "edited", by, number, func(t *thread, e *github.Event) *thread {
		e.Comment = new(s.editComment(t, id, body))
		return t
	})
}

// Review submits a review, with a comment on the first line of each file in inline.
func (s *Server) Review(by string, number int, state, body string, inline map[string]string) github.Event {
	return s.act("pull_request_review", "submitted", by, number, func(t *thread, e *github.Event) *thread {
		review := s.newComment(t, by, body, "pullrequestreview-")
		for path, text := range inline {
			c := s.newComment(t, by, text, "discussion_r")
			c.Review, c.Path, c.Line = review.ID, path, 1
			t.inline = append(t.inline, c)
		}
		review.State, review.Submitted, review.Created, review.Updated = state, s.clock, time.Time{}, time.Time{}
		e.Review = new(review)
		review.State = strings.ToUpper(state) // the API and the webhook differ
		t.reviews = append(t.reviews, review)
		return t
	})
}

// Thread is an issue or a pull request as it stands.
type Thread struct {
	github.Issue
	Labels   []string
	Comments []github.Comment
}

// Threads returns all of them, in the order of their numbers.
func (s *Server) Threads() (all []Thread) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.threads {
		all = append(all, Thread{t.Issue, slices.Clone(t.labels), slices.Clone(t.comments)})
	}
	return all
}
