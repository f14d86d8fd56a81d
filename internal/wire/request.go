// Package wire knows the API dialects: what a request asks for, what its prompt
// consists of, and what a reply's bytes mean. It holds the one definition of
// "a token arrived", which capture and replay share.
//
// [Route] names the dialect of a path, [ParseRequest] reads a body, and [Request.WalkPrompt] visits its
// prompt. For the response, make a [Reply], pass it each piece of the body with [Reply.Feed], and fill in
// the row with [Reply.Finish].
package wire

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// routes are matched in order by suffix, since gateways add prefixes.
var routes = []struct {
	suffix  string
	dialect traces.Dialect
}{
	{"/chat/completions", traces.OpenAIChat},
	{"/completions", traces.OpenAICompletions},
	{"/responses", traces.OpenAIResponses},
	{"/api/embed", traces.OllamaEmbed},
	{"/api/embeddings", traces.OllamaEmbed},
	{"/embeddings", traces.OpenAIEmbeddings},
	{"/v1/messages", traces.AnthropicMessages},
	{"/api/chat", traces.OllamaChat},
	{"/api/generate", traces.OllamaGenerate},
	{"/completion", traces.LlamaCppCompletion},
	{"/generate_stream", traces.TGIGenerate},
	{"/generate", traces.TGIGenerate}, // or SGLang, which only the body tells
}

// Route returns the dialect of a request that makes the engine work on a prompt.
func Route(method, path string) (dialect traces.Dialect, ok bool) {
	if method != http.MethodPost {
		return "", false
	}
	path = strings.TrimSuffix(path, "/")
	for _, route := range routes {
		if strings.HasSuffix(path, route.suffix) {
			return route.dialect, true
		}
	}
	return "", false
}

// Embeds reports whether the dialect's replies are vectors, not tokens.
func Embeds(dialect traces.Dialect) bool {
	return dialect == traces.OpenAIEmbeddings || dialect == traces.OllamaEmbed
}

// Request is what a request body asks for. It aliases the body.
type Request struct {
	// Dialect is that of the route, unless the body shows another.
	Dialect traces.Dialect
	Model   string
	// Stream is whether the reply will be streamed, by the client's choice or the dialect's default.
	Stream bool
	// MaxTokens is unknown if the request sets no limit.
	MaxTokens traces.Optional[int64]
	// OffersTools is whether the request defines at least one tool.
	OffersTools bool
	// PreviousResponseID is the reply that the request continues, or empty.
	PreviousResponseID string
	// Bytes is the size of the body.
	Bytes int

	fields rawjson.Object
}

// ParseRequest reads a body that was posted to path, a route of the dialect.
func ParseRequest(dialect traces.Dialect, path string, body []byte) Request {
	fields := rawjson.Parse(body).Object()
	if dialect == traces.TGIGenerate && fields.Get("text", "input_ids", "sampling_params") != nil {
		dialect = traces.SGLangGenerate
	}
	r := Request{
		Dialect:            dialect,
		Model:              fields.Get("model").String(),
		Stream:             fields.Get("stream").IsTrue(),
		PreviousResponseID: fields.Get("previous_response_id").String(),
		Bytes:              len(body),
		fields:             fields,
	}
	for range fields.Get("tools", "functions").Elements() {
		r.OffersTools = true
		break
	}
	switch dialect {
	case traces.OllamaChat, traces.OllamaGenerate:
		r.Stream = !fields.Get("stream").IsFalse()
	case traces.OpenAIResponses:
		r.Stream = r.Stream || IsSocketTurn(fields)
	case traces.TGIGenerate:
		r.Stream = strings.Contains(path, "/generate_stream")
	default:
	}
	limit := fields.Get("max_completion_tokens", "max_tokens", "max_output_tokens", "n_predict")
	if limit == nil {
		limit = fields.Get("options", "parameters", "sampling_params").Object().Get("num_predict", "max_new_tokens")
	}
	if n, ok := limit.Int(); ok && n >= 0 { // negative means no limit
		r.MaxTokens = traces.Some(n)
	}
	return r
}

// HasTokenIDs reports whether the prompt is token ids, not text.
func (r Request) HasTokenIDs() bool {
	first := bytes.TrimLeft(r.fields.Get("prompt", "input_ids"), "[ \t\r\n")
	return len(first) > 0 && '0' <= first[0] && first[0] <= '9'
}

// Edit replaces [Start, End) of a body with Text.
type Edit struct {
	Start, End int
	Text       string
}

// AskForUsage returns the edit that makes a stream end with its token counts.
// ok is false if the stream will have them anyway.
func AskForUsage(dialect traces.Dialect, body []byte) (edit Edit, ok bool) {
	if dialect != traces.OpenAIChat && dialect != traces.OpenAICompletions {
		return Edit{}, false
	}
	root := rawjson.Parse(body)
	fields := root.Object()
	options := fields.Get("stream_options")
	if !fields.Get("stream").IsTrue() || options.Object().Get("include_usage").IsTrue() ||
		options != nil && !options.IsObject() {
		return Edit{}, false
	}
	text := `{"include_usage":true`
	for m := range options.Members() {
		if m.Name != "include_usage" {
			text += "," + string(options[m.Start:m.End])
		}
	}
	text += "}"

	rootStart := root.OffsetIn(body)
	for _, m := range slices.Backward(fields) { // of repeated members, the last counts
		if m.Name == "stream_options" {
			end := rootStart + m.End
			return Edit{Start: end - len(m.Value), End: end, Text: text}, true
		}
	}
	end := rootStart + fields[len(fields)-1].End
	return Edit{Start: end, End: end, Text: `,"stream_options":` + text}, true
}
