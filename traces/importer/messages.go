package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

// roles has the chat API's name for each speaker that data sets and tracing tools know.
var roles = map[string]string{
	"user": wire.RoleUser, "human": wire.RoleUser,
	"assistant": wire.RoleAssistant, "ai": wire.RoleAssistant, "model": wire.RoleAssistant, "gpt": wire.RoleAssistant,
	"chatgpt": wire.RoleAssistant, "bard": wire.RoleAssistant, "bing": wire.RoleAssistant,
	"system": wire.RoleSystem, "developer": "developer",
	"tool": roleTool, "function": roleTool,
}

const roleTool = "tool"

// loggedRequest is the pieces of a request, in the forms in which tracing tools and gateways log them.
type loggedRequest struct {
	model string
	// route is empty unless the log says which API was called.
	route string
	// system is a string, a list of parts, or nil.
	system          rawjson.Value
	messages, tools []rawjson.Value
	// settings may have other members too, which are left out.
	settings rawjson.Value
}

// takeInput takes what a tool logged as the input of a call: a prompt, a list of messages, or a whole body.
func (r *loggedRequest) takeInput(input cell) {
	nested := input.nested()
	switch {
	case nested.IsArray():
		r.messages = slices.Collect(nested.Elements())
	case nested.IsObject():
		body := nested.Object()
		inner := body.Get("messages", "input", "contents", "prompt")
		if inner == nil && body.Get("role") != nil {
			r.messages = []rawjson.Value{nested}
			return
		}
		if inner.IsObject() {
			return
		}
		r.takeInput(cell{value: inner})
		r.system = firstValue(body.Get("system"), r.system)
		for _, member := range r.settings.Object() {
			body = body.With(member.Name, firstValue(body.Get(member.Name), member.Value))
		}
		r.settings = body.Value()
	case input.isText() && !isMissing(input.text()):
		r.messages = []rawjson.Value{input.quoted()}
	}
}

func firstValue(values ...rawjson.Value) rawjson.Value {
	for _, value := range values {
		if value.Exists() {
			return value
		}
	}
	return nil
}

// exchange returns the request as a body. That is nil if there are no messages, or if one is of no known form.
func (r *loggedRequest) exchange() exchange {
	body := knownSettings(r.settings)
	if r.model != "" {
		body = body.With("model", rawjson.AppendQuoted(nil, r.model))
	}
	tools := r.tools
	if listed := body.Get("tools"); listed != nil {
		tools = slices.Collect(listed.Elements())
	}
	system := firstValue(r.system, body.Get("instructions"))
	body = body.Without("tools", "instructions")
	route := cmp.Or(r.route, r.routeByMessages())

	var messages []rawjson.Value
	if system != nil {
		messages = append(messages, chatMessage(wire.RoleSystem, plainContent(system)))
	}
	for _, logged := range r.messages {
		fields := logged.Object()
		definesTool := fields.Get("content").Object().Get("function", "input_schema") != nil
		switch {
		case definesTool && roleOf(logged) == roleTool:
			tools = append(tools, fields.Get("content")) // LangChain lists its tools among the messages.
		case route == responsesRoute && logged.IsObject() && fields.Get("parts") == nil:
			messages = append(messages, logged)
		default:
			converted := chatMessages(logged)
			if converted == nil {
				return exchange{}
			}
			messages = append(messages, converted...)
		}
	}
	if len(r.messages) == 0 || len(messages) == 0 {
		return exchange{}
	}
	return exchange{route: route, body: withPrompt(body, route, messages).With("tools", toolsFor(route, tools)).Value()}
}

func (r *loggedRequest) routeByMessages() string {
	isResponsesItem := func(item rawjson.Value) bool {
		fields := item.Object()
		kind := fields.Get("type").String()
		hasInputPart := false
		for part := range fields.Get("content").Elements() {
			hasInputPart = hasInputPart || part.Object().Get("type").String() == "input_text"
		}
		return strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_call_output") || hasInputPart
	}
	switch {
	case slices.ContainsFunc(r.messages, isResponsesItem):
		return responsesRoute
	case slices.ContainsFunc(r.messages, hasAnthropicBlock):
		return anthropicRoute
	default:
		return chatRoute
	}
}

