package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// The attributes below are those of OpenTelemetry's conventions for generative AI, old and new, and those of
// OpenLLMetry, OpenInference and vLLM. One span may mix them.
var (
	sessionAttributes = []string{
		"gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id", "langfuse.session.id",
	}
	inputAttributes  = []string{"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"}
	outputAttributes = []string{
		"gen_ai.usage.output_tokens",
		"gen_ai.usage.completion_tokens",
		"llm.token_count.completion",
	}

	// operationKinds has the kind of span for each operation, in small letters.
	operationKinds = map[string]spanKind{
		"chat": callSpan, "text_completion": callSpan, "generate_content": callSpan, "completion": callSpan,
		"embeddings": callSpan, "embedding": callSpan, "llm": callSpan,
		"execute_tool": toolSpan, "tool": toolSpan,
		"invoke_agent": agentSpan, "agent": agentSpan,
		"chain": otherSpan, "workflow": otherSpan, "task": otherSpan,
		"invoke_workflow": otherSpan, "create_agent": otherSpan,
	}
)

func (a *attributes) operation() string {
	return strings.ToLower(
		a.text("gen_ai.operation.name", "openinference.span.kind", "llm.request.type", "traceloop.span.kind"),
	)
}

// kind goes by the span's operation. One that names none is a call if it has token counts, unless it is an agent's sum.
func (a *attributes) kind() spanKind {
	if kind, known := operationKinds[a.operation()]; known {
		return kind
	}
	switch {
	case a.has("gen_ai.tool.name"):
		return toolSpan
	case a.has("gen_ai.agent.name") && !a.has("gen_ai.request.model"):
		return agentSpan
	case a.has(inputAttributes...) || a.has(outputAttributes...):
		return callSpan
	default:
		return otherSpan
	}
}

// readCall reads what a span says of a call, apart from its times and its status, and returns its text.
func (a *attributes) readCall(row *traces.Row) exchange {
	request := a.request()
	row.Request.Model = request.model
	row.Request.MaxTokens = a.count("gen_ai.request.max_tokens")
	row.Request.Stream = a.isTrue("gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming")
	if request.route == embeddingsRoute {
		row.Request.Dialect = traces.OpenAIEmbeddings
	}
	// vLLM gives its reply the id of the request.
	row.Order.ResponseID = a.name("gen_ai.response.id", "gen_ai.request.id")
	row.Reply.FinishReason = a.name("llm.finish_reason", "gen_ai.completion.0.finish_reason")
	if reasons := a.list("gen_ai.response.finish_reasons"); len(reasons) > 0 {
		row.Reply.FinishReason = reasons[0].String()
	}
	row.Reply.Usage = a.usage()

	x := request.exchange()
	x.reply = takeResponse(row, a.child("output.value"))
	for _, output := range []rawjson.Value{
		a.get("gen_ai.output.messages"), a.unflatten("llm.output_messages."), a.unflatten("gen_ai.completion."),
		a.get("gen_ai.completion"),
	} {
		if x.reply == nil {
			x.reply = replyMessage(cell{value: output})
		}
	}
	if x.reply != nil {
		row.Reply.ToolCalls = traces.Some(countToolCalls(x.reply))
	}
	return x
}

// usage reads the token counts. The conventions count the cache within the input, but not every instrumentation does.
func (a *attributes) usage() traces.Usage {
	return loggedCounts{
		input:  a.count(inputAttributes...),
		output: a.count(outputAttributes...),
		total:  a.count("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total"),
		cacheRead: a.count("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read",
			"gen_ai.usage.cached_tokens", "gen_ai.usage.input_tokens.cached", "gen_ai.usage.details.cache_read_tokens",
			"gen_ai.usage.cache_read_tokens", "ai.usage.cachedInputTokens"),
		cacheWrite: a.count("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
			"llm.token_count.prompt_details.cache_write"),
		reasoning: a.count("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
			"llm.usage.reasoning_tokens", "llm.token_count.completion_details.reasoning",
			"gen_ai.usage.details.reasoning_tokens", "gen_ai.usage.output_tokens.reasoning",
			"ai.usage.reasoningTokens"),
		isPrompt: true,
	}.usage()
}

