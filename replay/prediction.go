package replay

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// Prediction is how one engine would serve a workload. None of its figures was measured.
type Prediction struct {
	// Engine is the name of the [MeasuredEngine].
	Engine string `json:"engine"`
	// Load names the traffic's level, as a trial does.
	Load string `json:"load"`
	// Replicas, Routing and Limits describe the fleet.
	Replicas int    `json:"replicas"`
	Routing  string `json:"routing"`
	Limits   Limits `json:"limits"`
	// Ranges has the main figures, each with the range that should hold the truth.
	Ranges []Range `json:"ranges"`
	// Coverage is how often such a range is meant to hold it.
	Coverage float64 `json:"range_coverage"`
	// PeakBatch is the most requests that one replica decodes together, and PeakContext the longest that one becomes.
	PeakBatch   int64 `json:"peak_batch"`
	PeakContext int64 `json:"peak_context"`
	// BeyondBatch and BeyondContext are set if those are clearly more than were measured.
	BeyondBatch   bool `json:"beyond_measured_batch"`
	BeyondContext bool `json:"beyond_measured_context"`
	// BeyondBudget is set if the token budget is at most half or at least twice the measured one.
	BeyondBudget bool `json:"beyond_measured_budget"`
	// QueueGrowing is set if the fleet is overloaded, so that a longer trace would wait longer.
	QueueGrowing bool `json:"queue_growing"`
	// Preemptions counts the requests that lose their room in a KV cache.
	Preemptions int64 `json:"preemptions"`
	// CostPerHour is that of all the replicas, and CostPerMillion that of a million output tokens. Both are nil
	// without a price.
	CostPerHour    *float64 `json:"cost_per_hour"`
	CostPerMillion *float64 `json:"cost_per_million_tokens"`
	// Sizing is nil without an SLO.
	Sizing *Sizing `json:"sizing"`
	// Fit says what the prediction rests on.
	Fit Fit `json:"fit"`

	// Run has the predicted requests, and a manifest whose notes say how far to trust them. The caller closes it.
	Run *traces.Trace `json:"-"`
}

// Limits are the settings of one replica. Each is nil if there is no such limit, or none is known.
type Limits struct {
	// KVTokens, MaxBatch and BatchTokens are as in [traces.Setup].
	KVTokens    *int64 `json:"kv_tokens"`
	MaxBatch    *int64 `json:"max_batch"`
	BatchTokens *int64 `json:"batch_tokens"`
}

// Range is a predicted figure.
type Range struct {
	// ID names it as a gate does, such as "ttft.p50". Times are in nanoseconds.
	ID string `json:"id"`
	// Value lies from Low to High.
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Sizing is what it takes to sustain the traffic within an SLO.
type Sizing struct {
	// Size is the fewest replicas for the traffic that was asked about.
	Size
	// Sustained is set if the prediction's own fleet sustains it. Otherwise Reason says why not.
	Sustained bool   `json:"sustained"`
	Reason    string `json:"reason"`
	// Headroom is the highest multiple of the traffic that this fleet sustains. It is nil if no fleet does.
	Headroom *Range `json:"headroom"`
	// HeadroomIsMore is set if that search ended before the fleet failed.
	HeadroomIsMore bool `json:"headroom_is_more"`
	// Repeats is how many times in a row the trace was played to tell.
	Repeats int `json:"repeats"`
	// Tried has the fewest replicas under each routing and setting, the best first.
	Tried []Candidate `json:"tried"`
	// Curve has the best of those at several multiples of the traffic.
	Curve []Size `json:"curve"`
}

// Size is the fewest replicas that sustain some traffic.
type Size struct {
	// Multiple is the traffic as a multiple of what was asked about, and Load its name.
	Multiple float64 `json:"multiple"`
	Load     string  `json:"load"`
	// Fewest is nil if no number of replicas will do. FewestLow and FewestHigh are the same at the ends of the range.
	Fewest     *int `json:"fewest_replicas"`
	FewestLow  *int `json:"fewest_replicas_low"`
	FewestHigh *int `json:"fewest_replicas_high"`
	// CostPerHour is that of Fewest. It is nil without that, or without a price.
	CostPerHour *float64 `json:"cost_per_hour"`
}

// Candidate is a routing and some limits that were tried.
type Candidate struct {
	// Routing and Limits are as in [Prediction].
	Routing string `json:"routing"`
	Limits  Limits `json:"limits"`
	// Fewest is as in [Size].
	Fewest *int `json:"fewest_replicas"`
}

// Fit describes the model of an engine, and how well it predicts what was measured.
type Fit struct {
	// Loads has the model's figures for each load that it was fitted to.
	Loads []FitCheck `json:"loads"`
	// Checks has those of fits that had not seen the requests. The ranges come from these.
	Checks []FitCheck `json:"checks"`
	// Limits are those under which the loads are taken to have run.
	Limits Limits `json:"limits"`
	// Guessed has those of them that nothing stated, and that the fit took from the latencies.
	Guessed Limits `json:"guessed_limits"`
	// DecodeStep is the time of a step with one short request, and PrefillToken that of each token of a long chunk.
	DecodeStep   time.Duration `json:"decode_step_ns"`
	PrefillToken time.Duration `json:"prefill_token_ns"`
	// PeakBatch and PeakContext are as in [Prediction], of the measured runs.
	PeakBatch   int64 `json:"peak_batch"`
	PeakContext int64 `json:"peak_context"`
	// OneLoad is set if the engine was about as busy in all of them. Poor is set if the model misses one of them badly.
	OneLoad bool `json:"one_load"`
	Poor    bool `json:"poor"`
	// Wanted has the concurrencies at which a replay of the workload would supply what the fit lacks. It may be empty.
	Wanted []int `json:"wanted_concurrencies"`
}

// FitCheck sets a model's figures for a measured load beside the true ones.
type FitCheck struct {
	// Load names the load.
	Load string `json:"load"`
	// Requests counts those that are behind the figures.
	Requests int `json:"requests"`
	// Half is set if the model had seen the other half of the load's requests.
	Half bool `json:"half"`
	// Figures has those that were measured.
	Figures []CheckedFigure `json:"figures"`
}

// CheckedFigure is one figure of a [FitCheck].
type CheckedFigure struct {
	// ID is as in [Range].
	ID string `json:"id"`
	// Measured and Predicted are in its unit.
	Measured  float64 `json:"measured"`
	Predicted float64 `json:"predicted"`
}
