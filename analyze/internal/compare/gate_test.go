package compare

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

func parseGates(t *testing.T, lists ...string) Gates {
	t.Helper()
	gates, err := fullCatalog.ParseGates(lists)
	testenv.Check(t, err)
	return gates
}

func TestParseGates(t *testing.T) {
	for _, want := range []limit{
		{text: "ttft.p99<=+25%", atMost: true, bound: 1.25, relative: true},
		{text: "throughput >= -50 %", bound: 0.5, relative: true},
		{text: "tpot<40ms", atMost: true, bound: 40e6},
		{text: "failures<=25%", atMost: true, bound: 0.25},
		{text: "prefill_speed>=2k", bound: 2000},
	} {
		if got := parseGates(t, want.text).onMeasures[0].limit; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}

	gates := parseGates(t, "ttft<=1s, max_load>=4", "e2e<=2s")
	wantMeasures := []Measure{parseMeasure(t, "ttft"), parseMeasure(t, "e2e")}
	wantOnLoad := []limit{{text: "max_load>=4", bound: 4}}
	if !slices.Equal(gates.Measures(), wantMeasures) || !slices.Equal(gates.onLoad, wantOnLoad) {
		t.Errorf("got %+v, want two limits on measures and %+v", gates, wantOnLoad)
	}
}

func TestParseGatesSaysWhatIsWrong(t *testing.T) {
	const form = "give a limit such as"
	for text, want := range map[string]string{
		"ttft":              form,
		"ttft<=5":           form,
		"ttft<=10%":         form,
		"ttft<=+10ms":       form,
		"throughput>=-101%": form,
		"throughput>=nan":   form,
		"throughput>=inf":   form,
		"max_load>=50%":     form,
		"ttft>=1s":          "use <=",
		"max_load<=4":       "use >=",
		"speed>=1":          `--gate "speed>=1": "speed" is no measure`,
	} {
		_, err := fullCatalog.ParseGates([]string{text})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave the error %v, want %q", text, err, want)
		}
	}
}

// applyGate holds rows of a run b against those of a baseline a.
func applyGate(t *testing.T, gate string, a, b []traces.Row) GateOutcome {
	t.Helper()
	gates := parseGates(t, gate)
	criteria := Criteria{Measures: gates.Measures(), By: parseMeasure(t, "failures")}
	trial := JudgeTrial("", []*Side{makeSide("a", a), makeSide("b", b)}, nil, criteria)
	return ApplyGates(gates, []string{"a", "b"}, []Trial{trial}, nil)
}

func TestGatesOnMeasures(t *testing.T) {
	noHits := func(_ int, row *traces.Row) { row.Reply.Usage.Cached = traces.Some[int64](0) }
	for _, test := range []struct {
		gate string
		a, b []traces.Row
		// want is zero for a gate that passes.
		want GateFailure
	}{
		{gate: "e2e<=+10%", a: makeRows(20), b: makeRows(20, slower(1.1))},
		{gate: "e2e<=550ms", a: makeRows(20), b: makeRows(20, slower(1.1))},
		{gate: "prefill_speed>=-50%", a: makeRows(20), b: makeRows(20, slower(2))},
		{gate: "failures<=+0%", a: makeRows(20), b: makeRows(20)},
		{
			gate: "e2e<=+10%",
			a:    makeRows(20),
			b:    makeRows(20, slower(1.2)),
			want: GateFailure{
				Reason: GateRegression,
				Text:   "e2e<=+10%: b has 600ms against a's 500ms (+20.0%; 95% interval +20.0% to +20.0%)",
			},
		},
		{
			gate: "throughput>=110",
			a:    makeRows(20),
			b:    makeRows(20),
			want: GateFailure{Reason: GateRegression, Text: "throughput>=110: b has 102.56 (95% interval 96.78 to 108.70)"},
		},
		{
			gate: "tpot<=1s",
			a:    makeRows(20),
			b:    makeRows(20),
			want: GateFailure{Reason: GateTooFewSamples, Text: "tpot<=1s: b or a has no tpot.p50"},
		},
		{
			gate: "e2e.p99<=1s",
			a:    makeRows(20),
			b:    makeRows(20),
			want: GateFailure{
				Reason: GateTooFewSamples,
				Text: "e2e.p99<=1s: b has 20 samples, but e2e.p99 needs 100 on each side, " +
					"from at least five requests or two rounds",
			},
		},
		{
			gate: "cache_hits>=-5%",
			a:    makeRows(20, noHits),
			b:    makeRows(20, noHits),
			want: GateFailure{
				Reason: GateTooFewSamples,
				Text:   "cache_hits>=-5%: cache_hits is 0 on both sides, which shows nothing",
			},
		},
		{
			gate: "e2e<=1s",
			a:    makeRows(20, withAnswer(traces.AnswerText)),
			b:    makeRows(20, withAnswer(traces.AnswerEmpty)),
			want: GateFailure{Reason: GateUnsoundAnswers, Text: "b gave 20 empty replies in 20 requests, while a gave 0"},
		},
		{
			gate: "e2e<=1s",
			a:    makeRows(20),
			b:    makeRows(19),
			want: GateFailure{
				Reason: GateUnequalWork,
				Text:   "b and a have 19 and 20 requests, of which 19 are the same",
			},
		},
		{
			gate: "e2e<=1s",
			a:    makeRows(20, first(1, withOutcome(traces.Cancelled))),
			b:    makeRows(20, first(1, withOutcome(traces.Failed))),
			want: GateFailure{Reason: GateMoreFailures, Text: "b failed 1 of 20 requests, while a failed 0 of 20"},
		},
	} {
		got := applyGate(t, test.gate, test.a, test.b)
		var want []GateFailure
		if test.want != (GateFailure{}) {
			want = append(want, test.want)
		}
		if !slices.Equal(got.Failures, want) || len(got.Warnings) > 0 {
			t.Errorf("%s: got %+v, want %+v without warnings", test.gate, got, want)
		}
	}
}

