package install

import (
	"slices"

	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/internal/base/toolconfig"
)

func compact(v hujson.Value) []byte {
	v = v.Clone()
	v.Minimize()
	return v.Pack()
}

// spaceIfEmpty returns the blank space in v, if v is an empty container.
func spaceIfEmpty(v *hujson.Value) (string, bool) {
	if o := toolconfig.Object(v); o != nil && len(o.Members) == 0 {
		return string(o.AfterExtra), true
	}
	if a := toolconfig.Array(v); a != nil && len(a.Elements) == 0 {
		return string(a.AfterExtra), true
	}
	return "", false
}

// dropElements drops elements from a, and reports whether that took its last one.
func dropElements(a *hujson.Array, drop func(*hujson.Value) bool) bool {
	return a != nil && dropFrom(&a.Elements, drop, func(v *hujson.Value) *hujson.Value { return v })
}

// dropMembers is dropElements for an object.
func dropMembers(o *hujson.Object, drop func(*hujson.ObjectMember) bool) bool {
	return dropFrom(&o.Members, drop, func(m *hujson.ObjectMember) *hujson.Value { return &m.Value })
}

func dropFrom[T any](items *[]T, drop func(*T) bool, value func(*T) *hujson.Value) (emptied bool) {
	if len(*items) == 0 {
		return false
	}
	comma := commaLike(*value(&(*items)[len(*items)-1]))
	if *items = slices.DeleteFunc(*items, func(item T) bool { return drop(&item) }); len(*items) == 0 {
		return true
	}
	if last := value(&(*items)[len(*items)-1]); comma == nil || last.AfterExtra == nil {
		last.AfterExtra = comma
	}
	return false
}

// commaLike returns the AfterExtra with which a container's new last value keeps the
// trailing comma of its old one, or the lack of it. Hujson writes one unless that is nil.
func commaLike(last hujson.Value) hujson.Extra {
	if last.AfterExtra == nil {
		return nil
	}
	return hujson.Extra{}
}
