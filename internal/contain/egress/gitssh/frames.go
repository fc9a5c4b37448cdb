package gitssh

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// The broker's answer is a series of frames: a kind, a length of four bytes, and the data.
const (
	stdoutFrame byte = iota
	stderrFrame
	exitFrame
)

// frames writes several streams to one connection.
type frames struct {
	mu sync.Mutex
	to io.Writer
}

type stream struct {
	*frames
	kind byte
}

func (f *frames) stream(kind byte) io.Writer { return stream{f, kind} }

func (s stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.to.Write(binary.BigEndian.AppendUint32([]byte{s.kind}, uint32(len(data)))); err != nil {
		return 0, err
	}
	return s.to.Write(data)
}

// readFrames copies the streams, and returns the exit status that ends them.
func readFrames(from io.Reader, stdout, stderr io.Writer) (status int, _ error) {
	header := make([]byte, 5)
	for {
		if _, err := io.ReadFull(from, header); err != nil {
			return 0, errors.New("the connection was cut")
		}
		to := stdout
		switch header[0] {
		case exitFrame:
			_, err := io.ReadFull(from, header[:1])
			return int(header[0]), err
		case stderrFrame:
			to = stderr
		}
		if _, err := io.CopyN(to, from, int64(binary.BigEndian.Uint32(header[1:]))); err != nil {
			return 0, err
		}
	}
}
