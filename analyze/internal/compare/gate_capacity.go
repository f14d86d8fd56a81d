package compare

import (
	"cmp"
	"fmt"

	"github.com/reprise/reprise/internal/capacity"
)

// isAtCapacity reports whether a gate applies to the runs' sustained loads, and not to each trial. That is so for the
// cost, which at any other load mostly measures how much was offered.
func (k *gatekeeper) isAtCapacity(g measureGate) bool {
	return g.measure.metric == costMetric && len(k.capacities) > 0
}

// checkLoad holds the capacity of every later run against the first run's.
func (k *gatekeeper) checkLoad(l limit) {
	k.eachCapacity(l, func(baseline, own *Capacity) {
		text := fmt.Sprintf("%s: %s sustains %s within the SLO, and %s sustains %s",
			l.text, own.Name, cmp.Or(own.Load, "no load"), baseline.Name, cmp.Or(baseline.Load, "no load"))
		broken := own.Load == "" || l.brokenBy(own.Level, baseline.Level)
		// A load that was left in doubt does not matter if the limit stands the same with it.
		switch {
		case broken && own.Ceiling > 0 && l.brokenBy(own.possibleLevel, baseline.Level):
			k.fail(GateRegression, own.Workload, text)
		case broken || baseline.Ceiling == 0 || l.brokenBy(own.Level, baseline.possibleLevel):
			k.holdCapacity(l, baseline, own, broken, text)
		}
	})
}

// checkCost holds the cost of every later run at its capacity against the first run's at its own.
func (k *gatekeeper) checkCost(g measureGate) {
	k.eachCapacity(g.limit, func(baseline, own *Capacity) {
		if own.Cost == nil || g.relative && baseline.Cost == nil {
			k.fail(GateTooFewSamples, own.Workload,
				fmt.Sprintf("%s: %s or %s has no price, or sustains no load", g.text, own.Name, baseline.Name))
			return
		}
		text := fmt.Sprintf("%s: %s costs %.2f at %s", g.text, own.Name, *own.Cost, own.Load)
		var theirs float64
		if g.relative {
			theirs = *baseline.Cost
			text += fmt.Sprintf(", and %s costs %.2f at %s", baseline.Name, theirs, baseline.Load)
		}
		k.holdCapacity(g.limit, baseline, own, g.brokenBy(*own.Cost, theirs), text)
	})
}

// eachCapacity calls check for every later run, on each of the first run's workloads.
func (k *gatekeeper) eachCapacity(l limit, check func(baseline, own *Capacity)) {
	checkedOne := false
	for i := range k.capacities {
		baseline := &k.capacities[i]
		if baseline.Name != k.names[0] {
			continue
		}
		for _, name := range k.names[1:] {
			checkedOne = true
			own := findCapacity(k.capacities, name, baseline.Workload)
			if own == nil {
				k.fail(GateUnequalWork, baseline.Workload, name+" did not run this workload at several loads")
				continue
			}
			if mismatch := own.otherSLO(baseline); mismatch != "" {
				k.fail(GateUnequalWork, baseline.Workload, mismatch)
				continue
			}
			check(baseline, own)
		}
	}
	if !checkedOne {
		k.fail(GateTooFewSamples, "", l.text+": this gate needs a sweep or a search, and --slo")
	}
}

// holdCapacity records how a limit stands, given whether the measured capacities break it. A capacity is only the least
// that a run sustains, if its next load was too small a trial to tell or was disturbed.
func (k *gatekeeper) holdCapacity(l limit, baseline, own *Capacity, broken bool, text string) {
	const leansBroken = true
	switch {
	case broken && own.doubt() != "":
		k.doubt(own.Workload, text+", but "+own.doubt(), leansBroken)
	case broken:
		k.fail(GateRegression, own.Workload, text)
	case l.relative && baseline.doubt() != "":
		k.doubt(
			own.Workload,
			text+", but "+baseline.doubt(),
			baseline.Outcome != capacity.Unproven || baseline.Load == "",
		)
	}
}
