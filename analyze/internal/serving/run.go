// Package serving finds what requests waited for from a run and the engine's metrics, without a GPU profile.
//
// [Read] takes the requests from a trace, [Run.Estimate] divides their latencies, and [Run.Observe] says what
// the run as a whole shows. [Find] says what to change, by rules that each have a file named after their finding.
package serving

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/traces"
)

// bytesPerToken turns the length of a prompt that was hashed in tokens into about that of its text.
const bytesPerToken = 4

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
	// keptText is set if any request may have its body.
	keptText bool
	// countedBytes and countedTokens sum the prompts that have both a size and the engine's count.
	countedBytes, countedTokens int64
	// usualGap is the median gap between chunks while no prompt was prefilled, or 0. [Run.Estimate] sets it.
	usualGap int64
	// occupancy is set by [Run.Estimate].
	occupancy *occupancy
}

// Request is one request that was sent. Its times are nanoseconds.
type Request struct {
	ID    string
	Model string
	// Key is the same for the same request in two replays of one trace.
	Key compare.Key
	// Sent and End count from the Unix epoch.
	Sent, End int64
	// Chunks holds the arrival of each chunk, from Sent. A request without any only keeps others waiting.
	Chunks []time.Duration
	// onlyEnds is set if its source has no chunk times, so that Chunks has only the first token and the last.
	onlyEnds  bool
	Succeeded bool
	// Profiled is set if the request is of a replay's profiled round.
	Profiled bool
	// Lateness is valid if a replay sent the request.
	Lateness traces.Optional[time.Duration]

	// Input counts the prompt's tokens, and Computed those that were not cached. Both are 0 if they are not known.
	Input, Computed int64
	// InputEstimated is set if the engine did not count the prompt's tokens.
	InputEstimated bool
	// Cached is what the engine's cache held of the prompt, and Reusable is what an unbounded cache would have.
	Cached, Reusable traces.Optional[int64]
	// Output counts the reply's tokens, or its chunks if the engine gave no count.
	Output int64
	// HasTPOT is set if the chunks show the time of each of those tokens.
	HasTPOT bool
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
	// usesMessagesAPI is set if it was sent in Anthropic's dialect.
	usesMessagesAPI bool
	// aborted is set if the engine took it on, and then gave it up.
	aborted bool
	// maxOutput is the longest reply that it asked for, or 0 if it set no limit.
	maxOutput int64
}

// Stalls sums the pauses of a stream during other requests' prefills.
type Stalls struct{ Total, Longest int64 }

// TTFT returns the time to the first chunk, which the request must have.
func (r *Request) TTFT() int64 { return int64(r.Chunks[0]) }

// DecodeTime returns the time from the first chunk, which the request must have, to the last.
func (r *Request) DecodeTime() int64 { return int64(r.Chunks[len(r.Chunks)-1] - r.Chunks[0]) }

// Read returns the requests of a trace that keep accepts.
func Read(trace *traces.Trace, keep func(*traces.Row) bool) (*Run, error) {
	run := &Run{Trace: trace, Span: timeline.Interval{Start: math.MaxInt64, End: math.MinInt64}}
	var cache reuseTracker
	var turns turnTracker
	model := ""
	hasTimes := true
	for row, err := range trace.Rows() {
		if err != nil {
			return nil, err
		}
		// Rows that are not kept fill the cache too.
		reusable, reuse := cache.add(&row)
		lineage := turns.add(&row, max(reusable.Value, row.Reply.Usage.Cached.Value))
		hasTimes = row.Time.Clock != traces.NoClock
		if row.Time.Clock == traces.UTCClock {
			run.Span = run.Span.Hull(flightOf(&row))
		}
		if keep(&row) {
			r := newRequest(&row, reusable)
			r.reuse = reuse
			r.lineage = lineage
			run.add(r, &row)
			if row.Succeeded() && len(r.Chunks) > 1 {
				model = cmp.Or(model, row.Request.Model)
				run.SeveralModels = run.SeveralModels || model != cmp.Or(row.Request.Model, model)
			}
		}
	}
	if !hasTimes {
		run.layOut(trials.Settings(trace).Load, trials.StatedDuration(trace))
	}
	run.forgetFalseZeros(cmp.Or(engine.Named(lastEngine(trace).Name), run.Witness.Kind()))
	return run, nil
}

