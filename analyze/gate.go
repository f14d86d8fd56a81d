package analyze

import (
	"errors"

	"github.com/reprise/reprise/analyze/internal/compare"
)

// GateResult says whether every run after the first may replace it.
type GateResult struct {
	// Passed is set if there are no failures. A limit that cannot be measured is one.
	Passed bool `json:"passed"`
	// Failures has each reason why not. It is empty if Passed is set.
	Failures []GateFailure `json:"failures"`
	// Inconclusive has a sentence for each limit that was neither shown to be kept nor broken. Whether that is a
	// failure too is up to [CompareOptions.Inconclusive].
	Inconclusive []string `json:"inconclusive"`
}

// InconclusivePolicy says how a gate counts that was neither shown to be kept nor broken.
type InconclusivePolicy string

// The policies.
const (
	// InconclusiveAsMeasured fails it if the measured value is beyond the limit, or if a run was disturbed.
	InconclusiveAsMeasured InconclusivePolicy = "measured"
	// InconclusiveFails always fails it.
	InconclusiveFails InconclusivePolicy = compare.FailInconclusive
	// InconclusivePasses never fails it.
	InconclusivePasses InconclusivePolicy = compare.PassInconclusive
)

func (p InconclusivePolicy) check() error {
	switch p {
	case "", InconclusiveAsMeasured, InconclusiveFails, InconclusivePasses:
		return nil
	default:
		return errors.New("--inconclusive must be measured, fail or pass")
	}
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
	// GateRegression means that a measure, or the highest load that meets the SLO, is clearly beyond its limit.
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
	// GateInconclusive means that the limit lies within the measure's interval, or that a run was disturbed.
	GateInconclusive GateReason = "inconclusive"
	// GateBuffered means that the measure goes by chunks, and that a run's came in bursts.
	GateBuffered GateReason = "buffered"
	// GatePredicted means that a run is a prediction, which can show nothing of a real engine.
	GatePredicted GateReason = "predicted"
)

func (c *Comparison) setGate(outcome compare.GateOutcome) {
	c.Gate = &GateResult{
		Passed:       len(outcome.Failures) == 0,
		Failures:     []GateFailure{},
		Inconclusive: append([]string{}, outcome.Inconclusive...),
	}
	for _, failure := range outcome.Failures {
		c.Gate.Failures = append(c.Gate.Failures, GateFailure{Reason: GateReason(failure.Reason), Text: failure.Text})
	}
	c.Warnings = append(c.Warnings, outcome.Warnings...)
}
