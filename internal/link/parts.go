package link

import (
	"crypto/sha256"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

// Part is a piece of a prompt's text.
type Part struct {
	Role string
	// Value aliases the request's body.
	Value rawjson.Value
	// Start and End are the part's offsets in the bytes that the prefix hashes cover.
	Start, End int64
	// Position counts the parts before it in its message.
	Position int
}

// Parts lists the text of a prompt in its canonical order, without reasoning, and without a string that
// starts with an attribution line.
func Parts(request wire.Request) []Part {
	var l partLister
	request.WalkPrompt(&l)
	return l.parts
}

// partLister counts bytes as [Prompt] does.
type partLister struct {
	parts    []Part
	role     string
	length   int64
	position int
}

func (l *partLister) Message(role string) {
	if role != wire.RolePlain && (role != wire.RoleAssistant || l.role != role) {
		l.length += int64(len(roleMark(role)))
	}
	l.role = role
	l.position = 0
}

func (l *partLister) Part(kind wire.PartKind, value rawjson.Value) {
	if kind == wire.PartMedia {
		l.length += sha256.Size
		return
	}
	start := l.length
	value.Text(func(piece []byte) { l.length += int64(len(piece)) })
	if kind == wire.PartText {
		l.parts = append(l.parts, Part{Role: l.role, Value: value, Start: start, End: l.length, Position: l.position})
		l.position++
	}
}
