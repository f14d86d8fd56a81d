package engine

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/traces"
)

var _ = register(&Kind{
	Name:     "paddock",
	order:    80,
	owner:    "paddock",
	Ready:    "/healthz",
	Version:  []Fact{{"/api/server", "version"}},
	Context:  []Fact{{"/api/server", "max_ctx"}},
	Routes:   []traces.Dialect{responses, messages},
	Pins:     []traces.Dialect{chat},
	Sampling: Sampling{chat: {topKOffAtZero, noMinP, noRepeatPenalty}},
	Accepts: slices.Concat(commonFields, strings.Fields(`
		functions function_call parallel_tool_calls repeat_penalty repeat_last_n verbosity
		mm_processor_kwargs safety_identifier prompt_cache_key service_tier modalities`)),
	Metrics: vllmMetrics([]string{"/metrics"}, "paddock_"),
})
