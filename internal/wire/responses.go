package wire

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// responsesEvent reads the OpenAI Responses API, streamed or not.
func (r *Reply) responsesEvent(event gjson.Result) {
	if !r.framer.streamed() {
		r.responsesOutput(event.Get("output"))
		r.responsesEnd(event)
		return
	}
	switch event.Get("type").Str {
	case "response.output_text.delta", "response.refusal.delta":
		r.content(event.Get("delta").Str)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		r.reasoning(event.Get("delta").Str)
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		// llama.cpp does not number its items, so all its calls have the key 0.
		key := event.Get("output_index").Int()
		r.toolDelta(callDelta{key: key, id: event.Get("item_id").Str, arguments: event.Get("delta").Str})
	case "response.output_item.added":
		if item := event.Get("item"); isResponsesCall(item) {
			delta := responsesCall(item)
			delta.key = event.Get("output_index").Int()
			delta.arguments = "" // The deltas will bring them.
			r.startCall(delta)
		}
	case "response.output_item.done":
		if item := event.Get("item"); isResponsesCall(item) {
			r.responsesCallDone(event.Get("output_index").Int(), item)
		}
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

func (r *Reply) responsesOutput(output gjson.Result) {
	for _, item := range output.Array() {
		kind := item.Get("type").Str
		switch {
		case isResponsesCall(item):
			r.startCall(responsesCall(item))
		case kind == "message":
			for _, block := range item.Get("content").Array() {
				r.content(firstOf(block, "text", "refusal").Str)
			}
		case kind == "reasoning":
			for _, block := range append(item.Get("summary").Array(), item.Get("content").Array()...) {
				r.reasoning(block.Get("text").Str)
			}
		}
	}
}

func (r *Reply) responsesEnd(response gjson.Result) {
	r.setID(response.Get("id"))
	r.takeCounts(readCounts(response.Get("usage")))

	status := response.Get("status").Str
	if text, ok := errorIn(response); ok || status == "failed" || status == "cancelled" {
		r.fail(cmp.Or(text, "the response's status is "+status))
	}
	if status != "" || r.framer.streamed() {
		r.finishReply(cmp.Or(response.Get("incomplete_details.reason").Str, status))
	}
}
