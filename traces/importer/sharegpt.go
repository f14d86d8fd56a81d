package importer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name:      "ShareGPT",
		marks:     func(o *object) bool { return o.nested("conversations", "conversation").IsArray() },
		newReader: func(f *file, _ *object) (recordReader, error) { return shareGPT{f}, nil },
	})
}

// shareGPT reads conversations of plain text.
type shareGPT struct{ *file }

// shareGPTRoles has the speakers whose messages are read as plain text, since a tool's call has no id here.
var shareGPTRoles = map[string]string{
	"observation":   wire.RoleUser,
	"tool":          wire.RoleUser,
	"function":      wire.RoleUser,
	"function_call": wire.RoleAssistant,
}

func (s shareGPT) read(o *object) error {
	list := o.nested("conversations", "conversation")
	if !list.IsArray() {
		return fmt.Errorf("%q is missing", "conversations")
	}
	var messages []rawjson.Value
	for value := range list.Elements() {
		message := o.item(value)
		speaker := strings.ToLower(message.text("from", "role"))
		role := cmp.Or(shareGPTRoles[speaker], roles[speaker])
		text := message.get("value", "content")
		if role == "" || !text.IsString() {
			return fmt.Errorf("a message from %s has an unknown speaker, or no text", quoted(speaker))
		}
		if len(messages) == maxConversationMessages {
			return errTooManyMessages
		}
		messages = append(messages, chatMessage(role, text))
	}
	body := rawjson.Object{}.With("tools", o.nested("tools"))
	if system := o.get("system"); system.String() != "" {
		body = body.With("system", system)
	}
	if o.err() != nil {
		return o.err()
	}
	return s.addConversation(body, messages, &traces.Row{})
}
