package translate

import (
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

// anthropic translates a request of Anthropic's Messages API.
func (t *translation) anthropic() {
	t.keepSampling()
	t.anthropicContent(t.take("system"), t.systemMessage)
	for m := range t.take("messages").Elements() {
		t.anthropicMessage(m.Object())
	}
	for tool := range t.take("tools").Elements() {
		t.anthropicTool(tool.Object())
	}
	t.anthropicToolChoice(t.take("tool_choice").Object())
	t.flatten("output_config")
	t.setSchema(t.take("format", "output_format").Object().Get("schema"))
}

func (t *translation) anthropicMessage(fields rawjson.Object) {
	role := fields.Get("role").String()
	if role == wire.RoleSystem {
		t.anthropicContent(fields.Get("content"), t.systemMessage)
		return
	}
	t.anthropicContent(fields.Get("content"), func() *message { return t.lastOrNew(role) })
}

func (t *translation) anthropicTool(fields rawjson.Object) {
	if fields.Get("input_schema") == nil {
		t.lose("the built-in tool " + SafeName(fields.Get("type").String()))
		return
	}
	t.addTool(fields)
}

func (t *translation) anthropicToolChoice(choice rawjson.Object) {
	kind := choice.Get("type")
	switch kind.String() {
	case "any":
		t.set("tool_choice", rawjson.Quote("required"))
	case "tool":
		t.forceTool(choice.Get("name"))
	default:
		t.set("tool_choice", kind)
	}
	if choice.Get("disable_parallel_tool_use").IsTrue() {
		t.set("parallel_tool_calls", rawjson.Value("false"))
	}
}

// anthropicContent translates a string or a list of blocks. It calls into for the message that takes each, and only
// when it has something for it, since tool results become messages of their own.
func (t *translation) anthropicContent(content rawjson.Value, into func() *message) {
	if content.IsString() {
		t.anthropicText(content, into)
	}
	for block := range content.Elements() {
		t.anthropicBlock(block.Object(), into)
	}
}

// anthropicText adds a text without Claude Code's attribution line, which an engine would not take out of chat.
func (t *translation) anthropicText(text rawjson.Value, into func() *message) {
	if line, rest := wire.CutAttribution(text); line != nil {
		t.lose("Claude Code's attribution block")
		text = rest
	}
	if text != nil {
		into().addText(text)
	}
}

func (t *translation) anthropicBlock(block rawjson.Object, into func() *message) {
	kind := block.Get("type").String()
	switch kind {
	case "text":
		t.anthropicText(block.Get("text"), into)
	case "image":
		t.anthropicImage(block.Get("source").Object(), into())
	case "thinking":
		into().addReasoning(block.Get("thinking"))
	case "tool_use":
		t.addCall(into(), block.Get("id"), block.Get("name"), block.Get("input"))
	case "tool_result":
		t.anthropicToolResult(block)
	default:
		t.lose("content of type " + SafeName(kind))
	}
}

func (t *translation) anthropicToolResult(block rawjson.Object) {
	result := t.newMessage(roleTool)
	result.callID = block.Get("tool_use_id")
	if block.Get("is_error").IsTrue() {
		t.lose("the mark that a tool's result is an error")
	}
	t.anthropicContent(block.Get("content"), func() *message { return result })
}

func (t *translation) anthropicImage(source rawjson.Object, m *message) {
	url := source.Get("url")
	data := source.Get("data")
	switch {
	case m.role == roleTool:
		t.lose("an image in a tool's result")
	case url != nil:
		m.addImage(url)
	case data != nil:
		m.addImage(rawjson.Quote("data:" + source.Get("media_type").String() + ";base64," + data.String()))
	default:
		t.lose("an uploaded image")
	}
}
