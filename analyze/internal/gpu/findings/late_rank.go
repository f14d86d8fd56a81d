package findings

import (
	"fmt"
	"slices"
	"sort"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
)

func init() {
	register(&rule{
		id:    "late_rank",
		title: "One rank keeps the others waiting",
		advice: "Bind each rank to cores near its GPU (numactl), and check the late GPU's clock speeds and power limit. " +
			"If the ranks are on different hosts, first rule out clock skew between the hosts.",
		price: priceLateRank,
	})
}

// wait is how much longer one GPU waited in collectives for another than the reverse.
type wait struct {
	waiter, late *account.GPU
	// repeating is the part that recurs from step to step, and once the rest.
	repeating, once tally
}

// longestWait returns the longest wait between any two GPUs that repeats. It has no late GPU if there is none.
func (j *judge) longestWait() wait {
	return j.longestOf(func(w wait) int64 { return w.repeating.cost })
}

// longestOf returns the wait between any two GPUs that is longest by some measure, or the zero value.
func (j *judge) longestOf(measure func(wait) int64) wait {
	var longest wait
	for _, waiter := range j.GPUs {
		for _, other := range j.GPUs {
			// Replicas in lockstep wait for whichever has the most work, which is no fault of that GPU.
			if waiter.WaitedFor[other.Index] == 0 || j.layout.AreReplicas(waiter.Index, other.Index) {
				continue
			}
			if w := j.waitBetween(waiter, other); measure(w) > measure(longest) {
				longest = w
			}
		}
	}
	return longest
}

// waitBetween divides one GPU's wait for another. It repeats only if the same GPU is the late one in three steps of
// four. What that GPU waited in its turn is taken off, since jitter makes each wait for the other.
func (j *judge) waitBetween(waiter, late *account.GPU) wait {
	w := wait{waiter: waiter, late: late, repeating: tally{gpu: waiter}, once: tally{gpu: waiter}}
	theirs := slices.Collect(j.stepsOf(late))
	var leads, starts, lags []int64
	for step := range j.stepsOf(waiter) {
		lead := waitedFor(step, late)
		middle := step.use.Start + step.use.Length()/2
		i := sort.Search(len(theirs), func(i int) bool { return theirs[i].use.End > middle })
		if i < len(theirs) {
			lead -= waitedFor(theirs[i], waiter)
		}
		if lead > 0 {
			leads = append(leads, lead)
			starts = append(starts, step.use.Start)
		} else if lead < 0 {
			lags = append(lags, -lead)
		}
	}
	ceiling := maxExcess * nthLargest(slices.Concat(leads, lags), MinSteps)
	isUsuallyLate := len(leads) >= max(MinSteps, 3*len(lags))
	for i, lead := range leads {
		switch {
		case lead > ceiling:
			w.once.add(lead, starts[i])
		case isUsuallyLate:
			w.repeating.add(lead, starts[i])
		}
	}
	for _, lag := range lags {
		if lag <= ceiling {
			w.repeating.cost = max(0, w.repeating.cost-lag)
		}
	}
	return w
}

func waitedFor(step stepOnGPU, other *account.GPU) int64 {
	if step.use.WaitedFor == nil {
		return 0
	}
	return step.use.WaitedFor[other.Index]
}

func priceLateRank(j *judge) Finding {
	if w := j.longestOf(func(w wait) int64 { return w.once.cost }); w.late != nil {
		j.addOneOffAt(w.once, ledger.CommWait)
	}
	w := j.longestWait()
	if w.late == nil {
		return Finding{}
	}
	f := w.repeating.finding(fmt.Sprintf(
		"In collectives, GPU %d waited %s longer for GPU %d than the other way round. This happened in %d steps.",
		j.Ledger.GPUs[w.waiter.Index].ID, formatDuration(w.repeating.cost), j.Ledger.GPUs[w.late.Index].ID,
		w.repeating.steps))
	excess, cause := j.largestExcess(w)
	switch {
	case 2*excess <= f.Cost:
	case cause == nil:
		f.Evidence += fmt.Sprintf(" The late GPU computed for %s longer.", formatDuration(excess))
	default:
		f.Evidence += fmt.Sprintf(" The late GPU lost an extra %s %s.", formatDuration(excess), cause.host.where)
		f.Host = j.describeHost(j.losses[w.late][cause])
	}
	return f
}

// largestExcess returns the most time that the late GPU spent on one thing beyond the waiter's. cause is the rule
// that owns that time, or nil if it was spent computing.
func (j *judge) largestExcess(w wait) (ns int64, cause *rule) {
	ns = j.sum(w.late, computingTime).cost - j.sum(w.waiter, computingTime).cost
	for _, r := range rules {
		excess := j.losses[w.late][r].cost - j.losses[w.waiter][r].cost
		if excess > max(ns, 0) {
			ns = excess
			cause = r
		}
	}
	return ns, cause
}
