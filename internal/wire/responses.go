package wire

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// responsesEvent reads the OpenAI Responses API, streamed or not.
func (r *Reply) responsesEvent(event gjson.Result) {
	if !r.framer.streamed() {
		for _, item := range event.Get("output").Array() {
			r.responsesWholeItem(item)
		}
		r.responsesEnd(event)
		return
	}
	switch event.Get("type").Str {
	case "response.output_text.delta", "response.refusal.delta":
		r.content(event.Get("delta").Str)
		if r.carried == 0 {
			r.takeUnwritten(lengthOf(event.Get("logprobs")))
		}
	case "response.audio.transcript.delta":
		r.content(event.Get("delta").Str)
	case "response.audio.delta":
		r.sound(event.Get("delta").Str)
	case "response.reasoning_text.delta", "response.reasoning.delta":
		r.reasoning(event.Get("delta").Str)
	case "response.reasoning_summary_text.delta":
		r.reasoning(event.Get("delta").Str)
		r.signs.summarised = true
	case "response.mcp_call_arguments.delta", "response.code_interpreter_call_code.delta":
		r.take(toolTokens, nil, event.Get("delta").Str)
	case "response.shell_call_command.delta", "response.apply_patch_call_operation_diff.delta":
		r.take(toolTokens, nil, event.Get("delta").Str)
		r.builtInStreamed = true
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		// llama.cpp does not number its items, so all its calls have the key 0.
		key := event.Get("output_index").Int()
		r.toolDelta(callDelta{key: key, id: event.Get("item_id").Str, arguments: event.Get("delta").Str})
	case "response.output_item.added":
		item := event.Get("item")
		r.responsesSigns(item)
		if isResponsesCall(item) {
			delta := responsesCall(item)
			delta.key = event.Get("output_index").Int()
			delta.arguments = "" // The deltas will bring them.
			r.startCall(delta)
		}
	case "response.output_item.done":
		r.responsesItemDone(event.Get("output_index").Int(), event.Get("item"))
	case "response.created":
		r.setID(event.Get("response.id"))
	case "response.completed", "response.incomplete", "response.failed":
		r.responsesEnd(event.Get("response"))
	}
}

func isResponsesCall(item gjson.Result) bool {
	kind := item.Get("type").Str
	return kind == "function_call" || kind == "custom_tool_call"
}

// responsesCall returns all that an item has of a call.
func responsesCall(item gjson.Result) callDelta {
	return callDelta{
		id:        item.Get("id").Str,
		name:      item.Get("name").Str,
		arguments: argumentsText(firstOf(item, "arguments", "input")),
		freeform:  item.Get("type").Str == "custom_tool_call",
	}
}

// responsesCallDone reads the item that ends a call. Some servers send a call, or its arguments, only there.
func (r *Reply) responsesCallDone(key int64, item gjson.Result) {
	whole := responsesCall(item)
	whole.key = key
	id := labelHash(whole.id)
	call := r.message.lastCall(func(c *toolCall) bool { return c.key == key && !c.ended && id != 0 && c.idHash == id })
	if call == nil { // Some servers give an item a new id in each event.
		call = r.message.lastCall(func(c *toolCall) bool { return c.key == key && !c.ended })
	}
	if call == nil {
		call = r.startCall(whole)
	} else if len(call.arguments) == 0 {
		r.extendCall(call, whole)
	}
	call.ended = true
}

// responsesItemDone reads the event that ends an item. It has all of the item, which counts if no delta brought it.
func (r *Reply) responsesItemDone(key int64, item gjson.Result) {
	r.responsesSigns(item)
	switch item.Get("type").Str {
	case "function_call", "custom_tool_call":
		r.responsesCallDone(key, item)
	case "message":
		if len(r.message.content) == 0 {
			r.responsesWholeItem(item)
		}
	case "local_shell_call", "shell_call", "apply_patch_call", "computer_call":
		if !r.builtInStreamed {
			r.responsesWholeItem(item)
		}
		r.builtInStreamed = false
	}
}

// responsesSigns notes what an item says of work that the stream does not show.
func (r *Reply) responsesSigns(item gjson.Result) {
	switch item.Get("type").Str {
	case "reasoning":
		r.signs.thinks = true
	case "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call":
		r.signs.paused = true
	}
}

// responsesWholeItem reads an item that came in one piece.
func (r *Reply) responsesWholeItem(item gjson.Result) {
	switch item.Get("type").Str {
	case "function_call", "custom_tool_call":
		r.startCall(responsesCall(item))
	case "message":
		for _, block := range item.Get("content").Array() {
			r.content(firstOf(block, "text", "refusal").Str)
		}
	case "reasoning":
		r.reasoning(JoinedText(item.Get("summary")))
		r.reasoning(JoinedText(item.Get("content")))
	case "local_shell_call", "shell_call", "apply_patch_call", "computer_call":
		r.take(toolTokens, nil, firstOf(item, "action", "operation").Raw)
	}
}

func (r *Reply) responsesEnd(response gjson.Result) {
	r.setID(response.Get("id"))
	r.takeCounts(readCounts(response.Get("usage")))
	for _, item := range response.Get("output").Array() {
		r.responsesSigns(item)
	}

	status := response.Get("status").Str
	if text, ok := errorIn(response); ok || status == "failed" || status == "cancelled" {
		r.fail(cmp.Or(text, "the response's status is "+status))
	}
	if status != "" || r.framer.streamed() {
		r.finishReply(cmp.Or(response.Get("incomplete_details.reason").Str, status))
	}
}
