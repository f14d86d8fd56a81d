package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/traces"
)

var measureNames = strings.NewReplacer(
	"ttft", "TTFT", "ttfo", "TTFO", "tpot", "TPOT", "e2e", "end-to-end", "prefill_speed", "prefill tokens/s", "user_speed", "tokens/s per user",
	"throughput", "output tokens/s", "goodput", "goodput, requests/s", "within_slo", "within the SLO", "cost", "cost per 1M output tokens",
	"_", " ", ".", " ", ":", ": ")

func measureName(id string) string { return measureNames.Replace(id) }

func inUnit(unit analyze.Unit, value float64) string {
	switch unit {
	case analyze.Nanoseconds:
		return nanoseconds(int64(value))
	case analyze.Share:
		return percent(value)
	default:
		return number(value)
	}
}

func measureValue(m *analyze.Measure) string {
	if m == nil {
		return unknown
	}
	return inUnit(m.Unit, m.Value)
}

func ratioText(ratio float64) string {
	if ratio >= 100 || ratio < 0.1 && ratio > 0 {
		return number(ratio)
	}
	return strconv.FormatFloat(ratio, 'f', 2, 64)
}

// judgement is a measure's ratio, its interval and its verdict.
func judgement(m *analyze.Measure, interval bool) string {
	if m == nil || m.Ratio == nil {
		return ""
	}
	text := ratioText(*m.Ratio) + "x"
	if interval && m.Low != nil && m.Verdict != analyze.UnequalWork {
		text += " (" + ratioText(*m.Low) + "–" + ratioText(*m.High) + ")"
	}
	return strings.TrimSpace(text + " " + strings.ReplaceAll(string(m.Verdict), "_", " "))
}

// ComparisonCSV writes a line for each measure of each run, and one for a run that has none.
func ComparisonCSV(w io.Writer, c *analyze.Comparison) error {
	lines := [][]string{strings.Fields("trial run status reason baseline winner equal_work measure unit value samples median_round best_round ratio ratio_low ratio_high verdict simulated")}
	cell := func(v *float64) string {
		if v == nil {
			return ""
		}
		return strconv.FormatFloat(*v, 'f', -1, 64)
	}
	for _, r := range c.Runs {
		measures := r.Measures
		if len(measures) == 0 {
			measures = make([]analyze.Measure, 1)
		}
		for _, m := range measures {
			value := &m.Value
			if m.ID == "" {
				value = nil
			}
			lines = append(lines, []string{
				textCell(r.Trial), textCell(r.Name), textCell(string(statusOf(&r))), textCell(cmp.Or(r.Replay, &analyze.Replay{}).Reason), strconv.FormatBool(r.Baseline), strconv.FormatBool(r.Winner), strconv.FormatBool(r.EqualWork),
				m.ID, string(m.Unit), cell(value), countCell(&m.Samples), cell(m.MedianRound), cell(m.BestRound), cell(m.Ratio), cell(m.Low), cell(m.High), string(m.Verdict), strconv.FormatBool(r.Simulated),
			})
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

func statusOf(r *analyze.RunSummary) traces.Status {
	if r.Replay == nil {
		return traces.Complete
	}
	return r.Replay.Status
}
