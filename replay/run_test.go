package replay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// after returns a time to the first token that does not depend on the load.
func after(wait time.Duration) func(int) time.Duration {
	return func(int) time.Duration { return wait }
}

// steady returns n requests, one each second.
func steady(n int) (rows []traces.Row) {
	for i := range n {
		rows = append(rows, chat(time.Duration(i)*time.Second, "", fmt.Sprint("Question ", i)))
	}
	return rows
}

func TestARunHasTheTimesAndStatesOvertaking(t *testing.T) {
	s := on("vllm", Options{Speeds: []float64{2}})
	s.engine.firstToken = after(time.Minute)
	s.engine.gap = time.Second
	run := s.succeed(t, conversations("")...)
	row := run[2] // This is the second turn of the first conversation.
	check(t, "the TTFT", row.TTFT().Value, time.Minute)
	check(t, "the TPOT", row.TPOT().Value, time.Second)
	check(t, "the lateness", row.Lateness(), traces.Some[time.Duration](0))
	check(t, "the offset", time.Duration(row.Time.Sent-run[0].Time.Sent), 5*time.Second)
	row.Trial.SourceSketch = "" // It is a hash, and no label.
	check(t, "the labels", row.Trial, traces.Trial{
		SourceID: "10s",
		Workload: "w",
		Load:     "speed=2",
		Round:    traces.Some[int64](1),
		Phase:    traces.PhaseMeasured,
	})
	check(t, "the dependencies", row.Order.DependsOn, []string{run[0].ID})
	check(t, "the tokens of the salt", row.Request.SaltTokens, 6)
	check(t, "overtaking", s.results[0].Overtaking, true)
	s.says(t, "4 of 4 later turns left before")

	s.Timing = TimingCausal
	s.succeed(t, conversations("")...)
	check(t, "overtaking with causal timing", s.results[0].Overtaking, false)
}

func TestCancellationsAreRepeated(t *testing.T) {
	const leftAfter = 4500 * time.Millisecond
	tests := []struct {
		chunksRead int
		wantEnd    time.Duration
	}{
		{chunksRead: 0, wantEnd: leftAfter},
		{chunksRead: 2, wantEnd: 2 * time.Second},
		{chunksRead: 50, wantEnd: leftAfter},
	}
	rows := steady(len(tests))
	for i, test := range tests {
		rows[i].Reply.Outcome = traces.Cancelled
		rows[i].Time.Chunks = make([]time.Duration, test.chunksRead)
		rows[i].Time.End = traces.Some(leftAfter)
	}
	s := on("vllm", Options{})
	s.engine.firstToken = after(time.Second)
	s.engine.gap = time.Second
	run := s.succeed(t, rows...)
	for i, test := range tests {
		check(t, fmt.Sprint("the outcome of request ", i), run[i].Reply.Outcome, traces.Cancelled)
		check(t, fmt.Sprint("the end of request ", i), run[i].EndToEnd().Value, test.wantEnd)
	}
}

func TestFailuresAreRowsThatQuoteNothingAndAreNotRetried(t *testing.T) {
	for _, options := range []Options{{Timeout: time.Minute}, {StallTimeout: time.Minute}} {
		s := on("vllm", options)
		s.engine.firstToken = after(time.Hour)
		s.engine.refuses = refusing("messages.3")
		run := s.play(t, chat(0, "", "a", "b"), chat(time.Second, "", "b"))
		testenv.Check(t, s.err)
		check(t, "the stored refusal", run[0].Reply.Error, "HTTP 400: Bad Request")
		check(t, "the kind of the second error", run[1].Reply.ErrorKind, traces.ErrorTimeout)
		check(t, "the end of the second request", run[1].EndToEnd().Value, time.Minute)
		check(t, "the requests that the engine got", len(s.engine.measured()), 2)
		check(t, "the failures", s.results[0].Failed, 2)
		check(t, "the first error", s.results[0].FirstError, "HTTP 400: unknown field messages.3 Bearer [redacted]")
	}
}

func TestATrialThatIsAllRefusedEndsEarly(t *testing.T) {
	s := on("vllm", Options{})
	s.engine.refuses = func(body gjson.Result) string {
		if strings.Contains(body.Raw, marker) {
			return "no"
		}
		return ""
	}
	run := s.play(t, steady(100)...)
	check(t, "the rows", len(run), 20)
	check(t, "the status", s.results[0].Status, traces.Refused)
}

func TestATrialEndsASecondAfterItsEngineIsMissed(t *testing.T) {
	// A request leaves every 1.25 s. The tenth, at 11.25 s, is the first to fail, and the next would leave at 12.5 s.
	s := on("vllm", Options{Speeds: []float64{0.8}})
	s.meanwhile = func(func()) {
		time.Sleep(11 * time.Second)
		s.engine.mu.Lock()
		defer s.engine.mu.Unlock()
		s.engine.dead = true
	}
	run := s.play(t, steady(100)...)
	check(t, "the rows", len(run), 10)
	const want = "crashed: it stopped answering"
	if got := testenv.Open(t, s.run()).Warnings()[0]; !strings.Contains(got, want) {
		t.Errorf("the run says %q, want %q", got, want)
	}
}

func TestAnEngineThatDiesJustAfterDroppingTheLastRequestHasCrashed(t *testing.T) {
	for dies, want := range map[bool]traces.Status{true: traces.Crashed, false: traces.Complete} {
		// The second and last request leaves at 1 s.
		s := on("vllm", Options{})
		s.meanwhile = func(func()) {
			time.Sleep(700 * time.Millisecond)
			s.engine.mu.Lock()
			s.engine.dying = true
			s.engine.mu.Unlock()
			time.Sleep(time.Second)
			s.engine.mu.Lock()
			s.engine.dead = dies
			s.engine.mu.Unlock()
		}
		s.play(t, steady(2)...)
		check(t, "the status", s.results[0].Status, want)
	}
}

