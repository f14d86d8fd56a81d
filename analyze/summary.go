// Package analyze turns files into answers: [Summarize] and [Compare] read
// traces, and [Profile] reads a GPU profile.
//
// Results are pure functions of the files, and encode as the JSON that the
// commands print. A nil field is something that the files do not tell. Where a
// figure could mislead, a warning says why.
package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"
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

// tally is a summary in the making.
type tally struct {
	Summary
	options SummaryOptions
	linker  link.Linker
	cache   link.Cache

	shape shape

	clock                  traces.Clock
	mixedClocks            bool
	firstSent, lastSent    int64
	lastEnd                traces.Optional[int64]
	successfulOutput, good int64

	ttft, ttfo, tpot, gaps, endToEnd, prefill, uncachedPrefill, lateness, think sample

	caveats caveats
}

func summarize(trace *traces.Trace, options SummaryOptions, observe func(*traces.Row, link.Links)) (*Summary, error) {
	t := &tally{options: options, shape: newShape()}
	var first traces.Trial
	var rounds roundJoiner
	for row, err := range trace.Rows() {
		if err != nil {
			return nil, err
		}
		trial := &row.Trial
		if !isMeasured(&row) {
			t.caveats.unmeasured++
			t.cache.Add(&row) // the measured requests may hit what it left
			continue
		}
		if t.Requests == 0 {
			first = *trial
		} else if trial.Workload != first.Workload || trial.Load != first.Load {
			return nil, fmt.Errorf("the trace mixes %s with %s, and pooling them would give figures true of neither; read the folders that replay wrote, which keep them apart",
				describeTrial(first), describeTrial(*trial))
		}
		rounds.place(&row)
		observe(&row, t.add(&row))
	}
	t.finish()
	t.Replay = describeReplay(trace)
	t.Warnings = append(append([]string{}, trace.Warnings()...), t.caveats.warnings(t)...)
	return new(t.Summary), nil
}

func isMeasured(row *traces.Row) bool {
	return row.Trial.Phase == "" || row.Trial.Phase == traces.PhaseMeasured
}

func describeTrial(trial traces.Trial) string {
	if trial.Workload == "" && trial.Load == "" {
		return "rows that were not replayed"
	}
	return fmt.Sprintf("a replay of %q at %s", trial.Workload, trial.Load)
}

func (t *tally) add(row *traces.Row) link.Links {
	t.addTimes(row)
	t.Requests++
	t.Simulated = t.Simulated || row.Simulated
	t.OutcomesRecorded = t.OutcomesRecorded || row.Reply.Outcome != ""
	t.addTokens(row)
	t.caveats.add(row)

	links := t.linker.Add(row)
	if round := row.Trial.Round.Value; round > 1 && links.Session != "" {
		links.Session += fmt.Sprint("\x00", round)
	}
	t.shape.add(row, links)
	t.think.addDuration(links.Think)
	switch row.Reply.Outcome {
	case traces.Failed:
		t.addFailure(&row.Reply)
	case traces.Cancelled:
		t.Cancelled++
	default:
		t.addSuccess(row)
	}
	return links
}

func (t *tally) addTimes(row *traces.Row) {
	if t.Requests == 0 {
		t.clock, t.firstSent = row.Time.Clock, row.Time.Sent
	}
	t.mixedClocks = t.mixedClocks || row.Time.Clock != t.clock
	t.lastSent = row.Time.Sent
	if end := row.Time.Sent + int64(row.Time.End.Value); row.Time.End.Valid && (!t.lastEnd.Valid || end > t.lastEnd.Value) {
		t.lastEnd = traces.Some(end)
	}
	t.lateness.addDuration(row.Lateness())
}

