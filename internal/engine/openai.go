package engine

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/traces"
)

// Generic is any OpenAI-compatible server that is no other engine.
var Generic = register(&Kind{
	Name:      "openai",
	order:     100,
	Context:   slices.Concat(listedContext, []Fact{{"/v1/models", "data.#(id==MODEL).context_length"}}),
	Pins:      []traces.Dialect{chat, completions},
	MinTokens: true,
	// It may be a gateway to Anthropic.
	LimitExceedsThinking: true,
	Sampling:             Sampling{chat: generationConfig, completions: generationConfig},
})

// These are short names for the APIs that most engines serve.
const (
	chat        = traces.OpenAIChat
	completions = traces.OpenAICompletions
	responses   = traces.OpenAIResponses
	messages    = traces.AnthropicMessages
)

// listedContext is where most engines give their context limit.
var listedContext = []Fact{{"/v1/models", "data.#(id==MODEL).max_model_len"}, {"/v1/models", "data.0.max_model_len"}}

// commonFields lists the fields of chat and completions that even the strict engines accept.
var commonFields = strings.Fields(`
	model messages prompt tools tool_choice max_tokens temperature top_p presence_penalty frequency_penalty
	n logprobs top_logprobs logit_bias stream stream_options seed stop response_format user
	top_k min_p ignore_eos skip_special_tokens chat_template_kwargs reasoning_effort`)
