package engine

import "github.com/reprise/reprise/traces"

// Anthropic is Anthropic's hosted API, with its Messages API and its route for OpenAI's clients.
var Anthropic = register(&Kind{
	Name:                 "anthropic",
	order:                92,
	Hosted:               true,
	Routes:               []traces.Dialect{messages},
	RequiredLimit:        4096,
	LimitExceedsThinking: true,
})

// AnthropicVersion is the version of the Messages API that is asked for, unless a trace has its own.
const AnthropicVersion = "2023-06-01"
