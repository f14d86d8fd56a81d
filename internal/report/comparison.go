package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/traces"
)

// Comparison writes the runs of each trial side by side as text, with ratios to the first.
func Comparison(w io.Writer, c *analyze.Comparison, style Style) error {
	p := &page{Style: style}
	for rest := c.Runs; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Trial == rest[0].Trial {
			n++
		}
		p.comparison(&analyze.Comparison{Simulated: c.Simulated, Runs: rest[:n], EqualWork: rest[0].EqualWork})
		rest = rest[n:]
	}
	return p.writeTo(w)
}

func (p *page) comparison(c *analyze.Comparison) {
	title := "Comparison against " + c.Runs[0].Name
	if trial := c.Runs[0].Trial; trial != "" {
		title += ": " + trial
	}
	switch p.title(title, c.Simulated); {
	case len(c.Runs) == 1:
		p.line("  No other run has this trial.")
	case c.EqualWork:
		p.line("  Equal work: yes. The same requests, with token counts within 2%.")
	default:
		p.line("  Equal work: NO, so these figures are not like for like. The warnings say what differed.")
	}
	for _, run := range c.Runs {
		if r := run.Replay; r != nil && r.Engine.Name != "" {
			p.line("  " + run.Name + ": " + Engine(r.Engine))
		}
	}

	t := &sideBySide{}
	for i := range c.Runs {
		t.runs = append(t.runs, &c.Runs[i].Summary)
	}
	t.addText("requests", func(s *analyze.Summary) string { return Count(s.Requests) })
	t.addText("failed", func(s *analyze.Summary) string { return Count(s.Failed) })
	t.addText("cancelled", func(s *analyze.Summary) string { return Count(s.Cancelled) })
	t.addText("input tokens", func(s *analyze.Summary) string { return tokenTotal(s.InputTokens, s.EstimatedRequests > 0) })
	t.addText("cached tokens", func(s *analyze.Summary) string { return optional(s.CachedTokens, Count) })
	t.addText("output tokens", func(s *analyze.Summary) string { return tokenTotal(s.OutputTokens, s.EstimatedRequests > 0) })
	t.rows = append(t.rows, nil)
	for _, m := range shownLatencies(t.runs...) {
		t.addPercentile(m, "p50", func(d *analyze.Distribution) int64 { return d.P50 })
		t.addPercentile(m, "p90", func(d *analyze.Distribution) int64 { return d.P90 })
		t.addPercentile(m, "p99", func(d *analyze.Distribution) int64 { return d.P99 })
	}
	t.rows = append(t.rows, nil)
	before := len(t.rows)
	for _, m := range prefillMetrics {
		t.addPercentile(m, "p50", func(d *analyze.Distribution) int64 { return d.P50 })
	}
	hasPrefill := len(t.rows) > before
	t.addRatio("output tokens/s", number, func(s *analyze.Summary) *float64 { return s.OutputTokensPerSecond })
	if c.Runs[0].Goodput != nil {
		t.addRatio("goodput, requests/s", number, func(s *analyze.Summary) *float64 { return s.Goodput.PerSecond })
		t.addText("within the SLO", func(s *analyze.Summary) string { return optional(s.Goodput.Share, percent) })
	}
	t.addText("replayer lateness p99", func(s *analyze.Summary) string {
		if s.Lateness == nil {
			return unknown
		}
		return nanoseconds(s.Lateness.P99)
	})

	header := []string{""}
	for _, run := range c.Runs {
		name := run.Name
		if run.Simulated {
			name += " [simulated]"
		}
		if r := run.Replay; r != nil && r.Status != traces.Complete {
			name += " [" + string(r.Status) + "]"
		}
		header = append(header, name, "")
	}
	p.gap()
	p.table("l"+strings.Repeat("rl", len(c.Runs)), header, t.rows)
	if hasPrefill {
		p.line(prefillFootnote)
	}
}

// sideBySide has two cells for each run: a value and its ratio to the baseline's.
type sideBySide struct {
	runs []*analyze.Summary
	rows [][]string
}

func (t *sideBySide) addText(name string, text func(*analyze.Summary) string) {
	row := []string{name}
	for i := range t.runs {
		row = append(row, text(t.runs[i]), "")
	}
	t.rows = append(t.rows, row)
}

// addRatio leaves out a figure that no run has.
func (t *sideBySide) addRatio(name string, format func(float64) string, of func(*analyze.Summary) *float64) {
	row, known := []string{name}, false
	baseline := of(t.runs[0])
	for i := range t.runs {
		value, ratio := of(t.runs[i]), ""
		if i > 0 && value != nil && baseline != nil && *baseline > 0 {
			ratio = fmt.Sprintf("%.2fx", *value / *baseline)
		}
		row, known = append(row, optional(value, format), ratio), known || value != nil
	}
	if known {
		t.rows = append(t.rows, row)
	}
}

func (t *sideBySide) addPercentile(m metric, label string, pick func(*analyze.Distribution) int64) {
	t.addRatio(m.name+" "+label, func(v float64) string { return m.format(int64(v)) }, func(s *analyze.Summary) *float64 {
		if d := m.of(s); d != nil {
			return new(float64(pick(d)))
		}
		return nil
	})
}
