package importer

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

// The routes of the APIs.
const (
	chatRoute           = "/v1/chat/completions"
	completionsRoute    = "/v1/completions"
	responsesRoute      = "/v1/responses"
	embeddingsRoute     = "/v1/embeddings"
	anthropicRoute      = "/v1/messages"
	ollamaChatRoute     = "/api/chat"
	ollamaGenerateRoute = "/api/generate"
	llamaCppRoute       = "/completion"
	generateRoute       = "/generate"

	// noRoute is that of an object that is no request, and doubtfulRoute that of one that two APIs would take.
	noRoute       = ""
	doubtfulRoute = "?"
)

// settingNames has the keys of the APIs' requests, apart from those of the prompt itself.
var settingNames = strings.Fields(`
	model stream stream_options max_tokens max_completion_tokens max_output_tokens min_tokens n best_of seed stop
	stop_sequences stop_token_ids temperature top_p top_k min_p typical_p presence_penalty frequency_penalty
	repetition_penalty repeat_penalty length_penalty logit_bias logprobs top_logprobs prompt_logprobs echo suffix
	ignore_eos skip_special_tokens add_special_tokens truncate_prompt_tokens priority
	tools tool_choice parallel_tool_calls functions function_call response_format modalities prediction verbosity
	reasoning reasoning_effort thinking output_config instructions previous_response_id store truncation include
	chat_template chat_template_kwargs continue_final_message add_generation_prompt structured_outputs
	guided_json guided_regex guided_choice guided_grammar json_schema grammar
	cache_salt cache_prompt prompt_cache_key extra_key lora lora_path encoding_format dimensions
	n_predict options keep_alive think parameters sampling_params`)

// isRoute reports whether a URL or a path is that of an API that takes a prompt.
func isRoute(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	_, ok := wire.Route(http.MethodPost, u.Path)
	return ok
}

// routeOfBody tells a request's API by the fields that only one has.
func routeOfBody(body *object) string {
	isOllamas := body.get("options").IsObject() || body.has("keep_alive")
	switch {
	case body.has("messages") && isOllamas:
		return ollamaChatRoute
	case body.has("messages") && isAnthropics(body):
		return anthropicRoute
	case body.has("messages"):
		return chatRoute
	case body.has("prompt") && (isOllamas || body.has("system")):
		return ollamaGenerateRoute
	case body.has("prompt") && body.has("n_predict") && !body.has("max_tokens"):
		return llamaCppRoute
	case body.has("prompt"):
		return completionsRoute
	case body.has("input"):
		return routeOfInput(body)
	case body.has("inputs") && body.has("parameters"), body.has("text", "input_ids") && body.has("sampling_params"):
		return generateRoute
	default:
		return noRoute
	}
}

// routeOfInput tells the two APIs apart that take a model and an input.
func routeOfInput(body *object) string {
	input := body.get("input")
	isItems := slices.ContainsFunc(slices.Collect(input.Elements()), rawjson.Value.IsObject)
	generates := body.has("instructions", "max_output_tokens", "tools", "previous_response_id", "reasoning", "stream",
		"temperature", "top_p", "store", "text")
	switch {
	case isItems || generates:
		return responsesRoute
	case input.IsArray() || body.has("encoding_format", "dimensions") ||
		strings.Contains(strings.ToLower(body.text("model")), "embed"):
		return embeddingsRoute
	default:
		return doubtfulRoute
	}
}

// isAnthropics reports whether a body with messages has something that only Anthropic's API takes.
func isAnthropics(body *object) bool {
	hasSchema := func(tool rawjson.Value) bool { return tool.Object().Get("input_schema") != nil }
	return body.has("system", "stop_sequences", "anthropic_version") ||
		slices.ContainsFunc(body.list("tools"), hasSchema) ||
		slices.ContainsFunc(body.list("messages"), hasAnthropicBlock)
}

func hasAnthropicBlock(message rawjson.Value) bool {
	for block := range message.Object().Get("content").Elements() {
		fields := block.Object()
		switch fields.Get("type").String() {
		case "tool_use", "tool_result", "redacted_thinking":
			return true
		case "thinking", "image", "document":
			if fields.Get("signature", "source") != nil {
				return true
			}
		}
	}
	return false
}
