package replay

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/replay/internal/translate"
	"github.com/reprise/reprise/traces"
)

// loadTolerance is the share by which whole sessions may take a load away from the one that was asked for.
const loadTolerance = 0.1

// workload is a [Workload] with its defaults filled in, and with what a survey of its trace found.
type workload struct {
	Workload
	// needs is what the trace asks of a target.
	needs target.Needs
	// census knows which prefixes the sessions share. It is nil unless sessions may be cloned or repeated.
	census *schedule.Census
	// digest tells the trace from others. It is empty in a preview.
	digest string
	// sizes lists the tokens of each surveyed request with its reply, in ascending order.
	sizes []int64
	// longestInput is the tokens of the longest surveyed prompt.
	longestInput int64
	// cut says which prompts the recorded engine cut.
	cut truncation.Verdict
}

// turns reads the trace with its text, and yields its turns at a level.
func (w *workload) turns(ctx context.Context, level schedule.Shape) schedule.Stream {
	rows := func(yield func(traces.Row, error) bool) {
		var history translate.History
		var chains link.Chains
		var stored describe.StoredRows
		for row, err := range untilDone(ctx, w.Trace.RowsWithText()) {
			w.cut.Mend(&row)
			if w.Scale != 1 {
				row.Request.Body = nil // The text will be made up.
			}
			stored.Clean(&row)
			if !w.Verbatim {
				history.Expand(&row)
			}
			if row.Request.Body == nil {
				row.Request.Prefix = chains.Prefix(&row)
			}
			translate.FromSocket(&row.Request)
			if !yield(row, err) {
				return
			}
		}
	}
	return schedule.Turns(rows, level, w.census)
}

// turnsWithoutText is [workload.turns] for a prediction, which needs only the lengths and the hashes.
func (w *workload) turnsWithoutText(ctx context.Context, level schedule.Shape) schedule.Stream {
	rows := func(yield func(traces.Row, error) bool) {
		var chains link.Chains
		for row, err := range untilDone(ctx, w.Trace.Rows()) {
			w.cut.Mend(&row)
			row.Request.Prefix = chains.Prefix(&row)
			row.Time.Chunks = nil
			if !yield(row, err) {
				return
			}
		}
	}
	return schedule.Turns(rows, level, w.census)
}

// untilDone yields the rows up to the first error, which is the context's if that ends first.
func untilDone(ctx context.Context, rows schedule.Rows) schedule.Rows {
	return func(yield func(traces.Row, error) bool) {
		for row, err := range rows {
			err = cmp.Or(err, ctx.Err())
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// achieved returns the load that a trial had, given its number of requests and the concurrency that it reached. It
// returns 0 if that was the load of its level.
func (w *workload) achieved(level schedule.Shape, requests int64, concurrency int) float64 {
	if concurrency < level.Concurrency {
		return float64(concurrency)
	}
	if level.Load == 1 {
		return 0
	}
	recordedLevel := level
	recordedLevel.Load = 1
	recordedRequests := 0
	// The trial has just read these rows, so it has met any error in them.
	for range schedule.Turns(w.Trace.RowsWithoutLists(), recordedLevel, w.census) {
		recordedRequests++
	}
	load := float64(requests) / float64(recordedRequests)
	if math.Abs(load/level.Load-1) > loadTolerance {
		return load
	}
	return 0
}

// extent returns the number of requests in a trial, and the time over which they leave. Either is zero if only reading
// the trace would tell.
func (w *workload) extent(level schedule.Shape) (requests int64, span time.Duration) {
	requests, span = w.Trace.Extent()
	requests *= int64(max(1, level.Repeats))
	span *= time.Duration(max(1, level.Repeats))
	if level.Load != 1 || level.Duration > 0 || w.Prime {
		requests = 0
	}
	if level.Concurrency > 0 || level.Causal || level.MaxIdle > 0 {
		return requests, 0
	}
	span = level.Scaled(span)
	if level.Duration > 0 {
		span = min(span, level.Warmup+level.Limit())
	}
	return requests, span
}

// describeOverflow says how the trace exceeds an engine's context. It returns "" if the trace fits, or if the context
// is not known.
func (w *workload) describeOverflow(preflight *target.Preflight) string {
	fitting, _ := slices.BinarySearch(w.sizes, preflight.ContextTokens+1)
	if preflight.ContextTokens == 0 || fitting == len(w.sizes) {
		return ""
	}
	text := fmt.Sprintf("%d of %d requests exceed its context of %d tokens (the longest has %d, with its reply)",
		len(w.sizes)-fitting, len(w.sizes), preflight.ContextTokens, slices.Max(w.sizes))
	if w.cut.Cut > 0 {
		text += fmt.Sprintf(", going by the text of the %d prompts that the recorded engine cut", w.cut.Cut)
	}
	if preflight.Kind.Truncates {
		text += ", and it would cut them without an error"
	}
	return text
}

// checkContext fails if the trace exceeds an engine's context, and says what would make it fit.
func (w *workload) checkContext(preflight *target.Preflight) error {
	overflow := w.describeOverflow(preflight)
	if overflow == "" || w.IgnoreContext {
		return nil
	}
	remedy := "lengthen the context"
	if setting := preflight.Kind.Settings.LongerContext; setting != "" {
		remedy = "raise its " + setting
	}
	return fmt.Errorf(
		"%s; %s, or give --scale %.2g to fit the trace with made-up text, or --ignore-context to send them anyway",
		overflow, remedy, w.scaleToFit(preflight.ContextTokens))
}

// scaleToFit returns the scale at which the longest request takes 99% of a context, rounded down to two digits.
func (w *workload) scaleToFit(contextTokens int64) float64 {
	scale := 0.99 * w.Scale * float64(contextTokens) / float64(slices.Max(w.sizes))
	secondDigit := math.Pow(10, math.Floor(math.Log10(scale))-1)
	return math.Floor(scale/secondDigit) * secondDigit
}
