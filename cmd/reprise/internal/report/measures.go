package report

import (
	"math"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// measureNames turns the parts of a measure's id into words. A longer part comes before any that it contains.
var measureNames = strings.NewReplacer(
	"ttft", "TTFT",
	"ttfo", "TTFO",
	"tpot", "TPOT",
	"e2e", "end-to-end",
	"prefill_speed", "prefill tokens/s",
	"user_speed", "tokens/s per user",
	"throughput", "output tokens/s",
	"goodput", "goodput, requests/s",
	"within_slo", "within the SLO",
	"cost", "cost per 1M output tokens at this load",
	"_", " ",
	".", " ",
	":", ": ",
)

// measureName returns the label of a measure, such as "end-to-end p50" for "e2e.p50".
func measureName(id string) string {
	return measureNames.Replace(id)
}

// mainMeasures returns the ids of the measure that names a winner, and of the others that sum up a trial.
func mainMeasures(by string) []string {
	ids := []string{by}
	for _, id := range []string{"ttft.p50", "prefill_speed.p50", "user_speed.p50", "throughput"} {
		if id != by {
			ids = append(ids, id)
		}
	}
	return ids
}

func inUnit(unit analyze.Unit, value float64) string {
	switch unit {
	case analyze.Nanoseconds:
		return nanoseconds(int64(value))
	case analyze.Share:
		return percent(value)
	default:
		return human.Number(value)
	}
}

// measureValue writes the value of a measure, which is nil for a run that lacks it.
func measureValue(m *analyze.Measure) string {
	if m == nil {
		return unknown
	}
	return inUnit(m.Unit, m.Value)
}

// roundsText writes a measure's median round and its best.
func roundsText(m *analyze.Measure) string {
	if m == nil || m.MedianRound == nil {
		return unknown
	}
	return inUnit(m.Unit, *m.MedianRound) + " / " + inUnit(m.Unit, *m.BestRound)
}

// hasInterval reports whether a measure has a confidence interval that is fit to show.
func hasInterval(m *analyze.Measure) bool {
	return m != nil && m.Low != nil && m.Verdict != analyze.UnequalWork && m.Verdict != analyze.Buffered
}

func intervalText(low, high float64) string {
	return ratioText(low) + "–" + ratioText(high)
}

// judgement says how a measure stands against the baseline's, as in "1.50 times slower (1.40–1.60)". The cell is empty
// for a measure that has no ratio.
func judgement(m *analyze.Measure) page.Cell { return judgementWith(m, hasInterval(m)) }

// briefJudgement is judgement without the interval.
func briefJudgement(m *analyze.Measure) page.Cell { return judgementWith(m, false) }

func judgementWith(m *analyze.Measure, withInterval bool) page.Cell {
	if m == nil || m.Ratio == nil {
		return page.Cell{}
	}
	cell := page.Cell{Tone: verdictTone(m.Verdict)}
	if cell.Tone == page.Neutral {
		cell.Text = changeText(*m.Ratio)
		if withInterval {
			cell.Text += " (" + changeText(*m.Low) + " to " + changeText(*m.High) + ")"
		}
		cell.Text = strings.TrimSpace(cell.Text + " " + inWords(m.Verdict))
		return cell
	}
	cell.Text = comparative(m.ID)
	if m.Verdict == analyze.Worse {
		cell.Text = opposites[cell.Text]
	}
	if *m.Ratio > 0 {
		cell.Text = ratioText(max(*m.Ratio, 1 / *m.Ratio)) + " times " + cell.Text
	}
	if withInterval {
		cell.Text += " (" + factorInterval(m) + ")"
	}
	return cell
}

// changeText writes a ratio as a change in whole percent, such as "-27%". It claims neither faster nor slower.
func changeText(ratio float64) string {
	change := int64(math.Round(100 * (ratio - 1)))
	if change > 0 {
		return "+" + human.Count(change) + "%"
	}
	return human.Count(change) + "%"
}

// opposites has the opposite of each word that [comparative] gives.
var opposites = map[string]string{"faster": "slower", "cheaper": "dearer", "better": "worse"}

// factorInterval gives the interval of the larger of a measure and its baseline's over the smaller.
func factorInterval(m *analyze.Measure) string {
	if *m.Ratio < 1 {
		return intervalText(1 / *m.High, 1 / *m.Low)
	}
	return intervalText(*m.Low, *m.High)
}

func verdictTone(verdict analyze.Verdict) page.Tone {
	switch verdict {
	case analyze.Better:
		return page.Good
	case analyze.Worse:
		return page.Bad
	default:
		return page.Neutral
	}
}

// statusOf says how a run ended. A capture counts as complete.
func statusOf(r *analyze.RunSummary) traces.Status {
	if r.Replay == nil {
		return traces.Complete
	}
	return r.Replay.Status
}

// baselineOf returns the baseline of a trial, or its first run if none finished.
func baselineOf(runs []analyze.RunSummary) *analyze.RunSummary {
	for i := range runs {
		if runs[i].Baseline {
			return &runs[i]
		}
	}
	return &runs[0]
}

// hasRounds reports whether any of the runs was repeated.
func hasRounds(runs []analyze.RunSummary) bool {
	return slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.Replay != nil && r.Replay.Rounds > 1 })
}

// hasMeasure reports whether any of the runs has a measure.
func hasMeasure(runs []analyze.RunSummary, id string) bool {
	return slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.Measure(id) != nil })
}
