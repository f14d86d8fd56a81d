package compare

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// sideUnder returns a side whose rounds had these conditions.
func sideUnder(name string, rows []traces.Row, rounds ...traces.Conditions) *Side {
	s := NewSide(name, traces.SLO{}, 0)
	for i := range rows {
		s.Add(&rows[i], link.Links{}, DigestChunks(&rows[i]))
	}
	s.Finish(Overview{Duration: new(time.Second), Conditions: rounds})
	return s
}

// busyMachine returns the conditions of a trial of a second beside a program that used a whole CPU.
func busyMachine(targetCPU, displaced time.Duration) traces.Conditions {
	target := &traces.TargetLoad{CPU: targetCPU, Displaced: displaced}
	return traces.Conditions{
		Machine: &traces.MachineLoad{CPUs: 2, Busy: time.Second, Others: time.Second, Target: target},
	}
}

func paced(before []time.Duration, after ...time.Duration) traces.Conditions {
	return traces.Conditions{Pace: &traces.Pace{Before: before, After: after}}
}

func TestADisturbedTrialNamesNoWinner(t *testing.T) {
	even := []time.Duration{10 * ms, 10 * ms, 10 * ms}
	crowded := busyMachine(time.Second, 600*ms)
	for name, test := range map[string]struct {
		rounds []traces.Conditions
		// why is part of the reason. It is empty if the other side wins.
		why string
	}{
		"nothing recorded":     {},
		"kept from the CPUs":   {[]traces.Conditions{crowded}, "kept the engine waiting for a CPU 60% of the time"},
		"CPUs to spare":        {rounds: []traces.Conditions{busyMachine(time.Second, 0)}},
		"a target that sleeps": {rounds: []traces.Conditions{busyMachine(10*ms, 300*ms)}},
		"slower afterwards":    {[]traces.Conditions{paced(even, 20*ms, 21*ms, 22*ms)}, "10ms per token before the trial"},
		"one slow probe":       {rounds: []traces.Conditions{paced(even, 10*ms, 90*ms, 10*ms)}},
		"slow only long before": {
			rounds: []traces.Conditions{{Pace: &traces.Pace{First: []time.Duration{50 * ms}, Before: even, After: even}}},
		},
		"slow throughout": {
			[]traces.Conditions{{Pace: &traces.Pace{First: []time.Duration{5 * ms}, Before: even, After: even}}}, "at first",
		},
		"one bad round of three":  {rounds: []traces.Conditions{{}, crowded, {}}},
		"two bad rounds of three": {[]traces.Conditions{crowded, crowded, {}}, "other programs used 1.0"},
	} {
		runs := judgeBy(
			t,
			"e2e",
			makeSide("a", makeRows(40)),
			sideUnder("b", makeRows(40, slower(3)), test.rounds...),
		).Runs
		why := runs[1].Disturbance()
		if runs[0].Winner != (test.why == "") || !strings.Contains(why, test.why) || (why == "") != (test.why == "") {
			t.Errorf("%s: the winner is %v because %q, want %q", name, runs[0].Winner, why, test.why)
		}
	}
}

func TestNoiseWidensTheInterval(t *testing.T) {
	a := makeSide("a", makeRows(40))
	if !judgeBy(t, "e2e", a, makeSide("b", makeRows(40, slower(1.08)))).Runs[0].Winner {
		t.Error("on a quiet machine 8% is no difference")
	}
	b := sideUnder("b", makeRows(40, slower(1.08)), busyMachine(time.Second, 100*ms))
	if judgeBy(t, "e2e", makeSide("a", makeRows(40)), b).Runs[0].Winner {
		t.Error("8% is a difference, although the slower run lost 10% of its time")
	}
}

// reasonsOf applies a gate to two sides, and returns why it failed.
func reasonsOf(t *testing.T, gate, policy string, a, b *Side) (reasons []GateReason, doubts string) {
	t.Helper()
	gates := parseGates(t, gate)
	gates.Inconclusive = policy
	id, _, _ := strings.Cut(gate, "<=")
	gated := parseMeasure(t, id)
	trial := JudgeTrial("", []*Side{a, b}, nil, Criteria{By: gated, Measures: []Measure{parseMeasure(t, "e2e.p50")}})
	outcome := ApplyGates(gates, []string{"a", "b"}, []Trial{trial}, nil)
	for _, failure := range outcome.Failures {
		reasons = append(reasons, failure.Reason)
	}
	return reasons, strings.Join(outcome.Inconclusive, "\n")
}

