package translate

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// ollamaChat translates a request to Ollama's /api/chat.
func (t *translation) ollamaChat() {
	t.ollamaSettings()
	t.tools = slices.Collect(t.take("tools").Elements())
	// Ollama's results name no call. They answer those of the last reply in order.
	var unanswered []rawjson.Value
	for entry := range t.take("messages").Elements() {
		fields := entry.Object()
		m := t.newMessage(fields.Get("role").String())
		m.addText(fields.Get("content"))
		addOllamaImages(m, fields.Get("images"))
		m.addReasoning(fields.Get("thinking"))
		if m.role == wire.RoleAssistant {
			unanswered = nil
		}
		for call := range fields.Get("tool_calls").Elements() {
			function := call.Object().Get("function").Object()
			id := t.addCall(m, call.Object().Get("id"), function.Get("name"), function.Get("arguments"))
			unanswered = append(unanswered, id)
		}
		if m.role == roleTool && len(unanswered) > 0 {
			m.callID = unanswered[0]
			unanswered = unanswered[1:]
		}
	}
}

// ollamaGenerate translates a request to Ollama's /api/generate.
func (t *translation) ollamaGenerate() {
	t.ollamaSettings()
	isRaw := t.take("raw").IsTrue()
	if isRaw {
		t.barePrompt(t.take("prompt"))
		return
	}
	system := t.take("system")
	if system != nil {
		t.systemMessage().addText(system)
	}
	m := t.newMessage(wire.RoleUser)
	m.addText(t.take("prompt"))
	addOllamaImages(m, t.take("images"))
}

// ollamaEmbed translates a request to either of Ollama's routes for embeddings.
func (t *translation) ollamaEmbed() {
	t.Dialect = traces.OpenAIEmbeddings
	t.set("input", t.take("input", "prompt"))
	t.keep("dimensions")
}

func (t *translation) ollamaSettings() {
	t.flatten("options")
	t.keepSampling()
	format := t.take("format")
	if format.String() == "json" {
		t.set("response_format", rawjson.Value(`{"type":"json_object"}`))
	} else {
		t.setSchema(format)
	}
}

func addOllamaImages(m *message, images rawjson.Value) {
	for image := range images.Elements() {
		data := image.String()
		kind := "png"
		if strings.HasPrefix(data, "/9j/") { // These are a JPEG's first bytes, in base64.
			kind = "jpeg"
		}
		m.addImage(rawjson.Quote("data:image/" + kind + ";base64," + data))
	}
}

// generate translates a request to any of the routes that continue a bare prompt.
func (t *translation) generate() {
	t.flatten("parameters", "sampling_params")
	t.keepSampling()
	t.setSchema(t.take("json_schema"))
	// Only a grammar that is a JSON schema has a counterpart. Any other remains, and counts as lost.
	grammarType := t.remaining.Get("grammar").Object().Get("type").String()
	if strings.HasPrefix(grammarType, "json") {
		t.setSchema(t.take("grammar").Object().Get("value"))
	}
	t.barePrompt(t.take("prompt", "inputs", "text", "input_ids"))
}

// barePrompt makes a prompt the user's message if it can, and otherwise a completion.
func (t *translation) barePrompt(prompt rawjson.Value) {
	if !prompt.IsString() || !t.hasChat {
		t.Dialect = traces.OpenAICompletions
		t.set("prompt", prompt)
		return
	}
	t.lose("the raw form of the prompt, which gets a chat template around it")
	t.newMessage(wire.RoleUser).addText(prompt)
}
