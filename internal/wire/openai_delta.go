package wire

import (
	"strings"

	"github.com/tidwall/gjson"
)

// choiceText reads the tokens of one choice in one event of OpenAI's chat or completions.
type choiceText struct {
	*Reply
	choice int64
	// thought is the event's reasoning. Gateways send it under several names at once, and only one must count.
	thought string
}

// readDelta reads the delta of a chunk, or the message of a whole reply.
func (c *choiceText) readDelta(delta gjson.Result) {
	texts := &c.openAI.texts
	delta.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "content", "refusal":
			c.answer(texts.add(contentTokens, value))
			c.think(c.readParts(value))
		case "reasoning_content", "reasoning", "reasoning_text", "thinking":
			c.think(texts.add(reasoningTokens, value))
		case "reasoning_details", "thinking_blocks":
			c.think(c.readParts(value))
		case "reasoning_opaque":
			if value.Str != "" {
				texts.notRepeatable = true
				c.signs.sealed = true
			}
		case "audio":
			c.readAudio(value)
		case "tool_calls":
			for position, call := range value.Array() {
				c.readToolCall(int64(position), call)
			}
		case "function_call":
			c.readFunction(callDelta{}, value)
		}
		return true
	})
	var kept *[]byte
	if c.choice == 0 {
		kept = &c.message.reasoning
	}
	c.take(reasoningTokens, kept, c.thought)
}

// answer takes a piece of the answer. Only the first choice's text is kept.
func (c *choiceText) answer(text string) {
	if c.choice == 0 {
		c.content(text)
	} else {
		c.take(contentTokens, nil, text)
	}
}

// think takes one of the forms of the event's reasoning. Any text is greater than an empty one.
func (c *choiceText) think(text string) { c.thought = max(c.thought, text) }

// readParts reads a list of typed parts: Mistral's content, OpenRouter's reasoning_details or LiteLLM's
// thinking_blocks. It takes the answer among them, and returns the reasoning.
func (c *choiceText) readParts(parts gjson.Result) string {
	if !parts.IsArray() {
		return ""
	}
	var thought strings.Builder
	for _, part := range parts.Array() {
		c.openAI.texts.notRepeatable = true
		if part.Get("signature").Str != "" {
			c.signs.sealed = true
		}
		switch part.Get("type").Str {
		case "text", "output_text", "refusal":
			c.answer(firstOf(part, "text", "refusal").Str)
		case "thinking":
			thought.WriteString(JoinedText(part.Get("thinking")))
		case "reasoning.text":
			thought.WriteString(part.Get("text").Str)
		case "reasoning.summary":
			c.signs.summarised = true
			thought.WriteString(part.Get("summary").Str)
		case "reasoning.encrypted":
			c.signs.sealed = true
		case "redacted_thinking":
			c.signs.redacted = true
		}
	}
	return thought.String()
}

// JoinedText returns a string, or all the text of a list of parts.
func JoinedText(value gjson.Result) string {
	if !value.IsArray() {
		return value.Str
	}
	var text strings.Builder
	for _, part := range value.Array() {
		text.WriteString(part.Get("text").Str)
	}
	return text.String()
}

// readAudio reads a piece of a spoken answer. Its transcript is kept as the answer's text.
func (c *choiceText) readAudio(audio gjson.Result) {
	if !audio.IsObject() {
		return
	}
	c.openAI.texts.notRepeatable = true
	c.answer(audio.Get("transcript").Str)
	c.sound(audio.Get("data").Str)
}

// readToolCall reads the element of tool_calls at a position.
func (c *choiceText) readToolCall(position int64, call gjson.Result) {
	delta := callDelta{key: position, unnumbered: true, id: call.Get("id").Str}
	if index := call.Get("index"); index.Type != gjson.Null {
		delta.key = index.Int()
		delta.unnumbered = false
	}
	function := call.Get("function")
	if custom := call.Get("custom"); custom.IsObject() {
		function = custom
		delta.freeform = true
	}
	c.readFunction(delta, function)
}

// readFunction reads the name and the arguments of a piece of a call.
func (c *choiceText) readFunction(delta callDelta, function gjson.Result) {
	if !function.IsObject() && delta.id == "" {
		return
	}
	c.openAI.texts.notRepeatable = true
	delta.name = function.Get("name").Str
	delta.arguments = argumentsText(firstOf(function, "arguments", "input"))
	switch {
	case c.choice != 0:
		c.take(toolTokens, nil, delta.name+delta.arguments)
	case c.framer.streamed():
		c.toolDelta(delta)
	default:
		c.startCall(delta)
	}
}
