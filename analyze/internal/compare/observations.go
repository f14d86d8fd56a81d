package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/analyze/internal/compare/stats"
)

// observation is one value of a metric.
type observation struct {
	// per is what the value is per. It is 1 in a distribution, whose mean is then a rate like any other.
	value, per float64
	placement
}

// placement is where a request belongs when a side is resampled.
type placement struct {
	groups [groupings]uint8
	// round is an index into the side's rounds.
	round int32
}

// observations is a side's values of one metric. Those of a distribution are in ascending order.
type observations struct {
	count int
	at    func(int) observation
}

// observe returns the side's values of a measure's metric, within its subset.
func (s *Side) observe(m Measure) observations {
	if m.metric == chunkGap {
		return s.observeGaps()
	}
	all := make([]observation, 0, len(s.requests))
	for i := range s.requests {
		r := &s.requests[i]
		if m.subset != nil && !m.subset.has(r) {
			continue
		}
		value, per, known := s.valueIn(m.metric, r)
		if known {
			all = append(all, observation{value: value, per: per, placement: s.placementOf(r)})
		}
	}
	if !m.metric.isRate() {
		slices.SortFunc(all, func(a, b observation) int { return cmp.Compare(a.value, b.value) })
	}
	return observations{count: len(all), at: func(i int) observation { return all[i] }}
}

// valueIn returns the value that one request has of a metric other than the chunk gap.
func (s *Side) valueIn(m *metric, r *request) (value, per float64, known bool) {
	if m.isRate() {
		value, per = m.rate(s, r)
		return value, per, !math.IsNaN(value)
	}
	value = m.value(r)
	return value, 1, r.succeeded && stats.IsFinite(value)
}

// observeGaps returns the sampled gaps of the successful requests. There are many times more of them than of any other
// metric, so they are held in a third of the room.
func (s *Side) observeGaps() observations {
	type gap struct {
		value float32
		// position is that of its request.
		position int32
	}
	count := 0
	for i := range s.requests {
		count += len(s.requests[i].gaps.all())
	}
	gaps := make([]gap, 0, count)
	placements := make([]placement, len(s.requests))
	for i := range s.requests {
		r := &s.requests[i]
		if !r.succeeded {
			continue
		}
		placements[i] = s.placementOf(r)
		for _, value := range r.gaps.all() {
			gaps = append(gaps, gap{value: value, position: int32(i)})
		}
	}
	slices.SortFunc(gaps, func(a, b gap) int { return cmp.Compare(a.value, b.value) })
	return observations{count: len(gaps), at: func(i int) observation {
		return observation{value: float64(gaps[i].value), per: 1, placement: placements[gaps[i].position]}
	}}
}

func (s *Side) placementOf(r *request) placement {
	return placement{groups: r.groups, round: int32(slices.Index(s.rounds, r.key.round))}
}