func (run *Run) add(r *Request, row *traces.Row) {
	run.Requests = append(run.Requests, r)
	run.Simulated = run.Simulated || row.Simulated
	run.Predicted = run.Predicted || row.Predicted
	run.Witness.Add(row)
	run.prompts.Add(row)
	run.keptText = run.keptText || row.Request.Omitted == "" && row.Order.SystemHash.Valid
	if r.Succeeded && !r.InputEstimated && r.Input > 0 && r.promptBytes > 0 {
		run.countedBytes += r.promptBytes
		run.countedTokens += r.Input
	}
}

// forgetFalseZeros takes the cached tokens for unknown, if the engine reports none whatever it had.
func (run *Run) forgetFalseZeros(kind *engine.Kind) {
	if !kind.ReportsZeroCached {
		return
	}
	for _, r := range run.Requests {
		if r.Cached == traces.Some[int64](0) {
			r.Cached = traces.Optional[int64]{}
		}
	}
}

// lastEngine returns the engine of a trace's last writer that knows its kind.
func lastEngine(trace *traces.Trace) traces.Engine {
	for _, manifest := range slices.Backward(trace.Manifests()) {
		if manifest.Engine.Name != "" {
			return manifest.Engine
		}
	}
	return traces.Engine{}
}

// flightOf returns the time from a row's sending to its end or its last chunk.
func flightOf(row *traces.Row) timeline.Interval {
	took := row.Time.End.Value
	if chunks := row.Time.Chunks; len(chunks) > 0 {
		took = max(took, chunks[len(chunks)-1])
	}
	return timeline.Interval{Start: row.Time.Sent, End: row.Time.Sent + int64(took)}
}

func newRequest(row *traces.Row, reusable traces.Optional[int64]) *Request {
	usage := &row.Reply.Usage
	r := &Request{
		ID:              row.ID,
		Model:           row.Request.Model,
		Key:             compare.KeyOf(row),
		Sent:            row.Time.Sent,
		End:             flightOf(row).End,
		Chunks:          row.Time.Chunks,
		Succeeded:       row.Succeeded(),
		Profiled:        row.Trial.Phase == traces.PhaseProfiled,
		Lateness:        row.Lateness(),
		Input:           usage.Input.Value,
		InputEstimated:  usage.InputEstimated,
		Cached:          usage.Cached,
		Reusable:        reusable,
		Output:          cmp.Or(usage.Output.Value, int64(len(row.Time.Chunks))),
		HasTPOT:         row.TPOT().Valid,
		usesMessagesAPI: row.Request.Dialect == traces.AnthropicMessages,
		ReportedPrefill: int64(row.Reply.Engine.Prefill.Value),
	}
	r.aborted = row.Reply.ErrorKind == traces.ErrorEngine || row.Reply.Status == http.StatusInternalServerError
	r.maxOutput = row.Request.MaxTokens.Value
	r.promptBytes = row.Request.Prefix.Length
	if row.Request.Prefix.Unit == traces.Tokens {
		r.promptBytes *= bytesPerToken
	}
	if len(r.Chunks) == 0 && row.Time.FirstToken.Valid {
		first := row.Time.FirstToken.Value
		r.Chunks = []time.Duration{first, max(first, cmp.Or(row.Time.LastToken, row.Time.End).Value)}
		r.onlyEnds = true
	}
	if row.Time.SlowClient {
		r.Chunks = nil // Their gaps would look like the engine's stalls.
	}
	if usage.Input.Valid {
		// An engine that does not report its hits is taken to have had all that it could.
		r.Computed = max(1, r.Input-cmp.Or(usage.Cached, reusable).Value)
	}
	return r
}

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
	var streamed []*Request
	for _, r := range run.Requests {
		if r.Succeeded && len(r.Chunks) > 0 {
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
