package replay

import (
	"math"

	"github.com/reprise/reprise/replay/internal/schedule"
)

// axis is the measure of load that a search varies.
type axis int

const (
	loadAxis axis = iota
	speedAxis
	concurrencyAxis
)

// axis returns the measure along which these options are searched.
func (o Options) axis() axis {
	switch {
	case len(o.Speeds) > 1:
		return speedAxis
	case len(o.Concurrencies) > 0:
		return concurrencyAxis
	case len(o.Speeds) == 1 && len(o.Loads) == 0:
		return speedAxis
	default:
		return loadAxis
	}
}

// valueOf returns where a level lies on the axis.
func (a axis) valueOf(level schedule.Shape) float64 {
	switch a {
	case speedAxis:
		return level.Speed
	case concurrencyAxis:
		return float64(level.Concurrency)
	default:
		return level.Load
	}
}

// moved returns the level at another value of the axis, rounded to one that a user could give as a flag.
func (a axis) moved(level schedule.Shape, value float64) schedule.Shape {
	switch a {
	case loadAxis:
		level.Load = min(roundFactor(value), maxLoad)
	case speedAxis:
		level.Speed = min(roundFactor(value), maxSpeed)
	case concurrencyAxis:
		level.Concurrency = max(1, min(int(value+0.5), maxConcurrency))
	}
	return level
}

// roundFactor rounds a speed or a load to three significant digits, or to a whole number if it has more.
func roundFactor(value float64) float64 {
	decimals := max(0, 2-math.Floor(math.Log10(value)))
	scale := math.Pow(10, decimals)
	return max(minFactor, math.Round(value*scale)/scale)
}
