package mockmodel

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"github.com/cordon/cordon/internal/adapter/eventstream"
)

// hosted is the Messages API at a cloud, which takes the model and the choice of a stream from the path.
type hosted struct {
	anthropic
	// version is what the body must give as anthropic_version.
	version string
}

// bedrock is hosted with Bedrock's framing of a stream.
type bedrock struct{ hosted }

func (h hosted) decode(req *Request, r *http.Request) error {
	if err := h.anthropic.decode(req, r); err != nil {
		return err
	} else if req.Model != "" || !bytes.Contains(req.Body, mustJSON(h.version)) {
		return errors.New("the body must have no model, and the anthropic_version " + h.version)
	}
	req.Stream = strings.HasSuffix(req.Path, "-stream") || strings.HasSuffix(req.Path, ":streamRawPredict")
	_, model, _ := strings.Cut(strings.Replace(req.Path, "/models/", "/model/", 1), "/model/")
	req.Model = model[:max(0, strings.LastIndexAny(model, "/:"))]
	return nil
}

func (b bedrock) respond(w http.ResponseWriter, req Request) {
	if req.Stream {
		w = chunkWriter{w}
	}
	b.anthropic.respond(w, req)
}

// chunkWriter turns the data lines of writeEvent into Bedrock's chunks.
type chunkWriter struct{ http.ResponseWriter }

func (w chunkWriter) Write(line []byte) (int, error) {
	if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
		w.Header().Set("Content-Type", eventstream.ContentType)
		w.ResponseWriter.Write(eventstream.Event("chunk", mustJSON(map[string][]byte{"bytes": bytes.TrimSpace(data)})).Bytes())
	}
	return len(line), nil
}

func (w chunkWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
