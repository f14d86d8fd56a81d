package compare

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Figure is a run's value of a measure, and how that stands against the baseline's.
type Figure struct {
	Measure Measure
	// Value pools the rounds. It is over Samples requests, sessions or gaps.
	Value   float64
	Samples int64
	// Ratio is Value over the baseline's. It is nil for the baseline, and unless the baseline's value is positive.
	Ratio *float64
	// Interval bounds Ratio with 95% confidence. It is nil if the samples cannot tell.
	Interval *Interval
	// Verdict is empty for the baseline, and for what is not judged.
	Verdict Verdict

	// ownMargin is the margin of Value by itself, as the logarithm of a factor. It is infinite if the samples cannot
	// tell.
	ownMargin float64
	// rounds has the value in each round, in ascending order. It is empty if those are not known exactly.
	rounds []float64
}

// Interval is the bounds of a ratio.
type Interval struct {
	Low, High float64
}

// MedianRound returns the middle of the rounds' values, or the mean of the middle two. It is nil without two rounds.
func (f *Figure) MedianRound() *float64 {
	n := len(f.rounds)
	if n < 2 {
		return nil
	}
	return new((f.rounds[(n-1)/2] + f.rounds[n/2]) / 2)
}

// BestRound returns the best of the rounds' values. It is nil without two rounds.
func (f *Figure) BestRound() *float64 {
	n := len(f.rounds)
	if n < 2 {
		return nil
	}
	if f.Measure.HigherIsBetter() {
		return new(f.rounds[n-1])
	}
	return new(f.rounds[0])
}

// formatValue writes the value for a message.
func (f *Figure) formatValue() string { return f.Measure.Unit().format(f.Value) }

// formatOwnInterval writes the interval of the value by itself in brackets, after a space.
func (f *Figure) formatOwnInterval() string {
	unit := f.Measure.Unit()
	high := f.Value * math.Exp(f.ownMargin)
	if unit == Share {
		high = min(1, high)
	}
	return fmt.Sprintf(" (95%% interval %s to %s)", unit.format(f.Value/math.Exp(f.ownMargin)), unit.format(high))
}

func (u Unit) format(value float64) string {
	switch u {
	case Nanoseconds:
		return time.Duration(value).Round(10 * time.Microsecond).String()
	case Share:
		return fmt.Sprintf("%.1f%%", 100*value)
	default:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
}

// formatChange writes the ratio and its interval in brackets, after a space. It returns "" without an interval.
func (f *Figure) formatChange() string {
	if f.Interval == nil {
		return ""
	}
	return fmt.Sprintf(" (%+.1f%%; 95%% interval %+.1f%% to %+.1f%%)",
		100*(*f.Ratio-1), 100*(f.Interval.Low-1), 100*(f.Interval.High-1))
}
