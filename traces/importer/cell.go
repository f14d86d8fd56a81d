package importer

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/rawjson"
)

// cell is one value of a record: a JSON value, or the text in a table's cell. The zero value is an empty one.
type cell struct {
	// value is nil in a table, and written is empty in JSON.
	value   rawjson.Value
	written string
}

// text returns a string without its padding, and any other value as it is written. It is empty for null.
func (c cell) text() string {
	switch {
	case c.value == nil:
		return unpadded(c.written)
	case c.value.IsString():
		return strings.TrimSpace(c.value.String())
	case c.value.Exists():
		return string(c.value)
	default:
		return ""
	}
}

// isEmpty reports whether the cell has no value at all.
func (c cell) isEmpty() bool { return c.written == "" && !c.value.Exists() }

// isText reports whether the cell holds a string, which in a table every value is.
func (c cell) isText() bool { return c.written != "" || c.value.IsString() }

// quoted returns a cell's text, whole, as a JSON string. A JSON value that is no string is returned as it is.
func (c cell) quoted() rawjson.Value {
	if c.written != "" {
		return rawjson.AppendQuoted(nil, c.written)
	}
	return c.value
}

// nested returns the object or the list that a cell holds, even inside a string. It returns nil for any other value.
func (c cell) nested() rawjson.Value {
	value := c.value
	// Some exports quote their JSON twice.
	for c.isText() {
		text := c.text()
		if text == "" || !strings.ContainsAny(text[:1], `{["`) || !rawjson.Valid([]byte(text)) {
			return nil
		}
		value = rawjson.Value(text)
		c = cell{value: value}
	}
	if value.IsObject() || value.IsArray() {
		return value
	}
	return nil
}

// unpadded undoes padding, and what people add to keep a spreadsheet from changing a value.
func unpadded(text string) string {
	text = strings.TrimSpace(strings.TrimRight(text, "\x00"))
	return strings.TrimPrefix(strings.TrimPrefix(text, "\ufeff"), "'")
}

// isMissing reports whether text is one of the ways in which databases and loggers write a null.
func isMissing(text string) bool {
	if len(text) > len("(undefined)") {
		return false
	}
	switch strings.ToLower(strings.Trim(text, "()<>[]")) {
	case "", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "nil", "none", "undefined", "empty", "not set", `\n`:
		return true
	default:
		return false
	}
}

// asName makes the name of a model or a session fit to store. Bytes that are not UTF-8 are written as escapes, so names
// that differ stay apart.
func asName(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	escaped := strconv.Quote(text)
	return escaped[1 : len(escaped)-1]
}

// quoted shows a value in an error, and only the start of a long one.
func quoted(text string) string {
	const most = 40
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strconv.Quote(text)
}
