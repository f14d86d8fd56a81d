package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/analyze/internal/compare/stats"
	"github.com/reprise/reprise/internal/percentile"
)

// observation is one value of a metric.
type observation struct {
	// per is what the value is per. It is 1 in a distribution, whose mean is then a rate like any other.
	value, per float64
	request    *request
}

// observe returns the side's values of a measure's metric, within its subset. Those of a distribution are in ascending
// order.
func (s *Side) observe(m Measure) []observation {
	var all []observation
	for i := range s.requests {
		r := &s.requests[i]
		if m.subset == nil || m.subset.has(r) {
			all = s.appendObservations(all, m.metric, r)
		}
	}
	if !m.metric.isRate() {
		slices.SortFunc(all, func(a, b observation) int { return cmp.Compare(a.value, b.value) })
	}
	return all
}

// appendObservations appends the known values that one request has of a metric.
func (s *Side) appendObservations(all []observation, m *metric, r *request) []observation {
	if m.isRate() {
		value, per := m.rate(s, r)
		if math.IsNaN(value) {
			return all
		}
		return append(all, observation{value: value, per: per, request: r})
	}
	if !r.succeeded {
		return all
	}
	if m == chunkGap {
		for _, gap := range r.gaps.all() {
			all = append(all, observation{value: float64(gap), per: 1, request: r})
		}
		return all
	}
	value := m.value(r)
	if !stats.IsFinite(value) {
		return all
	}
	return append(all, observation{value: value, per: 1, request: r})
}

// valueOf computes the measure over observations in the order that [Side.observe] gives. The result is not finite if
// they have no value.
func (m Measure) valueOf(observations []observation) float64 {
	if len(observations) == 0 {
		return math.NaN()
	}
	if m.percent > 0 {
		rank := percentile.Rank(len(observations), float64(m.percent))
		return observations[rank-1].value
	}
	var values, pers float64
	for _, o := range observations {
		values += o.value
		pers += o.per
	}
	return values / pers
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
func (s *Side) estimate(m Measure, observations []observation) *estimate {
	e := &estimate{side: s, measure: m, value: m.valueOf(observations), samples: int64(len(observations))}
	if !stats.IsFinite(e.value) {
		return nil
	}
	if m.metric == chunkGap {
		e.value = float64(s.run.ChunkGaps.statistic(m.percent))
		e.samples = int64(s.run.ChunkGaps.Count)
	}
	for _, o := range observations {
		if o.value > 0 {
			e.positive++
		}
	}
	for by := range groupings {
		e.grouped[by] = m.group(observations, by)
	}
	e.rounds = []float64{e.value}
	if len(s.rounds) > 1 {
		e.rounds = m.valuesByRound(observations)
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
func (m Measure) group(observations []observation, by grouping) groupedEstimate {
	var grouped groupedEstimate
	var seen [stats.MaxGroups]bool
	points := make([]stats.Point, len(observations))
	for i, o := range observations {
		group := o.request.groups[by]
		points[i] = stats.Point{Value: o.value, Per: o.per, Group: group}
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
func (m Measure) valuesByRound(observations []observation) []float64 {
	byRound := map[int64][]observation{}
	for _, o := range observations {
		round := o.request.key.round
		byRound[round] = append(byRound[round], o)
	}
	var values []float64
	for _, ofRound := range byRound {
		value := m.valueOf(ofRound)
		if stats.IsFinite(value) {
			values = append(values, value)
		}
	}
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