// request gathers the pieces of the request.
func (a *attributes) request() *loggedRequest {
	parameters := a.child("llm.invocation_parameters", "embedding.invocation_parameters")
	settings := parameters.raw.Object()
	for _, attribute := range a.all {
		if name, isSetting := strings.CutPrefix(attribute.Name, "gen_ai.request."); isSetting {
			settings = append(settings, rawjson.Member{Name: name, Value: attribute.Value})
		}
	}
	r := &loggedRequest{
		model: cmp.Or(a.name("gen_ai.request.model"), parameters.name("model"),
			a.name("llm.model_name", "embedding.model_name", "gen_ai.response.model")),
		system:   firstValue(a.nested("gen_ai.system_instructions"), a.get("gen_ai.system_instructions")),
		tools:    a.list("gen_ai.tool.definitions"),
		settings: settings.Value(),
	}
	for _, tools := range []rawjson.Value{a.unflatten("llm.request.functions."), a.unflatten("llm.tools.")} {
		for tool := range tools.Elements() {
			r.tools = append(r.tools, firstValue(tool.Object().Get("json_schema"), tool))
		}
	}
	switch a.operation() {
	case "embeddings", "embedding":
		r.route = embeddingsRoute
	case "text_completion", "completion":
		r.route = completionsRoute
	}

	// OpenInference has the whole body where it instruments a client, and that is the most exact.
	whole := a.child("input.value")
	if !whole.has("model") || routeOfBody(whole) == noRoute {
		whole.raw = nil
	}
	for _, input := range []rawjson.Value{
		whole.raw, a.get("gen_ai.input.messages"), a.unflatten("llm.input_messages."), a.unflatten("gen_ai.prompt."),
		a.get("gen_ai.prompt"),
	} {
		if len(r.messages) == 0 {
			r.takeInput(cell{value: input})
		}
	}
	return r
}

// flatNode is a value that a span has flattened into attributes, such as gen_ai.prompt.0.role.
type flatNode struct {
	name     string
	value    rawjson.Value
	children []*flatNode
}

// wrapperNames has the parts of OpenInference's names that stand for nothing.
var wrapperNames = []string{"message", "message_content", "tool_call", "tool"}

// unflatten returns the list that the attributes with a prefix make, or nil if they make none.
func (a *attributes) unflatten(prefix string) rawjson.Value {
	const deepest = 12
	root := &flatNode{}
	for _, attribute := range a.all {
		path, hasPrefix := strings.CutPrefix(attribute.Name, prefix)
		if !hasPrefix || path == "" || path[0] < '0' || path[0] > '9' {
			continue
		}
		node := root
		for _, name := range strings.SplitN(path, ".", deepest) {
			if !slices.Contains(wrapperNames, name) {
				node = node.child(strings.Replace(name, "contents", "content", 1))
			}
		}
		node.value = attribute.Value
	}
	return root.json()
}

// child finds or adds a child. The attributes of one message mostly stand together, so it searches from the end.
func (n *flatNode) child(name string) *flatNode {
	for _, child := range slices.Backward(n.children) {
		if child.name == name {
			return child
		}
	}
	n.children = append(n.children, &flatNode{name: name})
	return n.children[len(n.children)-1]
}

// json returns the node as a list if its children are numbered, and otherwise as an object or its own value.
func (n *flatNode) json() rawjson.Value {
	if len(n.children) == 0 {
		return n.value
	}
	position := func(child *flatNode) int {
		i, err := strconv.Atoi(child.name)
		if err != nil {
			return -1
		}
		return i
	}
	slices.SortStableFunc(n.children, func(a, b *flatNode) int { return cmp.Compare(position(a), position(b)) })
	var members rawjson.Object
	var elements []rawjson.Value
	for _, child := range n.children {
		if value := child.json(); value != nil {
			members = append(members, rawjson.Member{Name: child.name, Value: value})
			elements = append(elements, value)
		}
	}
	if position(n.children[0]) >= 0 {
		return rawjson.Array(elements...)
	}
	return members.Value()
}
