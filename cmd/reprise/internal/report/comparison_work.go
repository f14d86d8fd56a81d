package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// addEqualWork says whether the runs did the same work. It lists what differed, unless a gate has done so.
func (v *comparisonView) addEqualWork() {
	const maxListed = 12
	differences := workDifferences(v.Runs)
	v.page.Paragraph(equalWorkText(v.Runs, len(differences) == 0))
	if v.Gate != nil {
		return
	}
	for _, difference := range firstN(differences, maxListed) {
		v.page.Bullet(difference)
	}
	if len(differences) > maxListed {
		v.page.Bullet(fmt.Sprintf("and %d more, which are among the warnings", len(differences)-maxListed))
	}
}

// spansTrials reports whether runs, which are in the order of their trials, belong to more than one.
func spansTrials(runs []analyze.RunSummary) bool {
	return runs[0].Trial != runs[len(runs)-1].Trial
}

// workDifferences lists each way in which a run's work differed from its baseline's.
func workDifferences(runs []analyze.RunSummary) []string {
	var differences []string
	for _, r := range runs {
		for _, difference := range r.Unequal {
			if spansTrials(runs) {
				difference = r.Trial + ": " + difference
			}
			if r.Replay != nil && r.Replay.Reason != "" {
				difference += ": " + crashReason(r.Replay)
			}
			differences = append(differences, difference)
		}
	}
	return differences
}

func equalWorkText(runs []analyze.RunSummary, equal bool) string {
	const (
		withheld = "These runs get no verdict on the figures that the difference affects."
		same     = "Equal work: yes. The same requests, with token counts within 2%"
	)
	if !equal {
		if onlyUnfinishedDiffer(runs) {
			return "Equal work: yes, among the runs that finished."
		}
		if slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.EqualWork }) {
			return "Equal work: in all but these trials. " + withheld
		}
		return "Equal work: NO. " + withheld
	}
	if anyUnpaired(runs) {
		return "Equal work: as far as the results show. At each load that they share, the lengths are alike."
	}
	var offsets []string
	for _, r := range runs {
		if r.TemplateOffset != 0 {
			offsets = append(offsets, fmt.Sprintf("%+d on %s", r.TemplateOffset, r.Name))
		}
	}
	if len(offsets) == 0 || spansTrials(runs) {
		return same + "."
	}
	return same + " after the chat templates' offset (" + listed(offsets) + ")."
}

// onlyUnfinishedDiffer reports whether every run whose work differed did not finish, and some were left to compare.
func onlyUnfinishedDiffer(runs []analyze.RunSummary) bool {
	compared := false
	for i := range runs {
		r := &runs[i]
		finished := statusOf(r) == traces.Complete
		if finished && (len(r.Unequal) > 0 || r.Unpaired) {
			return false
		}
		compared = compared || finished && !r.Baseline
	}
	return compared
}

// crashReason says why a run did not finish.
func crashReason(r *analyze.Replay) string {
	if r.Crash == "" {
		return r.Reason
	}
	return r.Crash + "; " + r.Reason
}

// addSetups sets the engines' setups side by side, and then gives the commands that launched them.
func (v *comparisonView) addSetups() {
	table := page.NewTable(page.Left(""))
	for _, setup := range v.Setups {
		table.AddColumns(page.Column{Header: v.engineCell(setup.Name)})
	}
	table.AddColumns(page.Remarks())
	table.AddRow(v.setupRow("engine", func(s analyze.Setup) string { return s.Engine })...)
	table.AddRow(v.setupRow("version", func(s analyze.Setup) string { return s.Version })...)
	table.AddRow(v.setupRow("model", func(s analyze.Setup) string { return s.Model })...)
	table.AddRow(v.setupRow("quantization", func(s analyze.Setup) string { return s.Quantization })...)
	table.AddRow(v.setupRow("GPUs", func(s analyze.Setup) string { return s.GPUs })...)
	for _, setting := range settings {
		text := func(s analyze.Setup) string { return setting.text(&s.Settings) }
		if slices.ContainsFunc(v.Setups, func(s analyze.Setup) bool { return text(s) != "" }) {
			table.AddRow(v.setupRow(setting.name, text)...)
		}
	}
	table.AddRow(v.setupRow("text", v.promptText)...)
	v.page.Table(table)
	for _, setup := range v.Setups {
		if setup.Command != "" {
			v.page.Code("  " + setup.Name + " $ " + strings.Replace(setup.Command, "sh -c ", "", 1))
		}
	}
}

