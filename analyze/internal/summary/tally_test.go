package summary

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

const ms = time.Millisecond

// change alters the nth row of a trace, counted from 1.
type change func(n int, row *traces.Row)

// makeRow returns a request that is sent at n seconds and takes half a second. It has 1,000 input tokens and a TTFT of
// n ms, and then 10 more tokens in 100 ms.
func makeRow(n int) traces.Row {
	ttft := time.Duration(n) * ms
	return traces.Row{
		ID: strconv.Itoa(n),
		Time: traces.Timing{
			Clock:      traces.UTCClock,
			Sent:       int64(n) * int64(time.Second),
			FirstToken: traces.Some(ttft),
			Chunks:     []time.Duration{ttft, ttft + 30*ms, ttft + 100*ms},
			End:        traces.Some(500 * ms),
		},
		Reply: traces.Reply{
			Outcome: traces.OK,
			Usage:   traces.Usage{Input: traces.Some[int64](1000), Output: traces.Some[int64](11)},
		},
	}
}

// addRows adds so many changed rows to a tally, and returns it.
func addRows(t *testing.T, tally *Tally, count int, changes ...change) *Tally {
	t.Helper()
	for n := 1; n <= count; n++ {
		row := makeRow(n)
		for _, apply := range changes {
			apply(n, &row)
		}
		_, err := tally.Add(&row)
		testenv.Check(t, err)
	}
	return tally
}

// first applies a change to the first count rows only.
func first(count int, apply change) change {
	return func(n int, row *traces.Row) {
		if n <= count {
			apply(n, row)
		}
	}
}

func withOutcome(outcome traces.Outcome) change {
	return func(_ int, row *traces.Row) { row.Reply.Outcome = outcome }
}

