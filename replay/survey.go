package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/replay/internal/translate"
	"github.com/reprise/reprise/traces"
)

// A survey reads only the start of a trace, so that the replay of a large one begins at once.
const (
	// surveyedRows is the number of rows whose lengths it reads.
	surveyedRows = 100_000
	// surveyedPrompts is the number of rows whose prompts it reads.
	surveyedPrompts = 32
	// surveyedBytes is the size of the bodies whose settings it reads.
	surveyedBytes = 32 << 20
)

// surveyAll checks a plan, and surveys the trace of each of its workloads.
func surveyAll(ctx context.Context, plan *Plan) ([]*workload, error) {
	if err := plan.Check(); err != nil {
		return nil, err
	}
	var workloads []*workload
	for _, given := range plan.Workloads {
		if given.Trace == nil {
			return nil, fmt.Errorf("workload %q has no trace", given.Name)
		}
		given.Options = given.withDefaults()
		w := &workload{Workload: given}
		if err := w.survey(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", w.Name, err)
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

// survey finds out what the trace asks of a target. It fails if the trace cannot be sent with the workload's options.
func (w *workload) survey(ctx context.Context) error {
	if err := w.checkOneLoad(); err != nil {
		return err
	}
	w.needs = target.Needs{Policy: w.policy(0), Timeout: w.Timeout, NoProbes: w.NoPreflight}
	if err := w.surveyCuts(); err != nil {
		return err
	}
	if err := w.surveyLengths(); err != nil {
		return err
	}
	if err := w.surveyBodies(); err != nil {
		return err
	}
	if w.Verbatim && len(w.needs.MadeUp) > 0 {
		return errors.New(
			"it has rows without a body, which --verbatim cannot send; leave that out to have their text made up")
	}
	if len(w.needs.Recorded) == 0 && len(w.needs.MadeUp) == 0 {
		return errors.New("no row of the trace has a body, hashes or an input length to build a request from")
	}
	return w.takeCensus(ctx)
}

// checkOneLoad fails if the trace is empty, or is several loads of a benchmark.
func (w *workload) checkOneLoad() error {
	rows, _ := w.Trace.Extent()
	if rows == 0 {
		return errors.New("the trace has no requests to replay")
	}
	if loads := w.Trace.Trials(); len(loads) > 1 && trials.Settings(loads[0]).Tool != "" {
		return errors.New("it is a benchmark of several loads, which would all be sent at once; " +
			"take one out with `reprise convert --load`")
	}
	return nil
}

// takeCensus learns what the sessions share, if any may be cloned or repeated.
func (w *workload) takeCensus(ctx context.Context) error {
	if !w.clones() && !w.searches() {
		return nil
	}
	var err error
	w.census, err = schedule.TakeCensus(untilDone(ctx, w.Trace.Rows()))
	return err
}

// surveyCuts learns which prompts the recorded engine cut, since their counts are not those of what will be sent.
func (w *workload) surveyCuts() error {
	var prompts truncation.Survey
	rows := 0
	for row, err := range w.Trace.RowsWithoutLists() {
		if err != nil {
			return err
		}
		prompts.Add(&row)
		rows++
		if rows == surveyedRows {
			break
		}
	}
	var recordedOn traces.Engine
	for _, manifest := range w.Trace.Manifests() {
		recordedOn = manifest.Engine
	}
	w.cut = prompts.Judge(recordedOn)
	return nil
}

// surveyLengths learns what the rows tell without their text: their sizes, dialects and models.
func (w *workload) surveyLengths() error {
	// The fastest level gets furthest into the trace before a time limit.
	level := slices.MaxFunc(w.levels(), func(a, b schedule.Shape) int { return cmp.Compare(a.Speed, b.Speed) })
	level.Load = 1
	level.Repeats = 0
	rowsByModel := map[string]int{}
	onlyWarmup := true
	for turn, err := range schedule.Turns(w.Trace.RowsWithoutLists(), level, nil) {
		if err != nil {
			return err
		}
		w.addRow(&turn.Row)
		rowsByModel[turn.Request.Model]++
		if !turn.Warmup {
			onlyWarmup = false
		}
		if turn.Serial == surveyedRows {
			onlyWarmup = false // The rest of the trace may be measured.
			break
		}
	}
	if onlyWarmup && !w.clones() {
		return errors.New("--warmup takes up the whole trace, which leaves nothing to measure")
	}
	slices.Sort(w.sizes)
	w.needs.Model = mostCommon(rowsByModel)
	return nil
}

// mostCommon returns the name with the highest count. Of several, it returns the first in alphabetical order.
func mostCommon(counts map[string]int) string {
	names := slices.Sorted(maps.Keys(counts))
	return slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
}

// addRow notes a row that was read without its text.
func (w *workload) addRow(row *traces.Row) {
	if row.Request.Dialect != "" && row.Request.Omitted == "" {
		row.Request.Body = []byte{} // The row has a body, so its text will not be made up.
	}
	if row.Reply.ToolCalls.Value > 0 && !w.needs.MakesUp(row) {
		w.needs.Tools = true
	}
	w.addDialect(row)
	w.addSize(row)
}

// surveyBodies learns what only the text tells: the settings of the requests, and whether they offer tools or have
// token ids for prompts.
func (w *workload) surveyBodies() error {
	if len(w.needs.Recorded) == 0 {
		return nil
	}
	rows := 0
	bytes := 0
	var stored describe.StoredRows
	for row, err := range w.Trace.RowsWithText() {
		if err != nil {
			return err
		}
		w.addDialect(&row)
		if rows < surveyedPrompts {
			request := wire.ParseRequest(row.Request.Dialect, row.Request.Path, row.Request.Body)
			w.needs.Tools = w.needs.Tools || request.OffersTools
			w.needs.TokenIDs = w.needs.TokenIDs || request.HasTokenIDs()
		}
		if !w.needs.MakesUp(&row) {
			stored.Clean(&row) // A probe must not carry a key that the trace holds.
			translate.FromSocket(&row.Request)
			w.needs.Samples.Add(&row)
		}
		rows++
		bytes += len(row.Request.Body)
		if rows == surveyedRows || rows >= surveyedPrompts && bytes >= surveyedBytes {
			break
		}
	}
	return nil
}

// addDialect notes the dialect of a row, unless the row has nothing to send.
func (w *workload) addDialect(row *traces.Row) {
	dialect := row.Request.Dialect
	if !w.needs.MakesUp(row) {
		if !slices.Contains(w.needs.Recorded, dialect) {
			w.needs.Recorded = append(w.needs.Recorded, dialect)
		}
		return
	}
	if w.needs.InputTokens(row) != 0 && !slices.Contains(w.needs.MadeUp, dialect) {
		w.needs.MadeUp = append(w.needs.MadeUp, dialect)
	}
}

// addSize notes how much of an engine's context a row needs.
func (w *workload) addSize(row *traces.Row) {
	wasCut := w.cut.Mend(row)
	size := w.needs.InputTokens(row)
	w.longestInput = max(w.longestInput, size)
	if !w.needs.MakesUp(row) {
		if wire.Embeds(row.Request.Dialect) {
			return // The request may be a batch, whose inputs need only fit one by one.
		}
		usage := &row.Reply.Usage
		if !wasCut && (usage.InputEstimated || !usage.Input.Valid) {
			size = size * 3 / 4 // An estimate is no reason to refuse a trace, unless it is far too long.
		}
	}
	output, recorded := w.needs.OutputTokens(row)
	if recorded && w.needs.Pin {
		size += output
	}
	w.sizes = append(w.sizes, size)
}
