package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
)

var partTexts = [][2]string{
	{"before_first_step", "queued or in transit"}, {"behind_prefill", "behind others' prefill"}, {"own_prefill", "in its own prefill"},
	{"decode_steps", "in decode steps"}, {"delivery", "in delivery"},
}

// shownOwners is enough for the causes that matter, on one screen.
const shownOwners = 5

func (p *page) latencies(l *analyze.Latencies) {
	if l == nil {
		return
	}
	counts := map[string]int64{}
	for _, r := range l.List {
		counts[r.Membership]++
	}
	if p.heading(Counted(int64(len(l.List)), "request") + " explained"); l.Unexplained > 0 {
		p.line(fmt.Sprintf("  The other %s failed, were not streamed, or lie partly outside the window.", Count(l.Unexplained)))
	}
	p.paragraph("  ", fmt.Sprintf("%s Batch membership is exact for %s, inferred for %s and unknown for %s. A request bears the whole of each step.",
		clockText(l), Count(counts["exact"]), Count(counts["inferred"]), Count(counts["unknown"])))
	p.contrast("TTFT", l.TTFT)
	p.contrast("Time per token", l.TPOT)
}

func clockText(l *analyze.Latencies) string {
	switch {
	case l.ClockSkew > 0:
		return fmt.Sprintf("The run's clock is %s ahead, give or take %s.", Duration(l.ClockSkew), Duration(l.ClockError))
	case l.ClockSkew < 0:
		return fmt.Sprintf("The run's clock is %s behind, give or take %s.", Duration(-l.ClockSkew), Duration(l.ClockError))
	default:
		return fmt.Sprintf("The clocks agree within %s.", Duration(l.ClockError))
	}
}

func (p *page) contrast(name string, c *analyze.Contrast) {
	if c == nil {
		return
	}
	heading, most := fmt.Sprintf("%s is typically %s, and %s in the tail", name, Duration(c.Typical.Total), Duration(c.Tail.Total)), time.Duration(0)
	cause := ""
	for _, part := range partTexts {
		if more := c.Tail.Parts[part[0]] - c.Typical.Parts[part[0]]; more > most {
			most, cause = more, fmt.Sprintf(", which spends %s more %s", Duration(more), part[1])
		}
	}
	p.heading(heading + cause)
	more := map[string]time.Duration{}
	for owner, ns := range c.Tail.Owners {
		more[owner] = ns - c.Typical.Owners[owner]
	}
	if largest := largestFirst(more); cause != "" && len(largest) > 0 {
		p.line(fmt.Sprintf("  By the ledger, the largest difference is %s of %s.", Duration(more[largest[0]]), largest[0]))
	}
	p.breakdowns([]string{"", "typical", "tail"}, c.Typical, c.Tail)
}

// breakdowns has a column for each, and lists the owners with the largest shares.
func (p *page) breakdowns(header []string, columns ...analyze.Breakdown) {
	var rows [][]string
	add := func(name string, of func(analyze.Breakdown) time.Duration) {
		row, some := []string{name}, false
		for _, b := range columns {
			if row = append(row, ""); of(b) > 0 {
				row[len(row)-1], some = Duration(of(b)), true
			}
		}
		if some {
			rows = append(rows, row)
		}
	}
	for _, part := range partTexts {
		add(part[1], func(b analyze.Breakdown) time.Duration { return b.Parts[part[0]] })
	}
	add("in all", func(b analyze.Breakdown) time.Duration { return b.Total })
	owners := map[string]time.Duration{}
	for _, b := range columns {
		for owner, ns := range b.Owners {
			owners[owner] += time.Duration(1e9 * share(ns, b.Total))
		}
	}
	shown := largestFirst(owners)[:min(shownOwners, len(owners))]
	for _, owner := range shown {
		add("  of that, "+owner, func(b analyze.Breakdown) time.Duration { return b.Owners[owner] })
	}
	add("  of that, the rest", func(b analyze.Breakdown) time.Duration {
		for _, owner := range shown {
			b.Total -= b.Owners[owner]
		}
		return b.Total
	})
	p.table("l"+strings.Repeat("r", len(columns)), header, rows)
}

// RequestLatency writes where one request's time went.
func RequestLatency(w io.Writer, d *analyze.Diagnosis, r analyze.RequestLatency, style Style) error {
	p := &page{Style: style}
	p.title("Request "+r.ID, d.Simulated)
	p.paragraph("  ", fmt.Sprintf("It was sent at %s, and got %s. Its batch membership is %s. %s",
		clockTime(r.At), Counted(r.OutputTokens, "token"), r.Membership, clockText(d.Requests)))
	p.gap()
	p.breakdowns([]string{"", "to the first token", "from then on"}, r.TTFT, r.Decode)
	if r.GPUShare != nil {
		p.gap()
		p.line("  It bore the whole of each step. By tokens, its share of their cost is " + Duration(*r.GPUShare) + ".")
	}
	return p.writeTo(w)
}
