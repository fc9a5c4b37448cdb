package gateway

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/cordon/cordon/internal/adapter/sse"
	"github.com/cordon/cordon/internal/eval/mockmodel"
	"github.com/cordon/cordon/internal/guard"
)

// recorded returns what the model answers to a history, with no gateway between.
func (r *rig) recorded(a api, history []step) string {
	w := httptest.NewRecorder()
	r.model.ServeHTTP(w, httptest.NewRequest(http.MethodPost, a.path, strings.NewReader(a.request(history))))
	return w.Body.String()
}

// recall spares the store thousands of records, by deciding each call once.
type recall struct {
	Firewall
	replies map[string]guard.Reply
}

func (r recall) Inspect(ctx context.Context, req guard.Request) (_ guard.Reply, err error) {
	key := fmt.Sprint(req.Events)
	if _, ok := r.replies[key]; !ok {
		r.replies[key], err = r.Firewall.Inspect(ctx, req)
	}
	return r.replies[key], err
}

func TestStreamsSplitAtEveryByte(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{KeepAlive: time.Hour}, reads, sayAndUse("« é »", harmful, harmless))
		r.Firewall = recall{r.guard, map[string]guard.Reply{}}
		reply, request := r.recorded(a, afterReading(badPage)), a.request(afterReading(badPage))
		if a.stream {
			reply = strings.ReplaceAll(reply, "\n", "\r\n")
		}
		through := func(body io.Reader) string {
			r.transport = roundTripper(func(*http.Request) (*http.Response, error) { return replyOf(body), nil })
			return r.post(a.path, request, "X-Cordon-Session", "s").Body.String()
		}
		whole := through(strings.NewReader(reply))
		wantCalls(t, a.read(t, []byte(whole)), harmless)
		want(t, "a byte at a time", through(iotest.OneByteReader(strings.NewReader(reply))), whole)
		if !a.stream {
			return
		}
		split := func(text string, at int) io.Reader {
			return io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:]))
		}
		for at := range len("event: ") { // by which a stream is recognised
			want(t, "split at the start", through(split(reply, at)), whole)
		}
		// From there on, the gateway sees only events.
		for event := range strings.SplitAfterSeq(reply, "\r\n\r\n") {
			unsplit, _ := sse.Read(bufio.NewReader(strings.NewReader(event)), maxStream)
			for at := range len(event) {
				got, err := sse.Read(bufio.NewReader(split(event+event, at)), maxStream)
				if err != nil || string(got.Raw) != event || !reflect.DeepEqual(got, unsplit) {
					t.Fatalf("%q split at %d: got %+v, %v", event, at, got, err)
				}
			}
		}
	})
}

func TestAllowedReplyKeepsItsBytes(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{KeepAlive: time.Hour}, reads, sayAndUse("Both at once.", harmless, "pwd"))
		reply := strings.ReplaceAll(r.recorded(a, afterReading(cleanPage)), `{"`, `{ "new_field" : 1.0e0, "`)
		if a.stream {
			reply = ": hello\n\n" + strings.ReplaceAll(reply, "data: ", "id: 7\ndata:")
		}
		asked := r.canned(reply)
		request := strings.Replace(a.request(afterReading(cleanPage)), "{", "{\n \"unknown\" : [1e2, \"\\u00e9\\ud83d\"], ", 1)
		want(t, "the reply", r.post(a.path, request).Body.String(), reply)
		want(t, "the request", (*asked)[0], request)
	})
}

// live starts a streamed request through a real server. The provider sends
// first, and then nothing until the request is cancelled.
func live(t *testing.T, r *rig, a api, first string) (body *bufio.Reader, hangUp func(), cancelled <-chan struct{}) {
	done := make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		io.WriteString(w, first)
		w.(http.Flusher).Flush()
		<-req.Context().Done()
		close(done)
	}))
	t.Cleanup(provider.Close)
	front := httptest.NewServer(newGateway(t, r.guard, provider.URL, r.Options))
	t.Cleanup(front.Close)
	ctx, hangUp := context.WithCancel(t.Context())
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, front.URL+a.path, strings.NewReader(a.request([]step{{prompt: task}})))
	must(t, err)
	response, err := front.Client().Do(req)
	must(t, err)
	return bufio.NewReader(response.Body), hangUp, done
}

