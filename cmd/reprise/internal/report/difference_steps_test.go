package report

import (
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
)

// slowerSteps compares two profiles whose like decode steps take 100 and 200 ms.
func slowerSteps() *analyze.Difference {
	side := analyze.SteadyStep{Phase: "decode", Count: 30, Requests: new(int64(4)), Tokens: new(int64(4))}
	e := analyze.Explanation{
		Baseline: 100 * ms, Candidate: 200 * ms, Causes: []analyze.Cause{cause("host_code", 0, 100*ms)},
	}
	mean := e
	mean.Like = []analyze.Like{{From: 4, To: 4}}
	mix := &analyze.StepMix{Kinds: []analyze.StepKind{{Phase: "decode", Count: 31, Total: time.Second}}}
	return &analyze.Difference{
		Basis: analyze.BySteps, TPOT: &mean, Baseline: mix, Candidate: mix,
		Step: &analyze.StepDifference{Explanation: e, BaselineStep: side, CandidateStep: side, Alike: true, Clear: true},
	}
}

func TestTheHeadlineOfTwoProfiles(t *testing.T) {
	const median = "The median decode step is 200 ms against 100 ms (2.00 times as long)"
	for name, test := range map[string]struct {
		change func(*analyze.Difference)
		want   string
	}{
		"like steps": {func(*analyze.Difference) {}, median + "; the largest cause is host_code, at +100 ms."},
		"steps that vary": {
			func(d *analyze.Difference) { d.Step.Clear = false },
			median + ": no clear difference, as the steps of each side vary by as much.",
		},
		"one step, with slower kernels": {
			func(d *analyze.Difference) {
				d.Step.CandidateStep.Count = 1
				d.Step.CandidateStep.Computing = 60 * ms
			},
			median + "; the largest cause is the kernels, at +60.0 ms.",
		},
		"other batches": {
			func(d *analyze.Difference) {
				d.Step.Alike = false
				d.Step.CandidateStep.Requests = new(int64(32))
				d.UnlikeBatches = 0.9
			},
			median + ", with a batch of 32 against 4; the largest",
		},
		"batches that overlap": {
			func(d *analyze.Difference) {
				d.Step.Alike = false
				d.Step.CandidateStep.Requests = new(int64(32))
			},
			"A decode step is 200 ms against 100 ms",
		},
		"other phases": {
			func(d *analyze.Difference) {
				d.TPOT = nil
				d.Step.Alike = false
				d.Step.CandidateStep.Phase = "prefill"
			},
			"but that is prefill against decode, so it does not show which is faster.",
		},
		"unknown batches": {func(d *analyze.Difference) { d.TPOT.Like = nil }, "The batch sizes are not known"},
	} {
		t.Run(name, func(t *testing.T) {
			difference := slowerSteps()
			test.change(difference)
			got := markdown(t, viewOfDifference(difference))
			wantText(t, got, test.want)
			wantNoText(t, got, "The mean decode step")
		})
	}
}

func TestAPauseShowsInTheMeanButDoesNotLead(t *testing.T) {
	difference := slowerSteps()
	difference.TPOT.Candidate = 900 * ms
	got := markdown(t, viewOfDifference(difference))
	median := strings.Index(got, "The median decode step is 200 ms")
	mean := strings.Index(got, "The mean decode step is 900 ms")
	if median < 0 || mean < median {
		t.Errorf("want the median and then the mean in:\n%s", got)
	}
}
