package report

import (
	"math"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/internal/trials"
)

// pairedCharts sets each request of the later runs against the same request of the first.
func pairedCharts(runs []chartedRun) []*chart.Chart {
	return []*chart.Chart{pairedChart(runs, ttft, inputTokens), pairedChart(runs, endToEnd, outputTokens)}
}

// pairedChart plots the ratio of a latency to the first run's, over a size of the request. It returns nil if no
// request has a pair.
func pairedChart(runs []chartedRun, latency, size requestFigure) *chart.Chart {
	baseline := runs[0]
	candidates := runs[1:]
	pairs := map[uint64]timedRequest{}
	for _, r := range firstRound(baseline.requests) {
		pairs[r.pairing] = r
	}
	var all []chart.Series
	smallest := math.Inf(1)
	largest := 0.0
	for _, run := range candidates {
		points := chart.Series{Name: run.name, Colour: run.colour, Mark: chart.Points}
		requests := firstRound(run.requests)
		for _, i := range chart.Evenly(len(requests), maxPoints/len(candidates)) {
			own := requests[i]
			pair, found := pairs[own.pairing]
			if found && latency.isKnown(own) && latency.isKnown(pair) {
				points.Add(size.of(pair), latency.of(own)/latency.of(pair))
				smallest = min(smallest, size.of(pair))
				largest = max(largest, size.of(pair))
			}
		}
		all = append(all, points)
	}
	if smallest > largest {
		return nil
	}
	parity := chart.Series{Name: baseline.name, Colour: baseline.colour, Dashed: true}
	parity.Add(0.9*smallest, 1)
	parity.Add(1.1*largest, 1)
	x := chart.Quantity{Name: size.name, Scale: chart.LogIfWide}
	y := chart.Quantity{Name: "times " + shorten(baseline.name, 14) + "'s", Scale: chart.Log}
	return chart.XY(latency.name+", request by request", x, y, append(all, parity)...).
		WithNote("Above the line is slower.")
}

// sweepCharts takes the runs of one workload at several loads, in the order of their loads.
func (v *comparisonView) sweepCharts(workload string, runs []analyze.RunSummary) []*chart.Chart {
	load := chart.Quantity{Name: "load (times the trace)", Scale: chart.LogIfWide}
	// Another tool's sweep may have loads of other kinds at its ends, which this axis cannot place.
	kinds := map[string]int{}
	for _, r := range runs {
		kinds[trials.Kind(r.Replay.Settings.Load)]++
	}
	kind := largestFirst(kinds)[0]
	switch kind {
	case "concurrency", "burst":
		load.Name = "concurrent clients"
		load.Whole = true
	case "rate":
		load.Name = "requests per second"
	}
	throughput := chart.Quantity{Name: "output tokens per second"}
	latency := chart.Quantity{Name: "end-to-end p90", InTime: true, Scale: chart.LogIfWide}

	byLoad := v.sweepPaths(runs, "throughput", func(r *analyze.RunSummary) *float64 {
		if trials.Kind(r.Replay.Settings.Load) != kind {
			return nil
		}
		return new(loadLevel(r))
	})
	byThroughput := v.sweepPaths(runs, "e2e.p90", func(r *analyze.RunSummary) *float64 {
		return r.OutputTokensPerSecond
	})
	return []*chart.Chart{
		chart.XY("Throughput against load: "+shorten(workload, 40), load, throughput, byLoad...),
		chart.XY("Latency against throughput", throughput, latency, byThroughput...).
			WithNote("Lower and further right is better."),
	}
}

// sweepPaths returns a path for each engine through its runs, with a measure as y. It skips a run whose x is nil.
func (v *comparisonView) sweepPaths(
	runs []analyze.RunSummary, id string, xOf func(*analyze.RunSummary) *float64,
) []chart.Series {
	var paths []chart.Series
	for _, setup := range v.Setups {
		path := v.engineSeries(setup.Name)
		path.Mark = chart.Path
		for _, r := range runs {
			x := xOf(&r)
			y := r.Measure(id)
			if r.Name == setup.Name && x != nil && y != nil {
				path.Add(*x, y.Value)
				path.Labels = append(path.Labels, r.Replay.Settings.Load)
			}
		}
		paths = append(paths, path)
	}
	return paths
}

// engineSeries returns an empty series with a run's name and colour.
func (v *comparisonView) engineSeries(name string) chart.Series {
	return chart.Series{Name: human.Printable(name), Colour: v.engine(name).Colour()}
}

// These are the indices of the first two series of a ratio chart.
const (
	baselineSeries = iota
	ratioMarkSeries
)

// ratioChart shows the intervals of each run's main latencies, around a line for the baseline. It returns nil if
// there are none.
func (v *comparisonView) ratioChart(runs []analyze.RunSummary) *chart.Chart {
	baseline := v.engineSeries(baselineOf(runs).Name)
	c := chart.NewLanes("Against "+baseline.Name, "times "+shorten(baseline.Name, 24)+"'s latency (log scale)",
		baseline, chart.Series{Colour: chart.Ink})
	c.Wide = false
	c.X.Log = true
	c.Note = "95% intervals. Left of the line is faster."

	seriesOf := map[string]int{}
	for _, id := range []string{"ttft.p50", "ttft.p90", "ttft.p99", "tpot.p50", "tpot.p99", "e2e.p50", "e2e.p99"} {
		for _, r := range runs {
			m := r.Measure(id)
			if !hasInterval(m) {
				continue
			}
			if _, seen := seriesOf[r.Name]; !seen {
				seriesOf[r.Name] = c.AddSeries(v.engineSeries(r.Name))
			}
			addInterval(c, seriesOf[r.Name], m)
		}
	}
	if c.Lanes == 0 {
		return nil
	}
	line := c.AddItem(chart.Item{Text: baseline.Name})
	c.AddBar(chart.Bar{Lanes: c.Lanes, From: 1, To: 1, Series: baselineSeries, Item: line})

	// The right margin is the wider one, because the intervals are written there.
	margin := math.Pow(max(1.3, float64(c.X.Max/c.X.Min)), 0.15)
	c.X.Min /= chart.Figure(margin)
	c.X.Max *= chart.Figure(margin * margin)

	const plotHeight, minLaneHeight, maxLaneHeight = 198, 14, 32
	return c.FinishLanes(min(maxLaneHeight, max(minLaneHeight, plotHeight/c.Lanes)))
}

// addInterval adds a lane with a bar for a measure's interval, and a mark at its ratio.
func addInterval(c *chart.Chart, series int, m *analyze.Measure) {
	// A bar reaches at least minReach to each side, so that it can be seen. One that spans less than minMarked gets no
	// mark, which would hide it.
	const minReach, minMarked = 1.002, 1.05
	ratio := *m.Ratio
	low := *m.Low
	high := *m.High
	text := c.Series[series].Name + ": " + judgement(m).Text
	interval := c.AddItem(chart.Item{Text: text, Beside: intervalText(low, high)})
	mark := c.AddItem(chart.Item{Text: text})

	lane := c.Lanes
	c.LaneNames[lane] = measureName(m.ID)
	c.AddBar(chart.Bar{
		Lane: lane, From: min(low, ratio/minReach), To: max(high, ratio*minReach), Series: series, Item: interval,
	})
	if high > minMarked*low {
		c.AddBar(chart.Bar{Lane: lane, From: ratio, To: ratio, Series: ratioMarkSeries, Item: mark})
	}
}
