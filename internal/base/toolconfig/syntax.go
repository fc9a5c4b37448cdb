package toolconfig

import "github.com/tailscale/hujson"

// These read the syntax tree of a settings file that is edited in place. Each takes nil for a missing value.

// Object returns v as an object, or nil.
func Object(v *hujson.Value) (o *hujson.Object) {
	if v != nil {
		o, _ = v.Value.(*hujson.Object)
	}
	return o
}

// Array returns v as an array, or nil.
func Array(v *hujson.Value) (a *hujson.Array) {
	if v != nil {
		a, _ = v.Value.(*hujson.Array)
	}
	return a
}

// String returns the text of v, or "" if v is not a string.
func String(v *hujson.Value) string {
	if v == nil || v.Value.Kind() != '"' {
		return ""
	}
	return v.Value.(hujson.Literal).String()
}

// Members returns the members of v, or nil if v is not an object.
func Members(v *hujson.Value) []hujson.ObjectMember {
	if o := Object(v); o != nil {
		return o.Members
	}
	return nil
}

// Member follows a path of names. Of two members with one name it takes the last, as agents do.
func Member(v *hujson.Value, path ...string) *hujson.Value {
	for _, name := range path {
		members := Members(v)
		v = nil
		for i := range members {
			if String(&members[i].Name) == name {
				v = &members[i].Value
			}
		}
	}
	return v
}
