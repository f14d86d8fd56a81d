package serving

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// bytesPerToken turns the length of a prompt that was hashed in tokens into about that of its text.
const bytesPerToken = 4

// Read returns the requests of a trace that keep accepts. The caller must close the run.
func Read(trace *traces.Trace, keep func(*traces.Row) bool) (*Run, error) {
	var turns turnTracker
	return read(trace, keep, turns.add)
}

// ReadWithoutTurns is [Read] in less memory. It does not find which requests continue others, so its run is not for
// [Find].
func ReadWithoutTurns(trace *traces.Trace, keep func(*traces.Row) bool) (*Run, error) {
	return read(trace, keep, func(*traces.Row, int64) lineage { return lineage{} })
}

// read goes through the trace twice, so that what it remembers of prompts is freed before the requests take their
// memory. follow is like [turnTracker.add].
func read(trace *traces.Trace, keep func(*traces.Row) bool, follow func(*traces.Row, int64) lineage) (*Run, error) {
	run := &Run{Trace: trace, Span: timeline.Interval{Start: math.MaxInt64, End: math.MinInt64}}
	kept, err := run.survey(keep, follow)
	if err != nil {
		return nil, err
	}
	if err := run.addRequests(kept); err != nil {
		return nil, errors.Join(err, run.Close())
	}
	if run.chunks.failure() != nil {
		return nil, run.Close()
	}
	if run.lacksTimes {
		run.layOut(trials.Settings(trace).Load, trials.StatedDuration(trace))
	}
	run.forgetFalseZeros(cmp.Or(engine.Named(lastEngine(trace).Name), run.Witness.Kind()))
	return run, nil
}

// keptRow is what a row that is kept has in common with the rows before it.
type keptRow struct {
	// place counts all the rows before it.
	place    int
	reusable traces.Optional[int64]
	reuse    reuse
	lineage  lineage
}

// survey follows the prompts through all the rows, and notes what those that are kept show of the run.
func (run *Run) survey(keep func(*traces.Row) bool, follow func(*traces.Row, int64) lineage) ([]keptRow, error) {
	var kept []keptRow
	var cache reuseTracker
	var scan traces.Scan[struct{}]
	place := 0
	for scanned, err := range scan.Rows(run.Trace) {
		if err != nil {
			return nil, err
		}
		row := scanned.Row
		// Rows that are not kept fill the cache too.
		found := keptRow{place: place}
		found.reusable, found.reuse = cache.add(row)
		found.lineage = follow(row, max(found.reusable.Value, row.Reply.Usage.Cached.Value))
		place++
		run.lacksTimes = row.Time.Clock == traces.NoClock
		if row.Time.Clock == traces.UTCClock {
			run.Span = run.Span.Hull(flightOf(row))
		}
		if keep(row) {
			kept = append(kept, found)
			run.note(row)
		}
	}
	return kept, nil
}

func (run *Run) note(row *traces.Row) {
	run.Simulated = run.Simulated || row.Simulated
	run.Predicted = run.Predicted || row.Predicted
	run.Witness.Add(row)
	run.prompts.Add(row)
	run.keptText = run.keptText || row.Request.Omitted == "" && row.Order.SystemHash.Valid
}

// addRequests reads the rows that are kept again, as requests.
func (run *Run) addRequests(kept []keptRow) error {
	if len(kept) == 0 {
		return nil
	}
	scan := traces.Scan[storedChunks]{WithoutLists: true}
	scan.NewDigest = func() func(*traces.Row) storedChunks { return run.storeChunks }
	model := ""
	place := -1
	for scanned, err := range scan.Rows(run.Trace) {
		if err != nil {
			return err
		}
		place++
		if place < kept[0].place {
			continue
		}
		r := newRequest(scanned.Row, scanned.Digest, kept[0].reusable)
		r.reuse = kept[0].reuse
		r.lineage = kept[0].lineage
		run.add(r)
		if r.Succeeded && r.chunks.count > 1 {
			model = cmp.Or(model, r.Model)
			run.SeveralModels = run.SeveralModels || model != cmp.Or(r.Model, model)
		}
		kept = kept[1:]
		if len(kept) == 0 {
			break
		}
	}
	return nil
}

// Close frees the times of the chunks. An error means that some were lost, and so all that rests on the run is wrong.
func (run *Run) Close() error { return run.chunks.close() }

// storeChunks stores those times of a row's chunks that are the engine's.
func (run *Run) storeChunks(row *traces.Row) storedChunks {
	timing := &row.Time
	switch {
	case timing.SlowClient:
		return storedChunks{} // Their gaps would look like the engine's stalls.
	case hasOnlyEnds(timing):
		first := timing.FirstToken.Value
		return run.chunks.add([]time.Duration{first, max(first, cmp.Or(timing.LastToken, timing.End).Value)})
	default:
		return run.chunks.add(timing.Chunks)
	}
}

// hasOnlyEnds reports whether a row has a first token, but no chunk times.
func hasOnlyEnds(timing *traces.Timing) bool {
	return timing.Stream().Chunks == 0 && timing.FirstToken.Valid
}

func (run *Run) add(r *Request) {
	run.Requests = append(run.Requests, r)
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
	if stream := row.Time.Stream(); stream.Chunks > 0 {
		took = max(took, stream.Last)
	}
	return timeline.Interval{Start: row.Time.Sent, End: row.Time.Sent + int64(took)}
}

func newRequest(row *traces.Row, chunks storedChunks, reusable traces.Optional[int64]) *Request {
	usage := &row.Reply.Usage
	r := &Request{
		ID:              row.ID,
		Model:           row.Request.Model,
		Key:             compare.KeyOf(row),
		Sent:            row.Time.Sent,
		End:             flightOf(row).End,
		chunks:          chunks,
		onlyEnds:        hasOnlyEnds(&row.Time),
		Succeeded:       row.Succeeded(),
		Profiled:        row.Trial.Phase == traces.PhaseProfiled,
		Lateness:        row.Lateness(),
		Input:           usage.Input.Value,
		InputEstimated:  usage.InputEstimated,
		Cached:          usage.Cached,
		Reusable:        reusable,
		Output:          cmp.Or(usage.Output.Value, int64(row.Time.Stream().Chunks)),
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
	if usage.Input.Valid {
		// An engine that does not report its hits is taken to have had all that it could.
		r.Computed = max(1, r.Input-cmp.Or(usage.Cached, reusable).Value)
	}
	return r
}
