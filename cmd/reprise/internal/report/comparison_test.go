package report

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// latency returns a baseline's measure of so many milliseconds.
func latency(id string, milliseconds float64) analyze.Measure {
	return analyze.Measure{ID: id, Unit: analyze.Nanoseconds, Value: milliseconds * 1e6}
}

// judged gives a measure a verdict and a ratio, whose interval runs from 0.1 below it to 0.2 above.
func judged(m analyze.Measure, ratio float64, verdict analyze.Verdict) analyze.Measure {
	m.Ratio = &ratio
	m.Low = new(ratio - 0.1)
	m.High = new(ratio + 0.2)
	m.Verdict = verdict
	return m
}

func runWith(name string, measures ...analyze.Measure) analyze.RunSummary {
	return analyze.RunSummary{Name: name, Measures: measures}
}

func asWinner(r analyze.RunSummary) analyze.RunSummary {
	r.Winner = true
	return r
}

// atLoad makes a run a complete replay of the workload "chat".
func atLoad(load string, r analyze.RunSummary) analyze.RunSummary {
	r.Trial = "chat at " + load
	r.Replay = &analyze.Replay{Status: traces.Complete, Settings: traces.Settings{Workload: "chat", Load: load}}
	return r
}

func crashedAt(load, name string) analyze.RunSummary {
	r := atLoad(load, runWith(name))
	r.Replay.Status = traces.Crashed
	r.Replay.Reason = "exit 1"
	r.Replay.Crash = "CUDA out of memory"
	r.Replay.Engine.Launch = &traces.Launch{LogTail: []string{"CUDA out of memory in PRIVATE"}}
	return r
}

// comparisonOf compares runs by e2e.p50. The baselines are the runs with the first one's name.
func comparisonOf(runs ...analyze.RunSummary) *analyze.Comparison {
	c := &analyze.Comparison{By: "e2e.p50", Runs: runs}
	for i, r := range runs {
		runs[i].Baseline = r.Name == runs[0].Name
		runs[i].Trace = traces.Merge()
		setup := analyze.Setup{Name: r.Name}
		if !slices.Contains(c.Setups, setup) {
			c.Setups = append(c.Setups, setup)
		}
	}
	return c
}

func viewOfComparison(c *analyze.Comparison) view {
	return func(w io.Writer, style page.Style) error { return Comparison(w, c, Next{}, style) }
}

func oldAgainstNew() *analyze.Comparison {
	old := runWith("old", latency("ttft.p50", 100), latency("ttft.p99", 200), latency("e2e.p50", 800),
		analyze.Measure{ID: "cache_hits", Unit: analyze.Share, Value: 0.25})
	old.Summary = analyze.Summary{
		Requests: 11, Failed: 12, Cancelled: 13, Unmeasured: 14,
		InputTokens: count(15), SaltTokens: 16, OutputTokens: count(17), Lateness: distribution(310, ms),
	}
	candidate := asWinner(runWith("new",
		judged(latency("ttft.p50", 105), 1.05, analyze.NoClearDifference),
		judged(latency("ttft.p99", 600), 3, analyze.Worse),
		judged(latency("e2e.p50", 400), 0.5, analyze.Better)))
	candidate.Summary = analyze.Summary{
		Requests: 21, Failed: 22, Cancelled: 23, Unmeasured: 24,
		InputTokens: count(25), SaltTokens: 26, OutputTokens: count(27), EstimatedRequests: 1,
	}
	return comparisonOf(old, candidate)
}

func TestATrialPutsEachFigureUnderItsRun(t *testing.T) {
	got := markdown(t, viewOfComparison(oldAgainstNew()))
	wantText(t, got, "## Comparison against old", "Ratios and changes are from old,",
		"new is faster: its end-to-end p50 is 400 ms, against 800 ms on old "+
			"(2.00 times faster; 95% interval 1.43–2.50). "+
			"But the TTFT p99 of new is 3.00 times that of old.")
	wantTable(t, got, "|  | old |  | new |  |",
		"| requests | 11 |  | 21 |  |",
		"| failed | 12 |  | 22 |  |",
		"| cancelled | 13 |  | 23 |  |",
		"| warm-up or profiled, left out | 14 |  | 24 |  |",
		"| input tokens | 15 |  | about 25 |  |",
		"| cache marks among them | 16 |  | 26 |  |",
		"| output tokens | 17 |  | about 27 |  |",
		"| replayer lateness p99 | 313 ms |  | - |  |",
		"| TTFT p50 | 100 ms |  | 105 ms | +5% (-5% to +25%) no clear difference |",
		"| TTFT p99 | 200 ms |  | 600 ms | 3.00 times slower (2.90–3.20) |",
		"| end-to-end p50 | 800 ms |  | 400 ms | 2.00 times faster (1.43–2.50) |",
		"| cache hits | 25.0% |  | - |  |")
}

