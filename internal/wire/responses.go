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
		r.toolDelta(r.responsesCallKey(event, false), "", event.Get("delta").Str)
	case "response.output_item.added":
		if item := event.Get("item"); isResponsesCall(item) {
			call := r.toolDelta(r.responsesCallKey(event, true), item.Get("name").Str, "")
			call.freeform = item.Get("type").Str == "custom_tool_call"
		}
	case "response.output_item.done":
		// Some servers send a call only here, whole.
		if item := event.Get("item"); isResponsesCall(item) && event.Get("output_index").Exists() {
			if key := r.responsesCallKey(event, false); len(r.message.call(key).arguments) == 0 {
				r.toolDelta(key, item.Get("name").Str, firstOf(item, "arguments", "input").Str)
			}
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

// responsesCallKey returns the key of the tool call that an event starts or continues. Without an
// index it goes by order, as llama.cpp does not number its items.
func (r *Reply) responsesCallKey(event gjson.Result, starts bool) int64 {
	if index := event.Get("output_index"); index.Exists() {
		return index.Int()
	}
	if starts {
		return int64(len(r.message.calls))
	}
	return int64(max(0, len(r.message.calls)-1))
}

func (r *Reply) responsesOutput(output gjson.Result) {
	for _, item := range output.Array() {
		kind := item.Get("type").Str
		switch {
		case isResponsesCall(item):
			call := r.wholeToolCall(item.Get("name"), firstOf(item, "arguments", "input"))
			call.freeform = kind == "custom_tool_call"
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
