package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

// recording is a connection that gives its bytes in pieces and keeps what it is sent.
type recording struct {
	net.Conn
	in    io.Reader
	piece int
	sent  bytes.Buffer
}

func (r *recording) Read(b []byte) (int, error)    { return r.in.Read(b[:min(len(b), r.piece)]) }
func (r *recording) Write(b []byte) (int, error)   { return r.sent.Write(b) }
func (*recording) SetReadDeadline(time.Time) error { return nil }

func replay(data []byte, piece uint8) *stream {
	return &stream{Conn: &recording{in: bytes.NewReader(data), piece: int(piece) + 1}}
}

// FuzzFirstLine checks that no request slips through a tunnel as opaque bytes,
// wherever the client pauses, and that other bytes arrive unchanged.
func FuzzFirstLine(f *testing.F) {
	for _, seed := range []string{"GET / HTTP/1.1\r\nHost: b.example\r\n\r\n", "\r\nPRI * HTTP/2.0\r\n\r\n", "SSH-2.0-x\r\n", "\x00\x00\x00\x08\x04\xd2"} {
		f.Add([]byte(seed), uint8(3))
	}
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		_, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(bytes.TrimLeft(data, "\r\n"))))
		isRequest := err == nil
		if kind := replay(data, piece).sniff(80); isRequest && kind != plainHTTP {
			t.Errorf("a request is taken for protocol %d", kind)
		}
		var arrived bytes.Buffer
		client := replay(data, piece)
		client.fill()
		if passFirstLine(&arrived, client) {
			if io.Copy(&arrived, client); isRequest || !bytes.Equal(arrived.Bytes(), data) {
				t.Errorf("%q arrived", arrived.Bytes())
			}
		}
	})
}

// FuzzServerName checks that reading a TLS greeting uses none of it up, answers
// nothing, and does not depend on how it arrives.
func FuzzServerName(f *testing.F) {
	client := &recording{in: http.NoBody, piece: 1}
	tls.Client(client, &tls.Config{ServerName: "a.example", CurvePreferences: []tls.CurveID{tls.X25519}}).Handshake()
	if name, _ := replay(client.sent.Bytes(), 0).serverName(); name != "a.example" {
		f.Fatalf("the name is read as %q", name)
	}
	f.Add(client.sent.Bytes(), uint8(4))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		want, wantOK := (&stream{Conn: replay(nil, 0).Conn, pending: bytes.Clone(data)}).serverName()
		s := replay(data, piece)
		if got, ok := s.serverName(); got != want || ok != wantOK {
			t.Errorf("in pieces the name is %q, %v; whole, %q, %v", got, ok, want, wantOK)
		}
		if left, _ := io.ReadAll(s); !bytes.Equal(left, data) || s.Conn.(*recording).sent.Len() > 0 {
			t.Error("the stream was disturbed")
		}
	})
}
