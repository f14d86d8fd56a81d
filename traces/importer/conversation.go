package importer

import (
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// addConversation adds the requests of a whole conversation, as one session. Each reply becomes a request that holds
// all that came before it, and so does a last message that got none. The body has the other fields of those requests.
func (f *file) addConversation(body rawjson.Object, messages []rawjson.Value, logged *traces.Row) error {
	if system := body.Get("system"); system != nil {
		messages = slices.Insert(messages, 0, chatMessage(wire.RoleSystem, plainContent(system)))
	}
	settings := body.Without("system", "messages")
	settings = settings.With("tools", toolsFor(chatRoute, slices.Collect(settings.Get("tools").Elements())))
	if err := checkConversationSize(messages, len(settings.Get("tools"))); err != nil {
		return err
	}
	session := f.nextID()
	previous := ""
	request := func(history []rawjson.Value, reply []byte) error {
		turn := *logged
		turn.Order.Session = session
		if previous != "" {
			turn.Order.DependsOn = []string{previous}
		}
		previous = f.nextID()
		return f.addExchange(chatExchange(settings, history, reply, traces.Optional[int64]{}), &turn)
	}
	asked := false
	for i, message := range messages {
		role := roleOf(message)
		if role == wire.RoleAssistant && asked {
			if err := request(messages[:i], message); err != nil {
				return err
			}
		}
		asked = role == wire.RoleUser || role == roleTool || asked && role == wire.RoleSystem
	}
	if asked {
		return request(messages, nil)
	}
	if previous == "" {
		f.passOver("conversations in which nobody asks anything")
	}
	return nil
}

// checkConversationSize fails if a conversation is too long, or its requests would be too large together.
func checkConversationSize(messages []rawjson.Value, toolBytes int) error {
	if len(messages) > maxConversationMessages {
		return errTooManyMessages
	}
	history, total := int64(toolBytes), int64(0)
	wasReply := true
	for _, message := range messages {
		isReply := roleOf(message) == wire.RoleAssistant
		if isReply && !wasReply {
			total += history
		}
		if total > maxConversationBytes {
			return errConversationTooLarge
		}
		history += int64(len(message))
		wasReply = isReply
	}
	return nil
}
