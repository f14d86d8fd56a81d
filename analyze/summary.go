// Package analyze turns files into answers: [Summarize] and [Compare] read
// traces, and [Profile] reads a GPU profile.
//
// Results are pure functions of the files, and encode as the JSON that the
// commands print. A nil field is something that the files do not tell. Where a
// figure could mislead, a warning says why.
package analyze

import (
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// Summary is the workload of one trace, and its latency if it has any.
type Summary struct {
	// Simulated is set if a simulated engine gave any of the replies.
	Simulated bool `json:"simulated"`

	// Replay is nil unless the trace is a run, in the folder that replay wrote.
	Replay *Replay `json:"replay"`

	Requests  int64 `json:"requests"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	// Unmeasured counts the warm-up and profiled requests of a run, which are in no other figure.
	Unmeasured int64 `json:"unmeasured_requests"`
	// OutcomesRecorded is false if the source does not say how any request ended.
	OutcomesRecorded bool `json:"outcomes_recorded"`
	// Failures breaks Failed down, the most frequent first.
	Failures  []Failure `json:"failures"`
	Sessions  *int64    `json:"sessions"`
	SubAgents *int64    `json:"sub_agents"`
	// Span is from the first arrival to the last, Duration to the last reply's end.
	Span     *time.Duration `json:"span_ns"`
	Duration *time.Duration `json:"duration_ns"`

	InputTokens      *int64 `json:"input_tokens"`
	OutputTokens     *int64 `json:"output_tokens"`
	CachedTokens     *int64 `json:"cached_tokens"`
	ReasoningTokens  *int64 `json:"reasoning_tokens"`
	IdealReuseTokens *int64 `json:"ideal_reuse_tokens"`
	// SaltTokens is about how many of the input tokens a replay added, to keep caches apart.
	SaltTokens int64 `json:"salt_tokens"`
	// EstimatedRequests counts those with a token count that the engine did not give.
	EstimatedRequests int64 `json:"estimated_requests"`
	// SyntheticRequests counts those whose prompts were made up.
	SyntheticRequests int64 `json:"synthetic_requests"`
	// IdealReuseEstimated is set when the reuse was derived from hashes of text.
	IdealReuseEstimated bool `json:"ideal_reuse_estimated"`

	Workload

	// These are over successful requests.
	TTFT                 *Distribution `json:"ttft_ns"`
	TTFO                 *Distribution `json:"ttfo_ns"`
	TPOT                 *Distribution `json:"tpot_ns"`
	ChunkGap             *Distribution `json:"chunk_gap_ns"`
	EndToEnd             *Distribution `json:"e2e_ns"`
	PrefillSpeed         *Distribution `json:"prefill_tokens_per_s"`
	UncachedPrefillSpeed *Distribution `json:"uncached_prefill_tokens_per_s"`
	// These are over all requests, since they do not depend on the reply.
	Lateness  *Distribution `json:"lateness_ns"`
	ThinkTime *Distribution `json:"think_time_ns"`

	// OutputTokensPerSecond is the output of successful requests over Duration.
	OutputTokensPerSecond *float64 `json:"output_tokens_per_s"`
	// Goodput is nil unless an SLO was given.
	Goodput *Goodput `json:"goodput"`

	Warnings []string `json:"warnings"`
}

// Failure is one kind of failed request.
type Failure struct {
	Kind traces.ErrorKind `json:"kind"`
	// Status is 0 if there was no response.
	Status int   `json:"status"`
	Count  int64 `json:"count"`
	// Example is the error of the first.
	Example string `json:"example"`
}

// Goodput counts the successful requests that met every limit of an SLO.
type Goodput struct {
	Requests  int64    `json:"requests"`
	PerSecond *float64 `json:"per_s"`
	// Share counts failures as misses, and leaves cancellations out.
	Share *float64 `json:"share"`
}

// SummaryOptions tunes [Summarize].
type SummaryOptions struct {
	// SLO, unless zero, adds goodput.
	SLO traces.SLO
}

// Summarize reads a trace once. Of a run, it takes only the measured phase, and
// pools the rounds. It refuses a run of several [traces.Trace.Trials].
func Summarize(trace *traces.Trace, options SummaryOptions) (*Summary, error) {
	return summarize(trace, options, func(*traces.Row, link.Links) {})
}
