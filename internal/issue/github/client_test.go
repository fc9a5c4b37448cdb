package github_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/github/githubtest"
)

func TestRetries(t *testing.T) {
	type header = map[string]string
	resetIn := func(d time.Duration) header {
		return header{"X-Ratelimit-Remaining": "0", "X-Ratelimit-Reset": fmt.Sprint(time.Now().Add(d).Unix())}
	}
	both := resetIn(time.Hour)
	both["Retry-After"] = "7"
	for name, c := range map[string]struct {
		fault     githubtest.Fault
		requests  int
		leastWait time.Duration
		err       string
	}{
		"passing fault":     {githubtest.Fault{Times: 2, Status: 502}, 3, time.Second, ""},
		"lasting fault":     {githubtest.Fault{Times: 9, Status: 500}, 3, time.Second, "500"},
		"retry-after first": {githubtest.Fault{Times: 1, Status: 403, Header: both}, 2, 7 * time.Second, ""},
		"reset soon":        {githubtest.Fault{Times: 1, Status: 429, Header: resetIn(29 * time.Second)}, 2, time.Second, ""},
		"reset late":        {githubtest.Fault{Times: 1, Status: 403, Header: resetIn(time.Hour)}, 1, 0, "rate limit"},
		"no time named":     {githubtest.Fault{Times: 1, Status: 403, Body: `{"message":"You have exceeded a secondary rate limit"}`}, 1, 0, "rate limit"},
		"forbidden":         {githubtest.Fault{Times: 1, Status: 403}, 1, 0, "403"},
		"not found":         {githubtest.Fault{Times: 1, Status: 404, Body: `{"message":"Not Found"}`}, 1, 0, "404"},
		"not JSON":          {githubtest.Fault{Times: 1, Status: 200, Body: "<html>"}, 1, 0, "cannot be read"},
		"role alone":        {githubtest.Fault{Times: 1, Status: 200, Body: `{"role_name":"admin"}`}, 1, 0, "unknown permission"},
	} {
		t.Run(name, func(t *testing.T) {
			s := githubtest.New(t)
			s.Fail(c.fault)
			client, waited := s.Client(), time.Duration(0)
			client.Sleep = func(d time.Duration) { waited += d }
			can, err := client.CanWrite(t.Context(), "write")
			if can != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) || len(s.Requests()) != c.requests || waited < c.leastWait {
				t.Errorf("got %t, %v after %d requests and %s", can, err, len(s.Requests()), waited)
			}
		})
	}
}

func TestPagesAreFollowedOnOneServerOnly(t *testing.T) {
	s, other := githubtest.New(t), githubtest.New(t)
	s.Open("read", "t", "b")
	for range 205 {
		s.Comment("read", 1, "me too")
	}
	if comments, err := s.Client().Comments(t.Context(), 1); len(comments) != 205 || err != nil {
		t.Errorf("got %d comments, %v", len(comments), err)
	}
	s.Fail(githubtest.Fault{Times: 1, Status: 200, Body: "[]", Header: map[string]string{"Link": "<" + other.API + `>; rel="next"`}})
	s.Fail(githubtest.Fault{Times: 1, Status: 301, Header: map[string]string{"Location": other.API}})
	for range 2 {
		if _, err := s.Client().Comments(t.Context(), 1); err == nil || len(other.Requests()) > 0 {
			t.Errorf("got %v, and the other server %q", err, other.Requests())
		}
	}
}

func TestAPostIsNotRepeated(t *testing.T) {
	s := githubtest.New(t)
	s.Open("read", "t", "b")
	s.Fail(githubtest.Fault{Times: 1, Status: 502})
	if _, err := s.Client().SaveComment(t.Context(), 1, 0, "x"); err == nil || len(s.Requests()) != 1 {
		t.Errorf("got %v after %q", err, s.Requests())
	}
}

func FuzzParseEvent(f *testing.F) {
	f.Add([]byte(`{"action":"opened","issue":{"number":1,"body":null,"user":{"login":"a"}},"repository":{"name":"b","owner":{"login":"c"}}}`))
	f.Add([]byte("\xef\xbb\xbf" + `{"review":{"id":1},"pull_request":{"head":{"repo":null}}}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		e, err := github.ParseEvent("", payload)
		first, unwritable := json.Marshal(e)
		if err != nil || unwritable != nil {
			return
		}
		again, err := github.ParseEvent("", first)
		if second, _ := json.Marshal(again); err != nil || !reflect.DeepEqual(first, second) || again.Name != e.Name {
			t.Errorf("%s was read again as %s, %v", first, second, err)
		}
	})
}
