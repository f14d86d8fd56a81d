package compose

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

const (
	// cancelMargin is the tokens that keep a reply that is to be cancelled from ending first.
	cancelMargin = 256
	// contextMargin is the tokens of the context that a limit leaves free, beside a tenth of the prompt.
	contextMargin = 512
	// minCutLimit is the lowest that a limit is cut to, so as to fit the context.
	minCutLimit = 256
	// minThinkingBudget is the lowest budget for thinking that Anthropic takes.
	minThinkingBudget = 1024
)

// maxCompletionTokens is the only name of the limit that OpenAI's reasoning models take.
const maxCompletionTokens = "max_completion_tokens"

// limitFields lists the names that the dialects have for the limit of a reply, in order of precedence.
var limitFields = []string{
	maxCompletionTokens, MaxTokens, "max_output_tokens", "n_predict", "num_predict", "max_new_tokens",
}

// grammarFields lists the fields that hold a reply to a grammar.
var grammarFields = []string{
	"grammar", "json_schema", "regex", "ebnf", "format", "output_format", "structured_outputs", "structural_tag",
	"guided_json", "guided_regex", "guided_choice", "guided_grammar",
}

// limitField returns the member that takes the limit. It is max_tokens wherever that works, since Ollama ignores the
// newer name.
func (d *draft) limitField(route route) string {
	if d.Refuses(d.Dialect, MaxTokens) {
		return maxCompletionTokens
	}
	return route.limit
}

// withLength returns the settings with the reply's limit in limitField alone, and pinned if the policy says so.
func (d *draft) withLength(settings rawjson.Object, limitField string) rawjson.Object {
	limit := askedLimit(settings)
	if d.Pin {
		if length, ok := d.pinnedLength(limit); ok {
			limit = traces.Some(length)
			settings = d.withPinning(settings, length)
		}
	}
	otherFields := slices.DeleteFunc(slices.Clone(limitFields), func(name string) bool { return name == limitField })
	settings = settings.Without(otherFields...)
	if !limit.Valid && d.Kind.RequiredLimit == 0 {
		return settings
	}
	if !limit.Valid {
		recordedLength, _ := d.OutputTokens(&d.turn.Row)
		limit = traces.Some(max(d.Kind.RequiredLimit, 2*recordedLength))
		d.noteChange("had no limit for their replies, and were given one, as the engine requires it")
	}
	// vLLM and SGLang count the limit against the context, and agents ask for 32,000 tokens.
	room := d.ContextTokens - d.InputTokens(&d.turn.Row)*11/10 - contextMargin
	if d.WantOutput == 0 && d.ContextTokens > 0 && limit.Value > room {
		recordedLength, _ := d.OutputTokens(&d.turn.Row)
		limit.Value = min(limit.Value, max(room, recordedLength, minCutLimit))
		settings = settings.Without(MinTokens)
	}
	if lowest := d.lowestLimit(d.Dialect); limit.Value < lowest {
		limit.Value = lowest
		d.noteChange(fmt.Sprintf("had their limit raised to %d tokens, as the engine refuses a lower one", lowest))
	}
	if d.Kind.LimitExceedsThinking && !d.Pins(d.Dialect) {
		settings, limit.Value = d.fitThinking(settings, limit.Value)
	}
	return settings.With(limitField, rawjson.Number(limit.Value))
}

// fitThinking puts the budget for thinking below the limit. It lowers the budget as far as that goes, and then raises
// the limit. It returns the settings and the limit.
func (d *draft) fitThinking(settings rawjson.Object, limit int64) (rawjson.Object, int64) {
	thinking := settings.Get("thinking").Object()
	budget, hasBudget := thinking.Get("budget_tokens").Int()
	if !hasBudget || budget < limit {
		return settings, limit
	}
	budget = min(budget, max(minThinkingBudget, limit-1))
	d.noteChange("had their budget for thinking or their limit changed, as the budget must be below the limit")
	thinking = thinking.With("budget_tokens", rawjson.Number(budget))
	return settings.With("thinking", thinking.Value()), max(limit, budget+1)
}

// askedLimit returns the limit that the settings have. A negative one means none.
func askedLimit(settings rawjson.Object) traces.Optional[int64] {
	limit, ok := settings.Get(limitFields...).Int()
	if !ok || limit < 0 {
		return traces.Optional[int64]{}
	}
	return traces.Some(limit)
}

// pinnedLength returns the length to hold the reply to, and sets WantOutput if the reply should reach it. ok is false
// if the row gives no length.
func (d *draft) pinnedLength(asked traces.Optional[int64]) (length int64, ok bool) {
	reply := &d.turn.Reply
	length, recorded := d.OutputTokens(&d.turn.Row)
	if reply.Outcome == traces.Cancelled {
		length = 2*length + cancelMargin
		if asked.Valid {
			length = min(length, asked.Value)
		}
		return length, true
	}
	if !recorded {
		d.noteChange("have no recorded output length, so their replies ended by themselves")
		return 0, false
	}
	d.WantOutput = length * int64(max(1, reply.Choices))
	return length, true
}

// withPinning returns the settings that make the engine generate up to the limit, or says why it cannot.
func (d *draft) withPinning(settings rawjson.Object, length int64) rawjson.Object {
	settings = settings.Without(MinTokens, "min_new_tokens")
	switch {
	case isConstrained(d.fields) || isConstrained(settings):
		d.noteChange("have a schema or a forced tool, so their replies were capped at the recorded length, not pinned")
		settings = settings.Without(IgnoreEOS)
	case !d.Pins(d.Dialect):
		d.noteChange("were capped at the recorded length, not pinned, as the engine cannot pin on " + Path(d.Dialect))
	default:
		settings = settings.Without("stop", "stop_sequences", "stop_token_ids").With(IgnoreEOS, rawjson.True)
		if slices.Contains(d.MinTokensRoutes, d.Dialect) {
			settings = settings.With(MinTokens, rawjson.Number(length))
		}
	}
	if d.WantOutput > 0 && d.turn.Reply.Usage.OutputEstimated {
		d.noteChange("were held to an output length that is an estimate")
	}
	return settings
}

// isConstrained reports whether a grammar ends the reply, which then cannot be made to go on.
func isConstrained(fields rawjson.Object) bool {
	return forcesTool(fields) || hasGrammar(fields) ||
		isStructured(fields.Get("response_format")) ||
		isStructured(fields.Get("text", "output_config").Object().Get("format"))
}

func forcesTool(fields rawjson.Object) bool {
	choice := fields.Get("tool_choice", "function_call")
	if choice.IsObject() {
		choice = choice.Object().Get("type", "name")
	}
	name := choice.String()
	return name != "" && name != "auto" && name != "none"
}

// hasGrammar reports whether any of the grammar fields holds more than an empty string, list or object.
func hasGrammar(fields rawjson.Object) bool {
	return slices.ContainsFunc(grammarFields, func(name string) bool { return len(fields.Get(name)) > len(`""`) })
}

// isStructured reports whether a response format, which may be nil, asks for anything other than plain text.
func isStructured(format rawjson.Value) bool {
	return format != nil && format.Object().Get("type").String() != "text"
}
