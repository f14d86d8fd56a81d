package compose

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// promptFields lists, for each dialect, the members that hold a prompt or refer to one.
var promptFields = map[traces.Dialect]string{
	traces.OpenAIChat:         "messages tools functions function_call prompt_token_ids",
	traces.OpenAICompletions:  "prompt prompt_embeds",
	traces.OpenAIResponses:    "input instructions tools prompt previous_response_id conversation",
	traces.OpenAIEmbeddings:   "input messages",
	traces.AnthropicMessages:  "messages system tools mcp_servers",
	traces.OllamaChat:         "messages tools",
	traces.OllamaGenerate:     "prompt system images context",
	traces.OllamaEmbed:        "input prompt",
	traces.LlamaCppCompletion: "prompt",
	traces.TGIGenerate:        "inputs",
	traces.SGLangGenerate:     "text input_ids",
}

// labelFields lists the members that name or file a request, and so have a new value in many.
var labelFields = strings.Fields(`
	user metadata client_metadata prompt_cache_key safety_identifier seed session_id request_id rid cache_salt`)

// workFields lists the members that cost an engine work which no token count shows, beside the grammars.
var workFields = strings.Fields(`
	response_format tool_choice output_config logprobs top_logprobs prompt_logprobs best_of use_beam_search prediction`)

// probeTool is the name of the tool that a probe offers.
const probeTool = `"wave"`

// standIns holds a small value for each setting whose recorded value is part of the prompt, or fits only that prompt
// and its limit.
var standIns = map[string]string{
	MinTokens:                "1",
	"add_generation_prompt":  "true",
	"continue_final_message": "false",
	"documents":              `[{"title":"A","text":"B"}]`,
	"prediction":             `{"type":"content","content":"Hello"}`,
	"suffix":                 `"."`,
}

// IsLabel reports whether a field only names or files a request. A server takes all of its values or none.
func IsLabel(field string) bool { return slices.Contains(labelFields, field) }

// AddsWork reports whether a field costs an engine work that the token counts do not show.
func AddsWork(field string) bool {
	return slices.Contains(workFields, field) || slices.Contains(grammarFields, field)
}

// IsLimit reports whether a field is the limit of a reply, in any dialect.
func IsLimit(field string) bool { return slices.Contains(limitFields, field) }

// OptionalFields returns the members of a body that a request can do without.
func OptionalFields(dialect traces.Dialect, body []byte) rawjson.Object {
	return rawjson.Parse(body).Object().
		Without(strings.Fields(promptFields[dialect])...).
		Without(limitFields...).
		Without("model", "stream", routes[dialect].settings)
}

// Settings returns a copy of what a recorded body asks for, without its prompt, model and limit. Nested settings come
// beside the others. A tool of our own takes the place of the recorded ones.
func Settings(dialect traces.Dialect, body []byte) rawjson.Object {
	all := rawjson.Parse(body).Object()
	fields := OptionalFields(dialect, body).Without(StreamOptions)
	if nested := routes[dialect].settings; nested != "" {
		fields = append(fields, all.Get(nested).Object().Without(limitFields...)...)
	}
	for name, standIn := range standIns {
		if fields.Get(name) != nil {
			fields = fields.With(name, rawjson.Value(standIn))
		}
	}
	if len(all.Get("tools")) > len("[]") {
		fields = fields.
			With("tools", ProbeTools(dialect)).
			With("tool_choice", choosingProbeTool(fields.Get("tool_choice")))
	}
	// The copy lets the body be freed.
	return fields.Value().Object()
}

// ProbeTools returns a list of one small tool, in a dialect.
func ProbeTools(dialect traces.Dialect) rawjson.Value {
	const (
		named  = `"name":` + probeTool + `,"description":"Waves."`
		schema = `{"type":"object","properties":{"hand":{"type":"string"}}}`
	)
	switch dialect {
	case traces.AnthropicMessages:
		return rawjson.Value(`[{` + named + `,"input_schema":` + schema + `}]`)
	case traces.OpenAIResponses:
		return rawjson.Value(`[{"type":"function",` + named + `,"parameters":` + schema + `}]`)
	default:
		return rawjson.Value(`[{"type":"function","function":{` + named + `,"parameters":` + schema + `}}]`)
	}
}

// choosingProbeTool returns a tool_choice, which may be nil, that names the probe's tool where it named a recorded one.
func choosingProbeTool(choice rawjson.Value) rawjson.Value {
	fields := choice.Object()
	kind := fields.Get("type").String()
	switch {
	case fields.Get("function") != nil:
		return fields.With("function", rawjson.Value(`{"name":`+probeTool+`}`)).Value()
	case kind == "tool" || kind == "function":
		return fields.With("name", rawjson.Value(probeTool)).Value()
	case choice.IsString() || kind == "auto" || kind == "any" || kind == "none":
		return choice
	default:
		return nil // It chooses among tools that the probe does not have.
	}
}
