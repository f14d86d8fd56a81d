package batching

import (
	"math"
	"slices"

	"github.com/reprise/reprise/internal/percentile"
)

// Figure is one of the numbers by which a prediction is judged.
type Figure int

// The figures. The last is in output tokens a second, and the others in seconds.
const (
	TTFTMedian Figure = iota
	TTFT90
	TTFT99
	TPOTMedian
	TPOT90
	TPOT99
	EndToEndMedian
	EndToEnd90
	EndToEnd99
	Throughput
	figureCount
)

// percents has the percentiles that each of the [latencies] has a figure for, in their order.
var percents = [...]float64{50, 90, 99}

// Figures has a value for each [Figure]. One that is not known is 0.
type Figures [figureCount]float64

// ID names a figure as a gate does, such as "ttft.p50".
func (f Figure) ID() string {
	return [...]string{
		"ttft.p50", "ttft.p90", "ttft.p99", "tpot.p50", "tpot.p90", "tpot.p99", "e2e.p50", "e2e.p90", "e2e.p99",
		"throughput",
	}[f]
}

// Tally collects requests for their figures. The zero value is empty.
type Tally struct {
	values [len(latencies)][]float64
	tokens int64
	// start and end span the requests.
	start, end float64
}

// AddJob counts a job that has ended.
func (t *Tally) AddJob(j *Job) { t.add(j.Sent, j.Output, timesOf(j)) }

func (t *Tally) add(sent float64, output int64, times Times) {
	for i, l := range latencies {
		if seconds := l.of(times); seconds > 0 {
			t.values[i] = append(t.values[i], seconds)
		}
	}
	if t.tokens == 0 {
		t.start = sent
	}
	t.tokens += output
	t.start = min(t.start, sent)
	t.end = max(t.end, sent+times.EndToEnd)
}

// Figures returns the figures of the requests so far.
func (t *Tally) Figures() Figures {
	var figures Figures
	for i, values := range t.values {
		slices.Sort(values)
		for n, percent := range percents {
			figures[i*len(percents)+n] = percentile.OfSorted(values, percent)
		}
	}
	if t.end > t.start {
		figures[Throughput] = float64(t.tokens) / (t.end - t.start)
	}
	return figures
}

// Check sets a model's figures for a load beside the measured ones.
type Check struct {
	// Load is the load's name.
	Load                string
	Measured, Predicted Figures
	// Requests counts the requests behind the figures.
	Requests int
	// Beyond is set if the load had a far wider batch than any that the model had seen.
	Beyond bool
	// Half is set if the model had seen the other half of the same load.
	Half bool
}

// Error returns the logarithm of a predicted figure over the measured one. ok is false if either is not known.
func (c *Check) Error(f Figure) (logRatio float64, ok bool) {
	return math.Log(c.Predicted[f] / c.Measured[f]), c.Predicted[f] > 0 && c.Measured[f] > 0
}

// check plays a load under some costs.
func (l *Load) check(cost Cost, assumed Limits) Check {
	var measured, predicted Tally
	// The windows are set end to end, so that no time between them counts.
	for _, w := range l.Windows {
		jobs := w.play(NewEngine(cost, l.Stated.Or(assumed)))
		first := slices.IndexFunc(w.Requests, func(r Measured) bool { return r.Counts })
		measuredFrom, predictedFrom := measured.end, predicted.end
		for i, r := range w.Requests {
			if r.Counts {
				measured.add(measuredFrom+r.Sent-w.Requests[first].Sent, r.Output, r.Times)
				predicted.add(predictedFrom+jobs[i].Sent-jobs[first].Sent, r.Output, timesOf(&jobs[i]))
			}
		}
	}
	check := Check{Load: l.Name, Measured: measured.Figures(), Predicted: predicted.Figures(), Requests: l.Requests()}
	if l.Windows[0].Clients > 0 {
		check.Measured[Throughput] = 0 // Without send times, the span is not known.
	}
	return check
}