func TestAVerdictColoursItsCell(t *testing.T) {
	wantText(t, visibleHTML(t, viewOfComparison(oldAgainstNew())),
		`<td class="l good">2.00 times faster (1.43–2.50)</td>`,
		`<td class="l bad">3.00 times slower (2.90–3.20)</td>`,
		`<td class="l aside">&#43;5% (-5% to &#43;25%) no clear difference</td>`,
		`<i class="chip engine0"></i>old`, `<i class="chip engine1"></i>new`)
}

func TestARunsNameColoursNothing(t *testing.T) {
	c := comparisonOf(runWith("x-better"), runWith("crashed-worse"), runWith("requests"))
	for i := range c.Setups {
		c.Setups[i].Model = "even-better"
	}
	got := visibleHTML(t, viewOfComparison(c))
	wantNoText(t, got, ` good"`, ` bad"`)
	wantText(t, got, `<th class="r" tabindex="0"><i class="chip engine0"></i>x-better</th>`,
		`<td class="l">requests</td>`)
}

func TestTrialVerdict(t *testing.T) {
	baseline := runWith("a", latency("e2e.p50", 100))
	candidate := func(name string, verdict analyze.Verdict) analyze.RunSummary {
		return runWith(name, judged(latency("e2e.p50", 120), 1.2, verdict))
	}
	unsound := candidate("b", analyze.UnsoundAnswers)
	unsound.Unsound = []string{"b is empty"}
	beaten := candidate("c", analyze.Worse)
	beaten.Beaten = true
	const values = "end-to-end p50 is 100 ms on a and 120 ms on b"
	tests := []struct {
		name string
		runs []analyze.RunSummary
		want string
	}{{
		name: "the baseline wins",
		runs: []analyze.RunSummary{asWinner(baseline), candidate("b", analyze.Worse)},
		want: "a is faster: its end-to-end p50 is 100 ms, against 120 ms on b " +
			"(1.20 times faster; 95% interval 1.10–1.40).",
	}, {
		name: "a draw",
		runs: []analyze.RunSummary{baseline, candidate("b", analyze.NoClearDifference)},
		want: "No clear difference: the " + values + " (a factor of 1.20; 95% interval 1.10–1.40).",
	}, {
		name: "too few samples",
		runs: []analyze.RunSummary{baseline, candidate("b", analyze.TooFewSamples)},
		want: "No winner: there are too few samples to tell. The " + values + ".",
	}, {
		name: "unequal work",
		runs: []analyze.RunSummary{baseline, candidate("b", analyze.UnequalWork)},
		want: "No winner: the work was not equal, so the figures are not like for like.",
	}, {
		name: "unsound answers",
		runs: []analyze.RunSummary{baseline, unsound},
		want: "No winner on speed alone. The " + values + ". The answers of b were unsound.",
	}, {
		name: "one of three did unequal work",
		runs: []analyze.RunSummary{baseline, candidate("b", analyze.Worse), candidate("c", analyze.UnequalWork)},
		want: "No clear difference between the best. The " + values + ". c did unequal work.",
	}, {
		name: "two are ahead of the third",
		runs: []analyze.RunSummary{baseline, candidate("b", analyze.NoClearDifference), beaten},
		want: "The best are a and b, with no clear difference between them. " +
			"The end-to-end p50 is 100 ms on a, 120 ms on b and 120 ms on c.",
	}, {
		name: "a crash",
		runs: []analyze.RunSummary{baseline, crashedAt("load=1", "b")},
		want: "There is nothing to compare by end-to-end p50. b did not finish (crashed).",
	}}
	for _, test := range tests {
		got := trialVerdict(test.runs, "e2e.p50")
		if got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.name, got, test.want)
		}
	}
}

