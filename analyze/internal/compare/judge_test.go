package compare

import (
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reprise/reprise/traces"
)

func TestFiguresFollowTheirDefinitions(t *testing.T) {
	// Of 100 requests over 99.5 s, 10 fail and 10 are cancelled. The others have TTFTs of 21 to 100 ms.
	rows := makeRows(100,
		first(20, withOutcome(traces.Cancelled)),
		first(10, withOutcome(traces.Failed)),
		first(30, withInput(999)),
		first(50, func(_ int, row *traces.Row) { row.Reply.Usage.Cached = traces.Some[int64](200) }),
	)
	for _, test := range []struct {
		id          string
		want        float64
		wantSamples int64
	}{
		{id: "ttft.p50", want: 60e6, wantSamples: 80},
		{id: "ttft.p99", want: 100e6, wantSamples: 80},
		{id: "ttft.mean", want: 60.5e6, wantSamples: 80},
		{id: "prompts_under_1k:ttft.p50", want: 25e6, wantSamples: 10},
		{id: "prompts_1k_to_4k:ttft.p50", want: 65e6, wantSamples: 70},
		{id: "throughput", want: 8000 / 99.5, wantSamples: 100},
		{id: "goodput", want: 30 / 99.5, wantSamples: 100},
		{id: "within_slo", want: 30.0 / 90, wantSamples: 100},
		{id: "cost", want: 7.2 * 99.5 / 3600 / 0.008, wantSamples: 100},
		{id: "cache_hits", want: 50 * 200.0 / (30*999 + 20*1000), wantSamples: 50},
		{id: "failures", want: 0.1, wantSamples: 100},
	} {
		s := fill(NewSide("a", traces.SLO{TTFT: 50 * ms}, 7.2), rows)
		got := judgeBy(t, test.id, s).Runs[0].Figures[0]
		if !isClose(got.Value, test.want) || got.Samples != test.wantSamples {
			t.Errorf("%s is %v over %d samples, want %v over %d",
				test.id, got.Value, got.Samples, test.want, test.wantSamples)
		}
	}
}

func TestAMeasureWithoutValuesHasNoFigure(t *testing.T) {
	for _, id := range []string{"tpot", "user_speed", "chunk_gap", "session_time", "cost", "later_turns:ttft"} {
		if got := judgeBy(t, id, makeSide("a", makeRows(10))).Runs[0].Figures; len(got) > 0 {
			t.Errorf("%s is %+v, want no figure", id, got)
		}
	}
}

func TestChunkGapsAreExactAndNotFromTheSample(t *testing.T) {
	streamed := func(_ int, row *traces.Row) { row.Time.Chunks = []time.Duration{ms, 2 * ms} }
	exact := map[string]float64{"chunk_gap.mean": 1, "chunk_gap": 2, "chunk_gap.p90": 3, "chunk_gap.p99": 4}
	for id, want := range exact {
		s := makeSide("a", makeRows(20, streamed, inRoundsOf(10)))
		s.run.ChunkGaps = ChunkGaps{Count: 777, Mean: 1, P50: 2, P90: 3, P99: 4}
		got := judgeBy(t, id, s).Runs[0].Figures[0]
		if got.Value != want || got.Samples != 777 || got.MedianRound() != nil {
			t.Errorf("%s is %+v, want %v over 777 samples, without rounds", id, got, want)
		}
	}
}

func TestTheMedianAndTheBestRound(t *testing.T) {
	// The four rounds have TTFTs of 1 to 5 ms, 6 to 10 ms, and so on, so their medians are 3, 8, 13 and 18 ms.
	rows := makeRows(20, inRoundsOf(5))
	ttft := judgeBy(t, "ttft", makeSide("a", rows)).Runs[0].Figures[0]
	if *ttft.MedianRound() != 10.5e6 || *ttft.BestRound() != 3e6 {
		t.Errorf("got %v and %v, want 10.5 ms and 3 ms", *ttft.MedianRound(), *ttft.BestRound())
	}
	speed := judgeBy(t, "prefill_speed", makeSide("a", rows)).Runs[0].Figures[0]
	if want := 1000 / 0.003; !isClose(*speed.BestRound(), want) {
		t.Errorf("the best speed is %v, want %v", *speed.BestRound(), want)
	}
}