func TestHowAnInconclusiveGateExits(t *testing.T) {
	// Four requests in 20 take twice as long, which is 20% on the mean, with an interval of about 2% to 42%.
	for _, test := range []struct {
		gate, policy string
		want         []GateReason
		isDoubted    bool
	}{
		{gate: "e2e.mean<=+10%", want: []GateReason{GateInconclusive}, isDoubted: true},
		{gate: "e2e.mean<=+10%", policy: PassInconclusive, isDoubted: true},
		{gate: "e2e.mean<=+30%", isDoubted: true},
		{gate: "e2e.mean<=+30%", policy: FailInconclusive, want: []GateReason{GateInconclusive}, isDoubted: true},
		{gate: "e2e.mean<=+90%", policy: FailInconclusive},
		{gate: "e2e.mean<=-30%", policy: PassInconclusive, want: []GateReason{GateRegression}},
	} {
		b := makeSide("b", makeRows(20, first(4, slower(2))))
		got, doubts := reasonsOf(t, test.gate, test.policy, makeSide("a", makeRows(20)), b)
		if !slices.Equal(got, test.want) || strings.Contains(doubts, "more requests on each side") != test.isDoubted {
			t.Errorf("%+v: got %v and %q", test, got, doubts)
		}
	}
}

func TestADisturbedRunIsNoRegression(t *testing.T) {
	b := sideUnder("b", makeRows(40, slower(3)), busyMachine(time.Second, 600*ms))
	got, doubts := reasonsOf(t, "e2e.p50<=+10%", "", makeSide("a", makeRows(40)), b)
	if !slices.Equal(got, []GateReason{GateInconclusive}) || !strings.Contains(doubts, "b was disturbed") {
		t.Errorf("got %v and %q", got, doubts)
	}
}

// streamed gives a row 100 chunks, so far apart, that end with it.
func streamed(gap time.Duration) change {
	return func(_ int, row *traces.Row) {
		for left := 99; left >= 0; left-- {
			row.Time.Chunks = append(row.Time.Chunks, row.Time.End.Value-time.Duration(left)*gap)
		}
		row.Time.FirstToken = traces.Some(row.Time.Chunks[0])
	}
}

func TestABufferedStreamWinsNothingAndPassesNoGate(t *testing.T) {
	for _, gap := range []time.Duration{0, 20 * time.Microsecond, 300 * time.Microsecond} {
		for _, gate := range []string{"tpot.p50<=+10%", "tpot.p50<=40ms"} {
			a := makeSide("a", makeRows(40, streamed(4*ms)))
			b := makeSide("b", makeRows(40, streamed(gap)))
			got, _ := reasonsOf(t, gate, PassInconclusive, a, b)
			if b.run.Winner || !slices.Equal(got, []GateReason{GateBuffered}) {
				t.Errorf("with gaps of %v, %s fails for %v, and the winner is %v", gap, gate, got, b.run.Winner)
			}
		}
	}
}

func TestLookingAfterEveryRoundNamesFewWinnersByChance(t *testing.T) {
	t.Parallel()
	const pairs, firstLook, lastLook = 200, 3, 10
	random := rand.New(rand.NewPCG(20, 0))
	// Each round of 12 requests has a speed of its own.
	draw := func() []traces.Row {
		var speed float64
		return makeRows(12*lastLook, inRoundsOf(12), func(n int, row *traces.Row) {
			if n%12 == 1 {
				speed = 1 + 0.1*random.NormFloat64()
			}
			slower(speed*(1+0.01*random.NormFloat64()))(n, row)
		})
	}
	winners := 0
	for range pairs {
		rowsOfA, rowsOfB := draw(), draw()
		for rounds := firstLook; rounds <= lastLook; rounds++ {
			a, b := makeSide("a", rowsOfA[:12*rounds]), makeSide("b", rowsOfB[:12*rounds])
			a.run.Replay = &Replay{Settings: traces.Settings{Looks: lastLook - firstLook + 1}}
			newJudge([]*Side{a, b}).judgeAll(Criteria{By: parseMeasure(t, "e2e.p50")})
			if a.run.Winner || b.run.Winner {
				winners++
				break
			}
		}
	}
	t.Logf("%d of %d pairs named a winner", winners, pairs)
	if winners > pairs/20 {
		t.Errorf("%d of %d pairs named a winner, want at most 5%%", winners, pairs)
	}
}

func TestRoundsThatAgreeAreNotAskedForAgain(t *testing.T) {
	m := parseMeasure(t, "e2e.p50")
	gate := parseGates(t, "e2e.p50<=+10%").onMeasures[0]
	baseline := &Run{Figures: []Figure{{Measure: m, Value: 100, rounds: []float64{99, 100, 101}}}}
	for want, rounds := range map[string][]float64{
		"a trace of about": {119, 120, 121},
		"more rounds":      {90, 120, 150},
	} {
		interval := &Interval{Low: 1, High: 1.44}
		figure := Figure{Measure: m, Value: 120, Ratio: new(1.2), Interval: interval, rounds: rounds}
		run := &Run{Requests: 90, Figures: []Figure{figure}}
		got := gate.standingOf(baseline, run).remedy(run, m)
		if !strings.Contains(got, want) {
			t.Errorf("rounds of %v: got %q, want %q in it", rounds, got, want)
		}
	}
}
