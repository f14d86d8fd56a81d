package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/traces"
)

func baselineOf(runs []analyze.RunSummary) *analyze.RunSummary {
	return &runs[max(0, slices.IndexFunc(runs, func(r analyze.RunSummary) bool { return r.Baseline }))]
}

func listed(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// comparative says that a measure is better, in the word that fits it.
func comparative(by string) string {
	switch {
	case by == "cost":
		return "cheaper"
	case slices.Contains([]string{"goodput", "within_slo", "cache_hits", "failures"}, by):
		return "better"
	default:
		return "faster"
	}
}

// trialVerdict is the answer for one trial.
func trialVerdict(runs []analyze.RunSummary, by string) string {
	var values, unfinished, unequal, unsound []string
	verdicts, winner := map[analyze.Verdict]bool{}, -1
	for i := range runs {
		r := &runs[i]
		if statusOf(r) != traces.Complete {
			unfinished = append(unfinished, fmt.Sprintf("%s did not finish (%s).", r.Name, statusOf(r)))
		}
		if r.Answers != nil && len(r.Answers.Faults) > 0 {
			unsound = append(unsound, r.Name)
		}
		m := r.Measure(by)
		if m == nil {
			continue
		}
		if verdicts[m.Verdict] = true; m.Verdict == analyze.UnequalWork {
			unequal = append(unequal, r.Name)
		}
		if r.Winner {
			winner = i
		} else if m.Verdict != analyze.UnequalWork {
			values = append(values, measureValue(m)+" on "+r.Name)
		}
	}
	var text string
	name := measureName(by)
	switch {
	case winner >= 0:
		own := runs[winner].Measure(by)
		text = fmt.Sprintf("%s is %s: its %s is %s, against %s%s.", runs[winner].Name, comparative(by), name, measureValue(own), listed(values), gapText(runs, by))
	case len(values)+len(unequal) > 1 && len(verdicts) < 2:
		text = fmt.Sprintf("No clear difference: the %s is %s.", name, listed(values))
	case len(verdicts) < 2:
		text = "There is nothing to compare by " + name + "."
	case len(values) < 2:
		return strings.Join(append([]string{"No winner: the work was not equal, so the figures are not like for like."}, unfinished...), " ")
	case verdicts[analyze.TooFewSamples]:
		text = fmt.Sprintf("No winner: there are too few samples to tell. The %s is %s.", name, listed(values))
	case len(unsound) > 0:
		text = fmt.Sprintf("No winner on speed alone. The %s is %s.", name, listed(values))
	case verdicts[analyze.Better] || verdicts[analyze.Worse]:
		text = fmt.Sprintf("No clear difference between the best. The %s is %s.", name, listed(values))
	default:
		text = fmt.Sprintf("No clear difference: the %s is %s%s.", name, listed(values), gapText(runs, by))
	}
	if text += tailText(runs, winner); len(unsound) > 0 {
		text += " The answers of " + listed(unsound) + " were unsound."
	}
	if len(unequal) > 0 {
		text += " " + listed(unequal) + " did unequal work."
	}
	return strings.Join(append([]string{text}, unfinished...), " ")
}

// tailText names the largest clear difference in a tail that the verdict would hide.
func tailText(runs []analyze.RunSummary, winner int) (text string) {
	largest := 1.25
	for i := range runs {
		for _, id := range []string{"ttft.p50", "ttft.p90", "ttft.p99", "tpot.p99", "e2e.p99"} {
			m := runs[i].Measure(id)
			if m == nil || m.Low == nil || m.Verdict != analyze.Better && m.Verdict != analyze.Worse {
				continue
			}
			slower, quicker, factor := &runs[i], baselineOf(runs), *m.Ratio
			if factor < 1 {
				slower, quicker, factor = quicker, slower, 1/factor
			}
			if factor > largest && (winner < 0 || slower.Winner) {
				largest, text = factor, fmt.Sprintf(" But the %s of %s is %s times that of %s.", measureName(id), slower.Name, ratioText(factor), quicker.Name)
			}
		}
	}
	return text
}

// gapText is for two runs, and has the larger value over the smaller.
func gapText(runs []analyze.RunSummary, by string) string {
	m := runs[len(runs)-1].Measure(by)
	if len(runs) != 2 || m == nil || m.Low == nil {
		return ""
	}
	ratio, low, high := *m.Ratio, *m.Low, *m.High
	if ratio < 1 {
		ratio, low, high = 1/ratio, 1/high, 1/low
	}
	return fmt.Sprintf(" (a factor of %s; 95%% interval %s–%s)", ratioText(ratio), ratioText(low), ratioText(high))
}

// planVerdict counts the trials that each run won.
func planVerdict(c *analyze.Comparison) string {
	wins, crashes, trials, undecided := map[string]int{}, map[string]int{}, 0, 0
	for runs := range c.Trials() {
		if len(runs) < min(2, len(c.Setups)) {
			continue
		}
		if trials++; !slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.Winner }) {
			undecided++
		}
		for i := range runs {
			if r := &runs[i]; r.Winner {
				wins[r.Name]++
			} else if statusOf(r) == traces.Crashed {
				crashes[r.Name]++
			}
		}
	}
	var sentences []string
	for _, name := range largestFirst(wins) {
		sentences = append(sentences, fmt.Sprintf("%s is %s in %d of %d", name, comparative(c.By), wins[name], trials))
	}
	text := fmt.Sprintf("%s trials, by %s.", listed(sentences), measureName(c.By))
	switch {
	case len(c.Setups) == 1:
		text = fmt.Sprintf("%s ran %d trials, with no other run to compare.", c.Setups[0].Name, trials)
	case trials == 0:
		text = "No winner: the runs have no trial in common."
	case undecided == trials:
		text = fmt.Sprintf("No winner in any of the %d trials, by %s.", trials, measureName(c.By))
	case undecided > 0:
		text += fmt.Sprintf(" There is no winner in the other %d.", undecided)
	}
	for _, name := range largestFirst(crashes) {
		text += fmt.Sprintf(" %s crashed in %d.", name, crashes[name])
	}
	return text
}