func TestTheIntervalOverRoundsIsStudents(t *testing.T) {
	// Within a round all requests are alike, so only the rounds vary. Their logarithms have a variance of 0.01.
	byRound := func(n int, row *traces.Row) {
		row.Time.End.Value = time.Duration(math.Round(1e11 * math.Exp(0.1*float64((n-1)/10))))
	}
	a := makeSide("a", makeRows(30, inRoundsOf(10), byRound))
	b := makeSide("b", makeRows(30, inRoundsOf(10), byRound, slower(2)))
	got := judgeBy(t, "e2e", a, b).Runs[1].Figures[0]
	factor := math.Exp(2.7764451051977987 * math.Sqrt(0.01*2/3))
	if !isClose(*got.Ratio, 2) || !isClose(got.Interval.Low, 2/factor) || !isClose(got.Interval.High, 2*factor) {
		t.Errorf("got %v within %+v, want 2 within a factor of %v", *got.Ratio, got.Interval, factor)
	}
}

func TestVerdicts(t *testing.T) {
	text := withAnswer(traces.AnswerText)
	empty := withAnswer(traces.AnswerEmpty)
	failed := withOutcome(traces.Failed)
	for _, test := range []struct {
		name, id string
		a, b     []traces.Row
		want     Verdict
	}{
		{name: "faster", id: "ttft", a: makeRows(20), b: makeRows(20, slower(0.9)), want: Better},
		{name: "slower", id: "ttft", a: makeRows(20), b: makeRows(20, slower(1.04)), want: Worse},
		{name: "a lower speed", id: "prefill_speed", a: makeRows(20), b: makeRows(20, slower(1.1)), want: Worse},
		{name: "2% in one round", id: "e2e", a: makeRows(20), b: makeRows(20, slower(1.02)), want: NoClearDifference},
		{
			name: "2% in two rounds",
			id:   "e2e",
			a:    makeRows(20, inRoundsOf(10)),
			b:    makeRows(20, inRoundsOf(10), slower(1.02)),
			want: Worse,
		},
		{
			name: "within the interval",
			id:   "e2e.mean",
			a:    makeRows(20),
			b:    makeRows(20, first(1, slower(3))),
			want: NoClearDifference,
		},
		{name: "four requests", id: "ttft", a: makeRows(4), b: makeRows(4, slower(2)), want: TooFewSamples},
		{name: "five requests", id: "ttft", a: makeRows(5), b: makeRows(5, slower(2)), want: Worse},
		{name: "p99 of 99", id: "ttft.p99", a: makeRows(99), b: makeRows(99, slower(2)), want: TooFewSamples},
		{name: "p99 of 100", id: "ttft.p99", a: makeRows(100), b: makeRows(100, slower(2)), want: Worse},
		{
			name: "three rounds make up for a median",
			id:   "e2e",
			a:    makeRows(3, inRoundsOf(1)),
			b:    makeRows(3, inRoundsOf(1), slower(2)),
			want: Worse,
		},
		{
			name: "three rounds do not make up for a tail",
			id:   "e2e.p90",
			a:    makeRows(3, inRoundsOf(1)),
			b:    makeRows(3, inRoundsOf(1), slower(2)),
			want: TooFewSamples,
		},
		{name: "shorter replies", id: "e2e", a: makeRows(20), b: makeRows(20, withOutput(9)), want: UnequalWork},
		{
			name: "shorter replies leave TTFT fair",
			id:   "ttft",
			a:    makeRows(20),
			b:    makeRows(20, withOutput(9), slower(0.5)),
			want: Better,
		},
		{
			name: "ahead with unsound answers",
			id:   "ttft",
			a:    makeRows(20, text),
			b:    makeRows(20, empty, slower(0.5)),
			want: UnsoundAnswers,
		},
		{
			name: "behind with unsound answers",
			id:   "ttft",
			a:    makeRows(20, text),
			b:    makeRows(20, empty, slower(2)),
			want: Worse,
		},
		{name: "none against none", id: "failures", a: makeRows(20), b: makeRows(20), want: ""},
		{
			name: "five against none",
			id:   "failures",
			a:    makeRows(20),
			b:    makeRows(20, first(5, failed)),
			want: TooFewSamples,
		},
		{name: "six against none", id: "failures", a: makeRows(20), b: makeRows(20, first(6, failed)), want: Worse},
	} {
		trial := judgeBy(t, test.id, makeSide("a", test.a), makeSide("b", test.b))
		if got := trial.Runs[1].Figures[0].Verdict; got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestTheWinnerBeatsEveryRunThatItCanBeComparedWith(t *testing.T) {
	text := withAnswer(traces.AnswerText)
	for _, test := range []struct {
		name string
		// The baseline, a, has makeRows(20, text).
		b, c []traces.Row
		want []string
	}{
		{name: "the baseline", b: makeRows(20, slower(1.2)), c: makeRows(20, slower(1.5)), want: []string{"a"}},
		{name: "the fastest", b: makeRows(20, slower(0.8)), c: makeRows(20, slower(0.5)), want: []string{"c"}},
		{name: "a tie", b: makeRows(20, slower(0.5)), c: makeRows(20, slower(0.5))},
		{name: "nobody to beat", b: makeRows(19), c: makeRows(18)},
		{
			name: "unequal work is passed over",
			b:    makeRows(20, slower(0.8)),
			c:    makeRows(19, slower(0.5)),
			want: []string{"b"},
		},
		{
			name: "unsound answers are passed over",
			b:    makeRows(20, text, slower(0.8)),
			c:    makeRows(20, withAnswer(traces.AnswerEmpty), slower(0.5)),
			want: []string{"b"},
		},
	} {
		trial := judgeBy(t, "e2e", makeSide("a", makeRows(20, text)), makeSide("b", test.b), makeSide("c", test.c))
		var winners []string
		for _, r := range trial.Runs {
			if r.Winner {
				winners = append(winners, r.Name)
			}
		}
		if !slices.Equal(winners, test.want) {
			t.Errorf("%s: the winners are %q, want %q", test.name, winners, test.want)
		}
	}
}

func TestRunsThatTieForTheLeadAreNotBeaten(t *testing.T) {
	trial := judgeBy(t, "e2e", makeSide("a", makeRows(20)), makeSide("b", makeRows(20, slower(0.5))),
		makeSide("c", makeRows(20, slower(0.5))), makeSide("d", makeRows(20, slower(0.8))))
	var beaten []string
	for _, r := range trial.Runs {
		if r.Beaten {
			beaten = append(beaten, r.Name)
		}
	}
	if want := []string{"a", "d"}; !slices.Equal(beaten, want) {
		t.Errorf("%q are beaten, want %q", beaten, want)
	}
}

func TestEachMeasureIsEstimatedOnceFromItsOwnValues(t *testing.T) {
	var criteria Criteria
	for _, id := range []string{"ttft", "prompts_under_1k:ttft", "e2e", "ttft"} {
		criteria.Measures = append(criteria.Measures, parseMeasure(t, id))
	}
	criteria.By = parseMeasure(t, "ttft.p90")
	trial := JudgeTrial("", []*Side{makeSide("a", makeRows(10, first(3, withInput(5))))}, nil, criteria)
	var got []float64
	for _, figure := range trial.Runs[0].Figures {
		got = append(got, figure.Value)
	}
	if want := []float64{5e6, 2e6, 500e6, 9e6}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSessionsWidenAnIntervalUnlessTheRateIsOverTime(t *testing.T) {
	// Each of the 12 blocks of time has one request of each of 6 sessions. On b, one session always misses the SLO.
	inSixSessions := func(n int, row *traces.Row) { row.Order.Session = strconv.Itoa(n % 6) }
	oneSlowSession := func(n int, row *traces.Row) {
		if n%6 == 3 {
			row.Time.End.Value = 900 * ms
		}
	}
	slo := traces.SLO{EndToEnd: 600 * ms}
	for id, wantWide := range map[string]bool{"goodput": false, "within_slo": true} {
		a := fill(NewSide("a", slo, 0), makeRows(72, inSixSessions))
		b := fill(NewSide("b", slo, 0), makeRows(72, inSixSessions, oneSlowSession))
		got := judgeBy(t, id, a, b).Runs[1].Figures[0]
		wide := !isClose(got.Interval.Low, 5.0/6)
		if !isClose(*got.Ratio, 5.0/6) || wide != wantWide {
			t.Errorf("%s has the ratio %v within %+v, want 5/6 and wide to be %v",
				id, *got.Ratio, got.Interval, wantWide)
		}
	}
}