// sharedPrefix gives each prompt two blocks of 100 tokens, of which all share the first.
func sharedPrefix(n int, row *traces.Row) {
	row.Request.Prefix = traces.Prefix{Hashes: []uint64{0, uint64(n)}, Unit: traces.Tokens, BlockSize: 100}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectValues[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestOnlySuccessfulRequestsHaveLatencies(t *testing.T) {
	tally := addRows(t, &Tally{}, 4,
		first(2, withOutcome(traces.Cancelled)),
		first(1, withOutcome(traces.Failed)),
		func(n int, row *traces.Row) {
			row.Time.Due = traces.Some(-time.Duration(n))
			row.Time.FirstAnswer = traces.Some(200 * ms)
			row.Reply.Usage.Cached = traces.Some[int64](998)
			if n == 4 {
				row.Reply.Choices = 2
			}
		},
	)
	l := tally.Latencies
	expectValues(t, "TTFT", l.TTFT, 3e6, 4e6)
	expectValues(t, "TTFO", l.TTFO, 200e6, 200e6)
	expectValues(t, "end to end", l.EndToEnd, 500e6, 500e6)
	expectValues(t, "prefill speed", l.PrefillSpeed, 333_333, 250_000)
	expectValues(t, "uncached prefill speed", l.UncachedPrefillSpeed, 667, 500)
	expectValues(t, "TPOT, without several choices", l.TPOT, 10e6)
	expectValues(t, "lateness, of all", l.Lateness, 1, 2, 3, 4)
}

func TestTokenTotals(t *testing.T) {
	tally := addRows(t, &Tally{}, 4, sharedPrefix,
		first(1, withOutcome(traces.Failed)),
		first(2, func(_ int, row *traces.Row) { row.Reply.Usage.InputEstimated = true }),
		first(3, func(_ int, row *traces.Row) {
			row.Reply.Usage.Cached = traces.Some[int64](0)
			row.Request.MaxTokens = traces.Some[int64](20)
			row.Request.SaltTokens = 7
		}),
	)
	tokens := &tally.Tokens
	expect(t, "input", tokens.Input, traces.Some[int64](4000))
	expect(t, "output", tokens.Output, traces.Some[int64](44))
	expect(t, "cached, reported as 0", tokens.Cached, traces.Some[int64](0))
	expect(t, "reasoning, never reported", tokens.Reasoning, traces.Optional[int64]{})
	expect(t, "requested", tokens.Requested, traces.Some[int64](60))
	expect(t, "ideal reuse", tokens.IdealReuse, traces.Some[int64](300))
	expect(t, "ideal reuse is estimated", tokens.IdealReuseEstimated, false)
	expect(t, "successful output", tokens.SuccessfulOutput, 33)
	expect(t, "salt", tokens.Salt, 21)
	expect(t, "estimated requests", tokens.EstimatedRequests, 2)
	expectValues(t, "input lengths", tokens.InputLengths, 1000, 1000, 1000, 1000)
	expectValues(t, "output lengths", tokens.OutputLengths, 11, 11, 11)
	curve := tokens.CacheCurve()
	expect(t, "hits of the largest cache", curve[len(curve)-1].Hits, 300)
}

func TestAnUnmeasuredRequestOnlyWarmsTheCache(t *testing.T) {
	expect(t, "points of a cold cache", len(addRows(t, &Tally{}, 1, sharedPrefix).Tokens.CacheCurve()), 0)

	tally := &Tally{}
	warmUp := makeRow(0)
	sharedPrefix(0, &warmUp)
	tally.AddUnmeasured(&warmUp)
	addRows(t, tally, 1, sharedPrefix)
	expect(t, "unmeasured", tally.Unmeasured, 1)
	expect(t, "requests", tally.Requests, 1)
	expect(t, "input", tally.Tokens.Input.Value, 1000)
	expect(t, "ideal reuse", tally.Tokens.IdealReuse.Value, 100)
}

func TestTheSLOCountsFailuresAsMissesAndLeavesCancellationsOut(t *testing.T) {
	tally := addRows(t, &Tally{SLO: traces.SLO{TTFT: 6 * ms}}, 10,
		first(3, withOutcome(traces.Failed)), first(2, withOutcome(traces.Cancelled)))
	expect(t, "within the SLO", tally.WithinSLO, 3)
	expect(t, "share", tally.ShareWithinSLO(), traces.Some(3.0/8))

	allCancelled := addRows(t, &Tally{}, 2, withOutcome(traces.Cancelled))
	expect(t, "share of none is known", allCancelled.ShareWithinSLO().Valid, false)
}

func TestFailuresAreGroupedByKindAndStatus(t *testing.T) {
	tally := addRows(t, &Tally{}, 4, withOutcome(traces.Failed), func(n int, row *traces.Row) {
		row.Reply.Error = fmt.Sprint("error ", n)
		row.Reply.Status = 500
		if n == 1 {
			row.Reply.Status = 429
		}
		if n == 2 {
			row.Reply.ErrorKind = "engine"
		}
	})
	var got []string
	for _, alike := range tally.Outcomes.Failures() {
		got = append(got, fmt.Sprint(alike.Count, " like ", alike.First.Error))
	}
	expectValues(t, "failures", got, "2 like error 3", "1 like error 1", "1 like error 2")
	expect(t, "failed", tally.Outcomes.Failed, 4)
	expect(t, "recorded", tally.Outcomes.Recorded, true)
	expect(t, "recorded without outcomes", addRows(t, &Tally{}, 2, withOutcome("")).Outcomes.Recorded, false)
}

func TestSessionsAndTheirSubAgents(t *testing.T) {
	// Rows 1, 3 and 5 are one session, and 2 and 4 another. Each has a sub-agent of the same name.
	tally := addRows(t, &Tally{}, 6, first(5, func(n int, row *traces.Row) {
		row.Order.Session = strconv.Itoa(n % 2)
		if n > 2 {
			row.Order.Agent = "helper"
		}
	}))
	expectValues(t, "turns", slices.Sorted(slices.Values(tally.Sessions.Turns())), 2, 3)
	expect(t, "sub-agents", tally.Sessions.SubAgents(), 2)
}

func TestRoundsAreJoinedAndHaveTheirOwnSessions(t *testing.T) {
	// There are three rounds of two requests, an hour apart. Each round lasts 1.5 s.
	tally := addRows(t, &Tally{}, 6, func(n int, row *traces.Row) {
		round := int64(n+1) / 2
		row.Trial.Round = traces.Some(round)
		row.Time.Sent += round * int64(time.Hour)
		row.Order.Session = "only"
	})
	expect(t, "span", tally.Times.Span(), traces.Some(4*time.Second))
	expect(t, "duration", tally.Times.Duration(), traces.Some(4500*ms))
	expectValues(t, "turns", tally.Sessions.Turns(), 2, 2, 2)
}

func TestAnotherTrialIsRefused(t *testing.T) {
	for want, trial := range map[string]traces.Trial{
		`a replay of "" at load=2,`: {Load: "load=2"},
		`a replay of "chat" at ,`:   {Workload: "chat"},
	} {
		_, err := addRows(t, &Tally{}, 1).Add(&traces.Row{Trial: trial})
		if !strings.Contains(fmt.Sprint(err), "mixes rows that were not replayed with "+want) {
			t.Errorf("got the error %v, want one that names %s", err, want)
		}
	}
}

func TestNamesAreRankedByCountAndThenByName(t *testing.T) {
	var names Names
	for _, name := range []string{"b", "", "c", "a", "", "c", ""} {
		names.Add(name)
	}
	var got []string
	for name, count := range names.Ranked() {
		got = append(got, fmt.Sprint(name, count))
	}
	expectValues(t, "ranking", got, "c2", "a1", "b1")
}
