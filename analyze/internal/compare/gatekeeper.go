package compare

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/traces"
)

// GateReason is a kind of [GateFailure]. Its values are those of analyze.GateReason.
type GateReason string

// The reasons.
const (
	GateRegression     GateReason = "regression"
	GateCrash          GateReason = "crash"
	GateMoreFailures   GateReason = "more_failures"
	GateUnequalWork    GateReason = "unequal_work"
	GateUnsoundAnswers GateReason = "unsound_answers"
	GateTooFewSamples  GateReason = "too_few_samples"
	GateInconclusive   GateReason = "inconclusive"
	GateBuffered       GateReason = "buffered"
	GatePredicted      GateReason = "predicted"
)

// GateFailure is one reason why a run may not replace the first.
type GateFailure struct {
	Reason GateReason
	Text   string
}

// GateOutcome is what the gates found.
type GateOutcome struct {
	// Failures is empty if the gates passed. None is listed twice.
	Failures []GateFailure
	// Inconclusive has a sentence for each limit that the runs neither show to be kept nor broken, whether or not that
	// is among the failures.
	Inconclusive []string
	// Warnings has those of them that are not.
	Warnings []string
}

// ApplyGates holds every run against the first. Names has all the runs in the order given, and is not empty.
// Whatever cannot be shown to pass fails.
func ApplyGates(gates Gates, names []string, judged []Trial, capacities []Capacity) GateOutcome {
	k := &gatekeeper{gates: gates, names: names, capacities: capacities}
	if len(names) < 2 {
		k.fail(GateTooFewSamples, "", "a gate needs a baseline and another run")
	}
	checkedOne := false
	for _, trial := range judged {
		k.refusePredictions(trial)
		if k.appliesTo(trial) {
			k.checkTrial(trial)
			checkedOne = true
		}
	}
	for _, l := range gates.onLoad {
		k.checkLoad(l)
	}
	for _, g := range gates.onMeasures {
		if k.isAtCapacity(g) {
			k.checkCost(g)
		}
	}
	if !checkedOne && len(k.Failures) == 0 {
		k.fail(GateUnequalWork, "", "the runs meet the SLO at no load in common, so equal work cannot be shown")
	}
	return k.GateOutcome
}

// gatekeeper collects the outcome of the gates.
type gatekeeper struct {
	GateOutcome
	gates      Gates
	names      []string
	capacities []Capacity
}

// fail records a failure in a trial or a workload, whose name may be empty.
func (k *gatekeeper) fail(reason GateReason, where, text string) {
	if where != "" {
		text = where + ": " + text
	}
	failure := GateFailure{Reason: reason, Text: text}
	if !slices.Contains(k.Failures, failure) {
		k.Failures = append(k.Failures, failure)
	}
}

// doubt records a limit that is neither shown to be kept nor broken. leansBroken says whether it fails by default.
func (k *gatekeeper) doubt(where, text string, leansBroken bool) {
	if where != "" {
		text = where + ": " + text
	}
	k.Inconclusive = append(k.Inconclusive, text)
	policy := k.gates.Inconclusive
	if policy == FailInconclusive || leansBroken && policy != PassInconclusive {
		k.fail(GateInconclusive, "", text)
		return
	}
	k.Warnings = append(k.Warnings, "the gate is inconclusive, and passes: "+text)
}

// appliesTo reports whether a trial is checked. All are, unless there is a limit on the capacity. The runs may then be
// searches, which try different loads on each engine and look for one that fails. So only the loads that all have
// run count, and if the capacity has the only limits, only those that are within every capacity.
func (k *gatekeeper) appliesTo(trial Trial) bool {
	onTrials := slices.ContainsFunc(k.gates.onMeasures, func(g measureGate) bool { return !k.isAtCapacity(g) })
	if len(k.gates.onLoad) == 0 && onTrials {
		return true
	}
	if len(trial.Runs) != len(k.names) {
		return false
	}
	return onTrials || !trial.beyondCapacity(k.capacities)
}

func (k *gatekeeper) refusePredictions(trial Trial) {
	for _, r := range trial.Runs {
		if r.Predicted {
			k.fail(GatePredicted, "", r.Name+" is a prediction, and a gate takes only measured runs")
		}
	}
}

func (k *gatekeeper) checkTrial(trial Trial) {
	first := trial.Runs[0]
	// A gate on a measure counts the samples that it needs itself.
	if first.Baseline && first.Requests < minGroups && len(k.gates.onMeasures) == 0 {
		k.fail(GateTooFewSamples, trial.Name, fmt.Sprintf("it has only %d requests", first.Requests))
	}
	for _, name := range k.names {
		if !trial.has(name) {
			k.fail(GateUnequalWork, trial.Name, didNotRun(name))
		}
	}
	for _, r := range trial.Runs {
		k.checkRun(trial.Name, first, r)
		k.checkAgreement(trial.Name, r)
	}
}

// checkRun holds a run against the first of its trial, which may be the same.
func (k *gatekeeper) checkRun(trial string, first, r *Run) {
	if r.Replay != nil && (r.Replay.Status == traces.Crashed || r.Replay.Status == traces.Refused) {
		k.fail(GateCrash, trial, fmt.Sprintf("%s %s: %s", r.Name, r.Replay.Status, r.Replay.Reason))
		return
	}
	// This compares the two shares of failed requests, without dividing by a count that may be 0.
	if r.Failed*first.Requests > first.Failed*r.Requests {
		k.fail(GateMoreFailures, trial, fmt.Sprintf("%s failed %d of %d requests, while %s failed %d of %d",
			r.Name, r.Failed, r.Requests, first.Name, first.Failed, first.Requests))
	}
	for _, difference := range r.Unequal {
		k.fail(GateUnequalWork, trial, difference)
	}
	if r == first || !first.Baseline || len(r.Figures) == 0 {
		return
	}
	if !r.sound() {
		k.fail(GateUnsoundAnswers, trial, r.faults()[0])
	}
	for _, g := range k.gates.onMeasures {
		if !k.isAtCapacity(g) {
			k.checkMeasure(trial, g, first, r)
		}
	}
}
