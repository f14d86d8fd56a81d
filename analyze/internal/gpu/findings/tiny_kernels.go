package findings

import (
	"fmt"

	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:     "tiny_kernels",
		title:  "Each layer runs many tiny kernels",
		advice: "Fuse the small kernels with torch.compile, or use fused kernels for the norms, RoPE and the activation.",
		price:  priceTinyKernels,
		busy:   true,
	})
}

// priceTinyKernels prices the small kernels beyond those that a well-fused layer has.
func priceTinyKernels(j *judge) Finding {
	const fusedPerLayer, manyPerLayer, maxMean, minShare = 6, 12, 10_000, 0.15
	runs := func(step stepOnGPU) int64 { return int64(step.anatomyOf().Kernels[model.Small]) }
	layers := func(step stepOnGPU) int64 { return int64(step.anatomyOf().Layers) }
	hasMany := func(step stepOnGPU) bool {
		// The few layers of a cut model would be charged with what a step runs once.
		isDeep := layers(step) >= minOccasions
		return isDeep && runs(step) >= manyPerLayer*layers(step) && step.use.Roles[model.Small] <= maxMean*runs(step)
	}
	took := j.sumOnWorstGPU(only(hasMany, timeIn(model.Small)))
	if j.shareOfWork(took) < minShare {
		return Finding{}
	}
	allRuns := j.sum(took.gpu, only(hasMany, runs)).cost
	perLayer := allRuns / j.sum(took.gpu, only(hasMany, layers)).cost
	f := took.finding(fmt.Sprintf(
		"Each layer runs %d small kernels besides its GEMMs and attention, but a well-fused layer needs about %d. "+
			"The small kernels took %s in total, or %s each.",
		perLayer, fusedPerLayer, formatDuration(took.cost), formatDuration(took.cost/allRuns)))
	f.Cost = took.cost * (perLayer - fusedPerLayer) / perLayer
	return f
}