// knownSettings returns the members of an object that are settings of a request. Tools log some of them as strings.
func knownSettings(logged rawjson.Value) (settings rawjson.Object) {
	for member := range logged.Members() {
		c := cell{value: member.Value}
		isSet := !isMissing(c.text()) && c.text() != "inf" || member.Name == "tool_choice" && c.text() == "none"
		if isSet && slices.Contains(settingNames, member.Name) {
			settings = settings.With(member.Name, settingValue(member.Name, c))
		}
	}
	return settings
}

// settingValue returns a setting as JSON, even if a table or a log made a string of it.
func settingValue(name string, c cell) rawjson.Value {
	text := c.text()
	switch {
	case !c.isText():
		return c.value
	case name == "model", name == "stop" && c.nested() == nil,
		strings.HasPrefix(name, "cache_") && !isBoolean(text):
		return c.quoted()
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return rawjson.Value(strings.ToLower(text))
	case rawjson.Valid([]byte(text)):
		return rawjson.Value(text)
	default:
		return c.quoted()
	}
}

// withPrompt returns a body with chat messages in the place where a route takes its prompt.
func withPrompt(body rawjson.Object, route string, messages []rawjson.Value) rawjson.Object {
	limit := body.Get("max_output_tokens", "max_tokens")
	if route == responsesRoute {
		return body.Without("max_tokens").With("max_output_tokens", limit).With("input", rawjson.Array(messages...))
	}
	if limit != nil {
		body = body.Without("max_output_tokens").With("max_tokens", limit)
	}
	var contents []rawjson.Value
	for _, message := range messages {
		contents = append(contents, firstValue(message.Object().Get("content"), rawjson.Quote("")))
	}
	plain := contents[0]
	if len(contents) > 1 {
		plain = rawjson.Array(contents...)
	}
	switch {
	case route == embeddingsRoute:
		return body.With("input", plain)
	case route == completionsRoute:
		return body.With("prompt", plain)
	case route == anthropicRoute && roleOf(messages[0]) == wire.RoleSystem:
		return body.With("system", contents[0]).With("messages", rawjson.Array(messages[1:]...))
	default:
		return body.With("messages", rawjson.Array(messages...))
	}
}

func roleOf(message rawjson.Value) string { return message.Object().Get("role").String() }

// toolsFor returns tools in the form that a route takes, or nil if there are none.
func toolsFor(route string, logged []rawjson.Value) rawjson.Value {
	var tools []rawjson.Value
	for _, tool := range logged {
		tool = cell{value: tool}.nested()
		fields := firstValue(tool.Object().Get("function"), tool).Object()
		schema := cell{value: fields.Get("parameters", "input_schema", "parameters_json_schema")}.nested()
		function := rawjson.Object{}.With("name", fields.Get("name")).With("description", fields.Get("description"))
		switch {
		case tool == nil:
			continue
		case schema == nil && fields.Get("type").String() != "" && fields.Get("type").String() != "function":
			// A tool of the provider's own has no schema.
		case route == anthropicRoute:
			tool = function.With("input_schema", schema).Value()
		case route == responsesRoute:
			tool = function.With("parameters", schema).With("type", rawjson.Quote("function")).Value()
		default:
			tool = asFunction(function.With("parameters", schema).Value()).Value()
		}
		tools = append(tools, tool)
	}
	if tools == nil {
		return nil
	}
	return rawjson.Array(tools...)
}

// asFunction wraps the definition of a function, or a call of one, as the chat API does.
func asFunction(function rawjson.Value) rawjson.Object {
	return rawjson.Object{}.With("type", rawjson.Quote("function")).With("function", function)
}

func chatMessage(role string, content rawjson.Value) rawjson.Value {
	return rawjson.Object{}.With("role", rawjson.Quote(role)).With("content", content).Value()
}

