package report

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/testenv"
)

// drawnBar is a bar of a timeline, decoded.
type drawnBar struct {
	span
	chart.Item
	// sum is zero unless the bar stands for several.
	sum chart.Sum
}

// barsOn returns the bars of all the tracks that have any of some names.
func barsOn(c *chart.Chart, names ...string) []drawnBar {
	var bars []drawnBar
	for _, track := range c.Tracks {
		if !slices.Contains(names, track.Name) {
			continue
		}
		var end time.Duration
		for i, item := range track.Items {
			start := end + time.Duration(track.Gaps[i])
			end = start + time.Duration(track.Lengths[i])
			bars = append(bars, drawnBar{span{start, end}, c.Items[item], track.Sums[i]})
		}
	}
	return bars
}

// timeIn returns the time that some bars stand for.
func timeIn(bars []drawnBar) time.Duration {
	var total time.Duration
	for _, bar := range bars {
		if bar.sum == (chart.Sum{}) {
			total += bar.length()
		} else {
			total += bar.length() * time.Duration(bar.sum[1]) / 1000
		}
	}
	return total
}

func timelineOf(t *testing.T, path string, options analyze.ProfileOptions) (*analyze.Diagnosis, moments, *chart.Chart) {
	t.Helper()
	options.KeepHost = true
	d, err := analyze.Profile(t.Context(), []string{path}, options)
	testenv.Check(t, err)
	m := allMoments(d, 10)
	return d, m, timelineChart(page.New(page.Style{Format: page.HTML}), d, m)
}

// The figures are TraceLens's for this trace, and its count of kernels.
func TestATimelineShowsEveryKernelOfASmallProfile(t *testing.T) {
	_, _, c := timelineOf(t, testenv.Data(t, "kineto/vllm_decode_full_graph.json.gz"), analyze.ProfileOptions{})
	kernels := barsOn(c, "kernels")
	if len(kernels) != 425 || (timeIn(kernels)-10_674_507).Abs() > 50 {
		t.Errorf("got %d kernels in %v, want 425 in 10.674507ms", len(kernels), timeIn(kernels))
	}
	if idle := timeIn(barsOn(c, "idle")); (idle - 25_484).Abs() > 50 {
		t.Errorf("the GPU idles for %v, want 25.484µs", idle)
	}
	hasSignature := func(bar drawnBar) bool { return strings.HasSuffix(bar.Detail, ")") && len(bar.Detail) > 200 }
	if !slices.ContainsFunc(kernels, hasSignature) {
		t.Error("no kernel has its full name")
	}
}

func TestAGapLeadsToTheFramesThatSpanIt(t *testing.T) {
	path := testenv.Data(t, "kineto/vllm_gptoss_3090_17_steps.json.gz")
	d, m, c := timelineOf(t, path, analyze.ProfileOptions{ModelConfig: testenv.Data(t, "models/gpt-oss-20b.json")})
	// The longest gap is Triton's first compilation.
	place := c.Places[m.gaps[0].link.Place]
	middle := time.Duration((place.Marked[0] + place.Marked[1]) / 2 * 1e9)
	var stack []string
	for _, bar := range barsOn(c, "idle", "functions") {
		if bar.from <= middle && middle < bar.to {
			stack = append(stack, bar.Text)
		}
	}
	wantText(t, strings.Join(stack, " > "), "jit > ", "run_busy_loop > ", "_do_compile > compiler.py(222): compile")
	if place.From >= place.Marked[0] || place.To <= place.Marked[1] || place.Group != "GPU 0" {
		t.Errorf("%+v does not show the gap with its surroundings", place)
	}

	// The second finding points at the output head, which is the one kernel of a decode step to take over 1 ms.
	isHead := func(bar drawnBar) bool { return bar.from == m.findings[1].at && bar.length() > time.Millisecond }
	if !slices.ContainsFunc(barsOn(c, "kernels"), isHead) {
		t.Errorf("%q points at %v, where no long kernel begins", m.findings[1].text, m.findings[1].at)
	}

	// The trace has 15 decode steps of one graph, and two other steps of 25.
	launches := slices.DeleteFunc(barsOn(c, "calls"), func(bar drawnBar) bool { return bar.Text != "cudaGraphLaunch" })
	if len(launches) != 65 {
		t.Errorf("the host launches %d graphs, want 65", len(launches))
	}

	// An RTX 3090 moves 936 GB/s and computes 71 TFLOP/s, so the roof turns at 76 FLOP a byte.
	roofline := rooflineChart(d.Roofline)
	roof := roofline.Series[0]
	if int(roof.X[1]+0.5) != 76 || roof.Y[1] != 71 || roof.Y[2] != 71 {
		t.Errorf("the roof is %v at %v", roof.Y, roof.X)
	}
	for _, series := range roofline.Series[1:] {
		if top := series.X[0] * 0.937; slices.Max(series.Y) > top || series.Y[0] < top/10 {
			t.Errorf("%v is not a little below the roof at %v", series.Y, top)
		}
	}
}

