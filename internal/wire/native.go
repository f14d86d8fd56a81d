package wire

import (
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/traces"
)

// ollamaEvent reads /api/chat and /api/generate, streamed or not.
func (r *Reply) ollamaEvent(event gjson.Result) {
	r.reasoning(firstOf(event, "message.thinking", "thinking").Str)
	r.content(firstOf(event, "message.content", "response").Str)
	for _, call := range event.Get("message.tool_calls").Array() {
		arguments := argumentsText(call.Get("function.arguments"))
		r.startCall(callDelta{name: call.Get("function.name").Str, arguments: arguments})
	}
	if r.carried == 0 {
		r.takeUnwritten(lengthOf(event.Get("logprobs")))
	}
	if event.Get("done").Bool() {
		r.finishReply(event.Get("done_reason").Str)
		r.takeCounts(readCounts(event))
		r.ollamaTimings(event)
	}
}

func (r *Reply) ollamaTimings(event gjson.Result) {
	setDuration(&r.timings.Load, event.Get("load_duration"), time.Nanosecond)
	setDuration(&r.timings.Prefill, event.Get("prompt_eval_duration"), time.Nanosecond)
	setDuration(&r.timings.Decode, event.Get("eval_duration"), time.Nanosecond)
	setDuration(&r.timings.Total, event.Get("total_duration"), time.Nanosecond)
}

// llamaCppEvent reads /completion, streamed or not.
func (r *Reply) llamaCppEvent(event gjson.Result, last bool) {
	index := event.Get("index").Int()
	content := &r.message.content
	r.seeChoice(index)
	if index != 0 {
		content = nil
	}
	r.take(contentTokens, content, event.Get("content").Str)
	if r.carried == 0 && !last {
		r.takeUnwritten(lengthOf(event.Get("tokens")))
	}
	if last {
		r.finishChoice(index, event.Get("stop_type").Str)
		r.closed = r.finished()
	}
	if r.openAI.perPrompt == nil {
		r.openAI.perPrompt = map[int64]traces.Usage{}
	}
	if _, known := r.choices[index]; !known {
		return
	}
	own := r.openAI.perPrompt[index]
	restateCount(&r.usage.Input, &own.Input, event.Get("tokens_evaluated"))
	restateCount(&r.usage.Output, &own.Output, event.Get("tokens_predicted"))
	if last {
		restateCount(&r.usage.Cached, &own.Cached, event.Get("timings.cache_n"))
	}
	r.openAI.perPrompt[index] = own
	r.openAI.sawUsage = true
}

// restateCount replaces one prompt's count with n, and keeps the total of all the prompts in step.
func restateCount(total, own *traces.Optional[int64], n gjson.Result) {
	before := own.Value
	setCount(own, n)
	if own.Valid {
		*total = traces.Some(total.Value + own.Value - before)
	}
}

// llamaCppTimings reads llama.cpp's timings. They also give the token counts, for a client that asked for no usage.
func (r *Reply) llamaCppTimings(timings gjson.Result) {
	setDuration(&r.timings.Prefill, timings.Get("prompt_ms"), time.Millisecond)
	setDuration(&r.timings.Decode, timings.Get("predicted_ms"), time.Millisecond)
	cached := timings.Get("cache_n")
	if r.openAI.sawUsage || !cached.Exists() || len(r.choices) > 1 {
		return
	}
	setCount(&r.usage.Cached, cached)
	setCount(&r.usage.Output, timings.Get("predicted_n"))
	r.usage.Input = traces.Some(cached.Int() + timings.Get("prompt_n").Int())
}

// generateEvent reads /generate, which TGI and SGLang both have.
func (r *Reply) generateEvent(event gjson.Result) {
	if !event.IsArray() {
		r.generateChoice(0, event)
		return
	}
	var input, output, cached int64
	for choice, item := range event.Array() {
		r.generateChoice(int64(choice), item)
		input += r.usage.Input.Value
		output += r.usage.Output.Value
		cached += r.usage.Cached.Value
	}
	r.usage.Input.Value = input
	r.usage.Output.Value = output
	r.usage.Cached.Value = cached
}

func (r *Reply) generateChoice(choice int64, event gjson.Result) {
	if meta := event.Get("meta_info"); meta.Exists() {
		before := r.usage.Output.Value
		r.sglangEvent(choice+event.Get("index").Int(), event.Get("text").Str, meta)
		if r.carried == 0 && len(r.choices) == 1 { // The ids may be cumulative, so the count says how many are new.
			r.takeUnwritten(min(lengthOf(event.Get("output_ids")), r.usage.Output.Value-before))
		}
	} else {
		r.tgiEvent(choice, event)
	}
}

func (r *Reply) tgiEvent(choice int64, event gjson.Result) {
	whole := event.Get("generated_text")
	if token := event.Get("token"); !token.Exists() {
		r.content(whole.Str)
	} else if !token.Get("special").Bool() {
		r.content(token.Get("text").Str)
	}
	if r.carried == 0 && whole.Type != gjson.String && event.Get("token.id").Exists() {
		r.takeUnwritten(1)
	}
	if whole.Type == gjson.String {
		r.finishChoice(choice, event.Get("details.finish_reason").Str)
		r.closed = true
		setCount(&r.usage.Input, event.Get("details.input_length"))
		setCount(&r.usage.Output, firstOf(event, "details.generated_tokens", "index"))
	}
}

// tgiHeaders reads the figures that TGI puts on a reply that is not streamed.
func (r *Reply) tgiHeaders(header http.Header) {
	if header.Get("X-Generated-Tokens") == "" {
		return
	}
	number := func(name string) gjson.Result { return gjson.Parse(header.Get(name)) }
	setCount(&r.usage.Input, number("X-Prompt-Tokens"))
	setCount(&r.usage.Output, number("X-Generated-Tokens"))
	setDuration(&r.timings.Queue, number("X-Queue-Time"), time.Millisecond)
	setDuration(&r.timings.Total, number("X-Total-Time"), time.Millisecond)
}

type sglangState struct {
	// previous is the text of the first choice's last event.
	previous string
	// cumulative is whether each event has all the text so far, and not only what is new.
	cumulative bool
	// decided is set once that is known, which the second event with text shows.
	decided bool
}

func (r *Reply) sglangEvent(choice int64, text string, meta gjson.Result) {
	r.seeChoice(choice)
	state := &r.sglang
	if choice != 0 {
		r.take(contentTokens, nil, text)
	} else {
		if !state.decided && state.previous != "" && text != "" && text != state.previous {
			state.decided = true
			state.cumulative = strings.HasPrefix(text, state.previous)
		}
		if state.cumulative || !state.decided {
			r.content(text[min(len(text), len(state.previous)):])
		} else {
			r.content(text)
		}
		if text != "" {
			state.previous = text
		}
	}
	r.setID(meta.Get("id"))
	setCount(&r.usage.Input, meta.Get("prompt_tokens"))
	setCount(&r.usage.Output, meta.Get("completion_tokens"))
	setCount(&r.usage.Cached, meta.Get("cached_tokens"))
	setCount(&r.usage.Reasoning, meta.Get("reasoning_tokens"))
	setDuration(&r.timings.Total, meta.Get("e2e_latency"), time.Second)
	if finish := meta.Get("finish_reason"); finish.Type != gjson.Null {
		if message := finish.Get("message").Str; finish.Get("type").Str == "abort" && message != "" {
			r.fail(message)
		}
		r.finishChoice(choice, firstOf(finish, "type", "@this").Str)
	}
}
