package report

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// addVerdictOfRun names the first finding of a diagnosis that has no profile.
func addVerdictOfRun(p *page.Page, d *analyze.Diagnosis) {
	switch {
	case len(d.Findings) > 0:
		p.Lead("Verdict: " + findingVerdict(d.Findings[0]))
	case d.Latency == nil, d.Setup.Crash != nil:
		addVerdictOfLog(p, d)
	case len(d.Requests) == 0:
		p.Lead("Verdict: too little to judge. The counts show no fault, " +
			"and no request shows when it was sent and when its tokens came.")
	default:
		p.Lead("Verdict: no setting to change. " + doubtsText(d))
	}
	if d.Latency != nil && d.Latency.TTFT != nil && p.Format != page.Text {
		p.Lead(contrastText("TTFT", d.Latency.TTFT) + ". There is no GPU profile to say more.")
	}
}

// doubtsText says what keeps a run without findings from being called healthy, or else that nothing does.
func doubtsText(d *analyze.Diagnosis) string {
	var total time.Duration
	for _, r := range d.Requests {
		total += r.TTFT.Total
	}
	for _, o := range d.Latency.Observations {
		switch {
		case o.ID != "cache_misses":
		case o.Cost == nil:
			return "But the prefix cache cannot be judged well, since the replies do not count their cached tokens."
		case 5**o.Cost > total:
			return fmt.Sprintf("But misses of the prefix cache took %s of TTFT, for no cause that the run shows. "+
				"Look at the cache's size, and for a balancer that scatters sessions.", percentOf(*o.Cost, total))
		}
	}
	for _, o := range d.Latency.Observations {
		if o.ID == "queueing" && o.Cost != nil && 2**o.Cost > total {
			return fmt.Sprintf("But requests spent %s of TTFT waiting for others, so the load is more than the engine "+
				"serves as it is set up.", percentOf(*o.Cost, total))
		}
	}
	return "reprise found no fault in what was recorded."
}

// findingVerdict says what is wrong, and what a fix would gain.
func findingVerdict(f analyze.Finding) string {
	if f.GainOf == analyze.GainOfNothing {
		return f.Title + "."
	}
	if f.PredictedGain != nil {
		return fmt.Sprintf("%s. Fixing it is predicted to cut %s by about %.0f%%.",
			f.Title, gainMeasureText(f.GainOf), 100**f.PredictedGain)
	}
	return fmt.Sprintf("%s. Fixing it would cut %s by up to %s.",
		f.Title, gainMeasureText(f.GainOf), percent(f.MaxGain))
}

func gainMeasureText(measure analyze.GainMeasure) string {
	switch measure {
	case analyze.GainOfTTFT:
		return "mean TTFT"
	case analyze.GainOfEndToEnd:
		return "the mean end-to-end time"
	case analyze.GainOfChunkGap:
		return "the p99 gap between chunks"
	case analyze.GainOfFailures:
		return "the failures"
	default:
		return "the working time"
	}
}

// addFindings takes the moment of each finding, which is nil for one that no profile shows.
func addFindings(p *page.Page, d *analyze.Diagnosis, where []*moment) {
	margin := page.Margin{Indent: 3, Width: 6}
	for i, f := range d.Findings {
		p.Heading(fmt.Sprintf("%d. %s  [%s]", i+1, f.Title, f.ID))
		if cost := findingCostText(f); cost != "" {
			p.Labelled(margin, "Cost", cost)
		}
		p.Labelled(margin, "Seen", f.Evidence)
		if len(f.Host) > 0 {
			p.LabelledCell(margin, "Host", hostCell(f.Host))
		}
		if where[i] != nil {
			text := fmt.Sprintf("at %s on %s %d", clockTime(f.At), deviceWord(d), f.GPU)
			p.LabelledCell(margin, "Worst", page.Linked(text, where[i].link))
		}
		p.Labelled(margin, "Try", f.Advice)
		if f.SimulatedOnly {
			p.Labelled(margin, "Note", "This rule has been checked only on simulated profiles so far.")
		}
	}
}

// findingCostText gives a finding's cost and its gain. It is empty if neither is known.
func findingCostText(f analyze.Finding) string {
	cost := human.Duration(f.Cost)
	gain := "the gain is at most " + percent(f.MaxGain)
	switch {
	case f.GainOf == analyze.GainOfNothing:
		return ""
	case f.Basis == analyze.FromRun && f.Cost == 0:
		return gain + " of " + gainMeasureText(f.GainOf)
	case f.Basis == analyze.FromRun:
		return cost + " over all requests; " + gain + " of " + gainMeasureText(f.GainOf)
	case f.PerStep != nil:
		return cost + ", or " + human.Duration(*f.PerStep) + " a step; " + gain
	default:
		return cost + "; " + gain
	}
}
