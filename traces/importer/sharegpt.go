package importer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

func init() {
	register(&format{
		name:  "ShareGPT",
		marks: func(o *object) bool { return o.nested("conversations", "conversation").IsArray() },
		newReader: func(f *file, marked *object) (recordReader, error) {
			return f.newGeneric(marked, preset{
				roles: map[string]role{
					"conversations": messagesRole, "conversation": messagesRole, "id": noRole,
				},
				conversation: shareGPTMessages,
			})
		},
	})
}

// shareGPTRoles has the speakers whose messages are read as plain text, since a tool's call has no id here.
var shareGPTRoles = map[string]string{
	"observation":   wire.RoleUser,
	"tool":          wire.RoleUser,
	"function":      wire.RoleUser,
	"function_call": wire.RoleAssistant,
}

// shareGPTMessages returns a conversation of plain text as chat messages.
func shareGPTMessages(f *file, list rawjson.Value) ([]rawjson.Value, error) {
	var messages []rawjson.Value
	for value := range list.Elements() {
		message := f.newObject(value)
		speaker := strings.ToLower(message.text("from", "role"))
		role := cmp.Or(shareGPTRoles[speaker], roles[speaker])
		text := message.get("value", "content")
		if role == "" || !text.IsString() {
			return nil, fmt.Errorf("a message from %s has an unknown speaker, or no text", quoted(speaker))
		}
		if len(messages) == maxConversationMessages {
			return nil, errTooManyMessages
		}
		messages = append(messages, chatMessage(role, text))
	}
	return messages, nil
}