func TestALargeProfileIsSummedButForItsMoments(t *testing.T) {
	d, m, c := timelineOf(t, testenv.Unpacked(t, "nsys/lm-train-nvtx/profile.sqlite"), analyze.ProfileOptions{})
	bars := barsOn(c, "kernels", "copies", "idle")
	sums := slices.DeleteFunc(slices.Clone(bars), func(bar drawnBar) bool { return bar.sum == chart.Sum{} })
	if len(sums) == 0 {
		t.Fatal("nothing is summed")
	}
	busy := timeIn(barsOn(c, "kernels", "copies"))
	if (busy - d.GPUs[0].Busy).Abs() > d.GPUs[0].Busy/2000 {
		t.Errorf("the bars show %v of work, and the ledger %v", busy, d.GPUs[0].Busy)
	}
	for _, one := range m.all() {
		overlaps := func(bar drawnBar) bool { return bar.within(one.shown).length() > 0 }
		if !slices.ContainsFunc(bars, overlaps) || slices.ContainsFunc(sums, overlaps) {
			t.Errorf("%q is not shown in detail", one.text)
		}
		if one.at < one.shown.from || one.at >= one.shown.to {
			t.Errorf("%q is at %v, and its link shows %v", one.text, one.at, one.shown)
		}
	}
	// This profile has no steps, so a finding is shown with 150 slices.
	isElsewhere := func(bar drawnBar) bool { return bar.within(m.findings[0].shown).length() <= 0 }
	shown := len(slices.DeleteFunc(bars, isElsewhere))
	if shown != 150 {
		t.Errorf("the first finding is shown with %d bars", shown)
	}
	var html bytes.Buffer
	testenv.Check(t, Diagnosis(&html, "profile", d, 10, Next{}, page.Style{Format: page.HTML}))
	if html.Len() > 3e6 {
		t.Errorf("the page has %d bytes, and leaves too little of 5 MB for a run's requests", html.Len())
	}
}

func TestDetailIsSharedAmongMoments(t *testing.T) {
	starts := sliceStarts{}
	for at := range time.Duration(1_000_000) {
		starts[0] = append(starts[0], at)
		starts[1] = append(starts[1], at)
	}
	small := &moment{gpu: 0, at: 100, shown: span{0, 5000}}
	large := &moment{gpu: 1, at: 500_000, shown: span{400_000, 900_000}}
	got := chooseDetail(starts, span{0, 1_000_000}, []int{0, 1}, []*moment{large, small})
	// The small one takes 5,000 slices on both GPUs. The large one gets the other 80,000, a fifth of them before it.
	if !slices.Equal(got[0], []span{{0, 5000}}) || !slices.Equal(got[1], []span{{0, 5000}, {484_000, 564_000}}) {
		t.Errorf("got %v", got)
	}
}

func TestNamesBeyondTheBudgetBecomeTheirCategory(t *testing.T) {
	drawn := &timeline{Chart: &chart.Chart{Series: []chart.Series{{Name: "gemm"}}}, items: map[label]int{}}
	var last int
	for i := range 1000 {
		last = drawn.itemOf(label{name: "kernel", fullName: strings.Repeat("<", 1000+i)})
	}
	// A "<" takes six bytes in a page.
	if len(drawn.Items) > 100 || drawn.Items[last].Text != "gemm" {
		t.Errorf("got %d items, the last of them %q", len(drawn.Items), drawn.Items[last].Text)
	}
}

func TestARequestsPartsAddUpInEachGroup(t *testing.T) {
	c := &requestLanes{Chart: chart.NewLanes("", "")}
	tables := c.breakdownTables("whole", analyze.Breakdown{
		Total:  100 * ms,
		Parts:  analyze.Parts{BeforeFirstStep: 60 * ms, OwnPrefill: 40 * ms},
		Owners: map[string]time.Duration{"a": 40 * ms, "b": 25 * ms, "c": 20 * ms, "d": 10 * ms, "e": 5 * ms},
	})
	var got []string
	for _, row := range slices.Concat(tables...) {
		got = append(got, c.Words[row.Word]+" "+row.Time)
	}
	want := []string{
		"whole 100 ms", "queued or in transit 60.0 ms", "in its own prefill 40.0 ms",
		"The same, by the GPU's ledger 100 ms", "a 40.0 ms", "b 25.0 ms", "c 20.0 ms", "the rest 15.0 ms",
	}
	if len(tables) != 2 || !slices.Equal(got, want) {
		t.Errorf("got %q in %d tables", got, len(tables))
	}
}
