package webhook

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// The values are the published example of Standard Webhooks.
func TestSignatureIsTheStandards(t *testing.T) {
	e, err := New("", "whsec"+"_MfKQ9r8GKYqrTwjU"+"PD8ILPZIo2LaLaSw")
	if err != nil {
		t.Fatal(err)
	}
	if got := e.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s", got)
	}
	for _, weak := range []string{"", "whsec_", "c2hvcnQ=", strings.Repeat("!", 40)} {
		if _, err := New("", weak); err == nil {
			t.Errorf("%q was taken", weak)
		}
	}
}

func TestRetriesAreBounded(t *testing.T) {
	for _, c := range []struct {
		statuses  []int // the last repeats
		posts     int64
		delivered bool
	}{
		{[]int{204}, 1, true}, {[]int{500, 429, 200}, 3, true}, {[]int{500}, attempts, false}, {[]int{410}, 1, false}, {[]int{307}, attempts, false},
	} {
		var posts atomic.Int64
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/hook" || r.Header.Get("Webhook-Id") != "msg_1" {
				t.Errorf("got %s with %v", r.URL, r.Header)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.statuses[min(int(posts.Add(1)), len(c.statuses))-1])
		}))
		e := &Endpoint{url: receiver.URL + "/hook", key: []byte(rand.Text())}
		if err := e.Send(t.Context(), "msg_1", []byte("{}")); (err == nil) != c.delivered || posts.Load() != c.posts {
			t.Errorf("%v: %d posts, %v", c.statuses, posts.Load(), err)
		}
		receiver.Close()
	}
}
