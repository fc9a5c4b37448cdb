package eventstream

import (
	"bytes"
	"io"
	"reflect"
	"testing"
)

func TestDamageIsAnError(t *testing.T) {
	whole := Event("chunk", []byte(`{"bytes":"e30="}`)).Bytes()
	if _, err := Read(bytes.NewReader(whole)); err != nil {
		t.Fatal(err)
	}
	for i := 1; i < len(whole); i++ {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			if _, err := Read(bytes.NewReader(damaged)); err == nil || err == io.EOF {
				t.Errorf("damage at %d gave %v", i, err)
			}
		}
	}
}

// Whatever headers are read come back the same once written.
func FuzzHeaders(f *testing.F) {
	f.Add([]byte("\x01a\x07\x00\x01b\x01c\x04\x00\x00\x00\x01"), []byte("{}"))
	f.Fuzz(func(t *testing.T, data, payload []byte) {
		if headers, ok := parseHeaders(data); ok {
			got, err := Read(bytes.NewReader(Message{headers, payload}.Bytes()))
			if err != nil || !reflect.DeepEqual(got.Headers, headers) || !bytes.Equal(got.Payload, payload) {
				t.Errorf("got %q, %v", got, err)
			}
		}
	})
}
