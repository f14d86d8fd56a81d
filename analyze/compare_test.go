package analyze_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// compareRuns compares a run for each change of [replayed]. They are named a, b, and so on.
func compareRuns(t *testing.T, options analyze.CompareOptions, changes ...func(int, *traces.Row)) *analyze.Comparison {
	t.Helper()
	var runs []analyze.Run
	for i, change := range changes {
		runs = append(runs, analyze.Run{Name: string(rune('a' + i)), Trace: openReplayed(t, change)})
	}
	c, err := analyze.Compare(runs, options)
	testenv.Check(t, err)
	return c
}

// slower multiplies the times of a reply.
func slower(factor float64) func(int, *traces.Row) {
	scale := func(d time.Duration) time.Duration { return time.Duration(factor * float64(d)) }
	return func(_ int, row *traces.Row) {
		row.Time.FirstToken.Value = scale(row.Time.FirstToken.Value)
		row.Time.End.Value = scale(row.Time.End.Value)
		for i, chunk := range row.Time.Chunks {
			row.Time.Chunks[i] = scale(chunk)
		}
	}
}

// winners returns the names of the runs that won, run together.
func winners(c *analyze.Comparison) string {
	var names strings.Builder
	for _, run := range c.Runs {
		if run.Winner {
			names.WriteString(run.Name)
		}
	}
	return names.String()
}

func TestMeasuresFollowTheirDefinitions(t *testing.T) {
	options := analyze.CompareOptions{
		SummaryOptions: analyze.SummaryOptions{SLO: traces.SLO{TTFT: 40 * ms}},
		Prices:         map[string]float64{"": 3.6, "b": 7.2},
	}
	c := compareRuns(t, options, unchanged, slower(2))
	// Run a takes 100 s for 1,100 tokens, and b 101 s. A session has every seventh request, so most last
	// 13 x 7 s and one request. Each measure has a value for each run.
	for id, want := range map[string][]float64{
		"ttft.p90":             {90e6, 180e6},
		"ttft.mean":            {50.5e6, 101e6},
		"tpot.p50":             {10e6, 20e6},
		"user_speed.p50":       {100, 50},
		"chunk_gap.p99":        {100e6, 200e6},
		"prefill_speed.p90":    {1000 / 0.011, 1000 / 0.022},
		"session_time.p50":     {92e9, 93e9},
		"throughput":           {11, 1100.0 / 101},
		"goodput":              {0.4, 20.0 / 101},
		"within_slo":           {0.4, 0.2},
		"cost":                 {0.1 / 0.0011, 0.202 / 0.0011},
		"first_turns:ttft.p50": {4e6, 8e6},
		"later_turns:ttft.p50": {54e6, 108e6},
	} {
		for i := range want {
			m := c.Runs[i].Measure(id)
			if m == nil || math.Abs(m.Value/want[i]-1) > 1e-6 {
				t.Errorf("%s of %s: got %+v, want %v", id, c.Runs[i].Name, m, want[i])
			}
		}
	}

	// Each pair differs by a factor of just 2, so the interval is that one point.
	m := c.Runs[1].Measure("ttft.p50")
	expectFigure(t, "winners", winners(c), "a")
	expectFigure(t, "verdict", m.Verdict, analyze.Worse)
	expectAbout(t, "lower bound", *m.Low, 2)
	expectAbout(t, "upper bound", *m.High, 2)
}

func TestEqualWork(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(int, *traces.Row)
		// want is a part of a warning, or empty for equal work.
		want string
	}{
		{
			name: "slower, with a longer template",
			change: func(_ int, row *traces.Row) {
				row.Reply.Usage.Input.Value = 1020
				row.Time.End.Value = time.Minute
			},
		},
		{
			name: "the capture itself",
			change: func(_ int, row *traces.Row) {
				row.ID = row.Trial.SourceID
				row.Trial = traces.Trial{}
			},
		},
		{
			name:   "a shorter template",
			change: func(_ int, row *traces.Row) { row.Reply.Usage.Input.Value = 940 },
		},
		{
			name: "half the prompts are shorter",
			change: func(n int, row *traces.Row) {
				if n > 50 {
					row.Reply.Usage.Input.Value -= 42
				}
			},
			want: "input tokens differ by 2.1%",
		},
		{
			name: "made-up prompts have no template",
			change: func(_ int, row *traces.Row) {
				row.Reply.Usage.Input.Value = 940
				row.Request.Synthetic = true
			},
			want: "input tokens differ by 6.0%",
		},
		{
			name:   "more than a template",
			change: func(_ int, row *traces.Row) { row.Reply.Usage.Input.Value = 800 },
			want:   "input tokens differ by 20.0%",
		},
		{
			name: "a truncated prompt",
			change: func(n int, row *traces.Row) {
				if n == 100 {
					row.Reply.Usage.Input.Value = 500
				}
			},
			want: "1 of 100 prompts were over a quarter shorter on b",
		},
		{
			name:   "ever later",
			change: func(n int, row *traces.Row) { row.Time.Due = traces.Some(-time.Duration(n) * ms) },
			want:   "the requests to b were not sent on schedule",
		},
		{
			name:   "a token more and a token fewer in turn",
			change: func(n int, row *traces.Row) { row.Reply.Usage.Output.Value += int64(n%2*2 - 1) },
			want:   "output tokens differ by 9.1%",
		},
		{
			name:   "a failure",
			change: failsAt(1),
			want:   "1 of 100 requests succeeded on only one",
		},
		{
			name:   "one other request",
			change: func(n int, row *traces.Row) { row.Trial.SourceID = fmt.Sprint(n + 1) },
			want:   "of which 99 are the same",
		},
		{
			name:   "another trace",
			change: func(_ int, row *traces.Row) { row.Trial.SourceID += "x" },
			want:   "no request in common",
		},
		{
			name:   "another load",
			change: func(_ int, row *traces.Row) { row.Trial.Load = "speed=2" },
			want:   "speed=2 and load=1",
		},
		{
			name:   "estimated counts",
			change: func(_ int, row *traces.Row) { row.Reply.Usage.InputEstimated = true },
			want:   "cannot be shown",
		},
	} {
		c := compareRuns(t, analyze.CompareOptions{}, unchanged, test.change)
		if c.EqualWork != (test.want == "") || !c.EqualWork && !mentions(c.Warnings, test.want) {
			t.Errorf("%s: equal work is %v with the warnings %q, want %q",
				test.name, c.EqualWork, c.Warnings, test.want)
		}
	}
}

