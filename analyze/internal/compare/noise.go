package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/traces"
)

const (
	// boundToCPU is the CPU time, as a share of a trial's busy time, from which on a target's speed depends on the
	// CPUs.
	boundToCPU = 0.25
	// maxDisplaced is the share of the busy time for which such a target may be kept from the CPUs. Its threads wait
	// for one another at each step, so it can lose many times what one of them does.
	maxDisplaced = 0.15
	// maxDrift is the factor by which a target's own speed may change. Queueing can multiply any such change.
	maxDrift = 1.25
	// leastDrift is the change in the time for a token that timers and scheduling explain.
	leastDrift = 500 * time.Microsecond
)

// noise is how far the conditions of a run can have moved its figures.
type noise struct {
	// doubt is the logarithm of the factor that they explain. It is infinite for a disturbed run.
	doubt float64
	// cause says what was seen, as a clause about the target. It is empty if doubt is 0.
	cause string
}

func (n noise) disturbs() bool { return math.IsInf(n.doubt, 1) }

func compareDoubts(a, b noise) int { return cmp.Compare(a.doubt, b.doubt) }

// noiseOf returns the noise of a run's median round, or of the worse one of the middle two. A few bad rounds among many
// widen the interval by themselves.
func noiseOf(rounds []traces.Conditions) noise {
	if len(rounds) == 0 {
		return noise{}
	}
	var all []noise
	for _, round := range rounds {
		all = append(all, slices.MaxFunc([]noise{machineNoise(round.Machine), paceNoise(round.Pace)}, compareDoubts))
	}
	slices.SortStableFunc(all, compareDoubts)
	return all[len(all)/2]
}

// machineNoise goes by the time that other programs took from the target. A busy machine alone is no disturbance, since
// it may have CPUs to spare.
func machineNoise(load *traces.MachineLoad) noise {
	if load == nil || load.Target == nil || load.Busy <= 0 || load.Target.Displaced <= 0 {
		return noise{}
	}
	perBusy := func(d time.Duration) float64 { return float64(d) / float64(load.Busy) }
	displaced := perBusy(load.Target.Displaced)
	cause := fmt.Sprintf(
		"other programs used %.1f of the machine's %d CPUs, and kept the engine waiting for a CPU %.0f%% of the time",
		perBusy(load.Others),
		load.CPUs,
		100*min(1, displaced),
	)
	used := perBusy(load.Target.CPU)
	if used >= boundToCPU && displaced > maxDisplaced {
		return noise{doubt: math.Inf(1), cause: cause}
	}
	// The threads of a target that mostly sleeps wait side by side, so their waits do not add up in any one request.
	return noise{doubt: math.Log1p(min(displaced, 2*used)), cause: cause}
}

// paceNoise goes by the largest change in the target's own speed. It takes the slowest request of one timing against
// the fastest of another, so that jitter within them is no change.
func paceNoise(pace *traces.Pace) noise {
	if pace == nil {
		return noise{}
	}
	type timing struct {
		when  string
		paces []time.Duration
	}
	// A slow first timing says nothing of the trial, which may have come much later.
	around := []timing{{"before the trial", pace.Before}, {"after it", pace.After}}
	var worst noise
	for _, fast := range append(around, timing{"at first", pace.First}) {
		for _, slow := range around {
			if len(fast.paces) == 0 || len(slow.paces) == 0 {
				continue
			}
			from := slices.Max(fast.paces)
			to := slices.Min(slow.paces)
			if from <= 0 || to-from < leastDrift {
				continue
			}
			doubt := math.Log(float64(to) / float64(from))
			if doubt > worst.doubt {
				worst.doubt = doubt
				worst.cause = fmt.Sprintf("its own speed drifted: a lone request took %v per token %s, and %v %s",
					from.Round(10*time.Microsecond), fast.when, to.Round(10*time.Microsecond), slow.when)
			}
		}
	}
	if worst.doubt > math.Log(maxDrift) {
		worst.doubt = math.Inf(1)
	}
	return worst
}

// Disturbance says why the run's times cannot be compared with another's, or returns "" if they can.
func (r *Run) Disturbance() string {
	if !r.noise.disturbs() {
		return ""
	}
	return r.Name + " was disturbed: " + r.noise.cause
}
