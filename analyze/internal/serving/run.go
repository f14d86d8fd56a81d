// Package serving finds what requests waited for from a run and the engine's metrics, without a GPU profile.
//
// [Read] takes the requests from a trace, [Run.Estimate] divides their latencies, and [Run.Observe] says what
// the run as a whole shows. [Find] says what to change, by rules that each have a file named after their finding.
package serving

import (
	"time"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/traces"
)

// Run is the requests of a run or capture that a diagnosis is about.
type Run struct {
	Trace *traces.Trace
	// Requests is in the order of arrival.
	Requests []*Request
	// Span runs from the trace's first dated request to the end of its last, whether or not they were kept.
	// It ends before it starts if no request has a date.
	Span timeline.Interval
	// Simulated is set if the simulated engine answered any of the requests.
	Simulated bool
	// Predicted is set if a model of an engine gave the times.
	Predicted bool
	// SeveralModels is set if the streamed requests named more than one model.
	SeveralModels bool
	// Caveat, unless empty, says what follows from requests that have no send times.
	Caveat string
	// Witness has seen the replies of the requests.
	Witness engine.Witness

	// prompts shows which prompts the engine cut.
	prompts truncation.Survey
	// lacksTimes is set if the rows have no send times.
	lacksTimes bool
	// keptText is set if any request may have its body.
	keptText bool
	// countedBytes and countedTokens sum the prompts that have both a size and the engine's count.
	countedBytes, countedTokens int64
	// usualGap is the median gap between chunks while no prompt was prefilled, or 0. [Run.Estimate] sets it.
	usualGap int64
	// occupancy is set by [Run.Estimate].
	occupancy *occupancy
	chunks    chunkStore
}

// Request is one request that was sent. Its times are nanoseconds.
type Request struct {
	ID    string
	Model string
	// Key is the same for the same request in two replays of one trace.
	Key compare.Key
	// Sent and End count from the Unix epoch.
	Sent, End int64
	chunks    storedChunks
	// Lateness is valid if a replay sent the request.
	Lateness traces.Optional[time.Duration]

	// Input counts the prompt's tokens, and Computed those that were not cached. Both are 0 if they are not known.
	Input, Computed int64
	// Cached is what the engine's cache held of the prompt, and Reusable is what an unbounded cache would have.
	Cached, Reusable traces.Optional[int64]
	// Output counts the reply's tokens, or its chunks if the engine gave no count.
	Output int64
	// ReportedPrefill is the engine's own time for the prefill, or 0.
	ReportedPrefill int64

	// Queued and Prefill are parts of the TTFT, whose rest is transport. [Run.Estimate] or a profile sets them.
	Queued, Prefill int64
	// Stalls is set by [Run.Estimate].
	Stalls Stalls
	// UnexplainedWait and UnexplainedPauses are the parts of the TTFT and of the decode time for which the run shows
	// no cause. [Run.Estimate] sets them.
	UnexplainedWait, UnexplainedPauses int64

	lineage
	reuse reuse
	// promptBytes is the size of its text, or 0 if that is not known.
	promptBytes int64
	// maxOutput is the longest reply that it asked for, or 0 if it set no limit.
	maxOutput int64

	// The flags stand together, where they take the least memory.
	Succeeded bool
	// Profiled is set if the request is of a replay's profiled round.
	Profiled bool
	// InputEstimated is set if the engine did not count the prompt's tokens.
	InputEstimated bool
	// HasTPOT is set if the chunks show the time of each token of Output.
	HasTPOT bool
	// onlyEnds is set if its source has no chunk times, so that its chunks are only the first token and the last.
	onlyEnds bool
	// usesMessagesAPI is set if it was sent in Anthropic's dialect.
	usesMessagesAPI bool
	// aborted is set if the engine took it on, and then gave it up.
	aborted bool
}

// Stalls sums the pauses of a stream during other requests' prefills.
type Stalls struct{ Total, Longest int64 }

// TTFT returns the time to the first chunk, which the request must have.
func (r *Request) TTFT() int64 { return int64(r.chunks.first) }

// DecodeTime returns the time from the first chunk, which the request must have, to the last.
func (r *Request) DecodeTime() int64 { return int64(r.chunks.last - r.chunks.first) }

// mayCompute returns the tokens of the whole prompt, unless the engine said what it had cached.
func (r *Request) mayCompute() int64 {
	if r.Cached.Valid {
		return r.Computed
	}
	return r.Input
}

// ownPrefill returns the time in which the request's prompt was prefilled. It must have a chunk.
func (r *Request) ownPrefill() timeline.Interval {
	firstToken := r.Sent + r.TTFT()
	return timeline.Interval{Start: firstToken - r.Prefill, End: firstToken}
}

// Streamed returns the requests that were streamed to their end, which are those that can be explained.
func (run *Run) Streamed() []*Request {
	streamed := make([]*Request, 0, len(run.Requests))
	for _, r := range run.Requests {
		if r.Succeeded && r.HasChunks() {
			streamed = append(streamed, r)
		}
	}
	return streamed
}

// QueuedShare returns the share of all the time to first tokens that was spent waiting for other requests.
func (run *Run) QueuedShare() float64 {
	return run.shareOfTTFT(run.queuedTime())
}

func (run *Run) queuedTime() int64 {
	var queued int64
	for _, r := range run.Streamed() {
		queued += r.Queued
	}
	return queued
}

// shareOfTTFT divides a time by all the time to first tokens.
func (run *Run) shareOfTTFT(ns int64) float64 {
	var total int64
	for _, r := range run.Streamed() {
		total += r.TTFT()
	}
	return float64(ns) / float64(max(1, total))
}
