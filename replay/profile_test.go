package replay

import (
	"testing"
	"time"

	"github.com/reprise/reprise/traces"
)

func TestAProfiledTrialEndsAtTheFirstOfItsBounds(t *testing.T) {
	withOutput := func(rows []traces.Row, tokens int64) []traces.Row {
		for i := range rows {
			rows[i].Reply.Usage.Output = traces.Some(tokens)
		}
		return rows
	}
	for _, test := range []struct {
		name    string
		options Options
		rows    []traces.Row
		want    int64
	}{
		{name: "the user's number", options: Options{ProfileRequests: 2}, rows: steady(9), want: 2},
		{name: "after the warm-up", options: Options{Warmup: 4 * time.Second}, rows: steady(9), want: 5},
		{name: "a minute", rows: steady(70), want: 61},
		{name: "64 requests", options: Options{Speeds: []float64{2}}, rows: steady(70), want: 64},
		{name: "two for each client", options: Options{Concurrencies: []int{33}}, rows: steady(70), want: 66},
		{
			name:    "4,096 tokens for each client",
			options: Options{Concurrencies: []int{1}, NoPin: true},
			rows:    withOutput(steady(9), 1024),
			want:    4,
		},
		{name: "but at least 3", options: Options{Speeds: []float64{0.01}}, rows: steady(9), want: 3},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := on("openai", test.options)
			s.Profile = true
			s.plan.Targets = []Target{{Name: "t", URL: "http://engine", NsysSession: ByHand}}
			var profiled int64
			for _, row := range s.succeed(t, test.rows...) {
				if row.Trial.Phase == traces.PhaseProfiled {
					profiled++
				}
			}
			check(t, "the profiled requests", profiled, test.want)
			check(t, "the round of the last trial", s.results[1].Round, 0)
		})
	}
}

func TestAnEngineOutOfReachIsMeasuredAndSaysHowToProfileIt(t *testing.T) {
	s := on("openai", Options{Profile: true})
	run := s.play(t, steady(2)...)
	if s.err != nil || len(s.results) != 2 {
		t.Fatalf("got %v and %+v, want a measured and a profiled result", s.err, s.results)
	}
	profiled := s.results[1]
	check(t, "the rows", len(run), 2)
	check(t, "the status of the profiled trial", profiled.Status, "")
	check(t, "its failure", profiled.Profile.Failure, "the engine was not started under nsys")
	check(t, "the first command to run afterwards", profiled.Profile.After[0], "nsys stop --session=reprise")
}
