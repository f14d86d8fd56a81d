package report

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

func cause(name string, baseline, candidate time.Duration) analyze.Cause {
	return analyze.Cause{Name: name, Baseline: baseline, Candidate: candidate, Extra: candidate - baseline}
}

// slowerDecode has the same TTFT on both sides, and a time per token that has doubled.
func slowerDecode() *analyze.Difference {
	return &analyze.Difference{
		Basis: analyze.ByRequests, Requests: 24, SharedKernels: 0.9,
		TTFT: &analyze.Explanation{Baseline: 500 * ms, Candidate: 505 * ms},
		TPOT: &analyze.Explanation{
			Baseline: 400 * ms, Candidate: 800 * ms,
			Causes:  []analyze.Cause{cause("sync_points", 100*ms, 620*ms), cause("gemm", 300*ms, 180*ms)},
			Kernels: []analyze.Cause{cause("matmul", 210*ms, 105*ms), cause("gemv", 90*ms, 75*ms)},
			Like: []analyze.Like{
				{
					From:           2,
					To:             4,
					Baseline:       new(110 * ms),
					Candidate:      new(330 * ms),
					BaselineShare:  0.7,
					CandidateShare: 0.6,
				},
				{From: 1, To: 1, Baseline: new(120 * ms), BaselineShare: 0.3},
			},
		},
		Baseline: &analyze.StepMix{
			Kinds: []analyze.StepKind{
				{Phase: "decode", Mode: "full", Count: 31, Total: 3 * ms, Tokens: distribution(10, 1)},
				{Phase: "prefill", Mode: "eager", Count: 32, Total: ms},
			},
			LaunchesPerToken: new(1.0), KernelsPerToken: new(200.0),
		},
		Candidate: &analyze.StepMix{
			Kinds:            []analyze.StepKind{{Phase: "decode", Mode: "eager", Count: 33, Total: ms}},
			LaunchesPerToken: new(300.0), KernelsPerToken: new(400.0),
		},
	}
}

var oldAndNew = Sides{Baseline: "old", Candidate: "new"}

func viewOfDifference(difference *analyze.Difference) view {
	return func(w io.Writer, style page.Style) error {
		return Difference(w, oldAndNew, &analyze.Diagnosis{Difference: difference}, 10, style)
	}
}

func TestDifferencePutsEachFigureUnderItsSide(t *testing.T) {
	got := markdown(t, viewOfDifference(slowerDecode()))
	wantText(t, got,
		"## new against old\n\n"+
			"**Mean time per token is 800 ms against 400 ms (2.00 times as long); "+
			"the largest cause is sync_points, at +520 ms.**\n\n"+
			"**Mean TTFT is 505 ms against 500 ms (1.01 times as long): about the same.**",
		"Over the same 24 requests, under the profiler.", "Decode is compared at equal batch size.\n",
		"this one makes 300 launches of 400 kernels, and the baseline 1.00 of 200.")
	wantTable(t, got, "| cause | extra | baseline | this one |  |",
		"| sync_points | +520 ms | 100 ms | 620 ms | the GPU idled after the host had waited for it |",
		"| gemm | -120 ms | 300 ms | 180 ms |  |",
		"| in all | +400 ms | 400 ms | 800 ms |  |")
	wantTable(t, got, "| kernel by kernel | extra | baseline | this one |  |",
		"| matmul | -105 ms | 210 ms | 105 ms |  |",
		"| gemv | -15.0 ms | 90.0 ms | 75.0 ms |  |")
	wantTable(t, got, "| a token, by batch size | baseline | this one | ratio | baseline's tokens | this one's |",
		"| 1 | 120 ms | - |  | 30.0% | 0.0% |",
		"| 2 to 4 | 110 ms | 330 ms | 3.00x | 70.0% | 60.0% |")
	wantTable(t, got, "|  | phase | graph mode | steps | median tokens | share of the time |",
		"| baseline | decode | full | 31 | 11 | 75.0% |",
		"| baseline | prefill | eager | 32 | - | 25.0% |",
		"| this one | decode | eager | 33 | - | 100.0% |")
}

func TestADoubtfulDifferenceSaysWhy(t *testing.T) {
	difference := slowerDecode()
	difference.UnlikeBatches = 0.4
	difference.Candidate.Kinds[0].Count = 9
	difference.SharedKernels = 0.1
	got := markdown(t, viewOfDifference(difference))
	wantText(t, got, "Decode is NOT like for like: 40.0% of the tokens", "One profile has only 9 steps,")
	wantNoText(t, got, "kernel by kernel")
}

func TestLargestCausesStillSum(t *testing.T) {
	large := cause("large", 1000, 1900)
	small := cause("small", 10, 30)
	saving := cause("saving", 700, 200)
	tiny := cause("tiny", 5, 6)
	for top, want := range map[int][]analyze.Cause{
		2:  {large, saving, cause("the rest", 15, 36)},
		10: {large, small, saving, cause("the rest", 5, 6)},
	} {
		got := largestCauses([]analyze.Cause{large, small, saving, tiny}, top)
		if !slices.Equal(got, want) {
			t.Errorf("the top %d are %v, want %v", top, got, want)
		}
	}
}
