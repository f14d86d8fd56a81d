package compare

import (
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/traces"
)

// replayAt returns a complete replay of the workload "chat", which sustained its load if 90% met the SLO.
func replayAt(name, load string, withinSLO float64) *Run {
	replay := &Replay{Settings: traces.Settings{Workload: "chat", Load: load}, Status: traces.Complete}
	judgement := capacity.Judgement{Outcome: capacity.Sustained}
	if withinSLO < 0.9 {
		judgement.Outcome = capacity.Missed
	}
	return &Run{Name: name, Requests: 100, Overview: Overview{Replay: replay, Sustained: &judgement}}
}

// judgedAt returns such a replay with an outcome.
func judgedAt(name, load string, outcome capacity.Outcome) *Run {
	run := replayAt(name, load, 1)
	run.Sustained.Outcome = outcome
	return run
}

// heldTo gives the runs an SLO.
func heldTo(slo string, runs []*Run) []*Run {
	for _, run := range runs {
		run.SLO = slo
	}
	return runs
}

func TestFindCapacities(t *testing.T) {
	crashed := replayAt("a", "load=2", 1)
	crashed.Replay.Status = traces.Crashed
	otherWorkload := replayAt("a", "load=2", 1)
	otherWorkload.Replay.Settings.Workload = "code"
	withoutSLO := replayAt("a", "load=2", 1)
	withoutSLO.Sustained = nil

	// found is a capacity's load, and the next one with the reason why it does not count.
	type found struct {
		load, next string
		outcome    capacity.Outcome
	}
	for _, test := range []struct {
		name string
		runs []*Run
		want []found
	}{
		{
			name: "every load is met, one just so",
			runs: []*Run{replayAt("a", "load=10", 0.9), replayAt("a", "load=2", 1)},
			want: []found{{load: "load=10"}},
		},
		{
			name: "a load above a missed one does not count",
			runs: []*Run{replayAt("a", "load=4", 1), replayAt("a", "load=1", 1), replayAt("a", "load=2", 0.89)},
			want: []found{{"load=1", "load=2", capacity.Missed}},
		},
		{
			name: "a crash is a miss",
			runs: []*Run{crashed, replayAt("a", "load=4", 1)},
			want: []found{{"", "load=2", capacity.Missed}},
		},
		{
			name: "a growing queue does not count",
			runs: []*Run{replayAt("a", "load=1", 1), judgedAt("a", "load=2", capacity.Growing)},
			want: []found{{"load=1", "load=2", capacity.Growing}},
		},
		{
			name: "a higher load speaks for one with too few requests",
			runs: []*Run{judgedAt("a", "load=1", capacity.Unproven), replayAt("a", "load=2", 1)},
			want: []found{{load: "load=2"}},
		},
		{
			name: "the longer trial of a load decides",
			runs: []*Run{replayAt("a", "load=1", 1), replayAt("a", "load=2", 1), replayAt("a", "load=2,repeat=4", 0.1)},
			want: []found{{"load=1", "load=2", capacity.Missed}},
		},
		{name: "one load of each workload", runs: []*Run{replayAt("a", "load=1", 1), otherWorkload}},
		{name: "one load of each name", runs: []*Run{replayAt("a", "load=1", 1), replayAt("b", "load=2", 1)}},
		{name: "no SLO", runs: []*Run{withoutSLO, withoutSLO}},
		{name: "captures", runs: []*Run{{Name: "a"}, {Name: "a"}}},
	} {
		var got []found
		for _, c := range FindCapacities([]Trial{{Runs: test.runs}}) {
			got = append(got, found{c.Load, c.Missed, c.Outcome})
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
}

func TestWhoSustainsMore(t *testing.T) {
	sweep := func(name string, outcomes ...capacity.Outcome) []*Run {
		var runs []*Run
		for i, outcome := range outcomes {
			runs = append(runs, judgedAt(name, []string{"load=1", "load=1.1", "load=2"}[i], outcome))
		}
		return runs
	}
	const yes, no, unproven = capacity.Sustained, capacity.Missed, capacity.Unproven
	for _, test := range []struct {
		name       string
		rival, own []*Run
		wins       bool
		hasCaveat  bool
	}{
		{name: "twice the load", rival: sweep("a", yes, no, no), own: sweep("b", yes, yes, yes), wins: true},
		{name: "one step of a search", rival: sweep("a", yes, no, no), own: sweep("b", yes, yes, no)},
		{name: "the rival was not tried", rival: sweep("a", yes, yes), own: sweep("b", yes, yes, yes), hasCaveat: true},
		{name: "the rival may sustain it", rival: sweep("a", yes, yes, unproven), own: sweep("b", yes, yes, yes), hasCaveat: true},
		{name: "a doubt far below", rival: sweep("a", yes, unproven, no), own: sweep("b", yes, yes, yes), wins: true},
		{name: "another SLO", rival: heldTo("1s", sweep("a", yes, no)), own: heldTo("2s", sweep("b", yes, yes, yes)),
			hasCaveat: true},
	} {
		found := FindCapacities([]Trial{{Runs: slices.Concat(test.rival, test.own)}})
		if own := found[1]; found[0].Winner || own.Winner != test.wins || (own.Caveat != "") != test.hasCaveat {
			t.Errorf("%s: got %+v", test.name, found)
		}
	}
}

func TestALoadInDoubtMattersOnlyNearTheGatesLimit(t *testing.T) {
	weak := []*Run{
		replayAt("weak", "load=1", 1), judgedAt("weak", "load=1.1", capacity.Unproven), replayAt("weak", "load=1.2", 0),
	}
	strong := []*Run{replayAt("strong", "load=1", 1), replayAt("strong", "load=2", 1)}
	capacities := FindCapacities([]Trial{{Runs: slices.Concat(weak, strong)}})
	for _, test := range []struct {
		gate         string
		names        []string
		failures     int
		inconclusive int
	}{
		{gate: "max_load>=-10%", names: []string{"strong", "weak"}, failures: 1},
		{gate: "max_load>=-48%", names: []string{"strong", "weak"}, failures: 1, inconclusive: 1},
		{gate: "max_load>=-10%", names: []string{"weak", "strong"}},
		{gate: "max_load>=+90%", names: []string{"weak", "strong"}, inconclusive: 1},
	} {
		got := ApplyGates(parseGates(t, test.gate), test.names, nil, capacities)
		// Without trials, equal work cannot be shown, which is beside the point here.
		failures := slices.DeleteFunc(got.Failures, func(f GateFailure) bool { return f.Reason == GateUnequalWork })
		if len(failures) != test.failures || len(got.Inconclusive) != test.inconclusive {
			t.Errorf("%s of %v: got %+v", test.gate, test.names, got)
		}
	}
}