// trialsOf names each result by its target, round and load.
func trialsOf(results []Result) (names []string) {
	for _, r := range results {
		name := fmt.Sprint(r.Target, r.Round, ":", r.Load)
		if r.Resumed {
			name += " (kept)"
		}
		names = append(names, name)
	}
	return names
}

func TestRoundsAlternateAndAPlanResumes(t *testing.T) {
	s := on("openai", Options{Speeds: []float64{1, 2}})
	s.plan = Plan{Rounds: 2, Targets: []Target{{Name: "a", URL: "http://engine"}, {Name: "b", URL: "http://engine"}}}
	s.engine.firstToken = after(time.Second)
	s.meanwhile = func(interrupt func()) {
		time.Sleep(20 * time.Second) // The trials of a take 10 s and 5.5 s, so this is 4.5 s into the first of b.
		interrupt()
	}
	s.play(t, steady(10)...)
	cut := testenv.Rows(t, filepath.Join(s.dir, "b"))
	if !errors.Is(s.err, context.Canceled) || len(cut) != 5 {
		t.Fatalf("got %v and %d rows of b, want an interruption and 5", s.err, len(cut))
	}
	check(t, "the status of the third trial", s.results[2].Status, traces.Interrupted)
	check(t, "the outcome of its fourth request", cut[3].Reply.Outcome, traces.OK)
	check(t, "the outcome of its fifth request", cut[4].Reply.Outcome, traces.Cancelled)

	s.plan.Resume = true
	s.meanwhile = nil
	s.NoPin = true
	s.play(t, steady(10)...)
	s.says(t, "cannot be resumed")

	s.NoPin = false
	s.succeed(t, steady(10)...)
	check(t, "the trials", trialsOf(s.results), []string{
		"a1:load=1 (kept)", "a1:speed=2 (kept)", "b1:load=1", "b1:speed=2",
		"b2:load=1", "b2:speed=2", "a2:load=1", "a2:speed=2",
	})
	run := testenv.Open(t, filepath.Join(s.dir, "b"))
	rows, _ := run.Extent()
	check(t, "the rows of b", rows, 40)
	check(t, "the levels of b", len(run.Trials()), 2)
	aside, _ := filepath.Glob(filepath.Join(s.dir, "b", "unfinished", "*"))
	if len(aside) != 1 {
		t.Fatalf("%q were set aside, want the one trial that was cut short", aside)
	}
	check(t, "the rows that were set aside", len(testenv.Rows(t, aside[0])), 5)
}

func TestTheSearchFindsTheHighestLoadWithinTheSLO(t *testing.T) {
	// Each request takes a second, or two if more than 11 are in flight. With one a second, that is a speed of 11.
	firstToken := func(inFlight int) time.Duration {
		if inFlight > 11 {
			return 2 * time.Second
		}
		return time.Second
	}
	for _, test := range []struct {
		options             Options
		wantMet, wantMissed string
	}{
		{options: Options{Concurrencies: []int{1}}, wantMet: "concurrency=11", wantMissed: "concurrency=12"},
		{options: Options{Speeds: []float64{1}}, wantMet: "speed=10.4", wantMissed: "speed=11.3"},
		{options: Options{Concurrencies: []int{4, 2}}, wantMet: "concurrency=4"},
		{options: Options{Concurrencies: []int{20, 30}}, wantMissed: "concurrency=20"},
	} {
		s := on("openai", test.options)
		s.SLO = traces.SLO{TTFT: 1500 * time.Millisecond}
		s.SLOShare = 1
		s.engine.firstToken = firstToken
		s.succeed(t, steady(30)...)
		if got := s.capacities[0]; got.Load != test.wantMet || got.Missed != test.wantMissed {
			t.Errorf("got %+v after %q, want %q met and %q missed",
				got, trialsOf(s.results), test.wantMet, test.wantMissed)
		}
	}
}

func TestALoadIsReachedWithinTheDurationOrSaysNot(t *testing.T) {
	s := on("openai", Options{Loads: []float64{4}, Duration: 19500 * time.Millisecond})
	run := s.succeed(t, steady(600)...)
	check(t, "the requests of 4 times 20", len(run), 80)
	check(t, "the load, if it was missed", s.results[0].Achieved, 0)

	s.Options = Options{Loads: []float64{0.1}}
	s.succeed(t, conversations("")...)
	s.says(t, "the load came to 0.5 times the trace's requests, not 0.1")

	s.Options = Options{Concurrencies: []int{8}, Duration: time.Hour}
	s.succeed(t, conversations("")...)
	s.says(t, "the concurrency reached only 2", "the trace ran out after")
}

// silentOnPosts is an engine that serves its pages, and takes requests but never answers them.
type silentOnPosts struct{ http.RoundTripper }

func (e silentOnPosts) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPost {
		return e.RoundTripper.RoundTrip(r)
	}
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestTheObserverHearsWhatASilentTargetIsAsked(t *testing.T) {
	s := on("vllm", Options{})
	s.network = silentOnPosts{s.engine}
	s.meanwhile = func(interrupt func()) {
		time.Sleep(10 * time.Second)
		interrupt()
	}
	s.play(t, steady(1)...)
	check(t, "the activities", s.activities,
		[]string{"asking which engine it is", "waiting for its replies to the preflight"})
}
