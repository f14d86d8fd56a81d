// Package analyze turns files into answers: [Summarize] and [Compare] read
// traces, and [Profile] reads a GPU profile.
//
// Results are pure functions of the files, and encode as the JSON that the
// commands print. A nil field is something that the files do not tell. Where a
// figure could mislead, a warning says why.
package analyze

import (
	"time"

	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// Summary is the workload of one trace, and its latency if it has any.
type Summary struct {
	// Simulated is set if a simulated engine gave any of the replies.
	Simulated bool `json:"simulated"`
	// Predicted is set if a model of an engine gave the times, and nothing was measured.
	Predicted bool `json:"predicted"`

	// Replay says how the run was made. It is nil unless the trace is a run, in the folder that replay wrote.
	Replay *Replay `json:"replay"`
	// Fleet says how the work was divided. It is nil unless the target had several replicas, or several workers'
	// metrics were read.
	Fleet *Fleet `json:"fleet"`

	// Requests counts the measured requests, whatever their outcome.
	Requests int64 `json:"requests"`
	// Failed counts the requests that ended in an error.
	Failed int64 `json:"failed"`
	// RateLimited counts those of the failed requests that got HTTP 429.
	RateLimited int64 `json:"rate_limited"`
	// Cancelled counts the requests whose client left before the reply ended.
	Cancelled int64 `json:"cancelled"`
	// Unmeasured counts the warm-up and profiled requests of a run, which are in no other figure.
	Unmeasured int64 `json:"unmeasured_requests"`
	// OutcomesRecorded is false if the source does not say how any request ended. All then count as successful.
	OutcomesRecorded bool `json:"outcomes_recorded"`
	// Failures breaks Failed down by kind, the most frequent first. It is empty if no request failed.
	Failures []Failure `json:"failures"`
	// Sessions counts the sessions, those of each round apart. It is nil if no request is known to belong to one.
	Sessions *int64 `json:"sessions"`
	// SubAgents counts the conversations beside the sessions' main ones. It is nil if Sessions is.
	SubAgents *int64 `json:"sub_agents"`
	// Span is the time from the first arrival to the last. It is nil unless all rows have times on one clock.
	Span *time.Duration `json:"span_ns"`
	// Duration is the time from the first arrival to the end of the last reply. It is nil if Span is, or if no
	// row says when its reply ended.
	Duration *time.Duration `json:"duration_ns"`

	// InputTokens sums the prompts, cached tokens included. It is nil if no row has that count.
	InputTokens *int64 `json:"input_tokens"`
	// OutputTokens sums the replies, reasoning included. It is nil if no row has that count.
	OutputTokens *int64 `json:"output_tokens"`
	// CachedTokens is the input that the engine served from its cache. It is nil if the engine never said.
	CachedTokens *int64 `json:"cached_tokens"`
	// ReasoningTokens is the output that was reasoning. It is nil if the engine never said.
	ReasoningTokens *int64 `json:"reasoning_tokens"`
	// IdealReuseTokens is the input that a prefix cache without bounds would have held. It is nil if no row has
	// both the hashes of its prompt and an input count.
	IdealReuseTokens *int64 `json:"ideal_reuse_tokens"`
	// SaltTokens is about how many of the input tokens a replay added, to keep caches apart.
	SaltTokens int64 `json:"salt_tokens"`
	// EstimatedRequests counts the requests with a token count that the engine did not give.
	EstimatedRequests int64 `json:"estimated_requests"`
	// SyntheticRequests counts the requests whose prompts were made up.
	SyntheticRequests int64 `json:"synthetic_requests"`
	// IdealReuseEstimated is set if IdealReuseTokens was derived from hashes of text, and not of tokens.
	IdealReuseEstimated bool `json:"ideal_reuse_estimated"`

	// Workload is the shape of the traffic. In JSON its keys stand beside the others.
	Workload

	// TTFT is the nanoseconds from the send to the first token. Like each distribution down to
	// UncachedPrefillSpeed, it is over the successful requests, and is nil if none of them has a value.
	TTFT *Distribution `json:"ttft_ns"`
	// TTFO is the nanoseconds from the send to the first token that is not reasoning.
	TTFO *Distribution `json:"ttfo_ns"`
	// TPOT is the nanoseconds that a reply took for each output token after its first.
	TPOT *Distribution `json:"tpot_ns"`
	// ChunkGap is the nanoseconds between the chunks of a stream, pooled over the requests.
	ChunkGap *Distribution `json:"chunk_gap_ns"`
	// EndToEnd is the nanoseconds from the send to the end of the reply.
	EndToEnd *Distribution `json:"e2e_ns"`
	// PrefillSpeed is the input tokens for each second of TTFT, so it includes queueing.
	PrefillSpeed *Distribution `json:"prefill_tokens_per_s"`
	// UncachedPrefillSpeed is PrefillSpeed over the tokens that missed the cache.
	UncachedPrefillSpeed *Distribution `json:"uncached_prefill_tokens_per_s"`
	// Lateness is the nanoseconds from when a request was due to when it was sent, over all requests. It is nil
	// unless they were replayed.
	Lateness *Distribution `json:"lateness_ns"`
	// ThinkTime is the nanoseconds from the last reply that a request waited for to its send, over all requests.
	// It is nil if none is known to have waited.
	ThinkTime *Distribution `json:"think_time_ns"`

	// OutputTokensPerSecond is the output of the successful requests over Duration. It is nil without
	// OutputTokens or a positive Duration.
	OutputTokensPerSecond *float64 `json:"output_tokens_per_s"`
	// Goodput counts the requests that met the SLO. It is nil unless one was given.
	Goodput *Goodput `json:"goodput"`

	// Warnings has a sentence for each reason why a figure could mislead. It is empty if there is none.
	Warnings []string `json:"warnings"`
}

// Failure is the failed requests that share a kind of error and an HTTP status.
type Failure struct {
	// Kind is what went wrong. It is empty if the source does not say.
	Kind traces.ErrorKind `json:"kind"`
	// Status is the HTTP status, or 0 if there was no response.
	Status int `json:"status"`
	// Count is the number of such requests.
	Count int64 `json:"count"`
	// Example is the error message of the first of them. It is empty if that has none.
	Example string `json:"example"`
}

// Goodput counts the successful requests that met every limit of an SLO.
type Goodput struct {
	// Requests is the number that did.
	Requests int64 `json:"requests"`
	// PerSecond is Requests over the summary's Duration. It is nil unless that is positive.
	PerSecond *float64 `json:"per_s"`
	// Share is their share, from 0 to 1, of the requests that were not cancelled, so a failure counts as a miss.
	// Replies that a slow client stretched are left out too. It is nil if no request is left.
	Share *float64 `json:"share"`
}

// SummaryOptions tunes [Summarize]. The zero value gives a summary without goodput.
type SummaryOptions struct {
	// SLO is the latency limits that goodput is counted against. The zero value means that there are none.
	SLO traces.SLO
	// SLOPercentiles are limits on percentiles, which a load must meet as well. A latency that SLO does not limit
	// counts towards goodput within the loosest of them.
	SLOPercentiles []traces.PercentileLimit
}

// perRequest returns the limits within which a request counts as goodput.
func (o SummaryOptions) perRequest() traces.SLO {
	return traces.Objective{SLO: o.SLO, Percentiles: o.SLOPercentiles}.PerRequest()
}

// simulatedReplies is the warning on every result that rests on the simulated engine's replies.
const predictedTimes = "predicted: these times come from a model of the engine, and were not measured"

const simulatedReplies = "simulated: these replies came from reprise's simulated engine, " +
	"and say nothing about a real one"

// Summarize returns the summary of a trace, which it reads twice if there are chunk times. Of a run it takes only the
// measured phase, and pools the rounds as if each began when the one before ended. It refuses a run of several
// [traces.Trace.Trials].
func Summarize(trace *traces.Trace, options SummaryOptions) (*Summary, error) {
	return summarize(trace, options, rowObserver[struct{}]{
		digest:  func(*traces.Row) struct{} { return struct{}{} },
		observe: func(*traces.Row, link.Links, struct{}) {},
	})
}

// rowObserver sees the rows of a trace while it is summarized.
type rowObserver[T any] struct {
	// digest sees each row with its chunk times. It is called from several goroutines at once.
	digest func(*traces.Row) T
	// observe sees each measured row in arrival order, without its chunk times but with their digest.
	observe func(*traces.Row, link.Links, T)
}

// summarize is [Summarize] with an observer.
func summarize[T any](trace *traces.Trace, options SummaryOptions, observer rowObserver[T]) (*Summary, error) {
	gaps := newDistributionSearch()
	tally, err := tallyRows(trace, options.perRequest(), gaps, observer)
	if err != nil {
		return nil, err
	}
	s := &Summary{
		Simulated: tally.Simulated,
		Predicted: tally.Predicted,
		Replay:    describeReplay(trace),
		Workload:  describeWorkload(tally),
		Span:      known(tally.Times.Span()),
		Duration:  known(tally.Times.Duration()),
	}
	s.Fleet = describeFleet(trace, s.Replay, tally.Replicas)
	s.setRequests(tally)
	s.setSessions(&tally.Sessions)
	s.setTokens(&tally.Tokens)
	s.setLatencies(&tally.Latencies)
	s.setRates(tally)
	s.setWarnings(trace, tally)
	if err := summary.FinishGaps(trace, gaps); err != nil {
		return nil, err
	}
	s.ChunkGap = describeDistribution(gaps)
	return s, nil
}

// tallyRows adds up a trace's rows, and makes the first pass of the search among their gaps.
func tallyRows[T any](
	trace *traces.Trace, slo traces.SLO, gaps *percentile.Search, observer rowObserver[T],
) (*summary.Tally, error) {
	tally := &summary.Tally{SLO: slo}
	tally.Times.Stated = trials.StatedDuration(trace)
	scan := traces.Scan[T]{NewDigest: func() func(*traces.Row) T {
		countGaps := summary.NewGapCounter(gaps)
		return func(row *traces.Row) T {
			countGaps(row)
			return observer.digest(row)
		}
	}}
	for scanned, err := range scan.Rows(trace) {
		if err != nil {
			return nil, err
		}
		if !summary.IsMeasured(scanned.Row) {
			tally.AddUnmeasured(scanned.Row)
			continue
		}
		links, err := tally.Add(scanned.Row)
		if err != nil {
			return nil, err
		}
		observer.observe(scanned.Row, links, scanned.Digest)
	}
	return tally, nil
}

func (s *Summary) setRequests(tally *summary.Tally) {
	s.Requests = tally.Requests
	s.Unmeasured = tally.Unmeasured
	s.SyntheticRequests = tally.Synthetic
	s.OutcomesRecorded = tally.Outcomes.Recorded
	s.Failed = tally.Outcomes.Failed
	s.RateLimited = tally.Outcomes.RateLimited
	s.Cancelled = tally.Outcomes.Cancelled
	s.Failures = []Failure{}
	for _, alike := range tally.Outcomes.Failures() {
		s.Failures = append(s.Failures, Failure{
			Kind:    alike.First.ErrorKind,
			Status:  alike.First.Status,
			Count:   alike.Count,
			Example: alike.First.Error,
		})
	}
}

func (s *Summary) setSessions(sessions *summary.Sessions) {
	turns := sample(sessions.Turns())
	if len(turns) == 0 {
		return
	}
	s.Sessions = new(int64(len(turns)))
	s.SubAgents = new(sessions.SubAgents())
	s.Turns = turns.distribution()
}

func (s *Summary) setTokens(tokens *summary.Tokens) {
	s.InputTokens = known(tokens.Input)
	s.OutputTokens = known(tokens.Output)
	s.CachedTokens = known(tokens.Cached)
	s.ReasoningTokens = known(tokens.Reasoning)
	s.IdealReuseTokens = known(tokens.IdealReuse)
	s.IdealReuseEstimated = tokens.IdealReuseEstimated
	s.SaltTokens = tokens.Salt
	s.EstimatedRequests = tokens.EstimatedRequests
}

func (s *Summary) setLatencies(latencies *summary.Latencies) {
	s.TTFT = sample(latencies.TTFT).distribution()
	s.TTFO = sample(latencies.TTFO).distribution()
	s.TPOT = sample(latencies.TPOT).distribution()
	s.EndToEnd = sample(latencies.EndToEnd).distribution()
	s.PrefillSpeed = sample(latencies.PrefillSpeed).distribution()
	s.UncachedPrefillSpeed = sample(latencies.UncachedPrefillSpeed).distribution()
	s.Lateness = sample(latencies.Lateness).distribution()
	s.ThinkTime = sample(latencies.ThinkTime).distribution()
}

func (s *Summary) setRates(tally *summary.Tally) {
	if tally.Tokens.Output.Valid {
		s.OutputTokensPerSecond = known(tally.Times.PerSecond(tally.Tokens.SuccessfulOutput))
	}
	if tally.SLO != (traces.SLO{}) {
		s.Goodput = &Goodput{
			Requests:  tally.WithinSLO,
			PerSecond: known(tally.Times.PerSecond(tally.WithinSLO)),
			Share:     known(tally.ShareWithinSLO()),
		}
	}
}

// setWarnings must come after describeReplay, which may add a warning to the trace.
func (s *Summary) setWarnings(trace *traces.Trace, tally *summary.Tally) {
	s.Warnings = append([]string{}, trace.Warnings()...)
	if s.Predicted {
		s.Warnings = append(s.Warnings, predictedTimes)
	}
	if s.Simulated {
		s.Warnings = append(s.Warnings, simulatedReplies)
	}
	if s.Requests == 0 && s.Replay == nil {
		s.Warnings = append(s.Warnings, "the trace has no requests")
	}
	s.Warnings = append(s.Warnings, tally.Caveats()...)
	for _, warning := range []string{tally.Fidelity.Warning(), s.partialMetricsWarning()} {
		if warning != "" {
			s.Warnings = append(s.Warnings, warning)
		}
	}
}
