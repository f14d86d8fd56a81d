// Package translate rewrites a request of another API for OpenAI's, and says what that loses.
//
// [ToOpenAI] translates one request. A [History] comes first for the Responses API, whose requests may only refer to
// the conversation so far.
package translate

import (
	"errors"
	"regexp"
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// Result is a translated request. It has no model, limit or stream setting.
type Result struct {
	// Dialect is one of OpenAI's.
	Dialect traces.Dialect
	// Fields holds the members of the body.
	Fields rawjson.Object
	// Lost names, once each, what the translation does not carry.
	Lost []string
}

// ErrNoTranslation means that the dialect is OpenAI's already, or unknown.
var ErrNoTranslation = errors.New("no other API can stand in for it")

// ToOpenAI translates the fields of a request to chat completions, or to embeddings if it is one. A bare prompt becomes
// a completion if it is token ids or a batch, or if the target does not have chat.
func ToOpenAI(dialect traces.Dialect, fields rawjson.Object, hasChat bool) (Result, error) {
	t := &translation{Result: Result{Dialect: traces.OpenAIChat}, remaining: fields, hasChat: hasChat}
	switch dialect {
	case traces.AnthropicMessages:
		t.anthropic()
	case traces.OpenAIResponses:
		t.responses()
	case traces.OllamaChat:
		t.ollamaChat()
	case traces.OllamaGenerate:
		t.ollamaGenerate()
	case traces.OllamaEmbed:
		t.ollamaEmbed()
	case traces.OpenAICompletions, traces.LlamaCppCompletion, traces.TGIGenerate, traces.SGLangGenerate:
		t.generate()
	default:
		return Result{}, ErrNoTranslation
	}
	t.finish()
	return t.Result, nil
}

// finish writes out the messages and the tools, and counts the fields that remain as lost.
func (t *translation) finish() {
	if t.Dialect == traces.OpenAIChat {
		t.set("messages", t.messageList())
	}
	if len(t.tools) > 0 {
		t.set("tools", rawjson.Array(t.tools...))
	} else {
		t.Fields = t.Fields.Without("tool_choice", "parallel_tool_calls")
	}
	for _, m := range t.remaining.Without(ignoredFields...) {
		if m.Value.Exists() {
			t.lose("the field " + SafeName(m.Name))
		}
	}
}

// ignoredFields are the fields that the caller sets anew, or that change no engine's work.
var ignoredFields = []string{
	"model", "stream", "stream_options", "max_tokens", "max_new_tokens", "max_output_tokens", "n_predict",
	"num_predict", "metadata", "client_metadata", "user", "store", "include", "prompt_cache_key", "safety_identifier",
	"service_tier", "keep_alive", "details",
}

var plainName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,39}$`)

// SafeName returns the name of a field or a type for a run's notes. It hides text that is no plain name, since
// that may come from a prompt.
func SafeName(name string) string {
	if !plainName.MatchString(name) {
		return "(unnamed)"
	}
	return name
}

// translation moves fields from a recorded request to its [Result].
type translation struct {
	Result
	// remaining holds the recorded fields that are not dealt with yet.
	remaining rawjson.Object
	// hasChat is set if the target serves chat completions.
	hasChat bool
	// messages and tools are written to the result at the end.
	messages []*message
	tools    []rawjson.Value
	// calls counts the tool calls so far.
	calls int
}

// lose notes something that the translation does not carry.
func (t *translation) lose(what string) {
	if !slices.Contains(t.Lost, what) {
		t.Lost = append(t.Lost, what)
	}
}

// take removes the named fields from those that remain. It returns the first that is there, or nil.
func (t *translation) take(names ...string) rawjson.Value {
	found := t.remaining.Get(names...)
	t.remaining = t.remaining.Without(names...)
	return found
}

// set sets a field of the result. A nil value leaves it out.
func (t *translation) set(name string, v rawjson.Value) { t.Fields = t.Fields.With(name, v) }

// keep moves the named fields to the result as they are.
func (t *translation) keep(names ...string) {
	for _, name := range names {
		t.set(name, t.take(name))
	}
}

// keepSampling keeps the sampling settings, which the APIs spell alike, and the stop sequences.
func (t *translation) keepSampling() {
	t.keep("temperature", "top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty", "n", "ignore_eos")
	t.keep("repetition_penalty", "repeat_penalty")
	t.set("stop", t.take("stop", "stop_sequences"))
}

// flatten replaces a nested object among the remaining fields with its members.
func (t *translation) flatten(names ...string) {
	nested := t.take(names...).Object()
	t.remaining = append(t.remaining, nested...)
}

// addTool adds a function, given a tool's name, description and schema.
func (t *translation) addTool(fields rawjson.Object) {
	function := rawjson.Object{}.
		With("name", fields.Get("name")).
		With("description", fields.Get("description")).
		With("parameters", fields.Get("parameters", "input_schema"))
	t.tools = append(t.tools, typed("function", function.Value()))
}

func (t *translation) forceTool(name rawjson.Value) {
	t.set("tool_choice", typed("function", rawjson.Object{}.With("name", name).Value()))
}

// setSchema asks for a reply that fits a JSON schema, which may be given in a string. It ignores any other value.
func (t *translation) setSchema(schema rawjson.Value) {
	if schema.IsString() {
		schema = rawjson.Parse([]byte(schema.String()))
	}
	if schema.IsObject() && rawjson.Valid(schema) {
		format := rawjson.Object{}.With("name", rawjson.Quote("reply")).With("schema", schema)
		t.set("response_format", typed("json_schema", format.Value()))
	}
}

// typed wraps a value as OpenAI does, as in {"type":"function","function":...}.
func typed(kind string, value rawjson.Value) rawjson.Value {
	return rawjson.Object{}.With("type", rawjson.Quote(kind)).With(kind, value).Value()
}
