package report

import (
	"fmt"
	"io"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// Inspected is one trial of a trace, with its summary.
type Inspected struct {
	*analyze.Summary
	// Trace is read only for charts.
	Trace *traces.Trace
	Next  Next
}

// Summaries writes the summary of each trial of one trace.
func Summaries(w io.Writer, name string, trials []Inspected, warnings []string, style page.Style) error {
	// Charts of requests are the bulk of a page, so only the first trials get theirs.
	const maxCharted = 8
	p := page.New(style)
	for i, trial := range trials {
		run := chartedRun{colour: workloadColour, trace: trial.Trace}
		if p.ShowsCharts() && i < maxCharted {
			if err := run.readRequests(); err != nil {
				return err
			}
		}
		addSummary(p, name, trial, run)
	}
	return finish(w, p, warnings)
}

func addSummary(p *page.Page, name string, trial Inspected, run chartedRun) {
	s := trial.Summary
	p.Title(name, page.Origin{Simulated: s.Simulated, Predicted: s.Predicted})
	p.Lead(workloadLead(s))
	trial.Next.add(p)
	p.Gap()
	facts := page.NewFacts()
	if s.Replay != nil {
		addReplayFacts(facts, s.Replay)
	}
	addRequestFacts(facts, s)
	addTokenFacts(facts, s)
	p.Table(facts)

	if s.Arrivals != nil {
		addLoad(p, s.Arrivals, run)
	}
	addFleet(p, "Replicas", s.Fleet)
	addCacheCurve(p, s)
	addDistributions(p, s, run)
	addFailures(p, s.Failures)
	if p.ShowsCharts() && s.TTFT != nil && s.Span != nil {
		p.Charts(overTimeCharts([]chartedRun{run})...)
	}
}

// workloadLead says in a few sentences what the traffic is like.
func workloadLead(s *analyze.Summary) string {
	text := human.Counted(s.Requests, "request")
	if s.Sessions != nil && *s.Sessions < s.Requests {
		text += " in " + human.Counted(*s.Sessions, "session")
	}
	if s.Span != nil && *s.Span > 0 {
		text += " over " + human.Duration(*s.Span)
	}
	if s.InputLength != nil && s.OutputLength != nil {
		text += fmt.Sprintf(", typically %s tokens in and %s out",
			human.Count(s.InputLength.P50), human.Count(s.OutputLength.P50))
	}
	text += "."
	if s.IdealReuseTokens != nil && s.InputTokens != nil {
		text += " A prefix cache could serve " + percentOf(*s.IdealReuseTokens, *s.InputTokens) + " of the input."
	}
	if s.TTFT != nil && s.OutcomesRecorded {
		text += fmt.Sprintf(" TTFT was %s at the median and %s at p99, and %s failed.",
			nanoseconds(s.TTFT.P50), nanoseconds(s.TTFT.P99), human.Count(s.Failed))
	}
	return text
}

func addRequestFacts(facts *page.Table, s *analyze.Summary) {
	outcomes := "outcomes not recorded"
	if s.OutcomesRecorded {
		outcomes = fmt.Sprintf("%s, %s cancelled", human.Failed(s.Failed, s.RateLimited), human.Count(s.Cancelled))
	}
	facts.Add("requests", human.Count(s.Requests)+" ("+outcomes+")")
	if s.Unmeasured > 0 {
		facts.Add("left out", human.Count(s.Unmeasured)+" more, of a warm-up or a profiled round")
	}
	sessions := optional(s.Sessions, human.Count)
	if s.SubAgents != nil && *s.SubAgents > 0 {
		sessions += ", with " + human.Counted(*s.SubAgents, "sub-agent")
	}
	facts.Add("sessions", sessions)
	facts.Add("span", optional(s.Span, human.Duration))
	addMostFrequent(facts, "models", s.Models, s.Requests)
	addMostFrequent(facts, "routes", s.Routes, s.Requests)
}

// addMostFrequent adds a row for each of the first names, with its share unless it has all the requests.
func addMostFrequent(facts *page.Table, label string, counts []analyze.Count, requests int64) {
	const maxRows = 3
	for i, count := range firstN(counts, maxRows) {
		text := shorten(count.Name, 44)
		if count.Requests < requests {
			text += " " + percentOf(count.Requests, requests)
		}
		if i == maxRows-1 && len(counts) > maxRows {
			text += fmt.Sprintf(", %d more", len(counts)-maxRows)
		}
		facts.Add(label, text)
		label = "" // Only the first row has one.
	}
}

func addTokenFacts(facts *page.Table, s *analyze.Summary) {
	facts.Add("input tokens", tokenTotal(s.InputTokens, s.EstimatedRequests > 0))
	if s.SaltTokens > 0 {
		facts.AddLabelled(page.Nested("cache marks"), partOfInput(s, &s.SaltTokens, true)+", added by the replay")
	}
	facts.AddLabelled(page.Nested("cached"), partOfInput(s, s.CachedTokens, false))
	facts.AddLabelled(page.Nested("ideal reuse"), partOfInput(s, s.IdealReuseTokens, s.IdealReuseEstimated))

	output := tokenTotal(s.OutputTokens, s.EstimatedRequests > 0)
	if s.OutputTokensPerSecond != nil {
		output += " (" + human.Number(*s.OutputTokensPerSecond) + "/s)"
	}
	if s.OutputTokens == nil && s.RequestedOutputTokens != nil {
		output += " (the requests' limits sum to " + human.Count(*s.RequestedOutputTokens) + ")"
	}
	facts.Add("output tokens", output)
	if s.ReasoningTokens != nil && *s.ReasoningTokens > 0 {
		facts.AddLabelled(page.Nested("reasoning"), human.Count(*s.ReasoningTokens))
	}
	if s.Goodput != nil {
		facts.Add("goodput", fmt.Sprintf("%s requests/s (%s within the SLO)",
			optional(s.Goodput.PerSecond, human.Number), optional(s.Goodput.Share, percent)))
	}
}

// partOfInput writes some of the input tokens, with their share of them all.
func partOfInput(s *analyze.Summary, tokens *int64, estimated bool) string {
	if tokens == nil || s.InputTokens == nil {
		return optional(tokens, human.Count)
	}
	return fmt.Sprintf("%s (%s of input)", tokenTotal(tokens, estimated), percentOf(*tokens, *s.InputTokens))
}

// hasReasoning reports whether the first output came later than the first token, so that TTFO is worth showing.
func hasReasoning(s *analyze.Summary) bool {
	return s.TTFO != nil && s.TTFT != nil && *s.TTFO != *s.TTFT
}

// addDistributions adds the percentiles of the sizes and of the latencies.
func addDistributions(p *page.Page, s *analyze.Summary, run chartedRun) {
	table := page.NewTable(page.Left(""),
		page.Right("p50"), page.Right("p90"), page.Right("p99"), page.Right("max"), page.Right("samples"))
	addPercentiles(table, "input tokens", s.InputLength, human.Count)
	addPercentiles(table, "output tokens", s.OutputLength, human.Count)
	addPercentiles(table, "requests a session", s.Turns, human.Count)
	addPercentiles(table, "think time", s.ThinkTime, nanoseconds)
	sizeRows := len(table.Rows)

	addPercentiles(table, "TTFT", s.TTFT, nanoseconds)
	if hasReasoning(s) {
		addPercentiles(table, "TTFO", s.TTFO, nanoseconds)
	}
	addPercentiles(table, "TPOT", s.TPOT, nanoseconds)
	addPercentiles(table, "chunk gap", s.ChunkGap, nanoseconds)
	addPercentiles(table, "end-to-end", s.EndToEnd, nanoseconds)
	addPercentiles(table, "prefill tokens/s *", s.PrefillSpeed, human.Count)
	addPercentiles(table, "uncached tokens/s *", s.UncachedPrefillSpeed, human.Count)
	hasLatency := len(table.Rows) > sizeRows

	addPercentiles(table, "replayer lateness", s.Lateness, nanoseconds)
	if len(table.Rows) == 0 {
		return
	}
	p.Heading(distributionsHeading(s, hasLatency))
	if p.ShowsCharts() {
		p.Charts(append(lengthCharts(run.requests), distributionCharts([]chartedRun{run})...)...)
	}
	p.Table(table)
	if s.PrefillSpeed != nil {
		p.Line("  * input tokens over TTFT, so it includes queueing")
	}
}

// addPercentiles adds a row for a distribution, unless that is nil.
func addPercentiles(table *page.Table, label string, d *analyze.Distribution, format func(int64) string) {
	if d != nil {
		table.Add(label, format(d.P50), format(d.P90), format(d.P99), format(d.Max), human.Count(int64(d.Count)))
	}
}

func distributionsHeading(s *analyze.Summary, hasLatency bool) string {
	switch {
	case !hasLatency:
		return "Sizes"
	case !s.OutcomesRecorded:
		return "Sizes and latency"
	default:
		return fmt.Sprintf("Sizes, and the latency of %s (%s)",
			human.Counted(s.Requests-s.Failed-s.Cancelled, "successful request"), human.Failed(s.Failed, s.RateLimited))
	}
}

func addFailures(p *page.Page, failures []analyze.Failure) {
	if len(failures) == 0 {
		return
	}
	table := page.NewTable(page.Right("count"), page.Left("kind"), page.Left("the first"))
	for _, f := range failures {
		kind := string(f.Kind)
		if f.Status != 0 && f.Kind != traces.ErrorHTTPStatus {
			kind += fmt.Sprint(", after HTTP ", f.Status)
		}
		table.Add(human.Count(f.Count), kind, failureExample(f, p.Format))
	}
	p.Heading("Failures")
	p.Table(table)
}

// failureExample returns the engine's own words only for text. They may quote a prompt, and the other formats are
// made to be shared.
func failureExample(f analyze.Failure, format page.Format) string {
	switch {
	case format == page.Text:
		return shorten(f.Example, 90)
	case f.Status != 0:
		return fmt.Sprint("HTTP ", f.Status)
	default:
		return ""
	}
}
