package sim

import (
	"encoding/json"
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A token is a word. A message adds one token for its role and one for its end.
const (
	endToken      = "<end>"
	contextTokens = 1 << 18
)

// generationRequest is the part of a chat or completions request that matters here.
type generationRequest struct {
	Messages []struct {
		Role      string          `json:"role"`
		Content   json.RawMessage `json:"content"`
		ToolCalls json.RawMessage `json:"tool_calls"`
	} `json:"messages"`
	Tools               json.RawMessage `json:"tools"`
	Prompt              json.RawMessage `json:"prompt"`
	MaxTokens           *int            `json:"max_tokens"`
	MaxCompletionTokens *int            `json:"max_completion_tokens"`
	Stream              bool            `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (r *generationRequest) promptTokens(chat bool) ([]string, error) {
	if !chat {
		if tokens := tokenize(r.Prompt); len(tokens) > 0 {
			return tokens, nil
		}
		return nil, errors.New("prompt is required")
	}
	if len(r.Messages) == 0 {
		return nil, errors.New("messages is required")
	}
	tokens := tokenize(r.Tools)
	for _, message := range r.Messages {
		tokens = append(tokens, "<"+message.Role+">")
		tokens = append(tokens, tokenize(message.Content)...)
		tokens = append(tokens, tokenize(message.ToolCalls)...)
		tokens = append(tokens, endToken)
	}
	return append(tokens, "<assistant>"), nil
}

// tokenize takes a string, token ids, text parts, or any other JSON as its own text.
func tokenize(raw json.RawMessage) (tokens []string) {
	var text string
	if len(raw) == 0 || json.Unmarshal(raw, &text) == nil {
		return strings.Fields(text)
	}
	var ids []int
	if json.Unmarshal(raw, &ids) == nil {
		for _, id := range ids {
			tokens = append(tokens, strconv.Itoa(id))
		}
		return tokens
	}
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(raw, &parts) == nil {
		for _, part := range parts {
			tokens = append(tokens, strings.Fields(part.Text)...)
		}
	}
	if len(tokens) == 0 {
		return strings.Fields(string(raw))
	}
	return tokens
}

// limit returns the requested output length, or nil.
func (r *generationRequest) limit() *int {
	if r.MaxCompletionTokens != nil {
		return r.MaxCompletionTokens
	}
	return r.MaxTokens
}

var vocabulary = strings.Fields(`this is simulated text from an engine that has no model and so it only
	picks some plain words to fill the reply with one token at a time until its limit`)

// compose returns the same reply to the same prompt: limit tokens, or 16 to 127.
func compose(prompt []string, limit *int) []string {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join(prompt, " ")))
	random := rand.New(rand.NewPCG(hash.Sum64(), 0))
	length := 16 + random.IntN(112)
	if limit != nil {
		length = *limit
	}
	reply := make([]string, length)
	for i := range reply {
		reply[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return reply
}