// chatMessages returns a logged message as one or more of the chat API. It returns nil for one of no known form.
func chatMessages(logged rawjson.Value) []rawjson.Value {
	if logged.IsString() {
		return []rawjson.Value{chatMessage(wire.RoleUser, logged)}
	}
	fields := logged.Object()
	role, known := roles[strings.ToLower(fields.Get("role", "type").String())]
	if !known {
		return nil
	}
	message := rawjson.Object{}.With("role", rawjson.Quote(role))
	calls := slices.Collect(cell{value: fields.Get("tool_calls")}.nested().Elements())
	var results []rawjson.Value
	if parts := fields.Get("parts"); parts.IsArray() {
		var content []rawjson.Value
		for part := range parts.Elements() {
			inner := part.Object()
			switch inner.Get("type").String() {
			case "tool_call":
				calls = append(calls, part)
			case "tool_call_response":
				result := chatMessage(roleTool, asString(inner.Get("response", "result"))).Object()
				results = append(results, result.With("tool_call_id", inner.Get("id")).Value())
			case "reasoning", "thinking":
				message = message.With("reasoning_content", inner.Get("content"))
			default:
				content = append(content, part)
			}
		}
		if len(content)+len(calls) == 0 && len(results) > 0 {
			return results
		}
		message = message.With("content", plainContent(rawjson.Array(content...)))
	} else {
		message = message.With("content", loggedContent(fields.Get("content")))
		for _, name := range []string{"name", "tool_call_id", "reasoning_content", "function_call"} {
			message = message.With(name, fields.Get(name))
		}
	}
	return append(results, message.With("tool_calls", toolCalls(calls)).Value())
}

// loggedContent returns the content of a message. Some tools log a list of blocks as a string.
func loggedContent(content rawjson.Value) rawjson.Value {
	for block := range (cell{value: content}).nested().Elements() {
		kind := block.Object().Get("type").String()
		if content.IsArray() || kind == "text" || kind == "image_url" {
			return cell{value: content}.nested()
		}
		break
	}
	return asString(content)
}

// plainContent returns a list of parts as a message's content: as one string if all are text.
func plainContent(parts rawjson.Value) rawjson.Value {
	if !parts.IsArray() {
		return asString(parts)
	}
	var texts []string
	var blocks []rawjson.Value
	for part := range parts.Elements() {
		fields := part.Object()
		text := firstValue(fields.Get("content", "text"), part)
		block := rawjson.Object{}.With("type", rawjson.Quote("text")).With("text", asString(text))
		switch fields.Get("type").String() {
		case "uri", "image-url":
			address := rawjson.Object{}.With("url", fields.Get("uri", "url")).Value()
			block = rawjson.Object{}.With("type", rawjson.Quote("image_url")).With("image_url", address)
		case "blob", "binary":
			data := "data:" + fields.Get("mime_type", "media_type").String() + ";base64," + text.String()
			address := rawjson.Object{}.With("url", rawjson.Quote(data)).Value()
			block = rawjson.Object{}.With("type", rawjson.Quote("image_url")).With("image_url", address)
		default:
			texts = append(texts, asString(text).String())
		}
		blocks = append(blocks, block.Value())
	}
	if len(texts) == len(blocks) {
		return rawjson.AppendQuoted(nil, strings.Join(texts, "\n"))
	}
	return rawjson.Array(blocks...)
}

// asString returns a string as it is, and any other value as its JSON in a string.
func asString(value rawjson.Value) rawjson.Value {
	switch {
	case value.IsString():
		return value
	case value.Exists():
		return rawjson.AppendQuoted(nil, string(value))
	default:
		return rawjson.Quote("")
	}
}

// toolCalls returns calls in the chat API's form, or nil if there are none.
func toolCalls(logged []rawjson.Value) rawjson.Value {
	if len(logged) == 0 {
		return nil
	}
	var calls []rawjson.Value
	for _, call := range logged {
		fields := firstValue(call.Object().Get("function"), call).Object()
		arguments := asString(firstValue(fields.Get("arguments", "args"), rawjson.Value("{}")))
		function := rawjson.Object{}.With("name", fields.Get("name")).With("arguments", arguments)
		calls = append(calls, asFunction(function.Value()).With("id", call.Object().Get("id")).Value())
	}
	return rawjson.Array(calls...)
}

// replyMessage returns what a tool logged as the output of a call, as a chat message. It is nil if there is none.
func replyMessage(output cell) []byte {
	nested := output.nested()
	for first := range nested.Elements() {
		nested = first
		break
	}
	if messages := chatMessages(nested); nested.IsObject() && messages != nil {
		return messages[len(messages)-1]
	}
	if output.isText() && strings.TrimSpace(output.text()) != "" {
		return chatMessage(wire.RoleAssistant, output.quoted())
	}
	return nil
}

// countToolCalls returns how many tools a chat message calls.
func countToolCalls(message rawjson.Value) (n int64) {
	for range message.Object().Get("tool_calls").Elements() {
		n++
	}
	return n
}
