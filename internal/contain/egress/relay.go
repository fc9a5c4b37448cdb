package egress

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/cordon/cordon/internal/base/hop"
)

// How much of a reply, and of all replies at once, is held in order to read it.
const (
	maxHeld      = 32 << 20
	maxHeldInAll = 512 << 20
)

// askForReadable asks for a response that can be searched for secrets: no ranges, and no compression
// that the proxy cannot undo.
func (x *exchange) askForReadable() {
	x.Header.Del("Range")
	x.Header.Del("If-Range")
	x.Header.Set("Accept-Encoding", plainCoding(x.Header))
}

func plainCoding(h http.Header) string {
	if strings.Contains(h.Get("Accept-Encoding"), "gzip") {
		return "gzip"
	}
	return "identity"
}

// relay passes a reply to the client. If it returns an error, it wrote nothing.
func (x *exchange) relay(w http.ResponseWriter, response *http.Response) error {
	if response.StatusCode == http.StatusSwitchingProtocols {
		return x.switchProtocols(w, response)
	}
	body, err := x.readBody(response)
	if err == nil && x.rewrite != nil {
		body, err = x.rewritten(response, body)
	}
	if err != nil {
		return err
	}
	hop.DropHeaders(response.Header)
	response.Header.Del("Alt-Svc") // it would send the client around the proxy
	w.Header()["Content-Type"] = nil
	maps.Copy(w.Header(), x.mask.header(response.Header))
	w.WriteHeader(response.StatusCode)

	if x.memory.Holds() { // a stalled client must not hold the shared memory for ever
		var finish func()
		w, finish = hop.WithWriteTimeout(w)
		defer finish()
	}
	out := flusher{w, http.NewResponseController(w)}
	if response.ContentLength < 0 {
		out.control.Flush()
	}
	if x.mask.copy(out, body) != nil {
		panic(http.ErrAbortHandler) // so that a cut reply does not look complete
	}
	for name, values := range x.mask.header(response.Trailer) {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

// readBody returns a reply's body: decoded, if the proxy has to read it.
func (x *exchange) readBody(response *http.Response) (io.Reader, error) {
	var observe func([]byte)
	if x.observer != nil && response.StatusCode/100 == 2 {
		observe = x.observer(response)
	}
	if x.mask == nil && observe == nil || response.Body == http.NoBody || x.Method == http.MethodHead {
		return response.Body, nil
	}
	body, err := decode(response)
	if err != nil || observe == nil {
		return body, err
	}
	head, err := x.hold(body)
	if err != nil {
		return nil, err
	}
	observe(head)
	return io.MultiReader(bytes.NewReader(head), body), nil
}

func (x *exchange) hold(body io.Reader) ([]byte, error) {
	return io.ReadAll(x.memory.Count(io.LimitReader(body, maxHeld)))
}

func (x *exchange) rewritten(response *http.Response, body io.Reader) (io.Reader, error) {
	if response.StatusCode/100 != 2 || body == http.NoBody || !strings.Contains(response.Header.Get("Content-Type"), "json") {
		return body, nil
	}
	whole, err := x.hold(body)
	if err == nil {
		whole, err = x.rewrite(whole)
	}
	response.Header.Del("Content-Length")
	response.ContentLength = -1
	return bytes.NewReader(whole), err
}

func decode(response *http.Response) (io.Reader, error) {
	coding := hop.Coding(response.Header)
	if coding == "" {
		return response.Body, nil
	}
	body, err := hop.Decompress(response.Body, coding)
	if err == errors.ErrUnsupported {
		return nil, errors.New("its reply has a content coding that was not asked for and cannot be checked")
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	response.ContentLength = -1
	if err == io.EOF {
		return http.NoBody, nil
	}
	return body, err
}

func (x *exchange) switchProtocols(w http.ResponseWriter, response *http.Response) error {
	server, ok := response.Body.(io.ReadWriteCloser)
	if !ok || x.upgrade == "" || !strings.EqualFold(response.Header.Get("Upgrade"), x.upgrade) {
		return errors.New("it switched to a protocol that was not asked for")
	}
	client, err := hijack(w)
	if err != nil {
		return err
	}
	defer context.AfterFunc(x.Context(), func() { client.Close(); server.Close() })()
	io.WriteString(client, "HTTP/1.1 101 Switching Protocols\r\n")
	x.mask.header(response.Header).Write(client)
	io.WriteString(client, "\r\n")
	go copyHalf(server, client)
	copyHalf(client, server)
	return nil
}

// flusher sends each write at once, which event streams need.
type flusher struct {
	w       io.Writer
	control *http.ResponseController
}

func (f flusher) Write(b []byte) (int, error) {
	n, err := f.w.Write(b)
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
}
