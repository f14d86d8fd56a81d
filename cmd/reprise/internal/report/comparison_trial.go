package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// These are the ids of the two groups of measures in a trial's table.
var (
	latencyMeasures = []string{
		"ttft.p50", "ttft.p90", "ttft.p99",
		"ttfo.p50", "ttfo.p99",
		"tpot.p50", "tpot.p90", "tpot.p99",
		"chunk_gap.p50", "chunk_gap.p99",
		"e2e.p50", "e2e.p90", "e2e.p99",
		"session_time.p50", "session_time.p90",
	}
	speedMeasures = []string{
		"prefill_speed.p50", "user_speed.p50", "throughput", "goodput", "within_slo", "cost", "cache_hits",
	}
)

// addTrial adds all the figures of one trial, with its runs side by side.
func (v *comparisonView) addTrial(runs []analyze.RunSummary, withCharts bool) error {
	var charted []chartedRun
	if withCharts {
		var err error
		charted, err = v.readCompleteRuns(runs)
		if err != nil {
			return err
		}
	}
	v.page.Heading("Latency and speed")
	if len(charted) > 0 {
		v.page.Charts(append(distributionCharts(charted), v.ratioChart(runs))...)
	}
	table := v.newSideBySide(runs)
	table.addWork()
	table.addMeasures(v.By)
	v.page.Table(table.Table)
	v.page.Paragraph("Ratios and changes are from " + baselineOf(runs).Name +
		", with 95% intervals. Prefill speed is input tokens over TTFT, so it includes queueing.")
	v.addFleets(runs)
	v.addRounds(runs)
	v.addSoundness(runs)
	v.addSubsets(runs)
	if len(charted) > 0 {
		v.page.Heading("Over time, and request by request")
		v.page.Charts(append(overTimeCharts(charted), pairedCharts(charted)...)...)
	}
	return nil
}

func (v *comparisonView) readCompleteRuns(runs []analyze.RunSummary) ([]chartedRun, error) {
	var charted []chartedRun
	for i := range runs {
		r := &runs[i]
		if statusOf(r) != traces.Complete {
			continue
		}
		run := chartedRun{name: human.Printable(r.Name), colour: v.engine(r.Name).Colour(), trace: r.Trace}
		if err := run.readRequests(); err != nil {
			return nil, err
		}
		charted = append(charted, run)
	}
	return charted, nil
}

// sideBySide is a table with two cells for each run: a value, and how it stands against the baseline's.
type sideBySide struct {
	*page.Table
	runs []analyze.RunSummary
}

func (v *comparisonView) newSideBySide(runs []analyze.RunSummary) sideBySide {
	// The title already says "simulated", so a column repeats that only to tell it from a real one.
	anyReal := slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return !r.Simulated && r.Requests > 0 })
	table := page.NewTable(page.Left(""))
	for i := range runs {
		r := &runs[i]
		column := v.engineColumn(r.Name)
		switch {
		case statusOf(r) != traces.Complete:
			column = page.Right(r.Name + " [" + string(statusOf(r)) + "]")
		case r.Predicted:
			column = page.Right(r.Name + " [predicted]")
		case r.Simulated && anyReal:
			column = page.Right(r.Name + " [simulated]")
		}
		table.AddColumns(column, page.Remarks())
	}
	return sideBySide{Table: table, runs: runs}
}

// addValues adds a row of values that are not judged.
func (t sideBySide) addValues(label page.Cell, value func(*analyze.RunSummary) string) {
	row := page.Row{label}
	for i := range t.runs {
		row = append(row, page.Plain(value(&t.runs[i])), page.Cell{})
	}
	t.AddRow(row...)
}

func (t sideBySide) addCounts(label page.Cell, count func(*analyze.RunSummary) int64) {
	t.addValues(label, func(r *analyze.RunSummary) string { return human.Count(count(r)) })
}

func (t sideBySide) addCountsUnlessZero(label page.Cell, count func(*analyze.RunSummary) int64) {
	if slices.ContainsFunc(t.runs, func(r analyze.RunSummary) bool { return count(&r) > 0 }) {
		t.addCounts(label, count)
	}
}

// addMeasure adds a row for a measure, unless no run has it.
func (t sideBySide) addMeasure(label, id string) {
	if !hasMeasure(t.runs, id) {
		return
	}
	row := page.Row{page.Plain(label)}
	for i := range t.runs {
		m := t.runs[i].Measure(id)
		row = append(row, page.Plain(measureValue(m)), judgement(m))
	}
	t.AddRow(row...)
}

