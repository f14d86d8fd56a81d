package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// barsOf describes each bar of a chart by its lane's name, its series' colour and its extent.
func barsOf(c *chart.Chart) []string {
	var bars []string
	for _, bar := range c.Bars {
		bars = append(bars,
			fmt.Sprintf("%s: %s %.4g to %.4g", c.LaneNames[bar.Lane], c.Series[bar.Series].Colour, bar.From, bar.To))
	}
	return bars
}

func wantBars(t *testing.T, c *chart.Chart, want ...string) {
	t.Helper()
	got := barsOf(c)
	if !slices.Equal(got, want) {
		t.Errorf("got the bars\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTheWaterfallRunsFromTheBaselineToTheCandidate(t *testing.T) {
	e := explanationsOf(slowerDecode())[0]
	wantBars(t, waterfallChart(e, e.Causes),
		"baseline: engine0 0 to 400",
		"sync_points: bad 400 to 920",
		"gemm: good 800 to 920",
		"this one: engine1 0 to 800")
}

func TestEachLaneOfTheLedgerChartSumsTo100(t *testing.T) {
	wantBars(t, ledgerChart(profileDiagnosis().GPUs),
		"GPU 4, 1.00 s: busy0 0 to 45",
		"GPU 4, 1.00 s: busy1 45 to 60",
		"GPU 4, 1.00 s: idle0 60 to 99.9",
		"GPU 4, 1.00 s: idle1 99.9 to 99.95",
		"GPU 4, 1.00 s: idle2 99.95 to 100",
		"GPU 4 prefill, 200 ms: busy0 0 to 90",
		"GPU 4 prefill, 200 ms: idle0 90 to 100",
		"GPU 4 decode, 500 ms: busy0 0 to 54",
		"GPU 4 decode, 500 ms: busy1 54 to 84",
		"GPU 4 decode, 500 ms: idle0 84 to 100")
}

func TestTheRatioChartMarksEachRatioInItsInterval(t *testing.T) {
	c := oldAgainstNew()
	c.Runs[1].Measures[0].Verdict = analyze.UnequalWork
	v := &comparisonView{Comparison: c}
	wantBars(t, v.ratioChart(c.Runs),
		"TTFT p99: engine1 2.9 to 3.2",
		"TTFT p99: ink 3 to 3",
		"end-to-end p50: engine1 0.4 to 0.7",
		"end-to-end p50: ink 0.5 to 0.5",
		"TTFT p99: engine0 1 to 1")
}

func TestAChartOfManyRequestsIsThinnedButKeepsTheSlowest(t *testing.T) {
	d := &analyze.Diagnosis{}
	for i := range 10_000 {
		d.Requests = append(d.Requests, analyze.RequestLatency{
			ID: strconv.Itoa(i), At: time.Duration(i) * ms, EndToEnd: time.Minute, TTFT: analyze.Breakdown{Total: ms},
		})
	}
	d.Requests[9998].TTFT.Total = time.Second
	for i := range 100_000 {
		d.Steps.List = append(d.Steps.List, analyze.Step{At: time.Duration(i) * ms, Span: ms})
	}
	c, links := requestChart(d)
	if len(c.Items) > 1+160+40 || len(c.Bars) > 11_000 || c.X.Max != 100 {
		t.Errorf("got %d items and %d bars up to %v s, want at most 201 and 11,000 up to 100 s",
			len(c.Items), len(c.Bars), c.X.Max)
	}
	wantText(t, c.Items[c.Chosen].Text, "Request 9998:")
	wantText(t, c.Items[*c.Places[links["9998"].Place].Item].Text, "Request 9998:")
	wantText(t, c.Note, " of 10,000, the slowest among them.")
}

func TestManyRequestsBecomePercentilesOverTime(t *testing.T) {
	run := chartedRun{name: "a"}
	for i := range 100 {
		run.requests = append(run.requests, timedRequest{ttft: float64(i + 1)})
	}
	run.requests = append(run.requests, timedRequest{ttft: 1e6, failed: true}, timedRequest{ttft: 1e6, round: 2})

	each := ttftOverTime(run, 100, 1000)
	if len(each) != 1 || len(each[0].Y) != 100 {
		t.Errorf("want a point for each of the first round's 100 successes, got %+v", each)
	}
	var got []string
	for _, series := range ttftOverTime(run, 99, 1000) {
		got = append(got, fmt.Sprint(series.Name, series.Y))
	}
	want := []string{"a p50[50]", "a p99[99]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRequestsArePairedByIdentityAndNotByOrder(t *testing.T) {
	baseline := chartedRun{requests: []timedRequest{
		{pairing: 1, ttft: 10, input: 100}, {pairing: 2, ttft: 20, input: 200}, {pairing: 3, ttft: 30, failed: true},
	}}
	candidate := chartedRun{requests: []timedRequest{
		{pairing: 2, ttft: 10}, {pairing: 1, ttft: 40}, {pairing: 3, ttft: 50}, {pairing: 4, ttft: 60},
	}}
	got := pairedChart([]chartedRun{baseline, candidate}, ttft, inputTokens).Series[0]
	if !slices.Equal(got.X, []chart.Figure{200, 100}) || !slices.Equal(got.Y, []chart.Figure{0.5, 4}) {
		t.Errorf("got the ratios %v at %v tokens, want 0.5 at 200 and 4 at 100", got.Y, got.X)
	}
}

func TestAGaugeShowsOnlyWhatWasReadDuringTheRun(t *testing.T) {
	var readings []chart.Reading
	for i, seconds := range []float64{-2, -0.5, 1, 2.05, 3} {
		readings = append(readings, chart.Reading{At: seconds * 1e9, Value: new(float64(i))})
	}
	got := gaugeSeries(chartedRun{}, readings, 2e9)
	if !slices.Equal(got.X, []chart.Figure{0, 1e9, 2e9}) || !slices.Equal(got.Y, []chart.Figure{1, 2, 3}) {
		t.Errorf("got %v at %v, want 1, 2 and 3 at each second of the run", got.Y, got.X)
	}
}

func TestSessionsGetALaneEach(t *testing.T) {
	c := sessionChart([]timedRequest{
		{session: 1, at: 0, endToEnd: 1e6},
		{session: 2, at: 2e6, endToEnd: 1e6, failed: true},
		{session: 1, at: 5e6, endToEnd: 2e6, subAgent: true},
	})
	c.LaneNames = map[int]string{0: "first", 1: "second"}
	wantBars(t, c,
		"first: rule 0 to 7",
		"second: rule 2 to 3",
		"first: busy0 0 to 1",
		"second: bad 2 to 3",
		"first: idle1 5 to 7")
	if sessionChart([]timedRequest{{session: 1, endToEnd: 1}, {session: 2, endToEnd: 1}}) != nil {
		t.Error("sessions of one request each must get no chart")
	}
}

func TestTheContrastChartHasTheTypicalAboveTheTail(t *testing.T) {
	wantBars(t, contrastChart("TTFT", runDiagnosis().Latency.TTFT),
		"the middle half: grey 0 to 101",
		"the middle half: idle1 101 to 203",
		"the middle half: busy2 203 to 306",
		"the middle half: busy1 306 to 410",
		"the middle half: idle4 410 to 515",
		"the slowest 5%: grey 0 to 200",
		"the slowest 5%: idle1 200 to 900")
}

func TestEachChartOfRequestsShowsItsOwnFigure(t *testing.T) {
	requests := []timedRequest{
		{input: 1000, output: 10, ttft: 3e6, tpot: 4e6, endToEnd: 5e6},
		{input: 2000, output: 20, ttft: 3e6, tpot: 4e6, endToEnd: 5e6},
	}
	got := map[string]chart.Figure{}
	for _, c := range lengthCharts(requests) {
		got[c.Title] = c.Series[0].X[0]
	}
	for _, c := range distributionCharts([]chartedRun{{requests: requests}}) {
		got[c.Title] = c.Series[0].Y[0]
	}
	want := map[string]chart.Figure{
		"Input lengths": 1000, "Output lengths": 10, "TTFT": 3, "Time per token": 4, "End-to-end": 5,
	}
	if !maps.Equal(got, want) {
		t.Errorf("the charts start at %v, want %v", got, want)
	}
}

// streamedRow is a request of 100 tokens. Its 11 tokens of reply run from 30 ms to 230 ms after it was sent.
func streamedRow(sent time.Duration, phase traces.Phase, round int64) traces.Row {
	return traces.Row{
		ID:    sent.String(),
		Trial: traces.Trial{SourceID: "source", Phase: phase, Round: traces.Some(round)},
		Time: traces.Timing{
			Clock:      traces.UTCClock,
			Sent:       int64(sent),
			FirstToken: traces.Some(30 * ms),
			Chunks:     []time.Duration{30 * ms, 230 * ms},
			End:        traces.Some(230 * ms),
		},
		Reply: traces.Reply{
			Outcome: traces.OK,
			Usage:   traces.Usage{Input: traces.Some[int64](100), Output: traces.Some[int64](11)},
		},
	}
}

func TestChartsTakeMeasuredRequestsFromTheStartOfTheirRound(t *testing.T) {
	run := chartedRun{trace: testenv.Open(t, testenv.Record(t,
		streamedRow(1*time.Second, traces.PhaseWarmup, 1),
		streamedRow(2*time.Second, traces.PhaseMeasured, 1),
		streamedRow(5*time.Second, traces.PhaseMeasured, 1),
		streamedRow(9*time.Second, traces.PhaseMeasured, 2)))}
	testenv.Check(t, run.readRequests())
	timed := func(round int64, at float64) timedRequest {
		return timedRequest{
			pairing: pairingOf(&analyze.Request{ID: "source"}),
			round:   round, at: at, ttft: 30e6, tpot: 20e6, endToEnd: 230e6, input: 100, output: 11,
		}
	}
	want := []timedRequest{timed(1, 0), timed(1, 3e9), timed(2, 0)}
	if !slices.Equal(run.requests, want) || !run.began.Equal(time.Unix(2, 0)) {
		t.Errorf("got %+v from %v, want %+v from the second request's time", run.requests, run.began, want)
	}
}
