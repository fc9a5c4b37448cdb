package tree

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
	"reflect"
	"testing"
)

func TestChangeKeepsTheRest(t *testing.T) {
	n, err := Parse([]byte(`{ "a" : [1.0, {"b" : "\u00e9"}], "\u0063": "old", "d": [1, 2] }`))
	if err != nil {
		t.Fatal(err)
	}
	n.Get("c").SetText("new <")
	n.Get("d").Filter(func(item *Node) bool { return item.Int(0) == 2 })
	n.Get("absent", "too").Append(Int(1))
	if got, want := n.Set("e", Build(`[%s,%s]`, String("%s"), nil)).String(), `{"a":[1.0, {"b" : "\u00e9"}],"\u0063":"new <","d":[2],"e":["%s",null]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHash(t *testing.T) {
	seed := maphash.MakeSeed()
	for other, same := range map[string]bool{
		`{ "b": [1, 2], "a": "\u00e9" }`: true, `{"a":"é","b":[2,1]}`: false, `{"b":"é","a":[1,2]}`: false, `{"a":"é","b":["1",2]}`: false,
	} {
		if got := Build(other).Hash(seed) == Build(`{"a":"é","b":[1,2]}`).Hash(seed); got != same {
			t.Errorf("%s: same hash = %t", other, got)
		}
	}
}

// FuzzParse checks that a document which is written anew means to encoding/json what it did.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{` {"a": [1e3, null, {"b\n": "\ud83d"}], "c": {}} `, `[1,]`, `{"a":1,"a":2}`, `1 2`, `{"a"`} {
		f.Add([]byte(seed))
	}
	decode := func(data []byte) (value any) {
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		d.Decode(&value)
		return value
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		n, err := Parse(data)
		if err != nil {
			return
		}
		n.Walk(func(n *Node) bool {
			if n.IsObject() || n.IsArray() {
				n.touch()
			}
			return true
		})
		if !json.Valid(data) || !reflect.DeepEqual(decode(n.Bytes()), decode(data)) {
			t.Errorf("%q became %q", data, n.Bytes())
		}
	})
}
