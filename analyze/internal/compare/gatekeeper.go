package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	// Warnings has a sentence for each limit that was kept, but that lies within the interval.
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
		if k.appliesTo(trial) {
			k.checkTrial(trial)
			checkedOne = true
		}
	}
	for _, l := range gates.onLoad {
		k.checkLoad(l)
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

// appliesTo reports whether a trial is checked. All are, unless there is a limit on the load. The runs may then be
// searches, which try different loads on each engine and look for one that fails. So only the loads that all have
// run count, and if the load has the only limit, only those that are within every capacity.
func (k *gatekeeper) appliesTo(trial Trial) bool {
	if len(k.gates.onLoad) == 0 {
		return true
	}
	if len(trial.Runs) != len(k.names) {
		return false
	}
	return len(k.gates.onMeasures) > 0 || !trial.beyondCapacity(k.capacities)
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
		k.fail(GateMoreFailures, trial, fmt.Sprintf("%s failed %d of %d requests, and %s %d of %d",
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
		k.checkMeasure(trial, g, first, r)
	}
}

func (k *gatekeeper) checkMeasure(trial string, g measureGate, baseline, r *Run) {
	if lack := g.lackOfEvidence(baseline, r); lack != "" {
		k.fail(GateTooFewSamples, trial, g.text+": "+lack)
		return
	}
	own := r.figure(g.measure)
	if !g.relative {
		if g.brokenBy(own.Value, 0) {
			k.fail(GateRegression, trial, fmt.Sprintf("%s: %s has %s", g.text, r.Name, own.formatValue()))
		}
		return
	}
	theirs := baseline.figure(g.measure)
	if g.brokenBy(own.Value, theirs.Value) {
		k.fail(GateRegression, trial, fmt.Sprintf("%s: %s has %s against %s's %s%s",
			g.text, r.Name, own.formatValue(), baseline.Name, theirs.formatValue(), own.formatChange()))
		return
	}
	if own.Interval != nil && (g.brokenBy(own.Interval.Low, 1) || g.brokenBy(own.Interval.High, 1)) {
		k.Warnings = append(k.Warnings, fmt.Sprintf(
			"%s passes for %s, but its interval reaches past the limit%s; more requests or rounds would settle it",
			g.text, strings.TrimSpace(r.Name+" "+trial), own.formatChange()))
	}
}

// lackOfEvidence says why the runs cannot show whether the gate is kept. It returns "" if they can.
func (g measureGate) lackOfEvidence(baseline, r *Run) string {
	m := g.measure
	own := r.figure(m)
	theirs := baseline.figure(m)
	if own == nil || g.relative && theirs == nil {
		return fmt.Sprintf("%s or %s has no %s", r.Name, baseline.Name, m.ID())
	}
	needsInterval := g.relative && own.Ratio != nil && *own.Ratio > 0
	if own.Interval == nil && (needsInterval || own.Samples < m.minSamples()) {
		return fmt.Sprintf("%s has %d samples, and %s needs %d on each side, from five requests or two rounds",
			r.Name, own.Samples, m.ID(), m.minSamples())
	}
	if g.relative && m.HigherIsBetter() && theirs.Value == 0 && own.Value == 0 {
		return m.ID() + " is 0 on both sides, which shows nothing"
	}
	return ""
}

// checkLoad holds the capacity of every later run against the first run's, on each of that one's workloads.
func (k *gatekeeper) checkLoad(l limit) {
	checkedOne := false
	for _, baseline := range k.capacities {
		if baseline.Name != k.names[0] {
			continue
		}
		for _, name := range k.names[1:] {
			k.checkCapacity(l, baseline, name)
			checkedOne = true
		}
	}
	if !checkedOne {
		k.fail(GateTooFewSamples, "", l.text+": it needs a sweep or a search, and --slo")
	}
}

func (k *gatekeeper) checkCapacity(l limit, baseline Capacity, name string) {
	own := findCapacity(k.capacities, name, baseline.Workload)
	if own == nil {
		k.fail(GateUnequalWork, baseline.Workload, name+" did not run it at several loads")
		return
	}
	if own.Load == "" || l.brokenBy(own.Level, baseline.Level) {
		k.fail(GateRegression, baseline.Workload, fmt.Sprintf("%s: %s meets the SLO up to %s, and %s up to %s",
			l.text, name, cmp.Or(own.Load, "no load"), baseline.Name, cmp.Or(baseline.Load, "no load")))
	}
}
