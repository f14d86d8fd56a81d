package engine

import "github.com/reprise/reprise/traces"

// NIM is taken to wrap vLLM, as far as the preflight agrees.
var _ = register(&Kind{
	Name:          "nim",
	order:         50,
	Marker:        Fact{"/v1/metadata", "version"},
	Wraps:         true,
	Ready:         "/v1/health/ready",
	Version:       []Fact{{"/v1/version", "release"}, {"/v1/metadata", "version"}},
	Context:       listedContext,
	Routes:        []traces.Dialect{responses, messages},
	Pins:          []traces.Dialect{chat, completions},
	MinTokens:     true,
	Sampling:      vllmSampling,
	SaltField:     "cache_salt",
	Tokenizer:     Tokenizer{"/tokenize", "prompt", "count"},
	Metrics:       vllmMetrics([]string{"/v1/metrics", "/metrics"}, "vllm:", ""),
	setupByRoutes: askVLLM,
	Settings: Settings{
		CachedTokens:  "--enable-prompt-tokens-details for its vLLM backend, or --enable-cache-report for SGLang",
		LongerContext: "NIM_MAX_MODEL_LEN",
		Tools:         "--enable-auto-tool-choice and --tool-call-parser",
	},
})
