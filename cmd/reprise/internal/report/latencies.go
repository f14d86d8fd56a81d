package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// RequestLatency writes where the time of one of a diagnosis's requests went.
func RequestLatency(w io.Writer, d *analyze.Diagnosis, r analyze.RequestLatency, style page.Style) error {
	p := page.New(style)
	p.Title("Request "+r.ID, page.Origin{Simulated: d.Simulated, Predicted: d.Predicted})
	got := human.Counted(r.OutputTokens, "token")
	if r.Replica != nil {
		got += fmt.Sprintf(" from replica %d", *r.Replica)
	}
	p.Paragraph(fmt.Sprintf("It was sent at %s, and got %s. Its batch membership is %s. %s",
		clockTime(r.At), got, r.Membership, clockSkewText(d.Latency)))
	p.Gap()
	p.Table(breakdownTable(
		namedBreakdown{name: "to the first token", Breakdown: r.TTFT},
		namedBreakdown{name: "from then on", Breakdown: r.Decode}))
	if r.GPUShare != nil {
		p.Gap()
		p.Line("  Each step counts in full above, though others shared it. By its tokens, its own share is " +
			human.Duration(*r.GPUShare) + ".")
	}
	return finish(w, p, d.Warnings)
}

// Overhead says in one line what a profiler cost.
func Overhead(o *analyze.Overhead) string {
	return "the " + overheadClause(o)
}

func overheadClause(o *analyze.Overhead) string {
	change := func(ratio float64) string { return fmt.Sprintf("%+.1f%%", 100*(ratio-1)) }
	return fmt.Sprintf("profiler's overhead, against the same %s without it, is %s of TTFT and %s of time per token",
		human.Counted(o.Requests, "request"), optional(o.TTFT, change), optional(o.TPOT, change))
}

// addLatencies says what the requests of a diagnosis's run waited for.
func addLatencies(p *page.Page, d *analyze.Diagnosis) {
	p.Heading(human.Counted(int64(len(d.Requests)), "request") + " explained")
	if d.Latency.Unexplained > 0 {
		p.Line(fmt.Sprintf("  The other %s failed, lack the times of their tokens, or lie partly outside the window.",
			human.Count(d.Latency.Unexplained)))
	}
	p.Paragraph(latencyBasis(d))
	var links map[string]chart.Link
	if p.ShowsCharts() {
		var requests *chart.Chart
		requests, links = requestChart(d)
		p.Charts(requests)
	}
	addContrast(p, "TTFT", d.Latency.TTFT)
	addContrast(p, "Time per token", d.Latency.TPOT)
	addLongestWaits(p, d.Requests, links)
	addObservations(p, d.Latency.Observations)
}

// latencyBasis says how far the parts of the latencies can be trusted.
func latencyBasis(d *analyze.Diagnosis) string {
	text := clockSkewText(d.Latency) + " " + membershipText(d.Requests)
	if d.Latency.Basis == analyze.FromRun {
		text = "The parts are estimates from the run alone. " + clockSkewText(d.Latency)
	}
	if d.Latency.Overhead != nil {
		text += " The " + overheadClause(d.Latency.Overhead) + "."
	}
	return text
}

func membershipText(requests []analyze.RequestLatency) string {
	counts := map[string]int64{}
	for _, r := range requests {
		counts[r.Membership]++
	}
	return fmt.Sprintf(
		"Batch membership is exact for %s, inferred for %s and unknown for %s.",
		human.Count(counts["exact"]), human.Count(counts["inferred"]), human.Count(counts["unknown"]))
}

// clockSkewText says how the run's clock stands to the profile's. It is empty if that is not known.
func clockSkewText(l *analyze.Latencies) string {
	if l.ClockSkew == nil {
		return ""
	}
	skew := *l.ClockSkew
	uncertainty := human.Duration(*l.ClockError)
	switch {
	case skew > 0:
		return fmt.Sprintf("The run's clock is %s ahead, give or take %s.", human.Duration(skew), uncertainty)
	case skew < 0:
		return fmt.Sprintf("The run's clock is %s behind, give or take %s.", human.Duration(-skew), uncertainty)
	default:
		return fmt.Sprintf("The clocks agree within %s.", uncertainty)
	}
}

// contrastText gives a latency's typical value and its tail, and names the part that grows most between them.
func contrastText(latency string, c *analyze.Contrast) string {
	cause := ""
	var largest time.Duration
	for _, part := range latencyParts {
		more := part.of(c.Tail.Parts) - part.of(c.Typical.Parts)
		if more > largest {
			largest = more
			cause = fmt.Sprintf(", where a request spends %s more %s", human.Duration(more), part.text)
		}
	}
	return fmt.Sprintf("%s is typically %s, and %s in the tail%s",
		latency, human.Duration(c.Typical.Total), human.Duration(c.Tail.Total), cause)
}

// addContrast sets a latency's typical request against its tail, unless the contrast is nil.
func addContrast(p *page.Page, latency string, c *analyze.Contrast) {
	if c == nil {
		return
	}
	p.Heading(contrastText(latency, c))
	if p.ShowsCharts() {
		p.Charts(contrastChart(latency, c))
	}
	more := map[string]time.Duration{}
	for owner, inTail := range c.Tail.Owners {
		more[owner] = inTail - c.Typical.Owners[owner]
	}
	if len(more) > 0 && c.Tail.Total > c.Typical.Total {
		owner := largestFirst(more)[0]
		p.Line(fmt.Sprintf("  On the GPU, the largest difference is %s of %s.", human.Duration(more[owner]), owner))
	}
	p.Table(breakdownTable(
		namedBreakdown{name: "typical", Breakdown: c.Typical},
		namedBreakdown{name: "tail", Breakdown: c.Tail}))
}

// addLongestWaits lists the requests with the longest TTFT. links leads to them by their ids, and may be nil.
func addLongestWaits(p *page.Page, requests []analyze.RequestLatency, links map[string]chart.Link) {
	const maxRows = 3
	if len(requests) == 0 {
		return
	}
	table := page.NewTable(page.Left("id"), page.Right("TTFT"), page.Right("end-to-end"), page.Left("mostly"))
	for _, r := range slowestToStart(requests, maxRows) {
		table.AddLabelled(page.Linked(r.ID, links[r.ID]),
			human.Duration(r.TTFT.Total), human.Duration(r.EndToEnd), largestPart(r.TTFT.Parts).text)
	}
	p.Heading("The longest waits for a first token (--request ID explains one)")
	p.Table(table)
}

// slowestToStart returns the n requests with the longest TTFT, the longest first.
func slowestToStart(requests []analyze.RequestLatency, n int) []*analyze.RequestLatency {
	sorted := make([]*analyze.RequestLatency, len(requests))
	for i := range requests {
		sorted[i] = &requests[i]
	}
	slices.SortStableFunc(sorted, func(a, b *analyze.RequestLatency) int {
		return cmp.Compare(b.TTFT.Total, a.TTFT.Total)
	})
	return firstN(sorted, n)
}

func addObservations(p *page.Page, observations []analyze.Observation) {
	if len(observations) == 0 {
		return
	}
	p.Heading("What the run and the engine's metrics show")
	for _, o := range observations {
		p.Labelled(page.Margin{Indent: 2, Width: 17}, inWords(o.ID), o.Text)
	}
}