func (t *tally) addTokens(row *traces.Row) {
	usage := &row.Reply.Usage
	addCount(&t.InputTokens, usage.Input)
	addCount(&t.OutputTokens, usage.Output)
	addCount(&t.CachedTokens, usage.Cached)
	addCount(&t.ReasoningTokens, usage.Reasoning)
	if usage.InputEstimated || usage.OutputEstimated {
		t.EstimatedRequests++
	}
	reused := t.cache.Add(row)
	addCount(&t.IdealReuseTokens, reused)
	t.IdealReuseEstimated = t.IdealReuseEstimated || reused.Valid && row.Request.Prefix.Unit == traces.Bytes
}

func addCount(total **int64, n traces.Optional[int64]) {
	if !n.Valid {
		return
	}
	if *total == nil {
		*total = new(int64)
	}
	**total += n.Value
}

func (t *tally) addFailure(reply *traces.Reply) {
	t.Failed++
	i := slices.IndexFunc(t.Failures, func(f Failure) bool { return f.Kind == reply.ErrorKind && f.Status == reply.Status })
	if i < 0 {
		i, t.Failures = len(t.Failures), append(t.Failures, Failure{Kind: reply.ErrorKind, Status: reply.Status, Example: reply.Error})
	}
	t.Failures[i].Count++
}

func (t *tally) addSuccess(row *traces.Row) {
	t.successfulOutput += row.Reply.Usage.Output.Value
	if t.options.SLO.Met(row) {
		t.good++
	}
	t.ttft.addDuration(row.TTFT())
	t.ttfo.addDuration(row.TTFO())
	t.tpot.addDuration(row.TPOT())
	t.endToEnd.addDuration(row.EndToEnd())
	t.prefill.addRate(row.PrefillSpeed())
	t.uncachedPrefill.addRate(row.UncachedPrefillSpeed())
	if chunks := row.Time.Chunks; row.Reply.Choices <= 1 {
		for i := 1; i < len(chunks); i++ {
			t.gaps = append(t.gaps, int64(chunks[i]-chunks[i-1]))
		}
	}
}

func (s *sample) addDuration(d traces.Optional[time.Duration]) {
	if d.Valid {
		*s = append(*s, int64(d.Value))
	}
}

func (s *sample) addRate(rate traces.Optional[float64]) {
	if rate.Valid {
		*s = append(*s, int64(math.Round(rate.Value)))
	}
}

func (t *tally) finish() {
	if t.clock != traces.NoClock && !t.mixedClocks {
		t.Span = new(time.Duration(t.lastSent - t.firstSent))
		if t.lastEnd.Valid {
			t.Duration = new(time.Duration(t.lastEnd.Value - t.firstSent))
		}
	}
	t.shape.describe(&t.Summary, t.cache.Curve())
	t.TTFT, t.TTFO, t.TPOT = t.ttft.distribution(), t.ttfo.distribution(), t.tpot.distribution()
	t.ChunkGap, t.EndToEnd = t.gaps.distribution(), t.endToEnd.distribution()
	t.PrefillSpeed, t.UncachedPrefillSpeed = t.prefill.distribution(), t.uncachedPrefill.distribution()
	t.Lateness, t.ThinkTime = t.lateness.distribution(), t.think.distribution()

	t.SyntheticRequests = t.caveats.synthetic
	t.Failures = append([]Failure{}, t.Failures...)
	slices.SortStableFunc(t.Failures, func(a, b Failure) int { return cmp.Compare(b.Count, a.Count) })

	if t.OutputTokens != nil {
		t.OutputTokensPerSecond = t.perSecond(t.successfulOutput)
	}
	if t.options.SLO != (traces.SLO{}) {
		t.Goodput = &Goodput{Requests: t.good, PerSecond: t.perSecond(t.good)}
		if judged := t.Requests - t.Cancelled; judged > 0 {
			t.Goodput.Share = new(float64(t.good) / float64(judged))
		}
	}
}

func (t *tally) perSecond(n int64) *float64 {
	if t.Duration == nil || *t.Duration <= 0 {
		return nil
	}
	return new(float64(n) / t.Duration.Seconds())
}