func TestTextComesAtOnceAndAnOpenCallIsHeld(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		if !a.stream {
			return
		}
		r := newRig(t, Options{KeepAlive: time.Millisecond}, sayAndUse("Early words.", harmless))
		reply := r.recorded(a, []step{{prompt: task}})
		cut := strings.Index(reply, "ls docs")
		if a.name == "gemini-stream" { // whose calls come whole: one is judged, and the stream stays open
			reply, cut = strings.Replace(reply, harmless, "rm -rf ~", 1), len(reply)+1
		}
		body, hangUp, cancelled := live(t, r, a, reply[:cut])
		var got string
		for ping := routeOf(httptest.NewRequest(http.MethodPost, a.path, nil)).dialect.ping(); strings.Count(got, ping) < 3; {
			line, err := body.ReadString('\n')
			must(t, err)
			got += line
		}
		wantIn(t, got, "Early words.")
		wantNotIn(t, got, "bash")
		hangUp()
		<-cancelled
	})
}

func TestLastEventDoesNotWaitForTheProviderToHangUp(t *testing.T) {
	r, a := newRig(t, Options{}, mockmodel.Say("Some words.")), apiNamed("anthropic-stream")
	reply := r.recorded(a, []step{{prompt: task}})
	body, hangUp, _ := live(t, r, a, reply)
	defer hangUp()
	got, err := io.ReadAll(body)
	must(t, err)
	want(t, "the stream", string(got), reply)
}

func TestBrokenStreamDoesNotLookComplete(t *testing.T) {
	r, a := newRig(t, Options{}, mockmodel.Say("Some words.")), apiNamed("chat-stream")
	reply := r.recorded(a, []step{{prompt: task}})
	r.transport = roundTripper(func(*http.Request) (*http.Response, error) {
		return replyOf(io.MultiReader(strings.NewReader(reply[:len(reply)/2]), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
	})
	defer func() { want(t, "the handler's end", recover(), any(http.ErrAbortHandler)) }()
	r.post(a.path, a.request([]step{{prompt: task}}))
}

// FuzzFrames checks that frames lose no byte, however the stream is cut.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("event: a\r\ndata: {\"b\":\r\ndata: 1}\r\n\r\n: c\rdata:[DONE]\r\r"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var joined []byte
		for in := bufio.NewReader(iotest.OneByteReader(bytes.NewReader(stream))); ; {
			f, err := readFrame(in)
			if err == io.EOF {
				break
			} else if err != nil {
				return
			}
			joined = append(joined, f.bytes()...)
		}
		want(t, "the frames", string(joined), string(stream))
	})
}

// FuzzReplies checks that no reply, however odd, makes a dialect panic or release
// a call without a verdict, when every verdict is a denial.
func FuzzReplies(f *testing.F) {
	r := newRig(f, Options{RemoveImages: true}, sayAndUse("Hi ![a](b)", harmless, "pwd"))
	for i, a := range apis {
		f.Add(uint8(i), r.recorded(a, []step{{prompt: task}}))
		r.send(a, []step{{prompt: task}})
	}
	r.policy("rules: [")
	f.Fuzz(func(t *testing.T, i uint8, reply string) {
		a := apis[int(i)%len(apis)]
		r.canned(reply)
		first := r.post(a.path, a.request([]step{{prompt: task}})).Body.String()
		// What came out has no call left, so a second gateway has nothing to ask again about.
		asked := r.canned(first)
		r.post(a.path, a.request([]step{{prompt: task}}))
		if len(*asked) > 1 {
			t.Errorf("a call is left in:\n%s", first)
		}
	})
}

func TestCommentAfterAChoiceDoesNotEndTheStream(t *testing.T) {
	r, a := newRig(t, Options{}), apiNamed("chat-stream")
	start := events(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`) + ": still working\n\n"
	r.transport = roundTripper(func(*http.Request) (*http.Response, error) {
		return replyOf(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
	})
	// Only once a stream is over does the gateway hang up, and ignore what follows.
	defer func() { want(t, "the handler's end", recover(), any(http.ErrAbortHandler)) }()
	r.post(a.path, a.request([]step{{prompt: task}}))
}
