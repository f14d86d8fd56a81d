package report

import (
	"cmp"
	"iter"
	"slices"

	"github.com/reprise/reprise/analyze"
)

// Slowest returns the n requests that took longest. Those without a duration
// come last, the longest prompt first.
func Slowest(requests iter.Seq2[analyze.Request, error], n int) ([]analyze.Request, error) {
	slowest := []analyze.Request{}
	trim := func() {
		slices.SortStableFunc(slowest, func(a, b analyze.Request) int {
			return cmp.Or(cmp.Compare(orZero(b.EndToEnd), orZero(a.EndToEnd)), cmp.Compare(orZero(b.InputTokens), orZero(a.InputTokens)))
		})
		slowest = slowest[:min(n, len(slowest))]
	}
	for request, err := range requests {
		if err != nil {
			return nil, err
		}
		if slowest = append(slowest, request); len(slowest)/2 > n {
			trim()
		}
	}
	trim()
	return slowest, nil
}
