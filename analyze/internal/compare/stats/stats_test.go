package stats

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRateCountsEachGroupAsOftenAsItIsDrawn(t *testing.T) {
	rate := Rate(listOf([]Point{
		{Value: 10, Per: 1, Group: 0},
		{Value: 20, Per: 2, Group: 0},
		{Value: 7, Per: 4, Group: 63},
	}))
	if got, want := rate(&Draw{0: 2, 63: 1}), (2*30.0+7)/(2*3+4); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := rate(&Draw{5: 1}); !math.IsNaN(got) {
		t.Errorf("a draw without values gave %v, want NaN", got)
	}
}

// percentileByBruteForce writes out each point as often as it is drawn, and returns the first value that has the
// percent at or below it.
func percentileByBruteForce(sorted []Point, draw *Draw, percent int) float64 {
	var drawn []float64
	for _, p := range sorted {
		for range int(draw[p.Group]) {
			drawn = append(drawn, p.Value)
		}
	}
	for i, value := range drawn {
		if 100*(i+1) >= percent*len(drawn) {
			return value
		}
	}
	return math.NaN()
}

func TestPercentileAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The sizes lie around the first checkpoint, and beyond the size at which the stride grows.
	for _, size := range []int{0, 1, 2, 31, 32, 33, 64, 100, 1000, 40_000} {
		for _, groups := range []int{1, 12, MaxGroups} {
			points := make([]Point, size)
			for i := range points {
				points[i] = Point{Value: random.Float64(), Group: uint8(random.IntN(groups))}
			}
			slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Value, b.Value) })
			var draw Draw
			for range groups {
				draw[random.IntN(groups)]++
			}
			for _, percent := range []int{1, 32, 50, 90, 99} {
				got := Percentile(listOf(points), float64(percent))(&draw)
				want := percentileByBruteForce(points, &draw, percent)
				if cmp.Compare(got, want) != 0 {
					t.Errorf("p%d of %d points in %d groups is %v, want %v", percent, size, groups, got, want)
				}
			}
		}
	}
}

func listOf(points []Point) Points {
	return Points{Len: len(points), At: func(i int) Point { return points[i] }}
}
