package report

import (
	"testing"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/traces"
)

func TestEachFixHasItsPredictedAndItsMeasuredGain(t *testing.T) {
	fix := func(name, gainOf string, maxGain float64) analyze.Fix {
		stored := traces.Fix{
			Findings: []string{name}, Change: "-x 1", Baseline: "old", MaxGain: maxGain, GainOf: gainOf,
		}
		return analyze.Fix{Name: name, Fix: stored, Measure: "ttft.mean"}
	}
	within := fix("within", "ttft.mean", 0.6)
	within.Gain = new(0.5)
	within.Low = new(0.4)
	within.High = new(0.55)
	within.WithinBound = new(true)
	beyond := fix("beyond", "working_time", 0.1)
	beyond.Gain = new(0.3)
	beyond.WithinBound = new(false)
	loss := fix("loss", "none", 0)
	loss.Gain = new(-0.2)
	loss.Verdict = analyze.UnequalWork

	crashed := crashedAt("load=1", "crashed")
	crashed.Trial = ""
	c := comparisonOf(runWith("other"), crashed)
	c.Fixes = []analyze.Fix{within, beyond, loss, fix("crashed", "ttft.mean", 0.7), fix("alone", "ttft.mean", 0.8)}
	wantText(t, markdown(t, viewOfComparison(c)),
		"| finding | change | gain in | possible | measured |",
		"| within | -x 1 | TTFT mean | up to 60.0% | 50.0% (40.0 to 55.0) | better, within the bound |",
		"| beyond | -x 1 | TTFT mean | up to 10.0% | 30.0% | better, beyond the bound |",
		"| loss | -x 1 | TTFT mean | none | -20.0% | unequal work |",
		"| up to 70.0% | - | crashed did not finish |",
		"| up to 80.0% | - | give old as the first run |",
		"A profile predicts only the gain in step time.")
}
