package stats

import (
	"math"
	"testing"
)

func isWithin(got, want, tolerance float64) bool {
	return math.Abs(got/want-1) <= tolerance
}

func TestStudentTAgreesWithTheTable(t *testing.T) {
	table := map[int]float64{
		1: 12.7062, 2: 4.3027, 3: 3.1824, 4: 2.7764, 5: 2.5706, 6: 2.4469, 8: 2.3060, 11: 2.2010,
		20: 2.0860, 30: 2.0423, 60: 2.0003, 120: 1.9799,
	}
	for freedom, want := range table {
		if got := RiskOf(1).StudentT(freedom); !isWithin(got, want, 0.0012) {
			t.Errorf("with %d degrees of freedom it is %v, want %v", freedom, got, want)
		}
	}
}

// Pocock (1977) gives the level of each of several looks that keeps all of them to 5%.
func TestTheRiskOfALookIsNearPococksBoundary(t *testing.T) {
	for looks, want := range map[int]float64{1: 0.05, 2: 0.0294, 3: 0.0221, 4: 0.0182, 5: 0.0158} {
		if got := float64(RiskOf(looks)); !isWithin(got, want, 0.06) {
			t.Errorf("with %d looks it is %v, want %v", looks, got, want)
		}
	}
}

func exponentials(logs ...float64) []float64 {
	var values []float64
	for _, log := range logs {
		values = append(values, math.Exp(log))
	}
	return values
}

func TestRoundMarginIsThePooledTInterval(t *testing.T) {
	for _, test := range []struct {
		name string
		a, b []float64
		want float64
	}{
		{
			name: "variances of 1 and 4",
			a:    exponentials(1, 2, 3),
			b:    exponentials(2, 4, 6),
			want: 2.776 * math.Sqrt(2.5*(1.0/3+1.0/3)),
		},
		{
			name: "two rounds against three",
			a:    exponentials(0, 2),
			b:    exponentials(2, 4, 6),
			want: 3.182 * math.Sqrt((2.0+8)/3*(1.0/2+1.0/3)),
		},
		{
			name: "one round varies as the other side does",
			a:    exponentials(9),
			b:    exponentials(1, 2, 3),
			want: 4.303 * math.Sqrt(1+1.0/3),
		},
	} {
		if got := RiskOf(1).RoundMargin(test.a, test.b); !isWithin(got, test.want, 1e-3) {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestRoundMarginIsInfiniteWithoutEvidence(t *testing.T) {
	if got := RiskOf(1).RoundMargin([]float64{1}, []float64{2}); !math.IsInf(got, 1) {
		t.Errorf("one round each gave %v, want infinity", got)
	}
	if got := RiskOf(1).RoundMargin([]float64{0, 1}, []float64{2, 3}); !math.IsInf(got, 1) {
		t.Errorf("a round of 0 gave %v, want infinity", got)
	}
}

// meanOf returns the mean of values that are each a group of their own.
func meanOf(values ...float64) Statistic {
	var points []Point
	for group, value := range values {
		points = append(points, Point{Value: value, Per: 1, Group: uint8(group)})
	}
	return Rate(listOf(points))
}

func TestGroupMarginOfAMeanIsTheTInterval(t *testing.T) {
	// The values have a mean of 100 and a variance of 10/4, so the mean's standard error is sqrt(0.5), or 0.707%.
	want := 2.776 * math.Sqrt(0.5) / 100
	steady := meanOf(50, 50, 50, 50, 50)
	varying := meanOf(98, 99, 100, 101, 102)
	got := RiskOf(1).GroupMargin(steady, varying, 5)
	// A deviation from 300 draws has a standard error of 4%. Leaving out the factor n/(n-1) would cost 11%.
	if !isWithin(got, want, 0.06) {
		t.Errorf("got %v, want about %v", got, want)
	}
	if again := RiskOf(1).GroupMargin(steady, varying, 5); again != got {
		t.Errorf("the same input gave %v and then %v", got, again)
	}
}

func TestGroupMarginDrawsTheSameGroupsOnBothSides(t *testing.T) {
	if got := RiskOf(1).GroupMargin(meanOf(1, 5, 9, 40, 300), meanOf(2, 10, 18, 80, 600), 5); got > 1e-12 {
		t.Errorf("each group is just doubled, and the margin is %v; want 0", got)
	}
}

func TestGroupMarginIsInfiniteIfMostDrawsHaveNoRatio(t *testing.T) {
	// Each side is 0 outside one group. A draw of 5 has both groups with a chance of 1 - 2*0.8^5 + 0.6^5, or 42%.
	if got := RiskOf(1).GroupMargin(meanOf(1, 0, 0, 0, 0), meanOf(0, 1, 0, 0, 0), 5); !math.IsInf(got, 1) {
		t.Errorf("got %v, want infinity", got)
	}
}

func TestGroupMarginScalesTheDeviationOfTheDraws(t *testing.T) {
	// Whatever is drawn, the logarithm of the ratio is 1 and -1 in turn, so its variance over 300 draws is 300/299.
	sign := 1.0
	alternating := func(*Draw) float64 {
		sign = -sign
		return math.Exp(sign)
	}
	want := 2.776 * math.Sqrt(300.0/299*5/4)
	if got := RiskOf(1).GroupMargin(meanOf(1, 1, 1, 1, 1), alternating, 5); !isWithin(got, want, 1e-3) {
		t.Errorf("got %v, want %v", got, want)
	}
}
