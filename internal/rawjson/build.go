package rawjson

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// True is the JSON value true.
var True = Value("true")

// Quote returns text as a JSON string.
func Quote(text string) Value { return gjson.AppendJSONString(nil, text) }

// AppendQuoted appends text as a JSON string. Unlike [Quote], it keeps bytes that are not UTF-8, so that a later
// check finds them.
func AppendQuoted(to []byte, text string) []byte {
	to = append(to, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			to = append(to, '\\', c)
		case c == '\n':
			to = append(to, `\n`...)
		case c < ' ':
			to = fmt.Appendf(to, `\u%04x`, c)
		default:
			to = append(to, c)
		}
	}
	return append(to, '"')
}

// Number returns n as JSON.
func Number(n int64) Value { return strconv.AppendInt(nil, n, 10) }

// Array returns a copy of the values as one array.
func Array(values ...Value) Value {
	size := 2 + len(values)
	for _, v := range values {
		size += len(v)
	}
	text := append(make(Value, 0, size), '[')
	for i, v := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, v...)
	}
	return append(text, ']')
}

// With returns a copy of o in which the name has the value, or is absent if that
// is nil. A member that was there keeps its place.
func (o Object) With(name string, value Value) Object {
	at := slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
	o = o.Without(name)
	if value == nil {
		return o
	}
	if at < 0 {
		at = len(o)
	}
	return slices.Insert(o, at, Member{Name: name, Value: value})
}

// Without returns a copy of o that lacks the names.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(names, m.Name) })
}

// Value returns a copy of the members as JSON.
func (o Object) Value() Value {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + len(`"":,`)
	}
	text := append(make(Value, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = gjson.AppendJSONString(text, m.Name)
		text = append(text, ':')
		text = append(text, m.Value...)
	}
	return append(text, '}')
}
