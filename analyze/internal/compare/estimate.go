package compare

import (
	"slices"

	"github.com/reprise/reprise/analyze/internal/compare/stats"
	"github.com/reprise/reprise/internal/percentile"
)

// valuesOf computes the measure over each of some parts of the observations. A part without any gets NaN.
func (m Measure) valuesOf(all observations, parts int, partOf func(observation) int32) []float64 {
	counts := make([]int, parts)
	values := make([]float64, parts)
	pers := make([]float64, parts)
	for i := range all.count {
		o := all.at(i)
		part := partOf(o)
		counts[part]++
		values[part] += o.value
		pers[part] += o.per
	}
	for part := range values {
		values[part] /= pers[part]
	}
	if m.percent == 0 {
		return values
	}
	// toGo counts down, for each part, to the observation that is its percentile.
	toGo := make([]int, parts)
	for part, count := range counts {
		toGo[part] = percentile.Rank(count, float64(m.percent))
	}
	for i := range all.count {
		o := all.at(i)
		part := partOf(o)
		toGo[part]--
		if toGo[part] == 0 {
			values[part] = o.value
		}
	}
	return values
}

// estimate is a measure on one side, ready to be resampled.
type estimate struct {
	side    *Side
	measure Measure
	// value pools the rounds, and is over so many samples.
	value   float64
	samples int64
	// positive counts the observations above zero.
	positive int
	// rounds has the value in each round that has one, in ascending order.
	rounds []float64
	// grouped has the estimate under each grouping.
	grouped [groupings]groupedEstimate
}

// groupedEstimate computes an estimate for any draw of the groups of one grouping.
type groupedEstimate struct {
	statistic stats.Statistic
	// groups counts the groups that have any observation.
	groups int
}

// estimate takes what [Side.observe] gives for the measure. It returns nil if the side has no value.
func (s *Side) estimate(m Measure, all observations) *estimate {
	pooled := m.valuesOf(all, 1, func(observation) int32 { return 0 })
	e := &estimate{side: s, measure: m, value: pooled[0], samples: int64(all.count)}
	if !stats.IsFinite(e.value) {
		return nil
	}
	if m.metric == chunkGap {
		e.value = float64(s.run.ChunkGaps.statistic(m.percent))
		e.samples = int64(s.run.ChunkGaps.Count)
	}
	for i := range all.count {
		if all.at(i).value > 0 {
			e.positive++
		}
	}
	for by := range groupings {
		e.grouped[by] = m.group(all, by)
	}
	e.rounds = []float64{e.value}
	if len(s.rounds) > 1 {
		e.rounds = m.valuesByRound(all, len(s.rounds))
	}
	return e
}

// statistic returns one of the usual percentiles, or the mean for a percent of 0.
func (g ChunkGaps) statistic(percent int) int64 {
	switch percent {
	case 50:
		return g.P50
	case 90:
		return g.P90
	case 99:
		return g.P99
	default:
		return g.Mean
	}
}

// group prepares the measure for resampling under one grouping.
func (m Measure) group(all observations, by grouping) groupedEstimate {
	var grouped groupedEstimate
	var seen [stats.MaxGroups]bool
	points := stats.Points{Len: all.count, At: func(i int) stats.Point {
		o := all.at(i)
		return stats.Point{Value: o.value, Per: o.per, Group: o.groups[by]}
	}}
	for i := range all.count {
		group := all.at(i).groups[by]
		if !seen[group] {
			seen[group] = true
			grouped.groups++
		}
	}
	if m.percent > 0 {
		grouped.statistic = stats.Percentile(points, float64(m.percent))
	} else {
		grouped.statistic = stats.Rate(points)
	}
	return grouped
}

// valuesByRound returns the measure's value in each round that has one, in ascending order.
func (m Measure) valuesByRound(all observations, rounds int) []float64 {
	values := m.valuesOf(all, rounds, func(o observation) int32 { return o.round })
	values = slices.DeleteFunc(values, func(value float64) bool { return !stats.IsFinite(value) })
	slices.Sort(values)
	return values
}

// figure returns the estimate as a figure that has not been weighed against another.
func (e *estimate) figure() Figure {
	f := Figure{Measure: e.measure, Value: e.value, Samples: e.samples}
	// The rounds of the chunk gap are from a sample, so they would not agree with its exact value.
	if e.measure.metric != chunkGap {
		f.rounds = e.rounds
	}
	return f
}
