package analyze

import "time"

// Latencies is a run's requests, explained by a profile.
type Latencies struct {
	// ClockSkew is what the run's clock is ahead of the profile's, or 0 if they are taken
	// to agree. ClockError is how far a time may still be off.
	ClockSkew  time.Duration `json:"clock_skew_ns"`
	ClockError time.Duration `json:"clock_error_ns"`
	// Unexplained counts the requests that failed, were not streamed, or lie partly outside the window.
	Unexplained int64 `json:"unexplained"`
	// TTFT and TPOT are nil if no request has one.
	TTFT *Contrast `json:"ttft"`
	TPOT *Contrast `json:"tpot"`
	// List is in the order of arrival.
	List []RequestLatency `json:"list"`
}

// Contrast has the means of the middle half of the requests, and of the slowest twentieth.
type Contrast struct {
	Typical Breakdown `json:"typical"`
	Tail    Breakdown `json:"tail"`
}

// Breakdown is a time as it was experienced: a request bears the whole of each step.
type Breakdown struct {
	Total time.Duration `json:"total_ns"`
	// Parts sums to Total. Its keys are before_first_step, behind_prefill, own_prefill,
	// decode_steps and delivery.
	Parts map[string]time.Duration `json:"parts"`
	// Owners sums to Total too. Its keys are the ledger's buckets, sync_points,
	// graph_splits and outside_steps.
	Owners map[string]time.Duration `json:"owners"`
}

// RequestLatency is one request's.
type RequestLatency struct {
	ID string `json:"id"`
	// Simulated is that of the diagnosis.
	Simulated bool `json:"simulated"`
	// At is when it was sent, on the profile's clock.
	At time.Duration `json:"at_ns"`
	// Membership says how well its steps are known: exact, inferred or unknown.
	Membership string    `json:"membership"`
	TTFT       Breakdown `json:"ttft"`
	// Decode runs from the first token to the last.
	Decode       Breakdown `json:"decode"`
	OutputTokens int64     `json:"output_tokens"`
	// GPUShare is its part of its steps' time, by tokens, or nil if they are not known.
	GPUShare *time.Duration `json:"gpu_share_ns"`
}
