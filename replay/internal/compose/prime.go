package compose

import (
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

// History returns the turn that came before one whose session the capture joined
// midway, with a reply of one token. It returns nil if the turn shows no history.
func (p Policy) History(turn *schedule.Turn) *schedule.Turn {
	if len(turn.DependsOn) > 0 || wire.Embeds(turn.Request.Dialect) {
		return nil
	}
	before := *turn
	before.Source, before.ID, before.Warmup = new(*turn.Source), turn.ID+"-history", true
	input := Policy{Scale: 1}.Input(&turn.Row)
	var share float64
	if !p.MakesUp(&turn.Row) {
		before.Request.Body = withoutLastExchange(turn.Request.Body)
		share = float64(len(before.Request.Body)) / float64(len(turn.Request.Body))
	} else if messages, cached := len(turn.Order.MessageHashes), turn.Reply.Usage.Cached.Value; messages > 2 && cached == 0 {
		share = float64(messages-2) / float64(messages)
	} else if input > 0 && (messages == 0 || messages > 2) {
		share = min(1, float64(cached)/float64(input))
	}
	if share <= 0 {
		return nil
	}
	before.Time, before.Reply = traces.Timing{}, traces.Reply{Usage: traces.Usage{Input: traces.Some(int64(share * float64(input))), Output: traces.Some[int64](1)}}
	if prefix := &before.Request.Prefix; prefix.BlockSize > 0 {
		prefix.Length = int64(share * float64(prefix.Length))
		prefix.Hashes = prefix.Hashes[:max(0, min(int64(len(prefix.Hashes)), (prefix.Length+prefix.BlockSize-1)/prefix.BlockSize))]
	}
	return &before
}

// withoutLastExchange cuts a prompt before the assistant's last reply, or returns
// nil if it holds none.
func withoutLastExchange(body []byte) []byte {
	fields, name := rawjson.Parse(body).Object(), "messages"
	if fields.Get(name) == nil {
		name = "input"
	}
	items := slices.Collect(fields.Get(name).Elements())
	byAssistant := func(item value) bool {
		fields := item.Object()
		kind := fields.Get("type").String()
		return fields.Get("role").String() == wire.RoleAssistant || kind == "function_call" || kind == "custom_tool_call" || kind == "reasoning"
	}
	end := len(items)
	for end > 0 && !byAssistant(items[end-1]) {
		end--
	}
	for end > 0 && byAssistant(items[end-1]) {
		end--
	}
	if end == 0 {
		return nil
	}
	return fields.With(name, rawjson.Array(items[:end]...)).Value()
}
