package importer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

var errNoPrompt = errors.New("it has no request body, messages or prompt")

// isSetting reports whether a field without a role belongs in the request's body. A log has keys of its own beside
// those, so only the known ones do. In a file of nothing but bodies, any key does that looks like nothing else.
func (g *generic) isSetting(f *field) bool {
	if !g.hasText || g.has(bodyRole) || f.settled || f.role != noRole || strings.Contains(f.name, ".") {
		return false
	}
	if f.isKnownSetting {
		// A data set's options are the answers to choose from, and its reasoning is text.
		value := g.cells[g.positions[f.name]]
		takesObject := f.name == "options" || f.name == "reasoning" || f.name == "parameters" || f.name == "thinking"
		return !takesObject || value.isEmpty() || value.nested().IsObject()
	}
	isBody := g.has(modelRole) && !g.isLog() && g.preset.conversation == nil
	return isBody && (f.suspicion == unremarkable || f.suspicion == aLabel) && f.plain != "id"
}

// isLog reports whether the records say what became of their requests.
func (g *generic) isLog() bool {
	return slices.ContainsFunc([]role{timeRole, inputRole, usageRole, statusRole, durationRole, replyRole}, g.has)
}

// addText adds the rows of a record that holds its prompt.
func (g *generic) addText(logged *traces.Row) error {
	x := exchange{route: cmp.Or(g.cell(routeRole).text(), g.Route), reply: g.readReply(logged)}
	messages := firstValue(g.cell(messagesRole).nested(), g.promptAsMessages())
	switch {
	case g.has(bodyRole):
		x.body = g.cell(bodyRole).nested()
		if err := checkCounts(x.body); err != nil {
			return err
		}
	case messages != nil:
		return g.addMessages(x, messages, logged)
	case g.isWholeBody(x):
		x.body = g.body().Value()
	default:
		return g.addBarePrompt(x.reply, logged)
	}
	return g.addBody(x, logged)
}

// addMessages adds a record's list of messages: as one request, or as a conversation with a request for each reply.
func (g *generic) addMessages(x exchange, list rawjson.Value, logged *traces.Row) (err error) {
	body := g.body().With("messages", list)
	messages := slices.Collect(list.Elements())
	isConversation := endsWithReply(body, messages) && !g.isLog()
	if g.preset.conversation != nil {
		messages, err = g.preset.conversation(g.file, list)
		if err != nil {
			return err
		}
		// Counts and latencies are those of one request.
		isConversation = !slices.ContainsFunc([]role{inputRole, usageRole, durationRole, endRole}, g.has)
		body = body.With("messages", rawjson.Array(messages...))
	}
	switch {
	case x.reply != nil:
	case isConversation:
		return g.addConversation(body, messages, logged)
	case endsWithReply(body, messages):
		x.reply = messages[len(messages)-1]
		body = body.With("messages", rawjson.Array(messages[:len(messages)-1]...))
	}
	x.body = body.Value()
	return g.addBody(x, logged)
}

// addBody adds a request whose API may still have to be told from its fields.
func (g *generic) addBody(x exchange, logged *traces.Row) error {
	if x.body == nil {
		return errNoPrompt
	}
	x.route = cmp.Or(x.route, routeOfBody(g.newObject(x.body)))
	if x.route == doubtfulRoute {
		if logged.Reply.Usage.Output.Value == 0 && x.reply == nil {
			return fatalf("a row with a model and an input could be a request to the embeddings API or to the Responses "+
				"API; say which with --route %s or --route %s", embeddingsRoute, responsesRoute)
		}
		x.route = responsesRoute
	}
	return g.addExchange(x, logged)
}

func (f *file) addExchange(x exchange, logged *traces.Row) error {
	row, err := f.describe(x, logged)
	if err != nil {
		return err
	}
	return f.add(row)
}

// readReply returns the record's reply as a chat message, or nil. If that is the body of a response, it tells the row
// more.
func (g *generic) readReply(logged *traces.Row) []byte {
	reply := g.cell(replyRole)
	response := g.newObject(reply.nested())
	if outcome, code, known := readStatus(response.text("status_code", "status")); known {
		setOutcome(&logged.Reply, outcome, code)
	}
	if response.has("body") {
		response = response.child("body")
	}
	if message := takeResponse(logged, response); message != nil {
		return message
	}
	return replyMessage(reply)
}

// promptAsMessages returns the prompt if it is a list of messages, as in many data sets.
func (g *generic) promptAsMessages() rawjson.Value {
	for _, i := range g.all[promptRole] {
		list := g.cells[i].value
		if g.isTable {
			list = g.cells[i].nested()
		}
		for first := range list.Elements() {
			if roleOf(first) != "" && (g.fields[i].plain != "input" || !g.has(modelRole)) {
				return list
			}
			break
		}
	}
	return nil
}

