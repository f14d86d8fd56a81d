package report

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

const tera = 1e12

// rooflineChart sets the mean step of each phase below the roof that the GPU's bandwidth and arithmetic make.
// It returns nil if no phase has a floor.
func rooflineChart(all []analyze.Roofline) *chart.Chart {
	const height = 320
	phases := slices.DeleteFunc(slices.Clone(all), func(r analyze.Roofline) bool {
		return r.Floor == nil || *r.Bytes <= 0 || *r.FLOPs <= 0 || r.Busy <= 0 || r.PeakBandwidth <= 0
	})
	if len(phases) == 0 {
		return nil
	}
	series := []chart.Series{roofSeries(phases)}
	for _, r := range phases {
		step := phaseSeries(r.Phase)
		step.Mark = chart.Points
		step.Add(intensity(r), float64(*r.FLOPs)/tera/r.Busy.Seconds())
		step.Labels = []string{percent(*r.ShareOfLimit) + " of the limit"}
		// A dotted line leads up to where the step would be at its floor.
		headroom := chart.Series{Colour: step.Colour, Dashed: true, Labels: []string{
			fmt.Sprintf("%s, in %s", step.Name, human.Duration(r.Busy)),
			fmt.Sprintf("%s, at its floor of %s", step.Name, human.Duration(*r.Floor)),
		}}
		headroom.Add(intensity(r), float64(step.Y[0]))
		headroom.Add(intensity(r), float64(*r.FLOPs)/tera/r.Floor.Seconds())
		series = append(series, step, headroom)
	}
	x := chart.Quantity{Name: "FLOP per byte moved", Scale: chart.Log}
	y := chart.Quantity{Name: "TFLOP/s", Scale: chart.Log}
	c := chart.XY("Roofline", x, y, series...)
	c.Height = height
	c.Wide = true
	return c.WithNote("Under the slope, memory bandwidth limits a step. Under the flat part, arithmetic does.")
}

// intensity returns the operations of a step for each byte that it moves.
func intensity(r analyze.Roofline) float64 {
	return float64(*r.FLOPs) / float64(*r.Bytes)
}

// roofSeries returns the most that the GPU computes at each intensity. Its flat part is at the highest peak that any
// phase has, and is left out if none is known.
func roofSeries(phases []analyze.Roofline) chart.Series {
	const margin = 4
	bandwidth := phases[0].PeakBandwidth
	low, high := intensity(phases[0]), intensity(phases[0])
	peak := 0.0
	for _, r := range phases {
		low = min(low, intensity(r))
		high = max(high, intensity(r))
		if r.PeakFLOPs != nil {
			peak = max(peak, *r.PeakFLOPs)
		}
	}
	roof := chart.Series{Name: "the limit: " + withPrefix(bandwidth, "B/s"), Colour: chart.Ink}
	if peak == 0 {
		roof.Add(low/margin, low/margin*bandwidth/tera)
		roof.Add(high*margin, high*margin*bandwidth/tera)
		return roof
	}
	roof.Name += " and " + withPrefix(peak, "FLOP/s")
	ridge := peak / bandwidth
	low = min(low, ridge) / margin
	roof.Add(low, low*bandwidth/tera)
	roof.Add(ridge, peak/tera)
	roof.Add(max(high, ridge)*margin, peak/tera)
	return roof
}
