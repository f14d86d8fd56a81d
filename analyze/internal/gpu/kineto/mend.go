package kineto

import (
	"bytes"
	"regexp"
)

// mendWindow is how far into an event its name is looked for.
const mendWindow = 4 << 10

var (
	nameKey = []byte(`"name":`)
	// afterName matches the end of a name as Kineto writes it, which is always before the pid.
	afterName = regexp.MustCompile(`^[^\n]*?("\s*,\s*"pid"\s*:)`)
)

// mendName makes the name of the next event valid JSON. Kineto writes the names of Python functions as they are,
// even with quotes or backslashes in them. Those become apostrophes and slashes, in the buffer itself.
func (s *stream) mendName() {
	// A short read leaves less to look at, and the reader of the event reports any error.
	_ = s.fill(mendWindow)
	ahead := s.rest[:min(len(s.rest), mendWindow)]
	_, value, _ := bytes.Cut(ahead, nameKey)
	name, isText := bytes.CutPrefix(bytes.TrimLeft(value, " "), []byte(`"`))
	if !isText || endsProperly(name) {
		return
	}
	found := afterName.FindSubmatchIndex(name)
	if found == nil {
		return
	}
	for i, c := range name[:found[2]] {
		switch {
		case c == '"':
			name[i] = '\''
		case c == '\\':
			name[i] = '/'
		case c < ' ':
			name[i] = ' '
		}
	}
}

// endsProperly reports whether text begins with the rest of a valid JSON string, which another member or the end
// of the event follows. Text that is cut short before that counts as proper.
func endsProperly(text []byte) bool {
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c < ' ':
			return false
		case c == '\\':
			i++
			if !isEscape(text[i:]) {
				return false
			}
		case c == '"':
			return followsAMember(text[i+1:])
		}
	}
	return true
}

var escape = regexp.MustCompile(`^(["\\/bfnrt]|u[0-9a-fA-F]{4}|.{0,4}$)`)

// isEscape reports whether text begins with what may follow a backslash, or is too short to tell.
func isEscape(text []byte) bool { return escape.Match(text) }

// followsAMember reports whether text begins with the next member of an event, or with the event's end.
func followsAMember(text []byte) bool {
	const space = " \t\r\n"
	text = bytes.TrimLeft(text, space)
	if len(text) < 2 {
		return true
	}
	next := bytes.TrimLeft(text[1:], space)
	switch {
	case len(next) == 0:
		return true
	case text[0] == ',':
		return next[0] == '"'
	default:
		return text[0] == '}' && (next[0] == ',' || next[0] == ']' || next[0] == '}')
	}
}
