// Package rawjson walks JSON without copying it. Request bodies run to many
// megabytes and are held only once, which rules out gjson for them: it copies
// every string that has an escape in it.
//
// [Parse] gives a [Value], whose methods walk it, and an [Object] can be edited and written out again.
// A [Scanner] cuts values out of a stream. No function panics on bad JSON, but the results of a walk
// mean something only if the text is [Valid].
package rawjson

import (
	"bytes"
	"iter"
	"strconv"
)

// MaxDepth is the deepest nesting that is valid. It bounds the validator's recursion.
const MaxDepth = 512

// Value is the text of one JSON value. Nil stands for a missing one.
type Value []byte

// TooDeep reports whether text is nested more than MaxDepth deep.
func TooDeep(text []byte) bool {
	if len(text) <= MaxDepth {
		return false
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
			if depth > MaxDepth {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}

// Parse returns the value in text, without the space around it. It neither copies nor validates.
func Parse(text []byte) Value { return bytes.TrimSpace(text) }

// OffsetIn returns where v starts in text, which must be what v was found in. The two slices share
// an array, so their capacities differ by just that offset.
func (v Value) OffsetIn(text []byte) int { return cap(text) - cap(v) }

func (v Value) starts(with byte) bool { return len(v) > 0 && v[0] == with }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v.starts('{') }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v.starts('[') }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.starts('"') }

// IsTrue reports whether v is true.
func (v Value) IsTrue() bool { return v.starts('t') }

// IsFalse reports whether v is false.
func (v Value) IsFalse() bool { return v.starts('f') }

// Exists reports whether v is neither missing nor null.
func (v Value) Exists() bool { return len(v) > 0 && v[0] != 'n' }

// Int returns the value of a whole number, however it is spelled: 100, 100.0 or 1e2.
func (v Value) Int() (n int64, ok bool) {
	if len(v) == 0 || len(v) > 32 {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(v), 64)
	return int64(f), err == nil && f == float64(int64(f))
}

// String returns a copy of a string's text, and "" for any other value.
func (v Value) String() string {
	if !v.IsString() {
		return ""
	}
	var text []byte
	v.Text(func(piece []byte) { text = append(text, piece...) })
	return string(text)
}

// Unquoted returns a string's text, and nil for any other value. It makes a copy only if the text has an escape.
func (v Value) Unquoted() []byte {
	if len(v) < 2 || v[0] != '"' {
		return nil
	}
	if bytes.IndexByte(v, '\\') >= 0 {
		return []byte(v.String())
	}
	return v[1 : len(v)-1]
}

// Member is a name and value of an object.
type Member struct {
	Name  string
	Value Value
	// Start and End are the offsets in the object of the name's opening quote and of the value's end.
	Start, End int
}

// Members yields the members of an object, and nothing for any other value.
func (v Value) Members() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		if !v.IsObject() {
			return
		}
		for start := skipSeparators(v, 1); start < len(v) && v[start] == '"'; {
			nameEnd := stringEnd(v, start)
			valueStart := skipSeparators(v, nameEnd)
			end := valueEnd(v, valueStart)
			member := Member{Name: v[start:nameEnd].String(), Value: v[valueStart:end], Start: start, End: end}
			if !yield(member) {
				return
			}
			start = skipSeparators(v, end)
		}
	}
}

// Elements yields the elements of an array, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for start := skipSeparators(v, 1); start < len(v) && v[start] != ']'; {
			end := valueEnd(v, start)
			if end == start || !yield(v[start:end]) {
				return
			}
			start = skipSeparators(v, end)
		}
	}
}

// Object is an object's members, found in one pass.
type Object []Member

// Object lists the members of v.
func (v Value) Object() Object {
	var members Object
	for m := range v.Members() {
		members = append(members, m)
	}
	return members
}

// Get returns the value of the first of the names that is present and not null.
// Of repeated members the last counts, as it does for the engines.
func (o Object) Get(names ...string) Value {
	for _, name := range names {
		var found Value
		for _, m := range o {
			if m.Name == name {
				found = m.Value
			}
		}
		if found.Exists() {
			return found
		}
	}
	return nil
}

func skipSeparators(text []byte, i int) int {
	for i < len(text) && (isSpace(text[i]) || text[i] == ',' || text[i] == ':') {
		i++
	}
	return i
}
