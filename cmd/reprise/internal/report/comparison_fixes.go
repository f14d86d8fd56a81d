package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// addFixes sets the gain of each run that tests a finding beside the most that was thought possible.
func (v *comparisonView) addFixes() {
	table := page.NewTable(page.Left("finding"), page.Left("change"), page.Left("gain in"),
		page.Right("possible"), page.Right("measured"), page.Remarks())
	for _, fix := range v.Fixes {
		name := strings.Join(fix.Findings, ", ")
		if fix.Trial != "" {
			name += ", " + fix.Trial
		}
		table.Add(name, fix.Change, measureName(fix.Measure), possibleGain(fix), measuredGain(fix), v.outcomeOf(fix))
	}
	v.page.Heading("Did the fixes work?")
	v.page.Table(table)
	isOfProfile := func(fix analyze.Fix) bool { return fix.GainOf == string(analyze.GainOfWorkingTime) }
	if slices.ContainsFunc(v.Fixes, isOfProfile) {
		v.page.Paragraph("A profile predicts only the gain in step time. Requests that wait in a queue " +
			"can gain more than that from shorter steps.")
	}
}

func possibleGain(fix analyze.Fix) string {
	if fix.GainOf == string(analyze.GainOfNothing) {
		return "none"
	}
	return fmt.Sprintf("up to %.1f%%", 100*fix.MaxGain)
}

func measuredGain(fix analyze.Fix) string {
	switch {
	case fix.Gain == nil:
		return unknown
	case fix.Low == nil:
		return fmt.Sprintf("%.1f%%", 100**fix.Gain)
	default:
		return fmt.Sprintf("%.1f%% (%.1f to %.1f)", 100**fix.Gain, 100**fix.Low, 100**fix.High)
	}
}

func (v *comparisonView) outcomeOf(fix analyze.Fix) string {
	switch {
	case fix.Gain == nil:
		return v.whyNotMeasured(fix)
	case fix.WithinBound == nil:
		return inWords(fix.Verdict)
	case *fix.WithinBound && *fix.Gain > fix.MaxGain:
		return "better, at about the bound"
	case *fix.WithinBound:
		return "better, within the bound"
	default:
		return "better, beyond the bound"
	}
}

func (v *comparisonView) whyNotMeasured(fix analyze.Fix) string {
	hasOriginal := false
	for i := range v.Runs {
		r := &v.Runs[i]
		isOriginal := r.Replay != nil && r.Replay.Settings.Target == fix.Baseline
		if r.Trial != fix.Trial || r.Name != fix.Name && !isOriginal {
			continue
		}
		if statusOf(r) != traces.Complete {
			return r.Name + " did not finish"
		}
		hasOriginal = hasOriginal || isOriginal && r.Baseline
	}
	if hasOriginal {
		return "no value to compare"
	}
	return "give " + fix.Baseline + " as the first run"
}
