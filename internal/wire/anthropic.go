package wire

import (
	"github.com/tidwall/gjson"
)

// anthropicEvent reads the Messages API, streamed or not.
func (r *Reply) anthropicEvent(event gjson.Result) {
	switch event.Get("type").Str {
	case "content_block_delta":
		delta := event.Get("delta")
		switch delta.Get("type").Str {
		case "text_delta":
			r.content(delta.Get("text").Str)
		case "thinking_delta":
			r.reasoning(delta.Get("thinking").Str)
		case "signature_delta":
			r.signs.sealed = r.signs.sealed || delta.Get("signature").Str != ""
		case "input_json_delta":
			r.toolDelta(callDelta{key: event.Get("index").Int(), arguments: delta.Get("partial_json").Str})
		}
	case "content_block_start":
		r.anthropicBlock(event.Get("index").Int(), event.Get("content_block"))
	case "message_start": // its output count is a placeholder
		r.setID(event.Get("message.id"))
		r.anthropicInput(readCounts(event.Get("message.usage")))
		r.takeCounts(r.anthropic)
	case "message_delta":
		r.anthropicEnd(event.Get("delta.stop_reason"), event.Get("usage"))
	case "message_stop":
		r.finishReply("")
	case "message":
		r.setID(event.Get("id"))
		for index, block := range event.Get("content").Array() {
			r.anthropicBlock(int64(index), block)
		}
		r.anthropicEnd(event.Get("stop_reason"), event.Get("usage"))
	}
}

func (r *Reply) anthropicBlock(index int64, block gjson.Result) {
	kind := block.Get("type").Str
	switch kind {
	case "text":
		r.content(block.Get("text").Str)
	case "thinking":
		r.reasoning(block.Get("thinking").Str)
		r.signs.thinks = true
		r.signs.sealed = r.signs.sealed || block.Get("signature").Str != ""
	case "redacted_thinking":
		r.signs.redacted = true
	case "tool_use", "server_tool_use", "mcp_tool_use":
		r.signs.paused = r.signs.paused || kind != "tool_use"
		arguments := ""
		if input := block.Get("input"); len(input.Map()) > 0 { // a stream starts with an empty one
			arguments = input.Raw
		}
		r.startCall(callDelta{key: index, name: block.Get("name").Str, arguments: arguments})
	}
}

func (r *Reply) anthropicEnd(stopReason, usage gjson.Result) {
	later := readCounts(usage)
	r.anthropicInput(later)
	restate(&r.anthropic.completion, later.completion)
	restate(&r.anthropic.reasoning, later.reasoning)
	r.anthropic.total = later.total
	r.takeCounts(r.anthropic)
	if stopReason.Str != "" {
		r.finishChoice(0, stopReason.Str)
	}
}

// anthropicInput keeps the parts of the input that an event restates. Zeros alone are a placeholder.
func (r *Reply) anthropicInput(later counts) {
	if later.prompt.Value+later.cacheRead.Value+later.cacheWritten.Value == 0 {
		return
	}
	c := &r.anthropic
	restate(&c.prompt, later.prompt)
	restate(&c.cacheRead, later.cacheRead)
	restate(&c.cacheWritten, later.cacheWritten)
	c.chatNames = later.chatNames
	c.anthropicNames = c.anthropicNames || later.anthropicNames
}
