package analyze

import (
	"math"
	"time"
)

// Roofline sets the mean step of a phase, on one GPU, beside the least time that the hardware allows for it.
// What is not known is nil.
type Roofline struct {
	// Phase is the kind of step, such as "prefill" or "decode".
	Phase string `json:"phase"`
	// Steps counts the steps of which this is the mean.
	Steps int64 `json:"steps"`
	// Bytes and FLOPs are the least that the step must move through the GPU's memory, and must compute.
	Bytes *int64 `json:"bytes"`
	FLOPs *int64 `json:"flops"`
	// Busy is how long the GPU worked. Without a profile it is the time between two tokens, idle time included.
	Busy time.Duration `json:"busy_ns"`
	// Floor is the least time for Bytes and FLOPs.
	Floor *time.Duration `json:"floor_ns"`
	// EvenFloor is the floor if tokens chose their experts at random. It is no bound, since real routing reads fewer.
	// It is nil unless it is above Floor.
	EvenFloor *time.Duration `json:"even_routing_ns,omitempty"`
	// Without names the parts of the model whose cost is not known, and so is not in Floor.
	Without []string `json:"without,omitempty"`
	// ShareOfLimit is Floor over Busy.
	ShareOfLimit *float64 `json:"share_of_limit"`
	// Bound is "memory" or "compute", whichever sets Floor.
	Bound *string `json:"bound"`
	// Hardware names the GPU whose peaks were taken. It is empty for figures without a name.
	Hardware string `json:"hardware"`
	// PeakBandwidth is the GPU's, in bytes a second.
	PeakBandwidth float64 `json:"peak_bytes_per_s"`
	// PeakFLOPs is the GPU's operations a second, at this step's mix of precisions.
	PeakFLOPs *float64 `json:"peak_flops_per_s"`
	// FromRun is set if the figures are of a run's requests, and not of a profile. Only PeakFLOPs can then be nil.
	FromRun bool `json:"from_run"`
	// Streams is the mean number of requests in a step of a run. It is 1 if they were served alone.
	Streams float64 `json:"streams,omitzero"`
	// Tensor is the number of GPUs that share a step of a run.
	Tensor int `json:"tensor,omitzero"`
}

// peakFLOPs returns the rate at which some operations take the given least time, or nil if that is not known.
func peakFLOPs(operations, seconds float64) *float64 {
	if seconds == 0 {
		return nil
	}
	return new(math.Round(operations / seconds))
}