func TestALimitWithinTheIntervalPassesWithAWarning(t *testing.T) {
	// One request in 20 takes twice as long, which is 5% on the mean, and which some draws have three times.
	got := applyGate(t, "e2e.mean<=+6%", makeRows(20), makeRows(20, first(1, slower(2))))
	const want = "the gate is inconclusive, and passes: e2e.mean<=+6%: b has 525ms against a's 500ms (+5.0%;"
	if len(got.Failures) > 0 || len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0], want) {
		t.Errorf("got %+v, want only a warning that starts with %q", got, want)
	}
}

func TestACrashAndAnAbsenceFailTheGate(t *testing.T) {
	crashed := replayAt("b", "load=1", 1)
	crashed.Replay.Status = traces.Crashed
	crashed.Replay.Reason = "out of memory"
	judged := []Trial{{Name: "low", Runs: []*Run{replayAt("a", "load=1", 1), crashed}}}
	got := ApplyGates(parseGates(t, "e2e<=1s"), []string{"a", "b", "c"}, judged, nil).Failures
	want := []GateFailure{
		{Reason: GateUnequalWork, Text: "low: c did not run this trial"},
		{Reason: GateCrash, Text: "low: b crashed: out of memory"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestGatesOnTheLoad(t *testing.T) {
	// Run a meets the SLO up to load 4. Run b does so up to load 2, and fails requests at load 4. Only a tried load 8.
	overloaded := replayAt("b", "load=4", 0.5)
	overloaded.Failed = 50
	judged := []Trial{
		{Name: "2", Runs: []*Run{replayAt("a", "load=2", 1), replayAt("b", "load=2", 1)}},
		{Name: "4", Runs: []*Run{replayAt("a", "load=4", 1), overloaded}},
		{Name: "8", Runs: []*Run{replayAt("a", "load=8", 0)}},
	}
	for _, test := range []struct {
		gate   string
		judged []Trial
		want   []GateFailure
	}{
		{gate: "max_load>=-50%", judged: judged},
		{gate: "max_load>=2", judged: judged},
		{
			gate:   "max_load>=-49%",
			judged: judged,
			want: []GateFailure{
				{
					Reason: GateRegression,
					Text:   "chat: max_load>=-49%: b sustains load=2 within the SLO, and a sustains load=4",
				},
			},
		},
		{
			gate:   "max_load>=2, e2e<=1s",
			judged: judged,
			want:   []GateFailure{{Reason: GateMoreFailures, Text: "4: b failed 50 of 100 requests, while a failed 0 of 100"}},
		},
		{
			gate:   "max_load>=2",
			judged: judged[1:],
			want: []GateFailure{
				{Reason: GateMoreFailures, Text: "4: b failed 50 of 100 requests, while a failed 0 of 100"},
				{Reason: GateUnequalWork, Text: "chat: b did not run this workload at several loads"},
			},
		},
		{
			gate:   "max_load>=2",
			judged: judged[:1],
			want: []GateFailure{
				{Reason: GateTooFewSamples, Text: "max_load>=2: this gate needs a sweep or a search, and --slo"},
			},
		},
	} {
		capacities := FindCapacities(test.judged)
		got := ApplyGates(parseGates(t, test.gate), []string{"a", "b"}, test.judged, capacities).Failures
		if !slices.Equal(got, test.want) {
			t.Errorf("%s over %d trials: got %+v, want %+v", test.gate, len(test.judged), got, test.want)
		}
	}
}

func TestAGateOnTheLoadAloneNeedsFiveRequestsInEachTrial(t *testing.T) {
	var judged []Trial
	for _, load := range []string{"load=1", "load=2"} {
		baseline := replayAt("a", load, 1)
		baseline.Baseline = true
		judged = append(judged, Trial{Name: load, Runs: []*Run{baseline, replayAt("b", load, 1)}})
	}
	judged[0].Runs[0].Requests = 4
	judged[1].Runs[0].Requests = 5
	got := ApplyGates(parseGates(t, "max_load>=2"), []string{"a", "b"}, judged, FindCapacities(judged)).Failures
	want := []GateFailure{{Reason: GateTooFewSamples, Text: "load=1: it has only 4 requests"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
