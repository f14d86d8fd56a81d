package analyze

import "github.com/reprise/reprise/analyze/internal/compare"

// GateResult says whether every run after the first may replace it.
type GateResult struct {
	// Passed is set if every limit was shown to be kept. What cannot be shown counts as a failure.
	Passed bool `json:"passed"`
	// Failures has each reason why not. It is empty if Passed is set.
	Failures []GateFailure `json:"failures"`
}

// GateFailure is one reason why a run may not replace the first.
type GateFailure struct {
	// Reason is the kind of failure.
	Reason GateReason `json:"reason"`
	// Text says what failed. It begins with the name of the trial or the workload, if there is one to give.
	Text string `json:"text"`
}

// GateReason is a kind of [GateFailure].
type GateReason string

// The reasons why a gate fails.
const (
	// GateRegression means that a measure, or the highest load that meets the SLO, is beyond its limit.
	GateRegression GateReason = "regression"
	// GateCrash means that an engine crashed, or that its replay was refused.
	GateCrash GateReason = "crash"
	// GateMoreFailures means that a run failed a larger share of its requests than the first.
	GateMoreFailures GateReason = "more_failures"
	// GateUnequalWork means that the runs cannot be shown to have done the same work.
	GateUnequalWork GateReason = "unequal_work"
	// GateUnsoundAnswers means that a run is [RunSummary.Unsound].
	GateUnsoundAnswers GateReason = "unsound_answers"
	// GateTooFewSamples means that the runs hold too little to show that a limit is kept.
	GateTooFewSamples GateReason = "too_few_samples"
)

func (c *Comparison) setGate(outcome compare.GateOutcome) {
	c.Gate = &GateResult{Passed: len(outcome.Failures) == 0, Failures: []GateFailure{}}
	for _, failure := range outcome.Failures {
		c.Gate.Failures = append(c.Gate.Failures, GateFailure{Reason: GateReason(failure.Reason), Text: failure.Text})
	}
	c.Warnings = append(c.Warnings, outcome.Warnings...)
}
