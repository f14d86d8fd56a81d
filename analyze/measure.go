package analyze

import "github.com/reprise/reprise/analyze/internal/compare"

// Measure is one figure of a run, beside the baseline's.
type Measure struct {
	// ID names the measure, such as "ttft.p99", "throughput" or "later_turns:ttft.p50".
	ID string `json:"id"`
	// Unit is what Value, MedianRound and BestRound are in.
	Unit Unit `json:"unit"`
	// HigherIsBetter is set for a measure such as a speed, and not for one such as a latency or a cost.
	HigherIsBetter bool `json:"higher_is_better"`
	// Value is the figure over all the rounds together.
	Value float64 `json:"value"`
	// Samples counts the requests, sessions or chunk gaps that Value is over.
	Samples int64 `json:"samples"`
	// MedianRound is the median of the rounds' own values. It is nil without two rounds, and for chunk gaps.
	MedianRound *float64 `json:"median_round"`
	// BestRound is the best of the rounds' own values. It is nil if MedianRound is.
	BestRound *float64 `json:"best_round"`
	// Ratio is Value over the baseline's. It is nil for the baseline, and unless the baseline's value is positive.
	Ratio *float64 `json:"ratio"`
	// Low is the lower bound of Ratio's 95% interval. It is nil unless both values are positive and have enough
	// samples.
	Low *float64 `json:"ratio_low"`
	// High is the upper bound of that interval. It is nil if Low is.
	High *float64 `json:"ratio_high"`
	// Verdict is how Value stands against the baseline's. It is empty for the baseline, if the baseline has no
	// value, and if both values are 0.
	Verdict Verdict `json:"verdict"`
}

// Unit is what a measure's values are in.
type Unit string

// The units of measures.
const (
	// Nanoseconds is the unit of latencies.
	Nanoseconds Unit = "ns"
	// TokensPerSecond is the unit of speeds and of throughput.
	TokensPerSecond Unit = "tokens/s"
	// RequestsPerSecond is the unit of goodput.
	RequestsPerSecond Unit = "requests/s"
	// Share is a part of a whole, from 0 to 1.
	Share Unit = "share"
	// PerMillionTokens is the unit of cost, in the currency of [CompareOptions.Prices].
	PerMillionTokens Unit = "price per million output tokens"
)

// Verdict is how a measure stands against the baseline's. The empty verdict means that it was not judged.
type Verdict string

// The verdicts. The last five withhold one.
const (
	// Better means that the run is clearly better than the baseline.
	Better Verdict = "better"
	// Worse means that the run is clearly worse than the baseline.
	Worse Verdict = "worse"
	// NoClearDifference means that the difference could be chance, or is under about 1%, or 3% with one round.
	NoClearDifference Verdict = "no_clear_difference"
	// TooFewSamples means that there are not enough requests or rounds for an interval.
	TooFewSamples Verdict = "too_few_samples"
	// UnequalWork means that the work of the two differed in a way that bears on the measure.
	UnequalWork Verdict = "unequal_work"
	// UnsoundAnswers means that the one that is ahead is [RunSummary.Unsound].
	UnsoundAnswers Verdict = "unsound_answers"
	// Disturbed means that one of the two has a [RunSummary.Disturbance].
	Disturbed Verdict = "disturbed"
	// Buffered means that the measure goes by chunks, and that one of the two has [RunSummary.Buffering].
	Buffered Verdict = "buffered"
)

func describeMeasures(figures []compare.Figure) []Measure {
	described := []Measure{}
	for _, figure := range figures {
		m := Measure{
			ID:             figure.Measure.ID(),
			Unit:           Unit(figure.Measure.Unit()),
			HigherIsBetter: figure.Measure.HigherIsBetter(),
			Value:          figure.Value,
			Samples:        figure.Samples,
			MedianRound:    figure.MedianRound(),
			BestRound:      figure.BestRound(),
			Ratio:          figure.Ratio,
			Verdict:        Verdict(figure.Verdict),
		}
		if figure.Interval != nil {
			m.Low = new(figure.Interval.Low)
			m.High = new(figure.Interval.High)
		}
		described = append(described, m)
	}
	return described
}
