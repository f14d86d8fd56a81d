package analyze

import "testing"

func TestWhenMoreRoundsWouldChangeNothing(t *testing.T) {
	const by = "e2e.p50"
	for name, test := range map[string]struct {
		measure Measure
		winner  bool
		want    bool
	}{
		"a winner":        {measure: Measure{Verdict: Better}, winner: true, want: true},
		"shown alike":     {measure: Measure{Verdict: NoClearDifference, Low: new(0.98), High: new(1.02)}, want: true},
		"a wide interval": {measure: Measure{Verdict: NoClearDifference, Low: new(0.9), High: new(1.02)}},
		"disturbed":       {measure: Measure{Verdict: Disturbed}},
		"unequal work":    {measure: Measure{Verdict: UnequalWork}, want: true},
	} {
		test.measure.ID = by
		c := Comparison{By: by, Runs: []RunSummary{
			{Name: "a", Measures: []Measure{{ID: by}}},
			{Name: "b", Measures: []Measure{test.measure}, Winner: test.winner},
		}}
		if got := c.Settled(); got != test.want {
			t.Errorf("%s: settled is %v, want %v", name, got, test.want)
		}
	}
}