func (p *page) gate(g *analyze.GateResult) {
	switch {
	case g == nil:
	case g.Passed:
		p.lead("The gate passed.")
	default:
		p.blocks = append(p.blocks, block{kind: leadBlock, text: "The gate FAILED.", alarming: true})
		for _, failure := range g.Failures {
			p.paragraph("  • ", strings.ReplaceAll(string(failure.Reason), "_", " ")+": "+failure.Text)
		}
	}
}

// equalWork says exactly what differed, in up to so many lines.
func (p *page) equalWork(runs []analyze.RunSummary, mostShown int) {
	var differences, offsets []string
	for i := range runs {
		r, trial := &runs[i], ""
		if runs[0].Trial != runs[len(runs)-1].Trial {
			trial = r.Trial + ": "
		}
		for _, difference := range r.Unequal {
			if r.Replay != nil && r.Replay.Reason != "" {
				difference += ": " + crashReason(r.Replay)
			}
			differences = append(differences, trial+difference)
		}
		if r.TemplateOffset != 0 && trial == "" {
			offsets = append(offsets, fmt.Sprintf("%+d on %s", r.TemplateOffset, r.Name))
		}
	}
	switch {
	case len(differences) > 0 && slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.EqualWork }):
		p.paragraph("  ", "Equal work: in all but these trials. The runs named here get no verdict on the figures that this bears on.")
	case len(differences) > 0:
		p.paragraph("  ", "Equal work: NO. The runs named here get no verdict on the figures that this bears on.")
	case offsets != nil:
		p.paragraph("  ", "Equal work: yes. The same requests, with token counts within 2% after the chat templates' offset ("+listed(offsets)+").")
	default:
		p.paragraph("  ", "Equal work: yes. The same requests, with token counts within 2%.")
	}
	for _, difference := range differences[:min(len(differences), mostShown)] {
		p.paragraph("  • ", difference)
	}
	if len(differences) > mostShown && mostShown > 0 {
		p.paragraph("  • ", fmt.Sprintf("and %d more, which are among the warnings", len(differences)-mostShown))
	}
}

// setups shows what differs between the engines beside the verdict. What is not known is not called alike.
func (p *page) setups(setups []analyze.Setup) {
	header, rows := []string{""}, [][]string(nil)
	for _, s := range setups {
		header = append(header, s.Name)
	}
	add := func(name string, of func(analyze.Setup) string) {
		row, seen := []string{name}, map[string]bool{}
		for _, s := range setups {
			value, _, _ := strings.Cut(strings.ToLower(of(s)), " (by ")
			row, seen[value] = append(row, shorten(cmp.Or(of(s), "unknown"), 48)), true
		}
		if delete(seen, ""); len(seen) > 1 {
			row = append(row, "differs")
		}
		rows = append(rows, row)
	}
	add("engine", func(s analyze.Setup) string { return s.Engine })
	add("version", func(s analyze.Setup) string { return s.Version })
	add("model", func(s analyze.Setup) string { return s.Model })
	add("quantization", func(s analyze.Setup) string { return s.Quantization })
	add("GPUs", func(s analyze.Setup) string { return s.GPUs })
	add("text", func(s analyze.Setup) string {
		return map[bool]string{true: "synthetic", false: "recorded"}[s.SyntheticText]
	})
	p.gap()
	p.table(strings.Repeat("l", len(setups)+2), append(header, ""), rows)
	for _, s := range setups {
		if s.Command != "" {
			p.add(codeBlock, "  "+s.Name+" $ "+strings.Replace(s.Command, "sh -c ", "", 1))
		}
	}
}
