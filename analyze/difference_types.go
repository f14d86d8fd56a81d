package analyze

import "time"

// Difference is why one engine, the candidate, took more or less time than a baseline.
type Difference struct {
	Basis DifferenceBasis `json:"basis"`
	// Requests counts those that both sides explain.
	Requests int64 `json:"requests"`
	// TTFT and TPOT are means over those. With only steps, TTFT is the time to prefill 1,000
	// tokens, and TPOT that of a decode step. Either is nil if a side has nothing to go by.
	TTFT *Explanation `json:"ttft"`
	TPOT *Explanation `json:"tpot"`
	// Baseline and Candidate are nil without GPU profiles.
	Baseline  *StepMix `json:"baseline"`
	Candidate *StepMix `json:"candidate"`
	// UnlikeBatches is the share of the tokens that were decoded in batches larger or smaller
	// than any of the baseline's, and so could not be set against their like.
	UnlikeBatches float64 `json:"unlike_batch_share"`
	// SharedKernels is the share of the kernel time that is in kernels which both run.
	SharedKernels float64 `json:"shared_kernel_share"`
}

// DifferenceBasis is what a [Difference] goes by.
type DifferenceBasis string

// The bases of a difference.
const (
	ByRequests DifferenceBasis = "requests" // two profiles with their runs
	BySteps    DifferenceBasis = "steps"    // profiles alone
	ByRuns     DifferenceBasis = "runs"     // either side has no GPU profile
)

// Explanation is one latency on both sides.
type Explanation struct {
	Baseline  time.Duration `json:"baseline_ns"`
	Candidate time.Duration `json:"candidate_ns"`
	// Causes sums to Candidate less Baseline. It starts with what does most to explain that.
	Causes []Cause `json:"causes"`
	// Kernels divides the causes that are categories.
	Kernels []Cause `json:"kernels"`
	// Like has the time for each token: of prefill by context depth, or of decode by batch size.
	Like []Like `json:"like_for_like"`
}

// Cause is one reason for a difference.
type Cause struct {
	// Name is an owner of a [Breakdown], or transport, queueing, cache_hits, delivery,
	// behind_prefill, step_mix or batch_sizes. The kinds of attention count as one, and so do those of
	// matrix product, since engines divide them differently. For a kernel, it is its short name.
	Name      string        `json:"name"`
	Baseline  time.Duration `json:"baseline_ns"`
	Candidate time.Duration `json:"candidate_ns"`
	Extra     time.Duration `json:"extra_ns"`
}

// Like is tokens at a context depth or batch size from From to To.
type Like struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// A side that had none there has nil.
	Baseline       *time.Duration `json:"baseline_ns"`
	Candidate      *time.Duration `json:"candidate_ns"`
	BaselineShare  float64        `json:"baseline_share"`
	CandidateShare float64        `json:"candidate_share"`
}

// StepMix is how one engine divided its work.
type StepMix struct {
	Kinds []StepKind `json:"steps"`
	// These are what a request waits for between two tokens, or nil without decode steps. A graph is one launch.
	LaunchesPerToken *float64 `json:"launches_per_token"`
	KernelsPerToken  *float64 `json:"kernels_per_token"`
}