// promptText says what kind of prompts a run sent, or returns "" if it sent none.
func (v *comparisonView) promptText(s analyze.Setup) string {
	if !slices.ContainsFunc(v.Runs, func(r analyze.RunSummary) bool { return r.Name == s.Name && r.Requests > 0 }) {
		return ""
	}
	if s.SyntheticText {
		return "synthetic"
	}
	for _, r := range v.Runs {
		if r.Name == s.Name && toolOf(&r) != "" {
			return "by " + toolOf(&r)
		}
	}
	return "recorded"
}

// setupRow returns one property of each setup, with a remark if the values that are known differ.
func (v *comparisonView) setupRow(label string, property func(analyze.Setup) string) page.Row {
	row := page.Row{page.Plain(label)}
	for _, setup := range v.Setups {
		row = append(row, shortenedCell(cmp.Or(property(setup), "unknown"), 48))
	}
	if v.setupsDiffer(property) {
		row = append(row, page.Cell{Text: "differs", Tone: page.Bad})
	}
	return row
}

// setupsDiffer reports whether the known values of a property do.
func (v *comparisonView) setupsDiffer(property func(analyze.Setup) string) bool {
	distinct := map[string]bool{}
	for _, setup := range v.Setups {
		// A value may end with how it was learnt, as in "Q4_K_M (by its command)". That is no difference.
		essence, _, _ := strings.Cut(strings.ToLower(property(setup)), " (by ")
		distinct[essence] = true
	}
	delete(distinct, "")
	return len(distinct) > 1
}

// addUnlikeSetups says near the verdict if more than the engines differed.
func (v *comparisonView) addUnlikeSetups() {
	var unlike []string
	for _, property := range []struct {
		name string
		of   func(analyze.Setup) string
	}{
		{"name different models", func(s analyze.Setup) string { return s.Model }},
		{"have different quantizations", func(s analyze.Setup) string { return s.Quantization }},
		{"ran on different GPUs", func(s analyze.Setup) string { return s.GPUs }},
	} {
		if v.setupsDiffer(property.of) {
			unlike = append(unlike, property.name)
		}
	}
	if len(unlike) > 0 {
		v.page.Paragraph("Caution: the runs " + listed(unlike) + ", so a difference may not be the engines' own.")
	}
}

// addLateness says near the verdict if the replayer fell behind its schedule in any run.
func (v *comparisonView) addLateness() {
	var late []string
	var worst int64
	for _, r := range v.Runs {
		if r.Lateness == nil || time.Duration(r.Lateness.P99) <= trials.TooLate {
			continue
		}
		worst = max(worst, r.Lateness.P99)
		if !slices.Contains(late, r.Name) {
			late = append(late, r.Name)
		}
	}
	if len(late) > 0 {
		v.page.Paragraph(fmt.Sprintf("Caution: the replayer sent requests late to %s (by up to %s at p99), "+
			"so the engines did not get quite the same load.", listed(late), nanoseconds(worst)))
	}
}

// toolOf names the load tool that measured a run, or returns "" if that was reprise.
func toolOf(r *analyze.RunSummary) string {
	if r.Replay == nil {
		return ""
	}
	return r.Replay.Settings.Tool
}

func anyUnpaired(runs []analyze.RunSummary) bool {
	return slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.Unpaired })
}

// pairingCaveat returns a sentence that begins with a space, or nothing if all the runs were paired.
func pairingCaveat(runs []analyze.RunSummary) string {
	if anyUnpaired(runs) {
		return " The runs have no request in common, so they were compared unpaired."
	}
	return ""
}
