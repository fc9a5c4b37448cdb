package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/cordon/cordon/internal/adapter/sse"
)

// renew replaces a session that the server has ended, by repeating the client's handshake. A client on
// standard input knows of no session, and so would not.
func (s *remoteServer) renew(ended string) error {
	s.renewing.Lock()
	defer s.renewing.Unlock()
	s.state.Lock()
	current, version, handshake := s.session, s.version, s.handshake
	s.state.Unlock()
	if current != ended {
		return nil // another request has renewed it
	}
	ctx, cancel := context.WithTimeout(s.ctx, readTimeout)
	defer cancel()
	header := s.header(handshake)
	resp, err := s.postWith(ctx, header, handshake.raw)
	if err != nil {
		return err
	}
	result, err := readHandshake(resp)
	if err != nil {
		return err
	} else if text(result.get("protocolVersion")) != version {
		return errors.New("it now speaks another revision of the protocol")
	}
	session := resp.Header.Get(sessionHeader)
	if header = s.header(message{}); session == "" {
		header.Del(sessionHeader)
	} else {
		header.Set(sessionHeader, session)
	}
	if resp, err = s.postWith(ctx, header, value(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)); err != nil {
		return err
	}
	resp.Body.Close()
	s.state.Lock()
	s.session = session
	s.state.Unlock()
	s.startListening()
	s.logf("the server ended its session, so a new one was started")
	return nil
}

// readHandshake returns the result of initialize. The client is shown none of it.
func readHandshake(resp *http.Response) (result object, err error) {
	defer resp.Body.Close()
	read := func(doc value) (more bool) {
		if m, err := parseMessage(bytes.TrimSpace(doc)); err == nil && m.fields.get("result").Kind() == '{' {
			result, _ = parseObject(m.fields.get("result"))
			return false
		}
		return true
	}
	switch {
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	case mediaType(resp.Header) == streamType:
		err = readEvents(resp.Body, func(e sse.Event) bool { return read(e.Data) })
	default:
		var body value
		body, err = readBody(resp.Body)
		read(body)
	}
	if err == nil && result == nil {
		err = errors.New("it refused the handshake")
	}
	return result, err
}
