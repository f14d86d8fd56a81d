package findings

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/internal/hardware"
	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:     "emulated_fp4",
		title:  "FP4 weights are emulated in prefill",
		advice: "Use a checkpoint whose activations are quantized too, in a format that this GPU computes natively.",
		price:  priceEmulatedFP4,
	})
}

// priceEmulatedFP4 counts only large prefill steps, since the others wait for memory either way. Marlin computes in
// 16 bits, so native kernels that came as near their own floor would save what that floor is lower.
func priceEmulatedFP4(j *judge) Finding {
	const minShareOfPrefill = 0.3
	emulating := j.sumOnWorstGPU(only(prefills, func(step stepOnGPU) int64 { return step.use.Emulating }))
	if emulating.cost == 0 {
		return Finding{}
	}
	share := float64(emulating.cost) / float64(j.sum(emulating.gpu, only(prefills, computingTime)).cost)
	capability := j.Ledger.GPUs[emulating.gpu.Index].Capability
	peaks := j.arithmeticPeaks(capability)
	if share < minShareOfPrefill || !peaks.Has(model.Float16) {
		return Finding{}
	}
	saved := j.sum(emulating.gpu, only(prefills, func(step stepOnGPU) int64 {
		return int64(float64(step.use.Emulating) * (1 - j.nativeOverEmulated(step, peaks)))
	}))
	f := saved.finding(fmt.Sprintf(
		"Marlin kernels on FP4 weights took %s, which is %.0f%% of the compute time in prefill. "+
			"Marlin computes in 16 bits. In this GPU's fastest format, the floor would be %.0f%% lower.",
		formatDuration(emulating.cost), 100*share, 100*float64(saved.cost)/float64(emulating.cost)))
	f.Advice = nativeFormat(capability)
	return f
}

// These are the compute capabilities from which tensor cores have INT8, FP8 and FP4.
const turing, ada, blackwell = 75, 89, 100

// arithmeticPeaks returns the GPU's peaks or, if those of its arithmetic are not known, their ratios in its generation.
func (j *judge) arithmeticPeaks(capability int) hardware.Peaks {
	if j.Peaks != nil && j.Peaks.Has(model.Float16) {
		return *j.Peaks
	}
	var ratios hardware.Peaks
	if capability >= turing {
		ratios.FLOPs[model.Float16] = 1
		ratios.FLOPs[model.Int8] = 2
	}
	if capability >= blackwell {
		ratios.FLOPs[model.FP4] = 4
	}
	return ratios
}

// nativeOverEmulated returns the floor of a step's products in the GPU's fastest format, over that in 16 bits.
// Without a model it goes by their arithmetic alone.
func (j *judge) nativeOverEmulated(step stepOnGPU, peaks hardware.Peaks) float64 {
	fastest := slices.Max(peaks.FLOPs[:])
	if j.Limits == nil || peaks.Bandwidth == 0 {
		return peaks.FLOPs[model.Float16] / fastest
	}
	work, _ := j.Limits.WorkOf(step.Step)
	cost := j.Limits.Model.Cost(work, j.Limits.Split)[model.MLP]
	reading := float64(cost.Bytes) / peaks.Bandwidth
	flops := float64(max(1, cost.TotalFLOPs()))
	return max(reading, flops/fastest) / max(reading, flops/peaks.FLOPs[model.Float16])
}

// nativeFormat advises on the narrowest format that a generation of GPU computes. It is empty if that is not known.
func nativeFormat(capability int) string {
	switch {
	case capability >= blackwell:
		return "This GPU computes FP4 natively. Use a checkpoint with FP4 activations, and a backend other than Marlin."
	case capability >= ada:
		return "This GPU computes FP8 natively, but not FP4. An FP8 checkpoint prefills faster, if it fits in memory."
	case capability > 0:
		return "The narrowest format that this GPU computes natively is INT8. " +
			"A W8A8 checkpoint prefills faster, if it fits in memory."
	default:
		return ""
	}
}

func prefills(step stepOnGPU) bool { return step.Phase == steps.Prefill || step.Phase == steps.Mixed }
