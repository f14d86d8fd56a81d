package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// addMatrices adds a matrix of trials by engines for each main measure.
func (v *comparisonView) addMatrices() {
	ids := mainMeasures(v.By)
	if v.By != "goodput" {
		ids = append(ids, "goodput")
	}
	// The verdict has the cost at the sustained loads, if there are any.
	if v.By != "cost" && len(v.Capacities) == 0 {
		ids = append(ids, "cost")
	}
	for _, id := range ids {
		if hasMeasure(v.Runs, id) {
			v.page.Heading(measureName(id))
			v.page.Table(v.matrix(id))
		}
	}
	if hasRounds(v.Runs) {
		v.page.Paragraph("Each engine's first figure is over all rounds together. " +
			"It is followed by its median round, its best round, and its ratio to the first engine that finished.")
	}
}

func (v *comparisonView) matrix(id string) *page.Table {
	withRounds := hasRounds(v.Runs)
	table := page.NewTable(page.Left(""))
	for _, setup := range v.Setups {
		table.AddColumns(v.engineColumn(setup.Name))
		if withRounds {
			table.AddColumns(page.Right("median / best"))
		}
		table.AddColumns(page.Remarks())
	}
	for _, runs := range v.trials {
		row := page.Row{page.Plain(runs[0].Trial)}
		for _, setup := range v.Setups {
			entry := v.matrixEntry(runs, setup.Name, id)
			row = append(row, entry.value)
			if withRounds {
				row = append(row, entry.rounds)
			}
			row = append(row, entry.remark)
		}
		table.AddRow(row...)
	}
	return table
}

// matrixEntry is the cells of one engine in one trial.
type matrixEntry struct {
	value, rounds, remark page.Cell
}

// matrixEntry returns a measure of the run with the given name, or says why the trial has none.
func (v *comparisonView) matrixEntry(runs []analyze.RunSummary, name, id string) matrixEntry {
	i := slices.IndexFunc(runs, func(r analyze.RunSummary) bool { return r.Name == name })
	if i < 0 {
		return matrixEntry{value: page.Plain(unknown)}
	}
	run := &runs[i]
	status := statusOf(run)
	if status == traces.Complete {
		m := run.Measure(id)
		return matrixEntry{
			value:  page.Plain(measureValue(m)),
			rounds: page.Plain(roundsText(m)),
			remark: briefJudgement(m),
		}
	}
	entry := matrixEntry{value: page.Plain(string(status))}
	if status == traces.Crashed {
		entry.value.Tone = page.Bad
	}
	if id == v.By { // The first matrix is enough for the reason.
		entry.remark = shortenedCell(crashReason(run.Replay), 36)
	}
	return entry
}

// addSweeps adds a section for each workload that ran at several loads.
func (v *comparisonView) addSweeps() {
	var workloads []string
	runsOf := map[string][]analyze.RunSummary{}
	for _, r := range v.Runs {
		if r.Replay == nil {
			continue
		}
		workload := r.Replay.Settings.Workload
		if runsOf[workload] == nil {
			workloads = append(workloads, workload)
		}
		runsOf[workload] = append(runsOf[workload], r)
	}
	for _, workload := range workloads {
		if spansTrials(runsOf[workload]) {
			v.addSweep(workload, runsOf[workload])
		}
	}
}

// addSweep shows the runs of one workload, which it sorts by engine and then by load.
func (v *comparisonView) addSweep(workload string, runs []analyze.RunSummary) {
	slices.SortStableFunc(runs, func(a, b analyze.RunSummary) int {
		return cmp.Or(
			cmp.Compare(v.engine(a.Name), v.engine(b.Name)),
			trials.CompareLoads(a.Replay.Settings.Load, b.Replay.Settings.Load),
		)
	})
	v.page.Heading("Throughput against latency: " + workload)
	if v.page.ShowsCharts() {
		v.page.Charts(v.sweepCharts(workload, runs)...)
	}
	table := page.NewTable(page.Left(""), page.Left("load"))
	var ids []string
	for _, id := range []string{"throughput", "user_speed.p50", "ttft.p90", "e2e.p90", "failures", "within_slo"} {
		if hasMeasure(runs, id) {
			ids = append(ids, id)
			table.AddColumns(page.Right(measureName(id)))
		}
	}
	hasSLO := slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.LoadOutcome != "" })
	if hasSLO {
		table.AddColumns(page.Left("outcome"))
	}
	for _, r := range runs {
		values := []string{r.Replay.Settings.Load}
		for _, id := range ids {
			values = append(values, measureValue(r.Measure(id)))
		}
		if hasSLO {
			values = append(values, strings.ReplaceAll(string(r.LoadOutcome), "_", " "))
		}
		table.AddLabelled(v.engineCell(r.Name), values...)
	}
	v.page.Table(table)
}

// loadLevel returns the load of a replay as a number.
func loadLevel(r *analyze.RunSummary) float64 {
	return trials.Level(r.Replay.Settings.Load)
}
