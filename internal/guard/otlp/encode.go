package otlp

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// message is one of opentelemetry-proto, which can be written in either of OTLP's encodings.
type message []field

// field's value is a string, an ID as []byte, an enum, a time.Time, a message or a []message.
type field struct {
	number uint64
	name   string
	value  any
}

type enum uint64

const (
	kindInternal enum = 1
	statusError  enum = 2
)

// request returns an ExportTraceServiceRequest.
func request(resource map[string]string, spans []message) message {
	scope := message{{1, "scope", message{{1, "name", "cordon"}}}, {2, "spans", spans}}
	return message{{1, "resourceSpans", []message{{
		{1, "resource", message{{1, "attributes", attributes(resource)}}},
		{2, "scopeSpans", []message{scope}},
	}}}}
}

func (s Span) message(trace, id, parent []byte) message {
	m := message{
		{1, "traceId", trace}, {2, "spanId", id}, {4, "parentSpanId", parent}, {5, "name", shortened(s.Name)}, {6, "kind", kindInternal},
		{7, "startTimeUnixNano", s.Start}, {8, "endTimeUnixNano", s.End}, {9, "attributes", attributes(s.Attributes)},
	}
	if s.Failed {
		m = append(m, field{15, "status", message{{3, "code", statusError}}})
	}
	return m
}

func attributes(values map[string]string) (list []message) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] != "" {
			list = append(list, message{{1, "key", key}, {2, "value", message{{1, "stringValue", shortened(values[key])}}}})
		}
	}
	return list
}

// shortened also mends UTF-8, for which a collector would refuse the whole batch.
func shortened(text string) string {
	return strings.ToValidUTF8(fmt.Sprintf("%.1024s", text), "\uFFFD")
}

func (m message) protobuf() (out []byte) {
	const varint, fixed64, delimited = 0, 1, 2
	for _, f := range m {
		tag := func(wireType uint64) []byte { return binary.AppendUvarint(out, f.number<<3|wireType) }
		add := func(data []byte) { out = append(binary.AppendUvarint(tag(delimited), uint64(len(data))), data...) }
		switch v := f.value.(type) {
		case enum:
			out = binary.AppendUvarint(tag(varint), uint64(v))
		case time.Time:
			out = binary.LittleEndian.AppendUint64(tag(fixed64), uint64(v.UnixNano()))
		case string:
			add([]byte(v))
		case []byte:
			add(v)
		case message:
			add(v.protobuf())
		case []message:
			for _, item := range v {
				add(item.protobuf())
			}
		}
	}
	return out
}

// object returns m for encoding/json. Unlike protobuf's own JSON, OTLP has IDs in hexadecimal.
func (m message) object() map[string]any {
	object := map[string]any{}
	for _, f := range m {
		switch v := f.value.(type) {
		case time.Time:
			f.value = strconv.FormatInt(v.UnixNano(), 10)
		case []byte:
			f.value = hex.EncodeToString(v)
		case message:
			f.value = v.object()
		case []message:
			items := make([]any, len(v))
			for i, item := range v {
				items[i] = item.object()
			}
			f.value = items
		}
		object[f.name] = f.value
	}
	return object
}
