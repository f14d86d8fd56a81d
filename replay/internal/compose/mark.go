package compose

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

// A mark is a short line in a prompt that keeps a cache from matching what follows it. It is the one way to a cold
// cache that needs nothing of the engine. A mark spells a key in markLength digits, each a word or a token id.
const (
	markLength = 5
	// firstMarkID is the token id of the digit 0. It is past the control tokens, and within the smallest vocabularies.
	firstMarkID = 200
)

// markWords are the digits of a mark in text. Each is one token in any vocabulary, so all marks are equally long.
var markWords = strings.Fields(`the of and to in is it that for on with as be at by this
	from or an are not but all can one has was you we they will new`)

// markDigits returns the lowest digits of a key. The lowest comes first, so that close keys differ from the start.
func markDigits(key uint64) (digits [markLength]int) {
	base := uint64(len(markWords))
	for i := range digits {
		digits[i] = int(key % base)
		key /= base
	}
	return digits
}

func markText(key uint64) string {
	text := "#"
	for _, digit := range markDigits(key) {
		text += " " + markWords[digit]
	}
	return text + "\n"
}

// salt returns the request's salt, which is the same for all requests that may share a cache.
func (d *draft) salt() uint64 {
	if d.Unique {
		return d.Salt + uint64(d.turn.Serial) + 1
	}
	return d.Salt
}

// withMarks returns the body with the marks that the turn and the policy call for. It does not change body.
func (d *draft) withMarks(body []byte) []byte {
	if d.turn.Copy > 0 && !d.Unique {
		body = d.withCloneMark(body)
	}
	if d.Salted {
		body = d.withSaltMarks(body)
	}
	return body
}

// withSaltMarks marks the very start of the prompt. That takes a mark in both the first tool and the first message,
// since chat templates differ in which comes first.
func (d *draft) withSaltMarks(body []byte) []byte {
	parts := link.Parts(d.parse(body))
	var places []rawjson.Value
	if i := slices.IndexFunc(parts, isToolDescription); i >= 0 {
		places = append(places, parts[i].Value)
	}
	if i := slices.IndexFunc(parts, isMarkableMessage); i >= 0 {
		places = append(places, parts[i].Value)
	}
	if len(places) == 0 {
		d.noteChange("have no text for a cache mark, so an earlier run may have cached them")
	}
	// The edits go from back to front, so that one does not move the place of the next.
	slices.SortFunc(places, func(a, b rawjson.Value) int { return cmp.Compare(b.OffsetIn(body), a.OffsetIn(body)) })
	edited := body
	for _, place := range places {
		edited = splice(edited, place.OffsetIn(body), len(place), d.marked(place, 0, d.salt()))
	}
	return edited
}

// withCloneMark marks where a clone's own text begins, which is after all that other sessions have too. A prompt that
// has no text of its own stays as it is.
func (d *draft) withCloneMark(body []byte) []byte {
	sharedBytes := int64(d.turn.Common) * d.Prefix.BlockSize
	for _, part := range link.Parts(d.parse(body)) {
		if part.End > sharedBytes && part.Role != wire.RoleSystem && isMarkableMessage(part) {
			marked := d.marked(part.Value, sharedBytes-part.Start, uint64(d.turn.Copy))
			return splice(body, part.Value.OffsetIn(body), len(part.Value), marked)
		}
	}
	return body
}

// isToolDescription reports whether a part is the text that follows a tool's name.
func isToolDescription(part link.Part) bool {
	return part.Role == wire.RoleTools && part.Position == 1 && part.Value.IsString()
}

// isMarkableMessage reports whether a part is message text or a bare prompt that can take a mark. What an assistant
// said cannot, since it may be a call's name or its JSON.
func isMarkableMessage(part link.Part) bool {
	if part.Role == wire.RoleTools || part.Role == wire.RoleAssistant || wire.IsAttribution(part.Value) {
		return false
	}
	return part.Value.IsString() || part.Role == wire.RolePlain && part.Value.IsArray()
}

// splice returns a copy of body in which length bytes at the offset are replaced.
func splice(body []byte, offset, length int, replacement rawjson.Value) []byte {
	return slices.Concat(body[:offset], replacement, body[offset+length:])
}

// marked returns a prompt with the mark of a key, and counts the tokens that this adds. The prompt is a string, token
// ids, or a batch of either. In a string the mark goes at the byte offset, and otherwise at the start.
func (d *draft) marked(prompt rawjson.Value, offset int64, key uint64) rawjson.Value {
	if prompt.IsString() {
		d.SaltTokens += d.MarkTokens
		return markedString(prompt, offset, key)
	}
	items := slices.Collect(prompt.Elements())
	isBatch := len(items) > 0 && (items[0].IsString() || items[0].IsArray())
	if isBatch {
		for i := range items {
			items[i] = d.marked(items[i], 0, key)
		}
		return rawjson.Array(items...)
	}
	var ids []rawjson.Value
	for _, digit := range markDigits(key) {
		ids = append(ids, rawjson.Number(int64(firstMarkID+digit)))
	}
	d.SaltTokens += markLength
	return rawjson.Array(append(ids, items...)...)
}

// markedString inserts a mark into a JSON string, before the character at the byte offset of its text.
func markedString(prompt rawjson.Value, offset int64, key uint64) rawjson.Value {
	if offset <= 0 {
		// Joining the two strings at their quotes saves decoding a long prompt.
		mark := rawjson.Quote(markText(key))
		return slices.Concat(mark[:len(mark)-1], prompt[1:])
	}
	text := prompt.String()
	cut := int(min(offset, int64(len(text))))
	for cut > 0 && cut < len(text) && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return rawjson.Quote(text[:cut] + markText(key) + text[cut:])
}
