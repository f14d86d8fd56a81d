package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

const whatMovesTheLimit = "Smaller weights, more GPUs for each step or speculation would move the limit."

// addLimitOfRun says how near a run without a profile comes to the hardware's limit.
func addLimitOfRun(p *page.Page, roofline []analyze.Roofline) {
	decode, found := decodeOfRun(roofline)
	if !found {
		return
	}
	p.Lead("Limit: " + limitText(decode))
	table := page.NewTable(page.Left("step"), page.Right("bytes"), page.Right("FLOPs"), page.Left("bound by"),
		page.Right("floor"), page.Right("took"), page.Right("of the limit"))
	for _, r := range roofline {
		table.Add(r.Phase, withPrefix(float64(*r.Bytes), "B"), withPrefix(float64(*r.FLOPs), "FLOP"), *r.Bound,
			human.Duration(*r.Floor), human.Duration(r.Busy), percent(*r.ShareOfLimit))
	}
	p.Table(table)
	p.Paragraph(fmt.Sprintf("One stream got %s tokens/s, and the limit on %s is %s. %s",
		stepsPerSecond(decode.Busy), gpusText(decode), stepsPerSecond(*decode.Floor), whatMovesTheLimit))
}

// addLimits says how near each engine comes to the hardware's limit, in its trial with the fewest streams.
func (v *comparisonView) addLimits() {
	shown := false
	for _, setup := range v.Setups {
		text := ""
		fewest := math.Inf(1)
		for _, run := range v.Runs {
			decode, found := decodeOfRun(run.Roofline)
			if run.Name != setup.Name || !found || decode.Streams >= fewest {
				continue
			}
			fewest = decode.Streams
			text = run.Name + " on " + gpusText(decode)
			if len(v.trials) > 1 {
				text += ", in " + run.Trial
			}
			text += ": " + limitText(decode)
		}
		if text != "" {
			v.page.Paragraph(text)
			shown = true
		}
	}
	if shown {
		v.page.Paragraph(whatMovesTheLimit)
	}
}

func decodeOfRun(roofline []analyze.Roofline) (decode analyze.Roofline, found bool) {
	i := slices.IndexFunc(roofline, func(r analyze.Roofline) bool { return r.FromRun && r.Phase == "decode" })
	if i < 0 {
		return analyze.Roofline{}, false
	}
	return roofline[i], true
}

// limitText is the headline of a decode step.
func limitText(decode analyze.Roofline) string {
	peak := "this GPU's "
	if decode.Tensor > 1 {
		peak = "these GPUs' "
	}
	if *decode.Bound == "compute" {
		peak += "peak arithmetic"
	} else {
		peak += "bandwidth"
	}
	reached := fmt.Sprintf("%.0f%%", 100**decode.ShareOfLimit)
	if *decode.ShareOfLimit < 0.1 {
		reached = percent(*decode.ShareOfLimit)
	}
	faster := ratioText(1 / *decode.ShareOfLimit)
	if decode.Streams == 1 {
		return fmt.Sprintf("decode reaches %s of %s, so no engine can be more than %s times faster for one stream.",
			reached, peak, faster)
	}
	return fmt.Sprintf("with %.1f streams at once, decode reaches at least %s of %s, "+
		"so no engine can be more than %s times faster with that many streams.", decode.Streams, reached, peak, faster)
}

// gpusText names the GPUs that share a step.
func gpusText(r analyze.Roofline) string {
	if r.Hardware == "" {
		return human.Counted(int64(r.Tensor), "GPU")
	}
	return fmt.Sprintf("%d x %s", r.Tensor, human.Printable(r.Hardware))
}

func stepsPerSecond(step time.Duration) string {
	return human.Number(1 / step.Seconds())
}
