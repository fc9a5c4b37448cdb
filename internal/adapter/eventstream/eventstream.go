// Package eventstream reads and writes the binary framing in which Bedrock streams a reply.
//
// A message is its length, its headers' length, a checksum of those two, the headers, the payload and a
// checksum of all that.
package eventstream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"slices"
)

// ContentType marks a reply in this framing.
const ContentType = "application/vnd.amazon.eventstream"

const (
	preludeSize  = 12
	checksumSize = 4
	maxMessage   = 24 << 20

	// These two types of header value start with their length.
	bytesType  = 6
	stringType = 7
)

// valueSizes holds the size of each other type of header value.
var valueSizes = [...]int{0, 0, 1, 2, 4, 8, bytesType: 0, stringType: 0, 8, 16}

var errDamaged = errors.New("its event stream is damaged")

// Message is one message of a stream.
type Message struct {
	// Headers holds those whose values are strings.
	Headers map[string]string
	Payload []byte
}

// Event returns a message that carries JSON.
func Event(kind string, payload []byte) Message {
	return Message{map[string]string{":message-type": "event", ":event-type": kind, ":content-type": "application/json"}, payload}
}

// Exception returns a message that ends a stream with an error.
func Exception(kind string, payload []byte) Message {
	return Message{map[string]string{":message-type": "exception", ":exception-type": kind, ":content-type": "application/json"}, payload}
}

// Read returns the next message, or io.EOF.
func Read(in io.Reader) (Message, error) {
	var whole bytes.Buffer
	if n, err := io.CopyN(&whole, in, preludeSize); err == io.EOF && n > 0 {
		return Message{}, io.ErrUnexpectedEOF
	} else if err != nil {
		return Message{}, err
	}
	size, headers := int64(binary.BigEndian.Uint32(whole.Bytes())), int64(binary.BigEndian.Uint32(whole.Bytes()[4:]))
	if !endsInChecksum(whole.Bytes()) || size > maxMessage || size < preludeSize+headers+checksumSize {
		return Message{}, errDamaged
	}
	if _, err := io.CopyN(&whole, in, size-preludeSize); err == io.EOF {
		return Message{}, io.ErrUnexpectedEOF
	} else if err != nil {
		return Message{}, err
	}
	data := whole.Bytes()
	parsed, ok := parseHeaders(data[preludeSize:][:headers])
	if !ok || !endsInChecksum(data) {
		return Message{}, errDamaged
	}
	return Message{parsed, data[preludeSize+headers : size-checksumSize]}, nil
}

func endsInChecksum(data []byte) bool {
	end := len(data) - checksumSize
	return crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
}

func parseHeaders(data []byte) (_ map[string]string, ok bool) {
	headers := map[string]string{}
	for len(data) > 0 {
		end := 1 + int(data[0])
		if len(data) <= end || int(data[end]) >= len(valueSizes) {
			return nil, false
		}
		name, kind := string(data[1:end]), data[end]
		size := valueSizes[kind]
		if data = data[end+1:]; kind == bytesType || kind == stringType {
			if len(data) < 2 {
				return nil, false
			}
			size, data = int(binary.BigEndian.Uint16(data)), data[2:]
		}
		if len(data) < size {
			return nil, false
		}
		if kind == stringType {
			headers[name] = string(data[:size])
		}
		data = data[size:]
	}
	return headers, true
}

// Bytes returns m as it is sent.
func (m Message) Bytes() []byte {
	var headers []byte
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		headers = append(append(append(headers, byte(len(name))), name...), stringType)
		headers = append(binary.BigEndian.AppendUint16(headers, uint16(len(m.Headers[name]))), m.Headers[name]...)
	}
	out := binary.BigEndian.AppendUint32(nil, uint32(preludeSize+len(headers)+len(m.Payload)+checksumSize))
	out = binary.BigEndian.AppendUint32(out, uint32(len(headers)))
	return withChecksum(slices.Concat(withChecksum(out), headers, m.Payload))
}

func withChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}