// sweep has its higher loads first. In it, new wins once, draws once and crashes once.
func sweep() *analyze.Comparison {
	throughput := func(value float64) analyze.Measure {
		return analyze.Measure{ID: "throughput", Unit: analyze.TokensPerSecond, Value: value}
	}
	win := judged(latency("e2e.p50", 200), 0.5, analyze.Better)
	draw := judged(latency("e2e.p50", 101), 1.01, analyze.NoClearDifference)
	return comparisonOf(
		atLoad("load=10", runWith("old", latency("e2e.p50", 900), throughput(113))),
		crashedAt("load=10", "new"),
		atLoad("load=2", runWith("old", latency("e2e.p50", 400), throughput(112))),
		atLoad("load=2", asWinner(runWith("new", win, throughput(122)))),
		atLoad("load=1", runWith("old", latency("e2e.p50", 100), throughput(111))),
		atLoad("load=1", runWith("new", draw, throughput(121))),
	)
}

func TestSeveralTrialsMakeAMatrix(t *testing.T) {
	got := markdown(t, viewOfComparison(sweep()))
	wantText(t, got,
		"new is faster in 1 of 3 trials, by end-to-end p50. Where it wins, new is 2.00 times faster. "+
			"There is no winner in the other 2. new crashed in 1.",
		"<details><summary>chat at load=2</summary>\n\n**new is faster: its end-to-end p50 is 200 ms")
	wantTable(t, got, "|  | old |  | new |  |",
		"| chat at load=10 | 900 ms |  | crashed | CUDA out of memory; exit 1 |",
		"| chat at load=2 | 400 ms |  | 200 ms | 2.00 times faster |",
		"| chat at load=1 | 100 ms |  | 101 ms | +1% no clear difference |")
	wantTable(t, got, "|  | load | output tokens/s |",
		"| old | load=1 | 111 |",
		"| old | load=2 | 112 |",
		"| old | load=10 | 113 |",
		"| new | load=1 | 121 |",
		"| new | load=2 | 122 |",
		"| new | load=10 | - |")
	wantNoText(t, got, "PRIVATE")
	wantText(t, visibleHTML(t, viewOfComparison(sweep())), `<td class="r bad">crashed</td>`)
}

func TestRoundsShowTheMedianAndThenTheBest(t *testing.T) {
	c := sweep()
	c.Runs[0].Replay.Rounds = 3
	c.Runs[0].Measures[0].MedianRound = new(910e6)
	c.Runs[0].Measures[0].BestRound = new(880e6)
	wantText(t, markdown(t, viewOfComparison(c)),
		"|  | old | median / best |  | new | median / best |  |",
		"| chat at load=10 | 900 ms | 910 ms / 880 ms |  | crashed |  |",
		"| end-to-end p50 | 910 ms / 880 ms |  | - |  |")
}

func TestCapacities(t *testing.T) {
	c := sweep()
	c.Capacities = []analyze.Capacity{
		{
			Name:     "old",
			Workload: "chat",
			Load:     "load=2",
			Level:    2,
			Missed:   "load=10",
			Reason:   "it crashed",
			Winner:   true,
		},
		{Name: "new", Workload: "chat", Missed: "load=1", Reason: "the queue was growing"},
		{Name: "new", Workload: "code", Load: "load=8"},
	}
	wantText(t, markdown(t, viewOfComparison(c)),
		"On chat: old sustains more load within the SLO: load=2, where new sustains none of those tried.",
		"The highest load at which old meets the SLO is load=2. At load=10, it crashed.",
		"new meets the SLO at no load, down to load=1. At load=1, the queue was growing.",
		"On code: new meets the SLO at every load, up to load=8.")
}

func TestASweepThatFindsNoLimitGivesNoVerdictOnLoadOrCost(t *testing.T) {
	c := sweep()
	c.Capacities = []analyze.Capacity{
		{Name: "old", Workload: "chat", Load: "load=2", Level: 2, Cost: new(3.0)},
		{Name: "new", Workload: "chat", Load: "load=2", Level: 2, Cost: new(2.0)},
	}
	got := markdown(t, viewOfComparison(c))
	wantText(t, got, "No winner: every run sustained the highest load that it was given", "Try higher loads.")
	wantNoText(t, got, "At those loads")

	c.Capacities[0].Missed = "load=10"
	wantText(t, markdown(t, viewOfComparison(c)), "cost 2.00 on new (a higher load may cost less) and 3.00 on old.")
}

