package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// The imitations in this file refuse what the providers' documentation and error messages say that they refuse. They
// share nothing with the table of engines.

const (
	hostedKey = "sk-hosted-0123456789abcdef"
	// fromTrace is in every prompt of these tests' traces, and in no probe.
	fromTrace = "RECORDED"
	// answerTokens is the length of an answer that no limit cuts.
	answerTokens = 30
)

// These list the fields that each API knows.
var (
	openAIChatFields = strings.Fields(`model messages max_tokens max_completion_tokens temperature top_p n stop seed
		stream stream_options tools tool_choice parallel_tool_calls response_format reasoning_effort user metadata store
		logprobs top_logprobs presence_penalty frequency_penalty`)
	openAIResponsesFields = strings.Fields(`model input instructions max_output_tokens temperature top_p stream store
		tools tool_choice reasoning text include metadata`)
	anthropicFields = strings.Fields(`model messages system max_tokens temperature top_p top_k stream stop_sequences
		tools tool_choice thinking metadata`)
	dynamoFields = slices.Concat(openAIChatFields,
		strings.Fields("ignore_eos min_tokens top_k min_p repetition_penalty"))
)

// apiCall is a request that an imitation got.
type apiCall struct {
	*http.Request
	body gjson.Result
}

// route returns the last segment of the call's path, such as "completions".
func (c apiCall) route() string { return c.URL.Path[strings.LastIndex(c.URL.Path, "/")+1:] }

func (c apiCall) has(field string) bool { return c.body.Get(field).Exists() }

// unknownFields returns the fields of the body that are not among the known ones.
func (c apiCall) unknownFields(known []string) (unknown []string) {
	for _, key := range c.body.Get("@keys").Array() {
		if !slices.Contains(known, key.Str) {
			unknown = append(unknown, key.Str)
		}
	}
	return unknown
}

// rejection is an error of an API. The zero value means that there is none.
type rejection struct {
	status  int
	message string
}

func invalid(format string, args ...any) rejection {
	return rejection{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

var noSuchRoute = rejection{status: http.StatusNotFound, message: "Resource not found"}

// hostedAPI imitates an API that bills by the token. A word is a token.
type hostedAPI struct {
	// admit checks the path and the headers of every call, and validate the body of a POST.
	admit, validate func(apiCall) rejection
	// models is its list. If that is empty, it has none.
	models string
	// reasoningTokens are spent before each answer, and never shown.
	reasoningTokens int64
	// opening is an event that comes before those of a chat's reply.
	opening string

	mu sync.Mutex
	// served lists the calls that it generated a reply to.
	served []apiCall
	// probes counts the calls that were not from the trace, and probeTokens what it billed for them.
	probes, probeTokens int64
}

func (api *hostedAPI) start(tb testing.TB) string { return startServer(tb, api.serve) }

// fromTrace returns the calls of the trace that it served.
func (api *hostedAPI) fromTrace() []apiCall {
	api.mu.Lock()
	defer api.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(api.served), func(c apiCall) bool {
		return !strings.Contains(c.body.Raw, fromTrace)
	})
}

func (api *hostedAPI) serve(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	call := apiCall{Request: r, body: gjson.ParseBytes(text)}
	api.mu.Lock()
	defer api.mu.Unlock()
	isPost := r.Method == http.MethodPost
	if isPost && !strings.Contains(call.body.Raw, fromTrace) {
		api.probes++
	}
	rejected := api.admit(call)
	switch {
	case rejected.status != 0:
	case isPost:
		rejected = api.validate(call)
	case call.route() != "models" || api.models == "":
		rejected = noSuchRoute
	}
	switch {
	case rejected.status != 0:
		if rejected.status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "0")
		}
		w.WriteHeader(rejected.status)
		_, _ = fmt.Fprintf(w, `{"error":{"message":%q}}`, rejected.message)
	case isPost:
		api.generate(w, call)
	default:
		_, _ = io.WriteString(w, api.models)
	}
}

