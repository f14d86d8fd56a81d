package wire

import "github.com/tidwall/gjson"

const (
	// bytesPerToken is the rule of thumb for English and code.
	bytesPerToken = 4
	// longestToken is the most bytes that a delta can have and be taken for one token.
	longestToken = 16
)

// message is the text of the first choice.
type message struct {
	content, reasoning []byte
	calls              []*toolCall
	// held is the size of the text above, in bytes.
	held int
	// seen is the size of the text of every choice, held or not.
	seen int
	// dropped is set when only the first byte of each text above is held.
	dropped bool
}

// take counts text as tokens of the given kind, and adds it to into unless that is nil.
func (r *Reply) take(kind tokenKind, into *[]byte, text string) {
	if text == "" {
		return
	}
	if r.carried == 0 && len(text) <= longestToken && r.framer.streamed() {
		r.guessedTokens++
	} else {
		r.guessedTokens += EstimateTokens(int64(len(text)))
	}
	r.carried |= kind
	r.message.seen += len(text)
	if kind == reasoningTokens {
		r.thought.bytes += int64(len(text))
	}
	switch {
	case into == nil:
	case r.message.dropped:
		if len(*into) == 0 {
			*into = append(*into, text[0])
		}
	case r.message.held+len(text) <= maxReplyBytes:
		*into = append(*into, text...)
		r.message.held += len(text)
	}
}

func (r *Reply) content(text string) { r.take(contentTokens, &r.message.content, text) }

func (r *Reply) reasoning(text string) { r.take(reasoningTokens, &r.message.reasoning, text) }

// takeUnwritten counts tokens that came as ids or log probabilities, with no text. Such are a part of a character,
// and a marker that a parser swallows.
func (r *Reply) takeUnwritten(tokens int64) {
	if tokens <= 0 {
		return
	}
	r.carried |= unwrittenTokens
	r.guessedTokens += tokens
	r.unwritten += tokens
}

// sound counts a piece of audio as tokens of the answer. Its size says nothing of how many they are.
func (r *Reply) sound(data string) {
	if data == "" {
		return
	}
	if r.carried == 0 {
		r.guessedTokens++
	}
	r.carried |= contentTokens
	r.hasSound = true
}

// json returns the message in the form of the OpenAI chat API.
func (m *message) json() []byte {
	out := appendQuoted(nil, `{"role":"assistant","content":`, m.content)
	if len(m.reasoning) > 0 {
		out = appendQuoted(out, `,"reasoning_content":`, m.reasoning)
	}
	for i, call := range m.calls {
		if i == 0 {
			out = append(out, `,"tool_calls":[`...)
		} else {
			out = append(out, ',')
		}
		arguments := call.arguments
		if len(arguments) == 0 {
			arguments = []byte("{}")
		}
		out = appendQuoted(out, `{"type":"function","function":{"name":`, call.name)
		out = appendQuoted(out, `,"arguments":`, arguments)
		out = append(out, "}}"...)
	}
	if len(m.calls) > 0 {
		out = append(out, ']')
	}
	return append(out, '}')
}

// appendQuoted appends prefix as it is, and then text as a JSON string.
func appendQuoted(out []byte, prefix string, text []byte) []byte {
	out = append(out, prefix...)
	return gjson.AppendJSONString(out, string(text))
}
