package replay

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// oneAtATime returns the waits of an engine that serves one request at a time, each for as long.
func oneAtATime(service time.Duration) func(inFlight int) time.Duration {
	var freeAt time.Time
	return func(int) time.Duration {
		if now := time.Now(); now.After(freeAt) {
			freeAt = now
		}
		freeAt = freeAt.Add(service)
		return time.Until(freeAt)
	}
}

func TestTheSearchCountsNoLoadAtWhichAQueueGrows(t *testing.T) {
	// The engine takes ten requests a second, and the trace has one. All 40 meet the SLO at a speed of 19 too, since
	// the last has then waited for 1.9 s.
	s := on("openai", Options{Speeds: []float64{1}, SLO: traces.SLO{TTFT: 2 * time.Second}})
	s.engine.firstToken = oneAtATime(100 * time.Millisecond)
	s.succeed(t, steady(40)...)
	found := s.capacities[0]
	if speed := trials.Level(found.Load); speed > 10.1 || speed < 9 {
		t.Errorf("got %+v after %q, want a speed of 9 to 10", found, trialsOf(s.results))
	}
	check(t, "the reason names the queue", strings.Contains(found.Reason, "the queue was growing"), true)
}

func TestTheSearchLengthensATrialUntilItShowsTheShare(t *testing.T) {
	// It takes 299 requests without a miss to show 99%, as 0.99^299 is just under 5%.
	s := on("openai", Options{Concurrencies: []int{1, 2}, SLO: traces.SLO{TTFT: time.Second}, SLOShare: 0.99})
	s.succeed(t, steady(30)...)
	check(t, "the capacity", s.capacities[0].Load, "concurrency=2")
	longest := slices.MaxFunc(s.results, func(a, b Result) int { return int(a.Sent - b.Sent) })
	if longest.Sent < 299 || !strings.HasPrefix(longest.Load, "concurrency=2,repeat=") {
		t.Errorf(
			"the longest trial is %s with %d requests, want 299 or more at concurrency=2",
			longest.Load,
			longest.Sent,
		)
	}
}

func TestATraceWithoutTimesIsSearchedInAClosedLoop(t *testing.T) {
	rows := steady(10)
	for i := range rows {
		rows[i].Time = traces.Timing{}
	}
	s := on("openai", Options{Concurrencies: []int{1, 2}, SLO: traces.SLO{TTFT: time.Second}})
	s.succeed(t, rows...)
	check(t, "the capacity", s.capacities[0].Load, "concurrency=2")
}

func TestRepeatsHaveFreshSessionsAndShareNoCache(t *testing.T) {
	rows := conversations("")
	once := on("openai", Options{}).succeed(t, rows...)
	thrice := on("openai", Options{Repeats: 3}).succeed(t, rows...)
	type totals struct{ requests, sessions, cached int64 }
	totalsOf := func(run []traces.Row) totals {
		sessions := map[string]bool{}
		var cached int64
		for _, row := range run {
			sessions[row.Order.Session] = true
			cached += row.Reply.Usage.Cached.Value
		}
		return totals{int64(len(run)), int64(len(sessions)), cached}
	}
	one, three := totalsOf(once), totalsOf(thrice)
	check(t, "the requests", three.requests, 3*one.requests)
	check(t, "the sessions", three.sessions, 3*one.sessions)
	if float64(three.cached) > 1.2*float64(3*one.cached) {
		t.Errorf("three passes found %d tokens in the cache, and one pass %d", three.cached, one.cached)
	}
}

func TestATrialRecordsTheTargetsOwnSpeed(t *testing.T) {
	s := on("vllm", Options{})
	s.engine.gap = 10 * time.Millisecond
	// The engine slows down once the trace has reached it.
	s.engine.firstToken = func(int) time.Duration {
		s.engine.gap = 30 * time.Millisecond
		return time.Millisecond
	}
	s.succeed(t, steady(1)...)
	pace := testenv.Open(t, s.run()).Manifests()[0].Conditions.Pace
	check(t, "the pace before", pace.Before, slices.Repeat([]time.Duration{10 * time.Millisecond}, 3))
	check(t, "the pace after", pace.After, slices.Repeat([]time.Duration{30 * time.Millisecond}, 3))
}
