package wire

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/rawjson"
)

// maxToolCalls bounds what a reply can make the reader remember.
const maxToolCalls = 4096

// toolCall is one call of the first choice, as far as it has arrived.
type toolCall struct {
	// key is the dialect's own number for the call. Some providers give every call the same.
	key             int64
	name, arguments []byte
	// freeform is set for a call whose arguments need not be JSON.
	freeform bool

	// idHash and nameHash tell calls apart even if the text is dropped. Each is 0 until its text has come.
	idHash, nameHash uint64
	// scanner follows the arguments, and complete is set once their brackets have closed.
	scanner  rawjson.Scanner
	complete bool
	// renamed is set if the name came again after that, which may be the start of a second call of the tool.
	renamed bool
	// ended is set once the Responses API has said that the call is done.
	ended bool
}

// callDelta is a piece of a tool call. Any of its texts may be empty.
type callDelta struct {
	key int64
	// unnumbered is set if the provider gave no key, so that the one here is a guess.
	unnumbered          bool
	id, name, arguments string
	freeform            bool
}

var labelSeed = maphash.MakeSeed()

// labelHash returns the hash of an id or a name, or 0 for an empty one.
func labelHash(label string) uint64 {
	if label == "" {
		return 0
	}
	return maphash.String(labelSeed, label)
}

// toolDelta adds a piece to the call that it continues, or else starts one.
func (r *Reply) toolDelta(delta callDelta) {
	call := r.message.continuedBy(delta)
	if call != nil {
		call.renamed = call.complete && delta.name != ""
		r.extendCall(call, delta)
		return
	}
	before := r.message.lastCall(func(c *toolCall) bool { return c.key == delta.key })
	if before != nil && before.renamed && delta.name == "" && delta.id == "" {
		delta.name = string(before.name)
	}
	r.startCall(delta)
}

// startCall adds a call with its first piece. One beyond maxToolCalls is counted as tokens, and not kept.
func (r *Reply) startCall(delta callDelta) *toolCall {
	call := &toolCall{key: delta.key}
	if len(r.message.calls) < maxToolCalls {
		r.message.calls = append(r.message.calls, call)
	}
	r.extendCall(call, delta)
	return call
}

func (r *Reply) extendCall(call *toolCall, delta callDelta) {
	call.freeform = call.freeform || delta.freeform
	if call.idHash == 0 {
		call.idHash = labelHash(delta.id)
	}
	if call.nameHash == 0 { // some engines repeat the name in every delta
		call.nameHash = labelHash(delta.name)
		r.take(toolTokens, &call.name, delta.name)
	}
	r.take(toolTokens, &call.arguments, delta.arguments)

	piece := delta.arguments
	if call.scanner.Deepest == 0 {
		piece = strings.TrimLeft(piece, " \t\r\n")
	}
	hasOpened := call.scanner.Deepest > 0 || strings.HasPrefix(piece, "{")
	if hasOpened && !call.complete && !call.freeform {
		_, call.complete = call.scanner.Scan([]byte(piece))
	}
}

// continuedBy returns the call that a piece belongs to, or nil if the piece starts one. Neither keys nor ids can be
// trusted alone: providers give all calls one key, or one id, or give each piece a new id.
func (m *message) continuedBy(delta callDelta) *toolCall {
	id := labelHash(delta.id)
	if id != 0 {
		call := m.lastCall(func(c *toolCall) bool { return c.idHash == id && c.key == delta.key })
		if call == nil && (delta.name == "" || delta.unnumbered) {
			call = m.lastCall(func(c *toolCall) bool { return c.idHash == id && !c.complete })
		}
		if call != nil && (!call.complete || !call.isNamedOtherThan(delta.name)) {
			return call
		}
	}
	call := m.lastCall(func(c *toolCall) bool { return c.key == delta.key })
	if call == nil || call.isFollowedBy(delta) {
		return nil
	}
	return call
}

// isFollowedBy reports whether a piece with the call's key starts the next call.
func (c *toolCall) isFollowedBy(delta callDelta) bool {
	hasNewID := delta.id != "" && c.idHash != 0 && labelHash(delta.id) != c.idHash
	if hasNewID {
		isAnnouncement := c.complete && delta.arguments == ""
		return isAnnouncement || delta.name != "" && c.nameHash != 0
	}
	opensArguments := strings.HasPrefix(strings.TrimSpace(delta.arguments), "{")
	return c.complete && (c.isNamedOtherThan(delta.name) || (delta.name != "" || c.renamed) && opensArguments)
}

// isNamedOtherThan reports whether the call's name and another are both known, and differ.
func (c *toolCall) isNamedOtherThan(name string) bool {
	return name != "" && c.nameHash != 0 && labelHash(name) != c.nameHash
}

// lastCall returns the latest call that matches, or nil.
func (m *message) lastCall(matches func(*toolCall) bool) *toolCall {
	for _, call := range slices.Backward(m.calls) {
		if matches(call) {
			return call
		}
	}
	return nil
}

func (c *toolCall) valid() bool {
	return c.freeform || len(c.arguments) == 0 || rawjson.Valid(c.arguments)
}

// argumentsText returns a call's arguments, which may come as a string of JSON or as the JSON itself.
func argumentsText(arguments gjson.Result) string {
	if arguments.Type == gjson.JSON {
		return arguments.Raw
	}
	return arguments.Str
}
