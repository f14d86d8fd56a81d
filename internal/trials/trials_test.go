package trials_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// sweep returns a run of three trials, the first of which had two rounds.
func sweep(t *testing.T) *traces.Trace {
	t.Helper()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		for _, settings := range []traces.Settings{
			{Workload: "chat", Load: "load=2", Round: 1},
			{Workload: "chat", Load: "concurrency=8,causal", Round: 1},
			{Workload: "code", Load: "load=2", Round: 1},
			{Workload: "chat", Load: "load=2", Round: 2},
		} {
			manifest := traces.Manifest{Command: "replay", Settings: settings}
			recorder, err := traces.NewRecorder(dir, manifest, traces.RecorderOptions{})
			testenv.Check(t, err)
			testenv.Check(t, recorder.Close(traces.Complete))
			time.Sleep(time.Second) // trials are in the order of their starts
		}
	})
	return testenv.Open(t, dir)
}

func TestLevel(t *testing.T) {
	for load, want := range map[string]float64{
		"": 1, "load=2,speed=4": 8, "concurrency=8,causal": 8, "load=0.5": 0.5,
		"load=0": 1, "load=-2": 1, "load=NaN": 1, "load=1e6": 1e6, "load=1e7,speed=3": 3,
	} {
		if got := trials.Level(load); got != want {
			t.Errorf("%q: got %v, want %v", load, got, want)
		}
	}
}

func TestAllReturnsTheTrialsThatMatch(t *testing.T) {
	const chat2, chat8, code2 = "chat at load=2", "chat at concurrency=8,causal", "code at load=2"
	run := sweep(t)
	for choice, want := range map[trials.Choice][]string{
		{}:                             {chat2, chat8, code2},
		{Workload: "chat"}:             {chat2, chat8},
		{Load: "2.0"}:                  {chat2, code2},
		{Load: "8"}:                    {chat8},
		{Load: "concurrency=8"}:        {chat8},
		{Load: "concurrency=8,causal"}: {chat8},
		{Workload: "code", Load: "2"}:  {code2},
	} {
		chosen, err := choice.All(run)
		var got []string
		for _, trial := range chosen {
			got = append(got, trials.Name(trial))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %q and %v, want %q", choice, got, err, want)
		}
	}
}

func TestOneHasTheSettingsOfTheFirstRound(t *testing.T) {
	trial, err := trials.Choice{Workload: "chat", Load: "2"}.One(sweep(t))
	testenv.Check(t, err)
	want := traces.Settings{Workload: "chat", Load: "load=2", Round: 1}
	if got := trials.Settings(trial); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOneSaysWhatThereIsToChoose(t *testing.T) {
	run := sweep(t)
	for _, test := range []struct {
		trace  *traces.Trace
		choice trials.Choice
		want   string
	}{
		{trace: run, choice: trials.Choice{Load: "2"}, want: "holds chat at load=2; code at load=2; choose one"},
		{
			trace:  run,
			choice: trials.Choice{Workload: "code", Load: "8"},
			want:   "the run holds chat at load=2; chat at concurrency=8,causal; code at load=2",
		},
		{trace: testenv.Open(t, testenv.Record(t)), choice: trials.Choice{Load: "2"}, want: "leave them out"},
		{trace: traces.Merge(), choice: trials.Choice{Workload: "chat"}, want: "leave them out"},
	} {
		if _, err := test.choice.One(test.trace); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %q", test.choice, err, test.want)
		}
	}
}
