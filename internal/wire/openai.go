package wire

import (
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/traces"
)

type openAIState struct {
	// usageChunks counts the chunks that had usage and no choice.
	usageChunks int
	// outputSum adds up the output tokens of those chunks.
	outputSum int64
	// texts is what the event being read has carried.
	texts eventTexts
	// sawUsage is set once the engine has given counts, which llama.cpp's timings then do not replace.
	sawUsage bool
	// perPrompt has llama.cpp's native counts, by the index of the prompt.
	perPrompt map[int64]traces.Usage
	// perChoice has the output of each choice that came with usage of its own.
	perChoice map[int64]int64
}

// openAIEvent reads chat and completions, streamed or not. It also reads
// llama.cpp's native replies, which share the route /completions with them.
func (r *Reply) openAIEvent(event gjson.Result) {
	if event.IsArray() { // one result for each prompt
		for _, result := range event.Array() {
			if result.IsObject() {
				r.openAIEvent(result)
			}
		}
		return
	}
	var choices, usage, groqUsage, timings, metrics, stop gjson.Result
	event.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			r.setID(value)
		case "choices":
			choices = value
		case "usage":
			usage = value
		case "x_groq":
			groqUsage = value.Get("usage")
		case "timings":
			timings = value
		case "metrics":
			metrics = value
		case "stop":
			stop = value
		}
		return true
	})
	if !usage.IsObject() {
		usage = groqUsage
	}
	if usage.IsObject() || timings.IsObject() || metrics.IsObject() {
		r.openAI.texts.notRepeatable = true
	}
	hasChoice := false
	if choices.IsArray() {
		choices.ForEach(func(_, choice gjson.Result) bool {
			r.openAIChoice(choice)
			hasChoice = true
			return true
		})
	} else if stop.IsBool() {
		r.openAI.texts.notRepeatable = true
		r.llamaCppEvent(event, stop.Bool())
	}
	if usage.IsObject() {
		r.openAIUsage(usage, hasChoice)
	}
	if timings.IsObject() && r.finished() { // earlier ones describe the slot's last request
		r.llamaCppTimings(timings)
	}
	if metrics.IsObject() { // vLLM
		setDuration(&r.timings.Queue, metrics.Get("queue_time_ms"), time.Millisecond)
		setDuration(&r.timings.Prefill, metrics.Get("time_to_first_token_ms"), time.Millisecond)
		setDuration(&r.timings.Decode, metrics.Get("generation_time_ms"), time.Millisecond)
	}
}

func (r *Reply) openAIChoice(choice gjson.Result) {
	var index int64
	var delta, text, ids, logprobs, finish, usage gjson.Result
	choice.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "index":
			index = value.Int()
		case "delta", "message":
			delta = value
		case "text":
			text = value
		case "token_ids":
			ids = value
		case "logprobs":
			logprobs = value
		case "finish_reason":
			finish = value
		case "usage":
			usage = value
		}
		return true
	})
	r.seeChoice(index)
	texts := &r.openAI.texts
	if index != 0 || finish.Str != "" {
		texts.notRepeatable = true
	}
	seenBefore := r.message.seen
	own := choiceText{Reply: r, choice: index}
	own.answer(texts.add(contentTokens, text))
	own.readDelta(delta)
	if ids.IsArray() || logprobs.IsObject() {
		listed := max(lengthOf(ids), lengthOf(firstOf(logprobs, "content", "tokens")))
		texts.notRepeatable = texts.notRepeatable || listed > 0
		if r.message.seen == seenBefore {
			r.takeUnwritten(listed)
		}
	}
	if usage.IsObject() {
		texts.notRepeatable = true
		r.openAIChoiceUsage(index, usage)
	}
	if finish.Str != "" {
		r.finishChoice(index, finish.Str)
	}
}

// openAIChoiceUsage reads the usage that Moonshot puts inside each choice. The choices share one prompt.
func (r *Reply) openAIChoiceUsage(choice int64, usage gjson.Result) {
	_, known := r.choices[choice]
	if !known || !r.takeOpenAICounts(usage) || !r.usage.Output.Valid {
		return
	}
	if r.openAI.perChoice == nil {
		r.openAI.perChoice = map[int64]int64{}
	}
	r.openAI.perChoice[choice] = r.usage.Output.Value
	r.usage.Output.Value = 0
	for _, output := range r.openAI.perChoice {
		r.usage.Output.Value += output
	}
}

// takeOpenAICounts keeps the counts of a usage object, unless they are all 0, which is Ollama's way of saying nothing.
func (r *Reply) takeOpenAICounts(usage gjson.Result) (taken bool) {
	c := readCounts(usage)
	if c.prompt.Value+c.cacheRead.Value+c.completion.Value == 0 {
		return false
	}
	r.openAI.sawUsage = true
	r.takeCounts(c)
	return true
}

func (r *Reply) openAIUsage(usage gjson.Result, hasChoice bool) {
	taken := r.takeOpenAICounts(usage)
	if !taken || hasChoice || !r.framer.streamed() {
		return
	}
	// The last usage is the total, except from llama.cpp, which sends one per choice.
	r.openAI.usageChunks++
	r.openAI.outputSum += r.usage.Output.Value
	if len(r.choices) > 1 && r.openAI.usageChunks == len(r.choices) {
		r.usage.Output = traces.Some(r.openAI.outputSum)
	}
}

func (r *Reply) embeddingsEvent(event gjson.Result) {
	setCount(&r.usage.Input, firstOf(event,
		"usage.prompt_tokens", "usage.input_tokens", "usage.total_tokens", "prompt_eval_count"))
	r.ollamaTimings(event)
	if event.IsArray() || firstOf(event, "data", "embeddings", "embedding").Exists() {
		r.finishReply("")
	}
}
