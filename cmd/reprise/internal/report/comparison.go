package report

import (
	"io"
	"slices"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// Comparison writes the verdict of a comparison, and then its figures: side by side if it has one trial, and as
// matrices of trials by engines if it has several.
func Comparison(w io.Writer, c *analyze.Comparison, next Next, style page.Style) error {
	v := &comparisonView{Comparison: c, page: page.New(style), trials: slices.Collect(c.Trials())}
	v.addVerdict()
	v.addUnchecked()
	if c.Gate != nil {
		v.addGate()
	}
	if len(c.Setups) > 1 {
		v.addUnlikeSetups()
		v.addLateness()
		if firstCaveat(v.Runs, disturbanceOf) != "" {
			v.page.Paragraph("A disturbed run gets no verdict. Replay it when the machine is quiet.")
		}
		v.addEqualWork()
		if !hasRounds(c.Runs) {
			v.page.Paragraph("This is one round. Engines often vary by a few percent from one launch to the next; " +
				"replay with --rounds 3 to include that in the intervals.")
		}
	}
	v.addLimits()
	if len(c.Fixes) > 0 {
		v.addFixes()
	}
	next.add(v.page)
	v.page.Heading("How each was set up")
	v.addSetups()
	if err := v.addFigures(); err != nil {
		return err
	}
	return finish(w, v.page, c.Warnings)
}

// comparisonView builds the page of one comparison.
type comparisonView struct {
	*analyze.Comparison
	page *page.Page
	// trials holds the runs of each trial.
	trials [][]analyze.RunSummary
}

// engine returns the place of the setup that has a run's name.
func (v *comparisonView) engine(name string) page.Engine {
	for i, setup := range v.Setups {
		if setup.Name == name {
			return page.Engine(i + 1)
		}
	}
	return page.NoEngine
}

// engineCell returns a run's name with its engine's colour.
func (v *comparisonView) engineCell(name string) page.Cell {
	return page.Cell{Text: name, Engine: v.engine(name)}
}

// engineColumn returns a column for the figures of a run.
func (v *comparisonView) engineColumn(name string) page.Column {
	return page.Column{Header: v.engineCell(name), AlignRight: true}
}

// addVerdict adds the title and the answer.
func (v *comparisonView) addVerdict() {
	origin := page.Origin{Simulated: v.Simulated, Predicted: v.Predicted}
	if len(v.trials) > 1 {
		v.page.Title("Comparison against "+v.Setups[0].Name, origin)
		v.addPlanVerdict()
	} else {
		title := "Comparison against " + baselineOf(v.Runs).Name
		if v.Runs[0].Trial != "" {
			title += ": " + v.Runs[0].Trial
		}
		v.page.Title(title, origin)
		v.page.Lead(trialVerdict(v.trials[0], v.By))
	}
}

func (v *comparisonView) addGate() {
	if v.Gate.Passed && len(v.Gate.Inconclusive) > 0 {
		v.page.Lead("The gate is inconclusive, and passed.")
		for _, text := range v.Gate.Inconclusive {
			v.page.Bullet(text)
		}
		return
	}
	if v.Gate.Passed {
		v.page.Lead("The gate passed.")
		return
	}
	isCertain := func(f analyze.GateFailure) bool { return f.Reason != analyze.GateInconclusive }
	if slices.ContainsFunc(v.Gate.Failures, isCertain) {
		v.page.Alarm("The gate FAILED.")
	} else {
		v.page.Alarm("The gate is inconclusive, and FAILED.")
	}
	for _, failure := range v.Gate.Failures {
		v.page.Bullet(GateFailure(failure))
	}
}

// GateFailure says in one line why a gate failed.
func GateFailure(failure analyze.GateFailure) string {
	return inWords(failure.Reason) + ": " + failure.Text
}

func (v *comparisonView) addFigures() error {
	if len(v.trials) == 1 {
		return v.addTrial(v.trials[0], v.page.ShowsCharts())
	}
	v.addSweeps()
	v.addMatrices()
	if v.page.Format == page.Text {
		v.addFleets(v.trials[len(v.trials)-1])
		v.page.Gap()
		v.page.Line("  --workload and --load show one trial in full, with intervals.")
		return nil
	}
	return v.addFoldedTrials()
}

// addFoldedTrials adds each trial in full, behind a fold.
func (v *comparisonView) addFoldedTrials() error {
	// Charts are the bulk of a page, so only the first trials get theirs.
	const maxFolded, maxCharted = 100, 16
	v.page.Heading("Each trial")
	for i, runs := range firstN(v.trials, maxFolded) {
		v.page.Fold(runs[0].Trial)
		v.page.Lead(trialVerdict(runs, v.By))
		if err := v.addTrial(runs, v.page.ShowsCharts() && i < maxCharted); err != nil {
			return err
		}
		v.page.EndFold()
	}
	return nil
}