// generate streams a reply. The mutex must be held.
func (api *hostedAPI) generate(w http.ResponseWriter, call apiCall) {
	body := call.body
	input := int64(len(strings.Fields(body.Get("messages.#.content").Raw + body.Get("input").Raw)))
	limit := cmp.Or(
		body.Get("max_completion_tokens").Int(), body.Get("max_tokens").Int(), body.Get("max_output_tokens").Int(), 999)
	output := min(limit, api.reasoningTokens+answerTokens)
	reasoning := min(output, api.reasoningTokens)
	api.served = append(api.served, call)
	if !strings.Contains(body.Raw, fromTrace) {
		api.probeTokens += input + output
	}

	var first, token, last string
	switch call.route() {
	case "messages":
		first = fmt.Sprintf(`{"type":"message_start","message":{"usage":{"input_tokens":%d}}}`, input)
		token = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"word "}}`
		last = fmt.Sprintf(
			`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":%d}}`, output)
	case "responses":
		token = `{"type":"response.output_text.delta","delta":"word "}`
		last = fmt.Sprintf(`{"type":"response.completed","response":{"status":"completed",`+
			`"usage":{"input_tokens":%d,"output_tokens":%d}}}`, input, output)
	default:
		first = api.opening
		token = `{"choices":[{"index":0,"delta":{"content":"word "}}]}`
		last = fmt.Sprintf(`{"choices":[{"index":0,"delta":{},"finish_reason":"length"}],"usage":{"prompt_tokens":%d,`+
			`"completion_tokens":%d,"completion_tokens_details":{"reasoning_tokens":%d}}}`, input, output, reasoning)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	tokens := slices.Repeat([]string{token}, int(output-reasoning))
	for _, event := range slices.Concat([]string{first}, tokens, []string{last}) {
		if event != "" {
			_, _ = io.WriteString(w, "data: "+event+"\n\n")
		}
	}
}

// admitBearer admits the calls to OpenAI's routes that have the key as a bearer token.
func admitBearer(c apiCall) rejection {
	if c.Header.Get("Authorization") != "Bearer "+hostedKey {
		return rejection{status: http.StatusUnauthorized, message: "Incorrect API key provided"}
	}
	if !slices.Contains([]string{"/v1/models", chatPath, "/v1/responses"}, c.URL.Path) {
		return noSuchRoute
	}
	return rejection{}
}

// validateAsReasoningModel holds a call to the rules of OpenAI's reasoning models, and names one fault at a time.
func validateAsReasoningModel(c apiCall) rejection {
	known := openAIChatFields
	if c.route() == "responses" {
		known = openAIResponsesFields
	}
	if unknown := c.unknownFields(known); len(unknown) > 0 {
		return invalid("Unknown parameter: '%s'.", unknown[0])
	}
	for _, field := range []string{"top_p", "stop", "logprobs", "presence_penalty"} {
		if c.has(field) {
			return invalid("Unsupported parameter: '%s' is not supported with this model.", field)
		}
	}
	temperature := c.body.Get("temperature")
	switch {
	case c.has("max_tokens"):
		return invalid("Unsupported parameter: 'max_tokens' is not supported with this model. " +
			"Use 'max_completion_tokens' instead.")
	case temperature.Exists() && temperature.Num != 1:
		return invalid("Unsupported value: 'temperature' does not support %v with this model. "+
			"Only the default (1) value is supported.", temperature.Num)
	case c.body.Get("reasoning_effort").Str == "minimal":
		return invalid("Unsupported value: 'reasoning_effort' does not support 'minimal' with this model.")
	case c.has("max_output_tokens") && c.body.Get("max_output_tokens").Int() < 16:
		return invalid("Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.")
	case c.body.Get("max_completion_tokens").Int() == 1:
		return invalid("Could not finish the message because max_tokens or model output limit was reached.")
	}
	return rejection{}
}

