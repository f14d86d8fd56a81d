package kineto

import "github.com/reprise/reprise/internal/rawjson"

// maxRemembered bounds a memo, since names with addresses in them need never repeat.
const maxRemembered = 1 << 16

// memo remembers what was made of each JSON string, since a trace repeats a few names millions of times.
// The zero value is empty.
type memo[T any] struct{ made map[string]T }

// of returns what derive makes of a string's text. It may call derive again for the same text.
func (m *memo[T]) of(written rawjson.Value, derive func(text string) T) T {
	result, known := m.made[string(written)]
	if known {
		return result
	}
	if m.made == nil || len(m.made) == maxRemembered {
		m.made = map[string]T{}
	}
	result = derive(written.String())
	m.made[string(written)] = result
	return result
}