func TestUnequalWorkNamesNoWinnerWhereItMatters(t *testing.T) {
	shortAndQuick := func(n int, row *traces.Row) {
		slower(0.5)(n, row)
		row.Reply.Usage.Output.Value = 5
	}
	// If requests do not overlap, shorter replies leave TTFT fair.
	c := compareRuns(t, analyze.CompareOptions{}, unchanged, shortAndQuick)
	expectFigure(t, "winners without overlap", winners(c), "")
	expectFigure(t, "end to end without overlap", c.Runs[1].Measure("e2e.p50").Verdict, analyze.UnequalWork)
	expectFigure(t, "TTFT without overlap", c.Runs[1].Measure("ttft.p50").Verdict, analyze.Better)

	// If they do, shorter replies lighten the load.
	c = compareRuns(t, analyze.CompareOptions{}, slower(3), shortAndQuick, slower(2))
	expectFigure(t, "winners with overlap", winners(c), "c")
	expectFigure(t, "TTFT with overlap", c.Runs[1].Measure("ttft.p50").Verdict, analyze.UnequalWork)
}

func TestABetterCacheIsEqualWork(t *testing.T) {
	cached := func(tokens int64, factor float64) func(int, *traces.Row) {
		return func(n int, row *traces.Row) {
			slower(factor)(n, row)
			row.Reply.Usage.Cached = traces.Some(tokens)
		}
	}
	c := compareRuns(t, analyze.CompareOptions{}, cached(100, 1), cached(500, 0.5))
	expectFigure(t, "equal work", c.EqualWork, true)
	expectFigure(t, "winners", winners(c), "b")
	expectFigure(t, "cache hits", c.Runs[1].Measure("cache_hits").Verdict, analyze.Better)
}

func TestNoneAgainstManyIsAVerdict(t *testing.T) {
	options := analyze.CompareOptions{
		SummaryOptions: analyze.SummaryOptions{SLO: traces.SLO{EndToEnd: 1500 * ms}},
		By:             "goodput",
	}
	c := compareRuns(t, options, slower(2), unchanged)
	expectFigure(t, "winners", winners(c), "b")
	expectFigure(t, "ratio to nothing", c.Runs[1].Measure("goodput").Ratio, nil)
}

func TestNoneAgainstNoneFailsAGate(t *testing.T) {
	options := analyze.CompareOptions{
		SummaryOptions: analyze.SummaryOptions{SLO: traces.SLO{EndToEnd: ms}},
		Gates:          []string{"goodput>=-5%"},
	}
	expectFigure(t, "passed", compareRuns(t, options, unchanged, slower(2)).Gate.Passed, false)
}

func TestGatesFailClosed(t *testing.T) {
	shorterReplies := func(_ int, row *traces.Row) { row.Reply.Usage.Output.Value = 5 }
	for _, test := range []struct {
		gate   string
		change func(int, *traces.Row)
		// want is the first reason, or empty for a gate that passes.
		want analyze.GateReason
	}{
		{gate: "ttft.p99<=+10%", change: slower(1.1)},
		{gate: "ttft.p99<=+10%", change: slower(1.11), want: analyze.GateRegression},
		{gate: "user_speed>=-5%, tpot.p95<=11ms", change: slower(1.05)},
		{gate: "tpot.p95<=10ms", change: slower(1.05), want: analyze.GateRegression},
		{gate: "later_turns:ttft.p90<=+0%", change: slower(1.05), want: analyze.GateRegression},
		{gate: "first_turns:ttft.p90<=+10%", change: unchanged, want: analyze.GateTooFewSamples},
		{gate: "cache_hits>=50%", change: unchanged, want: analyze.GateTooFewSamples},
		{gate: "max_load>=-10%", change: unchanged, want: analyze.GateTooFewSamples},
		{gate: "ttft.p50<=+10%", change: shorterReplies, want: analyze.GateUnequalWork},
		{gate: "ttft.p50<=+10%", change: failsAt(100), want: analyze.GateMoreFailures},
	} {
		got := compareRuns(t, analyze.CompareOptions{Gates: []string{test.gate}}, unchanged, test.change).Gate
		if got.Passed != (test.want == "") || !got.Passed && got.Failures[0].Reason != test.want {
			t.Errorf("%s: got %+v, want %q", test.gate, got, test.want)
		}
	}
}

func TestCheckRefusesABadGate(t *testing.T) {
	for gate, want := range map[string]string{
		"ttft.p99>=+10%": "use <=",
		"ttft<=10%":      "such as",
		"ttft<=5":        "such as",
		"speed<=+1%":     "no measure",
		"goodput>=1":     "--slo",
		"ttft.p100<=1s":  "statistic",
	} {
		err := analyze.CompareOptions{Gates: []string{gate}}.Check()
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got the error %v, want %q", gate, err, want)
		}
	}
}
