package analyze

import "github.com/reprise/reprise/internal/percentile"

// Distribution describes a set of values, in the unit of the field that holds it. It is exact: each percentile is a
// value that was observed, the smallest with at least that share of the values at or below it.
type Distribution struct {
	// Count is the number of values. It is never 0: a distribution without values is nil.
	Count int `json:"count"`
	// Min is the smallest value.
	Min int64 `json:"min"`
	// P50 is the median.
	P50 int64 `json:"p50"`
	// P90 is the 90th percentile.
	P90 int64 `json:"p90"`
	// P99 is the 99th percentile.
	P99 int64 `json:"p99"`
	// Max is the largest value.
	Max int64 `json:"max"`
	// Mean is the arithmetic mean, rounded to a whole number.
	Mean int64 `json:"mean"`
}

// sample is the observed values of one metric.
type sample []int64

// distribution describes the sample. It returns nil if there are no values.
func (s sample) distribution() *Distribution {
	search := newDistributionSearch()
	for !search.Done() {
		search.NewCounter().Add(s)
		_ = search.EndPass() // It fails only if the values change.
	}
	return describeDistribution(search)
}

// newDistributionSearch starts a search for the percentiles of a [Distribution].
func newDistributionSearch() *percentile.Search { return percentile.NewSearch(50, 90, 99) }

// describeDistribution returns what such a search found, or nil if it had no values.
func describeDistribution(search *percentile.Search) *Distribution {
	if search.Count == 0 {
		return nil
	}
	found := search.Percentiles()
	return &Distribution{
		Count: search.Count,
		Min:   search.Min,
		P50:   found[0],
		P90:   found[1],
		P99:   found[2],
		Max:   search.Max,
		Mean:  search.Mean,
	}
}
