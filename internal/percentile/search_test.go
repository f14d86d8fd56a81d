package percentile_test

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/internal/testenv"
)

// runSearch gives each pass of a search the values, divided between two counters. It returns the number of passes.
func runSearch(t *testing.T, search *percentile.Search, values []int64) (passes int) {
	t.Helper()
	for ; !search.Done(); passes++ {
		search.NewCounter().Add(values[:len(values)/3])
		search.NewCounter().Add(values[len(values)/3:])
		testenv.Check(t, search.EndPass())
	}
	return passes
}

func exactMean(values []int64) string {
	sum := new(big.Int)
	for _, value := range values {
		sum.Add(sum, big.NewInt(value))
	}
	return new(big.Rat).SetFrac(sum, big.NewInt(int64(len(values)))).FloatString(0)
}

func TestASearchFindsWhatASortDoes(t *testing.T) {
	const many = 200_000 // These are too many to keep, if they fall into one bucket.
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		name          string
		count, passes int
		value         func(i int) int64
	}{
		{"one value", 1, 1, func(int) int64 { return 1 << 40 }},
		{"all equal", many, 1, func(int) int64 { return 20_000_001 }},
		{"small", 1000, 1, func(int) int64 { return random.Int64N(8000) - 4000 }},
		{"jitter", 1000, 2, func(int) int64 { return 2e7 + random.Int64N(1e6) }},
		{"ties", many, 2, func(i int) int64 { return 2e7 + int64(i%3) }},
		{"ties below zero", many, 2, func(i int) int64 { return -2e7 - int64(i%3) }},
		{"any size", 1000, 2, func(i int) int64 { return int64(random.Uint64()) >> (i % 64) }},
		{"close and large", many, 3, func(int) int64 { return 1<<50 + random.Int64N(1<<30) }},
		{"ties at the top", many, 3, func(i int) int64 { return math.MaxInt64 - int64(i%2)<<50 - int64(i%3) }},
		{"both extremes", 1001, 2, func(i int) int64 { return math.MaxInt64 + int64(i%2) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			values := make([]int64, c.count)
			for i := range values {
				values[i] = c.value(i)
			}
			search := percentile.NewSearch(1, 50, 99, 100)
			passes := runSearch(t, search, values)

			slices.Sort(values)
			var want []int64
			for _, percent := range []int{1, 50, 99, 100} {
				want = append(want, values[(c.count*percent+99)/100-1])
			}
			if got := search.Percentiles(); !slices.Equal(got, want) || passes != c.passes {
				t.Errorf("got %d in %d passes, want %d in %d", got, passes, want, c.passes)
			}
			if search.Count != c.count || search.Min != values[0] || search.Max != values[c.count-1] {
				t.Errorf("got %d values from %d to %d", search.Count, search.Min, search.Max)
			}
			if mean := exactMean(values); big.NewInt(search.Mean).String() != mean {
				t.Errorf("got a mean of %d, want %s", search.Mean, mean)
			}
		})
	}
}

func TestASearchWithoutValuesEnds(t *testing.T) {
	search := percentile.NewSearch(50)
	if passes := runSearch(t, search, nil); passes != 1 || search.Count != 0 {
		t.Errorf("got %d values in %d passes", search.Count, passes)
	}
}

func TestASearchRefusesValuesThatChange(t *testing.T) {
	search := percentile.NewSearch(50)
	search.NewCounter().Add([]int64{1e9, 2e9, 3e9})
	testenv.Check(t, search.EndPass())
	search.NewCounter().Add([]int64{1e9, 3e9})
	if err := search.EndPass(); !errors.Is(err, percentile.ErrChanged) {
		t.Errorf("got %v", err)
	}
}
