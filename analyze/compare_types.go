package analyze

import (
	"iter"
	"slices"

	"github.com/reprise/reprise/traces"
)

// Comparison sets runs side by side. Of those with one Trial, the first that is complete is the baseline.
type Comparison struct {
	// Simulated is set if any run is.
	Simulated bool `json:"simulated"`
	// By is the id of the measure that names a winner.
	By   string       `json:"by"`
	Runs []RunSummary `json:"runs"`
	// EqualWork is set only if each run is known to have served the baseline's
	// requests, at its pace, with its token counts. Warnings says what differed.
	EqualWork bool `json:"equal_work"`
	// Setups has one for each name, in the order given.
	Setups []Setup `json:"setups"`
	// Capacities has one for each name and each workload that ran at several loads under an SLO.
	Capacities []Capacity `json:"capacities"`
	// Gate is nil unless there were gates.
	Gate     *GateResult `json:"gate"`
	Warnings []string    `json:"warnings"`
}

// RunSummary is one side of a comparison.
type RunSummary struct {
	Name string `json:"name"`
	// Trial is empty unless some run holds several workloads or loads. The runs are
	// then listed once for each, and compared only within it.
	Trial    string `json:"trial,omitempty"`
	Baseline bool   `json:"baseline"`
	// Winner is set if, by the comparison's measure, it is clearly better than every run that
	// it can be compared with.
	Winner bool `json:"winner"`
	// EqualWork is that of the runs of this trial. Unequal says how this one's differed.
	EqualWork bool     `json:"equal_work"`
	Unequal   []string `json:"unequal_work"`
	// TemplateOffset is the tokens that its chat template adds beyond the baseline's.
	TemplateOffset int64 `json:"template_offset_tokens"`
	// Answers is nil unless replies ended by themselves.
	Answers *Answers `json:"answers"`
	// Measures has the mean, p50, p90 and p99 of each, and any other that By or a gate names. It
	// is empty unless the run is complete.
	Measures []Measure `json:"measures"`
	Summary

	// Trace is this trial of the run, and is open as long as that is.
	Trace *traces.Trace `json:"-"`
}

// Measure finds one of Measures by its id, or returns nil.
func (r *RunSummary) Measure(id string) *Measure {
	if i := slices.IndexFunc(r.Measures, func(m Measure) bool { return m.ID == id }); i >= 0 {
		return &r.Measures[i]
	}
	return nil
}

// Measure is one figure of a run, beside the baseline's.
type Measure struct {
	// ID is such as "ttft.p99", "throughput" or "later_turns:ttft.p50".
	ID             string `json:"id"`
	Unit           Unit   `json:"unit"`
	HigherIsBetter bool   `json:"higher_is_better"`
	// Value pools the rounds. It is over Samples requests, sessions or gaps.
	Value   float64 `json:"value"`
	Samples int64   `json:"samples"`
	// These are nil for one round.
	MedianRound *float64 `json:"median_round"`
	BestRound   *float64 `json:"best_round"`
	// Ratio is to the baseline's value, and Low and High bound it with 95% confidence. They
	// are nil where there is none.
	Ratio *float64 `json:"ratio"`
	Low   *float64 `json:"ratio_low"`
	High  *float64 `json:"ratio_high"`
	// Verdict is empty for the baseline, and for what is not judged.
	Verdict Verdict `json:"verdict"`
}

// Unit is what a measure's values are in.
type Unit string

// The units.
const (
	Nanoseconds       Unit = "ns"
	TokensPerSecond   Unit = "tokens/s"
	RequestsPerSecond Unit = "requests/s"
	Share             Unit = "share"
	PerMillionTokens  Unit = "price per million output tokens"
)

// Verdict is how a measure stands against the baseline's.
type Verdict string

// The verdicts. The last three withhold one.
const (
	Better            Verdict = "better"
	Worse             Verdict = "worse"
	NoClearDifference Verdict = "no_clear_difference"
	TooFewSamples     Verdict = "too_few_samples"
	UnequalWork       Verdict = "unequal_work"
	UnsoundAnswers    Verdict = "unsound_answers"
)

// Answers counts successful replies by their kind.
type Answers struct {
	Own map[traces.Answer]int64 `json:"own"`
	// Source counts the recorded replies to the same requests. It is empty if they are not known.
	Source map[traces.Answer]int64 `json:"source"`
	// Faults is empty if the answers are sound.
	Faults []string `json:"faults"`
}

// Setup is what served one run. What is not known is empty.
type Setup struct {
	Name         string `json:"name"`
	Engine       string `json:"engine"`
	Version      string `json:"version"`
	Model        string `json:"model"`
	Quantization string `json:"quantization"`
	GPUs         string `json:"gpus"`
	Command      string `json:"command"`
	// SyntheticText is set if any of its prompts were made up.
	SyntheticText bool `json:"synthetic_text"`
}

// Capacity is the highest load at which a run met the SLO, as it did at every lower one.
type Capacity struct {
	Name     string `json:"name"`
	Workload string `json:"workload"`
	// Load is empty if none did, and Missed if all did. Level is Load as a number.
	Load   string  `json:"load"`
	Level  float64 `json:"level"`
	Missed string  `json:"missed"`
}

// GateResult is whether every run after the first may replace it.
type GateResult struct {
	Passed   bool          `json:"passed"`
	Failures []GateFailure `json:"failures"`
}

// GateFailure is one reason why not.
type GateFailure struct {
	Reason GateReason `json:"reason"`
	Text   string     `json:"text"`
}

// GateReason is a kind of [GateFailure].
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

// Trials yields the runs of each trial in turn.
func (c *Comparison) Trials() iter.Seq[[]RunSummary] {
	return func(yield func([]RunSummary) bool) {
		for rest := c.Runs; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Trial == rest[0].Trial {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
