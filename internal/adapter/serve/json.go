package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard"
)

// problem is the body of every error. Its verdict stops a caller that forgets to
// look at the status.
type problem struct {
	Error   string        `json:"error"`
	Verdict event.Verdict `json:"verdict"`
}

func (s *Server) refuse(w http.ResponseWriter, status int, why string) {
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	if status < http.StatusInternalServerError {
		s.metrics.refused.Inc()
	}
	respond(w, status, problem{why, event.Deny})
}

func respond[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	writeJSON(w, body)
}

func writeJSON[Body any](w http.ResponseWriter, body Body) {
	http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTimeout))
	json.NewEncoder(w).Encode(body) // a caller that gets no answer fails closed
}

// strictness says whether an unknown field is an error. In the public API it is, since a misspelt
// field would go uninspected.
type strictness bool

const (
	strictly  strictness = true
	leniently strictness = false
)

// read decodes the body of r, or refuses r and returns false.
func (s *Server) read(w http.ResponseWriter, r *http.Request, into any, strict strictness) bool {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		s.refuse(w, http.StatusUnsupportedMediaType, "send the body uncompressed")
		return false
	}
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= guard.MaxRequest {
		err = decode(http.MaxBytesReader(w, r.Body, guard.MaxRequest), into, strict)
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case err == nil:
		return true
	case tooLarge:
		s.refuse(w, http.StatusRequestEntityTooLarge, guard.ErrTooLarge.Error())
	case errors.Is(err, errOverQuota):
		s.refuse(w, http.StatusTooManyRequests, err.Error())
	default:
		s.refuse(w, http.StatusBadRequest, fmt.Sprintf("%.300s", s.redact(err)))
	}
	return false
}

// decode reads exactly one JSON value.
func decode(body io.Reader, into any, strict strictness) error {
	data, err := io.ReadAll(body)
	if err == nil {
		data, err = safefile.UTF8(data)
	}
	if err != nil {
		return fmt.Errorf("reading the body: %w", err)
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	if strict {
		dec.DisallowUnknownFields()
	}
	err = dec.Decode(into)
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	switch {
	case mistyped != nil && mistyped.Field != "":
		return fmt.Errorf("%q cannot be a JSON %s", mistyped.Field, mistyped.Value)
	case mistyped != nil || err == io.EOF:
		return errors.New("the body must be a JSON object")
	case syntax != nil && strings.HasSuffix(err.Error(), "max depth"):
		return errors.New("the body is nested more than 10,000 deep")
	case syntax != nil:
		return fmt.Errorf("the body is not JSON, at byte %d: %w", syntax.Offset, err)
	case err != nil:
		return fmt.Errorf("reading the body: %w", err)
	}
	if _, err := dec.Token(); err != io.EOF {
		return errors.New("the body holds more than one JSON value")
	}
	return nil
}