// addWork adds the rows that show how much work each run did.
func (t sideBySide) addWork() {
	t.addCounts(page.Plain("requests"), func(r *analyze.RunSummary) int64 { return r.Requests })
	t.addCounts(page.Plain("failed"), func(r *analyze.RunSummary) int64 { return r.Failed })
	t.addCountsUnlessZero(page.Nested("rate limited among them"), func(r *analyze.RunSummary) int64 {
		return r.RateLimited
	})
	t.addCountsUnlessZero(page.Plain("cancelled"), func(r *analyze.RunSummary) int64 { return r.Cancelled })
	t.addCountsUnlessZero(page.Plain("warm-up or profiled, left out"), func(r *analyze.RunSummary) int64 {
		return r.Unmeasured
	})
	t.addValues(page.Plain("input tokens"), func(r *analyze.RunSummary) string {
		return tokenTotal(r.InputTokens, r.EstimatedRequests > 0)
	})
	t.addCountsUnlessZero(page.Nested("cache marks among them"), func(r *analyze.RunSummary) int64 {
		return r.SaltTokens
	})
	t.addValues(page.Plain("output tokens"), func(r *analyze.RunSummary) string {
		return tokenTotal(r.OutputTokens, r.EstimatedRequests > 0)
	})
	t.addValues(page.Plain("replayer lateness p99"), func(r *analyze.RunSummary) string {
		if r.Lateness == nil {
			return unknown
		}
		return nanoseconds(r.Lateness.P99)
	})
	knowsMachine := func(r analyze.RunSummary) bool { return r.Replay != nil && r.Replay.OtherCPUs != nil }
	if slices.ContainsFunc(t.runs, knowsMachine) {
		t.addValues(page.Plain("CPUs used by other programs"), func(r *analyze.RunSummary) string {
			if !knowsMachine(*r) {
				return unknown
			}
			return strconv.FormatFloat(*r.Replay.OtherCPUs, 'f', 1, 64)
		})
	}
}

// addMeasures adds the usual measures, and the one that names a winner if it is not among them.
func (t sideBySide) addMeasures(by string) {
	anyReasoning := slices.ContainsFunc(t.runs, func(r analyze.RunSummary) bool { return hasReasoning(&r.Summary) })
	t.AddGap()
	for _, id := range latencyMeasures {
		if anyReasoning || !strings.HasPrefix(id, "ttfo") {
			t.addMeasure(measureName(id), id)
		}
	}
	t.AddGap()
	for _, id := range speedMeasures {
		t.addMeasure(measureName(id), id)
	}
	if !slices.Contains(latencyMeasures, by) && !slices.Contains(speedMeasures, by) {
		t.addMeasure(measureName(by), by)
	}
}

func (v *comparisonView) addRounds(runs []analyze.RunSummary) {
	if !hasRounds(runs) {
		return
	}
	table := v.newSideBySide(runs)
	for _, id := range mainMeasures(v.By) {
		table.addValues(page.Plain(measureName(id)), func(r *analyze.RunSummary) string {
			return roundsText(r.Measure(id))
		})
	}
	v.page.Heading("The median round / the best")
	v.page.Table(table.Table)
}

// answerKinds lists the kinds of reply in the order of their rows.
var answerKinds = []traces.Answer{
	traces.AnswerToolCall, traces.AnswerInvalidToolCall, traces.AnswerSchemaValid, traces.AnswerSchemaInvalid,
	traces.AnswerText, traces.AnswerEmpty, traces.AnswerCutOff,
}

// addAnswers sets the kinds of reply that each run gave beside those of the capture, if they were checked.
func (v *comparisonView) addAnswers(runs []analyze.RunSummary) {
	checked := slices.DeleteFunc(slices.Clone(runs), func(r analyze.RunSummary) bool { return r.Answers == nil })
	if len(checked) == 0 {
		return
	}
	table := page.NewTable(page.Left("share of the replies"), page.Right("the capture"))
	for _, r := range checked {
		table.AddColumns(v.engineColumn(r.Name))
	}
	for _, kind := range answerKinds {
		shares := []string{answerShare(checked[0].Answers.Source, kind)}
		for _, r := range checked {
			shares = append(shares, answerShare(r.Answers.Own, kind))
		}
		table.Add(inWords(kind), shares...)
	}
	v.page.Table(table)
}

func answerShare(counts map[traces.Answer]int64, kind traces.Answer) string {
	var all int64
	for _, n := range counts {
		all += n
	}
	if all == 0 {
		return unknown
	}
	return percentOf(counts[kind], all)
}

// addSubsets adds the measures that are over some of the requests, such as "later_turns:ttft.p50". It leaves out a
// subset that holds all of them.
func (v *comparisonView) addSubsets(runs []analyze.RunSummary) {
	table := v.newSideBySide(runs)
	baseline := baselineOf(runs)
	for _, m := range baseline.Measures {
		_, wholeID, isSubset := strings.Cut(m.ID, ":")
		if !isSubset || strings.HasPrefix(wholeID, "e2e") {
			continue
		}
		whole := baseline.Measure(wholeID)
		if whole != nil && m.Samples < whole.Samples {
			table.addMeasure(measureName(m.ID)+" ("+human.Count(m.Samples)+")", m.ID)
		}
	}
	if len(table.Rows) > 0 {
		v.page.Heading("By prompt length and turn (and how many requests)")
		v.page.Table(table.Table)
	}
}
