package percentile

import (
	"errors"
	"math"
	"math/bits"
	"slices"
)

const (
	// coarseBits is how many leading bits of a value the first pass tells apart.
	coarseBits = 12
	// fineBits is how many more bits each later pass tells apart.
	fineBits = 18
	// maxKept is the most values that a pass keeps, to sort them, in place of counting them.
	maxKept = 1 << 17
)

// ErrChanged means that the passes of a [Search] did not get the same values.
var ErrChanged = errors.New("the values changed while they were read")

// Search finds exact percentiles among more values than fit in memory, by going over them again. The first pass counts
// them in coarse buckets, and the next looks only into the buckets that hold the percentiles. A third is needed only
// if such a bucket has over 131,072 values, and those are above 2^30.
//
// Until [Search.Done], give all the values, in any order, to one or more of [Search.NewCounter], and then call
// [Search.EndPass].
type Search struct {
	// Count, Min, Max and Mean describe all the values, from the end of the first pass. Mean is rounded.
	Count          int
	Min, Max, Mean int64

	percents []float64
	// targets has one for each percent. It is nil in the first pass.
	targets  []target
	counters []*Counter
}

// target is the range of values that is known to hold a percentile.
type target struct {
	low, high int64
	// count is the number of values in the range, and rank the place of the percentile among them, from 1.
	count, rank int
}

// width is one less than the number of different values that the range can hold.
func (t target) width() uint64 { return uint64(t.high - t.low) }

// fineShift is how many low bits the next pass does not tell apart.
func (t target) fineShift() int { return max(0, bits.Len64(t.width())-fineBits) }

// NewSearch starts a search for some percentiles.
func NewSearch(percents ...float64) *Search {
	return &Search{percents: percents}
}

// Done reports whether the percentiles are known, or there are no values.
func (s *Search) Done() bool {
	return s.targets != nil && !slices.ContainsFunc(s.targets, func(t target) bool { return t.width() > 0 })
}

// Percentiles returns a value for each percent, once the search is done. They are zero if there are no values.
func (s *Search) Percentiles() []int64 {
	var found []int64
	for _, t := range s.targets {
		found = append(found, t.low)
	}
	return found
}

// NewCounter returns a counter for this pass. Each counter may be filled by another goroutine.
func (s *Search) NewCounter() *Counter {
	c := &Counter{}
	if s.targets == nil {
		c.all = &coarseCounts{least: math.MaxInt64, most: math.MinInt64}
	}
	for _, t := range s.targets {
		c.ranges = append(c.ranges, newFineCounts(t))
	}
	s.counters = append(s.counters, c)
	return c
}

// EndPass narrows the search by what the counters were given.
func (s *Search) EndPass() error {
	total := s.NewCounter()
	for _, c := range s.counters[:len(s.counters)-1] {
		total.merge(c)
	}
	s.counters = nil
	if s.targets == nil {
		s.setTargets(total.all)
		return nil
	}
	for i := range s.targets {
		if s.targets[i].width() == 0 {
			continue
		}
		narrowed, err := total.ranges[i].narrow()
		if err != nil {
			return err
		}
		s.targets[i] = narrowed
	}
	return nil
}

// setTargets takes the counts of the first pass.
func (s *Search) setTargets(all *coarseCounts) {
	s.targets = make([]target, len(s.percents))
	s.Count = all.count
	if s.Count == 0 {
		return
	}
	s.Min = all.least
	s.Max = all.most
	s.Mean = all.mean()
	for i, percent := range s.percents {
		t := all.find(Rank(s.Count, percent))
		t.low = max(t.low, s.Min)
		t.high = min(t.high, s.Max)
		s.targets[i] = t
	}
}

// Counter takes some of the values of one pass of a [Search].
type Counter struct {
	// all is set in the first pass, and ranges has one for each percentile in a later one.
	all    *coarseCounts
	ranges []fineCounts
}

// Add counts some values.
func (c *Counter) Add(values []int64) {
	if c.all != nil {
		c.all.add(values)
	}
	for i := range c.ranges {
		c.ranges[i].add(values)
	}
}

func (c *Counter) merge(other *Counter) {
	if c.all != nil {
		c.all.merge(other.all)
	}
	for i := range c.ranges {
		c.ranges[i].kept = append(c.ranges[i].kept, other.ranges[i].kept...)
		addCounts(c.ranges[i].counts, other.ranges[i].counts)
	}
}