func newOpenAI() *hostedAPI {
	return &hostedAPI{
		admit:           admitBearer,
		validate:        validateAsReasoningModel,
		models:          `{"data":[{"id":"recorded","owned_by":"system"},{"id":"other","owned_by":"openai"}]}`,
		reasoningTokens: 10,
	}
}

func newAnthropic() *hostedAPI {
	return &hostedAPI{
		admit:    admitAsAnthropic,
		validate: validateAsAnthropic,
		models:   `{"data":[{"type":"model","id":"claude","display_name":"Claude"}],"has_more":false}`,
	}
}

func admitAsAnthropic(c apiCall) rejection {
	switch {
	case c.URL.Path == chatPath:
		return admitBearer(c)
	case c.URL.Path != "/v1/messages" && c.URL.Path != "/v1/models":
		return noSuchRoute
	case c.Header.Get("X-Api-Key") != hostedKey:
		return rejection{status: http.StatusUnauthorized, message: "x-api-key header is required"}
	case c.Header.Get("Anthropic-Version") == "":
		return invalid("anthropic-version: header is required")
	}
	return rejection{}
}

// validateAsAnthropic lets the route for OpenAI's clients ignore unknown fields, as the real one does.
func validateAsAnthropic(c apiCall) rejection {
	unknown := c.unknownFields(anthropicFields)
	budget := c.body.Get("thinking.budget_tokens")
	switch {
	case c.route() == "messages" && len(unknown) > 0:
		return invalid("%s: Extra inputs are not permitted", unknown[0])
	case !c.has("max_tokens"):
		return invalid("max_tokens: Field required")
	case c.has("temperature") && c.has("top_p"):
		return invalid("`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
	case budget.Exists() && budget.Int() < 1024:
		return invalid("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
	case budget.Exists() && budget.Int() >= c.body.Get("max_tokens").Int():
		return invalid("`max_tokens` must be greater than `thinking.budget_tokens`.")
	}
	return rejection{}
}

// newAzure returns a resource with one deployment, "prod", of a reasoning model.
func newAzure() *hostedAPI {
	return &hostedAPI{
		admit:    admitAsAzure,
		validate: validateAsReasoningModel,
		models:   `{"data":[{"id":"gpt-4o"},{"id":"o3"}]}`,
		opening:  `{"choices":[],"id":"","model":"","prompt_filter_results":[{"prompt_index":0}]}`,
	}
}

func admitAsAzure(c apiCall) rejection {
	path := c.URL.Path
	isV1 := slices.Contains([]string{"/openai/v1/models", "/openai" + chatPath, "/openai/v1/responses"}, path)
	isDeployment := strings.HasPrefix(path, "/openai/deployments/") && strings.HasSuffix(path, "/chat/completions")
	isDated := isDeployment || path == "/openai/models" || path == "/openai/responses"
	deployment := c.body.Get("model").Str
	if isDeployment {
		deployment = strings.TrimSuffix(strings.TrimPrefix(path, "/openai/deployments/"), "/chat/completions")
	}
	versions := len(c.URL.Query()["api-version"])
	hasRoute := isV1 && versions == 0 || isDated && versions == 1
	switch {
	case !hasRoute:
		return noSuchRoute
	case c.Header.Get("Api-Key") != hostedKey || c.Header.Get("Authorization") != "":
		return rejection{status: http.StatusUnauthorized, message: "Access denied due to invalid subscription key"}
	case c.Method == http.MethodPost && deployment != "prod":
		return rejection{status: http.StatusNotFound, message: "The API deployment for this resource does not exist."}
	}
	return rejection{}
}

// newDynamo returns a server that knows only the given fields, and names all the others at once.
func newDynamo(known []string) *hostedAPI {
	validate := func(c apiCall) rejection {
		if unknown := c.unknownFields(known); len(unknown) > 0 {
			return invalid("Unsupported parameter(s): `%s`", strings.Join(unknown, "`, `"))
		}
		return rejection{}
	}
	return &hostedAPI{admit: admitBearer, validate: validate, models: `{"data":[{"id":"m","owned_by":"nvidia"}]}`}
}
