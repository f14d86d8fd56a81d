package wire

import (
	"cmp"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// The roles that matter to a [PromptVisitor]. Others are passed on as they are.
const (
	RoleTools     = "tools"
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	// RolePlain is a prompt that has no messages.
	RolePlain = "plain"
)

// PartKind is what a piece of a message is.
type PartKind int

// The kinds of part.
const (
	PartText PartKind = iota
	PartReasoning
	// PartMedia is an image, a sound or a file, whose size says nothing of its tokens.
	PartMedia
	// PartRemainder is the text that follows an attribution line in one string. It alone does not alias the body.
	PartRemainder
)

// PromptVisitor receives a prompt in its canonical order: tools, system text,
// messages. What does not reach the model, such as ids and cache marks, is left out.
type PromptVisitor interface {
	// Message starts a message, or the definition of one tool.
	Message(role string)
	// Part gives the next piece of that message. The value aliases the body.
	Part(kind PartKind, value rawjson.Value)
}

// AttributionVisitor is a [PromptVisitor] that also wants Claude Code's attribution line, which engines take out of
// the system text of Anthropic's API.
type AttributionVisitor interface {
	// Attribution gives the line as it is written in the body.
	Attribution(line []byte)
}

// WalkPrompt shows the request's prompt to v.
func (r Request) WalkPrompt(v PromptVisitor) {
	w := promptWalker{PromptVisitor: v, cutsAttribution: r.Dialect == traces.AnthropicMessages}
	w.tools(r.fields.Get("tools", "functions"))
	if system := r.fields.Get("system", "instructions"); system != nil {
		v.Message(RoleSystem)
		w.content(system)
	}
	switch r.Dialect {
	case traces.OpenAIChat, traces.AnthropicMessages, traces.OllamaChat:
		for message := range r.fields.Get("messages").Elements() {
			w.message(message.Object())
		}
	case traces.OpenAIResponses:
		w.items(r.fields.Get("input"))
	default:
		v.Message(RolePlain)
		w.part(PartText, r.fields.Get("context"))
		w.part(PartMedia, r.fields.Get("images", "image_data"))
		w.part(PartText, r.fields.Get("prompt", "input", "inputs", "text", "input_ids", "content"))
	}
}

// WalkMessage shows v a reply as stored in [traces.Reply.Message], just as
// WalkPrompt would when a client sends it back.
func WalkMessage(message []byte, v PromptVisitor) {
	promptWalker{PromptVisitor: v}.message(rawjson.Parse(message).Object())
}

type promptWalker struct {
	PromptVisitor
	// cutsAttribution is set where Claude Code's attribution line does not reach the model.
	cutsAttribution bool
}

// text gives a piece of a message's text.
func (w promptWalker) text(value rawjson.Value) {
	line, rest := CutAttribution(value)
	if line == nil || !w.cutsAttribution {
		w.part(PartText, value)
		return
	}
	if v, wantsIt := w.PromptVisitor.(AttributionVisitor); wantsIt {
		v.Attribution(line)
	}
	w.part(PartRemainder, rest)
}

func (w promptWalker) part(kind PartKind, value rawjson.Value) {
	if value.Exists() {
		w.Part(kind, value)
	}
}

func (w promptWalker) tools(tools rawjson.Value) {
	for tool := range tools.Elements() {
		w.Message(RoleTools)
		fields := tool.Object()
		if function := fields.Get("function"); function != nil {
			fields = function.Object()
		}
		schema := fields.Get("parameters", "input_schema")
		if schema == nil { // a built-in tool, or a group of tools
			w.Part(PartText, tool)
			continue
		}
		w.part(PartText, fields.Get("name"))
		w.part(PartText, fields.Get("description"))
		w.Part(PartText, schema)
	}
}

func (w promptWalker) message(fields rawjson.Object) {
	role := cmp.Or(fields.Get("role").String(), RoleUser)
	if role == "developer" {
		role = RoleSystem
	}
	w.Message(role)
	w.cutsAttribution = w.cutsAttribution && role == RoleSystem
	w.part(PartReasoning, fields.Get("reasoning_content", "reasoning", "reasoning_text", "thinking"))
	w.part(PartMedia, fields.Get("images"))
	w.content(fields.Get("content"))
	for call := range fields.Get("tool_calls").Elements() {
		w.call(call.Object().Get("function", "custom").Object())
	}
	w.call(fields.Get("function_call").Object())
}

func (w promptWalker) call(fields rawjson.Object) {
	w.part(PartText, fields.Get("name"))
	w.part(PartText, fields.Get("arguments", "input"))
}

// content walks a message's content, which in every dialect is a string or a list of typed blocks.
func (w promptWalker) content(content rawjson.Value) {
	if !content.IsArray() {
		w.text(content)
		return
	}
	for block := range content.Elements() {
		fields := block.Object()
		switch fields.Get("type").String() {
		case "text", "input_text", "output_text", "refusal":
			w.text(fields.Get("text", "refusal"))
		case "thinking", "redacted_thinking":
			w.part(PartReasoning, fields.Get("thinking"))
		case "tool_use", "server_tool_use":
			w.call(fields)
		case "tool_result":
			w.content(fields.Get("content"))
		default:
			media := fields.Get("image_url", "source", "input_audio", "audio_url", "video_url", "file", "file_data")
			if media != nil {
				w.Part(PartMedia, media)
			} else {
				w.Part(PartText, block)
			}
		}
	}
}

// items walks the input of the Responses API.
func (w promptWalker) items(input rawjson.Value) {
	if input.IsString() {
		w.Message(RoleUser)
		w.Part(PartText, input)
	}
	for item := range input.Elements() {
		fields := item.Object()
		kind := fields.Get("type").String()
		switch {
		case kind == "message" || kind == "":
			w.message(fields)
		case kind == "function_call" || kind == "custom_tool_call":
			w.Message(RoleAssistant)
			w.call(fields)
		case kind == "reasoning":
			w.Message(RoleAssistant)
			for _, list := range []string{"summary", "content"} {
				for block := range fields.Get(list).Elements() {
					w.part(PartReasoning, block.Object().Get("text"))
				}
			}
		case fields.Get("output") != nil:
			w.Message("tool")
			w.content(fields.Get("output"))
		default: // a built-in tool's call
			w.Message(RoleAssistant)
			w.Part(PartReasoning, item)
		}
	}
}