func TestASweepShowsItsSLOAndHowEachLoadEnded(t *testing.T) {
	const slo = "ttft=1s for 90% of the requests"
	c := sweep()
	c.Runs[0].LoadOutcome = analyze.LoadQueueGrowing
	c.Capacities = []analyze.Capacity{
		{Name: "old", SLO: slo, Load: "load=4", Level: 4, Missed: "load=5", Ceiling: 5, Winner: true},
		{Name: "new", SLO: slo, Load: "load=1", Level: 1, Missed: "load=1.1", MissedLevel: 1.1, Ceiling: 2},
	}
	wantText(t, markdown(t, viewOfComparison(c)), "The SLO is "+slo, "| queue growing |", "between 2.00 and 5.00")

	c.Capacities[1].SLO = "e2e=1s for 90% of the requests"
	wantText(t, markdown(t, viewOfComparison(c)), "The SLO of old is ttft=1s", "The SLO of new is e2e=1s")
}

func TestTheWinnerIsSetAgainstARunThatFailed(t *testing.T) {
	got := capacityVerdict([]analyze.Capacity{
		{Name: "winner", Load: "load=4", Level: 4, Winner: true},
		{Name: "unsound", Load: "load=4", Level: 4},
		{Name: "rival", Load: "load=1", Level: 1, Missed: "load=2", Ceiling: 2},
	})
	wantText(t, got, "winner sustains 4.00 times the load of rival", "over 2.00")
}

func TestUnsoundAnswersAreNotTheCheapest(t *testing.T) {
	c := sweep()
	c.Capacities = []analyze.Capacity{
		{Name: "old", Workload: "chat", Load: "load=1", Level: 1, Missed: "load=2", Cost: new(3.0)},
		{Name: "new", Workload: "chat", Load: "load=2", Level: 2, Missed: "load=10", Cost: new(2.0)},
	}
	wantText(t, markdown(t, viewOfComparison(c)), "At those loads")

	c.Runs[1].Unsound = []string{"new gave empty replies"}
	wantNoText(t, markdown(t, viewOfComparison(c)), "At those loads")
}

func TestAQuizThatNoRunPassedIsExplained(t *testing.T) {
	const explanation = "No run got most of the quiz right"
	c := oldAgainstNew()
	c.Runs[0].Quiz = &analyze.QuizScore{Asked: 8, Right: 0}
	c.Runs[1].Quiz = &analyze.QuizScore{Asked: 8, Right: 4}
	wantText(t, markdown(t, viewOfComparison(c)), explanation)

	c.Runs[1].Quiz.Right = 5
	wantNoText(t, markdown(t, viewOfComparison(c)), explanation)
}

func TestRateLimitsAreToldFromOtherFailures(t *testing.T) {
	c := oldAgainstNew()
	wantNoText(t, markdown(t, viewOfComparison(c)), "rate limited")

	c.Runs[1].RateLimited = 20
	wantText(t, markdown(t, viewOfComparison(c)), "rate limited among them | 0 |  | 20 |")
}

func TestOnlyKnownSetupsDiffer(t *testing.T) {
	c := oldAgainstNew()
	c.Setups[0] = analyze.Setup{Name: "old", Engine: "vllm", Version: "0.9", Model: "qwen", Quantization: "FP8"}
	c.Setups[1] = analyze.Setup{
		Name: "new", Engine: "sglang", Model: "qwen", Quantization: "fp8 (by its command)", GPUs: "A10",
		SyntheticText: true, Command: "sh -c serve",
	}
	got := markdown(t, viewOfComparison(c))
	wantTable(t, got, "|  | old | new |  |",
		"| engine | vllm | sglang | differs |",
		"| version | 0.9 | unknown |  |",
		"| model | qwen | qwen |  |",
		"| quantization | FP8 | fp8 (by its command) |  |",
		"| GPUs | unknown | A10 |  |",
		"| text | recorded | synthetic | differs |")
	wantText(t, got, "new $ serve")
	if strings.Contains(got, "Caution: the runs") {
		t.Errorf("nothing is known to differ but the engines:\n%s", got)
	}
	c.Setups[1].Model = "llama"
	wantText(t, markdown(t, viewOfComparison(c)), "Caution: the runs name different models, so")
}