// body returns the record's fields that belong in a request's body, under their own names.
func (g *generic) body() (body rawjson.Object) {
	isMessages := g.promptAsMessages() != nil
	for i := range g.fields {
		f := &g.fields[i]
		c := g.cells[i]
		name := f.name
		value := c.quoted()
		switch {
		case c.isEmpty():
			continue
		case f.role == modelRole:
			name = "model"
		case f.role == messagesRole:
			name = "messages"
		case f.role == systemRole && f.plain != "instructions":
			name = "system"
		case f.role == systemRole, f.role == promptRole && !isMessages:
		case f.role == limitRole || g.isSetting(f):
			f.isSetting = f.role == noRole
			if g.isTable || name == "tools" {
				value = settingValue(name, c)
			}
		default:
			continue
		}
		body = append(body, rawjson.Member{Name: name, Value: value})
	}
	return body
}

// isWholeBody reports whether a record with a prompt is a request as it was sent, and not a prompt from a data set.
func (g *generic) isWholeBody(x exchange) bool {
	if len(g.all[promptRole]) != 1 || g.PromptColumn != "" {
		return false
	}
	body := g.newObject(g.body().Value())
	switch route := routeOfBody(body); {
	case x.route != noRoute:
		return route != noRoute
	case g.cell(promptRole).value.IsArray():
		mayBeTurns := route == completionsRoute && !body.has("model") && !countTokenIDs(body.get("prompt")).Valid
		return route != noRoute && !mayBeTurns
	case route == generateRoute || route == llamaCppRoute:
		return true
	case route == ollamaGenerateRoute:
		return body.has("options", "keep_alive")
	default:
		return route != noRoute && body.has("model") && g.cell(replyRole).isEmpty()
	}
}

// addBarePrompt adds a chat request whose message is the parts of the record's prompt.
func (g *generic) addBarePrompt(reply []byte, logged *traces.Row) error {
	parts, err := g.promptParts()
	if err != nil {
		return err
	}
	var messages []rawjson.Value
	if system := g.cell(systemRole); system.text() != "" {
		messages = append(messages, chatMessage(wire.RoleSystem, plainContent(system.quoted())))
	}
	messages = append(messages, chatMessage(wire.RoleUser, rawjson.AppendQuoted(nil, strings.Join(parts, "\n\n"))))
	body := g.body().Without("system", "instructions")
	for _, i := range g.all[promptRole] {
		body = body.Without(g.fields[i].name)
	}
	return g.addExchange(chatExchange(body, messages, reply, logged.Reply.Usage.Output), logged)
}

// promptParts returns the texts that make up the record's prompt.
func (g *generic) promptParts() ([]string, error) {
	var parts []string
	for _, i := range g.all[promptRole] {
		f := &g.fields[i]
		texts := slices.DeleteFunc(textsIn(g.cells[i]), func(text string) bool { return text == "" })
		if len(texts) > 1 && f.plain != "context" && !f.settled {
			return nil, fatalf("%s has several texts, which could be turns or separate prompts; "+
				"give --route %s to send them as a batch, or --prompt-column %[1]s to join them",
				quoted(f.name), completionsRoute)
		}
		// A data set may also have its fields written into a template, with the reply.
		const shortestQuoted = 8
		repeatsPart := len(texts) == 1 && slices.ContainsFunc(parts, func(part string) bool {
			return len(part) >= shortestQuoted && strings.Contains(texts[0], part)
		})
		if repeatsPart && !f.settled && (f.plain == "text" || f.plain == "prompt") {
			g.note(f.name + " was left out of the rows in which it repeats another part of the prompt")
			continue
		}
		parts = append(parts, texts...)
	}
	if len(parts) == 0 {
		return nil, errNoPrompt
	}
	return parts, nil
}

// textsIn returns the text of a cell, or of each element of a list.
func textsIn(c cell) (texts []string) {
	if c.isEmpty() {
		return nil
	}
	if !c.value.IsArray() {
		return []string{asString(c.quoted()).String()}
	}
	for element := range c.value.Elements() {
		texts = append(texts, asString(element).String())
	}
	return texts
}

// chatExchange returns a streamed chat request. Unless the settings have a limit, it is the reply's length.
func chatExchange(
	settings rawjson.Object,
	messages []rawjson.Value,
	reply []byte,
	output traces.Optional[int64],
) exchange {
	body := settings.With("messages", rawjson.Array(messages...))
	if body.Get("stream") == nil {
		body = body.With("stream", rawjson.True)
	}
	if size := measureMessage(reply); size.bytes > 0 && !output.Valid {
		output = traces.Some(wire.EstimateTokens(size.bytes))
	}
	if output.Valid && body.Get("max_tokens", "max_completion_tokens") == nil {
		body = body.With("max_tokens", rawjson.Number(max(1, output.Value)))
	}
	return exchange{route: chatRoute, body: body.Value(), reply: reply}
}

// endsWithReply reports whether the last of a body's messages is what the model answered. A request may end in the
// start of an answer too, but it then has a limit, or says that the answer is to go on.
func endsWithReply(body rawjson.Object, messages []rawjson.Value) bool {
	if len(messages) < 2 || roleOf(messages[len(messages)-1]) != wire.RoleAssistant {
		return false
	}
	last := messages[len(messages)-1].Object()
	continues := body.Get("continue_final_message").IsTrue() || last.Get("prefix", "partial").IsTrue()
	isRequest := body.Get("model") != nil && body.Get("max_tokens", "max_completion_tokens", "stream") != nil
	return !continues && !isRequest
}