func TestEqualWork(t *testing.T) {
	c := oldAgainstNew()
	c.Runs[1].TemplateOffset = 5
	wantText(t, markdown(t, viewOfComparison(c)), "Equal work: yes.", "the chat templates' offset (+5 on new).")

	c.Runs[1].Unequal = slices.Repeat([]string{"new wrote less"}, 14)
	wantText(t, markdown(t, viewOfComparison(c)), "Equal work: NO.", "- new wrote less\n- and 2 more,")

	c.Gate = &analyze.GateResult{Failures: []analyze.GateFailure{{Reason: analyze.GateUnequalWork, Text: "see"}}}
	got := markdown(t, viewOfComparison(c))
	wantText(t, got, "**The gate FAILED.**\n\n- unequal work: see")
	wantNoText(t, got, "new wrote less")
}

func TestAnswersStandBesideTheCaptures(t *testing.T) {
	c := oldAgainstNew()
	source := map[traces.Answer]int64{traces.AnswerToolCall: 9, traces.AnswerText: 1}
	c.Runs[0].Answers = &analyze.Answers{
		Source: source, Own: map[traces.Answer]int64{traces.AnswerToolCall: 4, traces.AnswerText: 1},
	}
	c.Runs[1].Answers = &analyze.Answers{
		Source: source, Own: map[traces.Answer]int64{traces.AnswerToolCall: 1, traces.AnswerEmpty: 3},
	}
	c.Runs[1].Unsound = []string{"new gave empty replies"}
	wantText(t, markdown(t, viewOfComparison(c)),
		"| share of the replies | the capture | old | new |",
		"| tool call | 90.0% | 80.0% | 25.0% |",
		"| empty | 0.0% | 0.0% | 75.0% |",
		"- new gave empty replies, so it cannot win.")
}

func TestASubsetIsShownUnlessItIsTheWhole(t *testing.T) {
	over := func(samples int64, m analyze.Measure) analyze.Measure {
		m.Samples = samples
		return m
	}
	c := comparisonOf(
		runWith("old", over(50, latency("ttft.p50", 100)),
			over(20, latency("later_turns:ttft.p50", 110)), over(50, latency("short:ttft.p50", 100))),
		runWith("new", over(19, latency("later_turns:ttft.p50", 120))))
	wantTable(t, markdown(t, viewOfComparison(c)), "|  | old |  | new |  |",
		"| later turns: TTFT p50 (20) | 110 ms |  | 120 ms |  |")
}

func TestALateReplayerIsNamedBesideTheVerdict(t *testing.T) {
	const caution = "Caution: the replayer sent requests late to new (by up to 80.0 ms at p99)"
	c := oldAgainstNew()
	c.Runs[0].Lateness = &analyze.Distribution{P99: int64(25 * ms)}
	c.Runs[1].Lateness = &analyze.Distribution{P99: int64(80 * ms)}
	firstScreen, _, _ := strings.Cut(markdown(t, viewOfComparison(c)), "How each was set up")
	wantText(t, firstScreen, caution)
}

func TestARefusedEngineIsNamedAndDoesNotSpoilTheOthersWork(t *testing.T) {
	c := oldAgainstNew()
	refused := crashedAt("load=1", "third")
	refused.Trial = c.Runs[0].Trial
	refused.Replay.Status = traces.Refused
	refused.Unequal = []string{"third did not finish (refused)"}
	c.Runs = append(c.Runs, refused)
	c.Setups = append(c.Setups, analyze.Setup{Name: "third"})
	wantText(t, planVerdict(c), "third was refused in 1.")
	wantText(t, equalWorkText(c.Runs, false), "Equal work: yes, among the runs that finished.")
	c.Runs[1].Unequal = []string{"new had fewer tokens"}
	wantText(t, equalWorkText(c.Runs, false), "get no verdict")
}
