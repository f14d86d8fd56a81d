package findings

import (
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/steps"
)

func init() {
	register(&rule{
		id:     "fp32_products",
		title:  "Matrix multiplications run in 32 bits",
		advice: "Load the model in bfloat16 or float16.",
		price:  priceFP32Products,
		busy:   true,
	})
}

// priceFP32Products goes by what limits a product. In 16 bits it reads half as much, and tensor cores compute twice
// as fast as in TF32, or up to sixteen times as fast as plain cores do.
func priceFP32Products(j *judge) Finding {
	const minShare = 0.1
	isInAStep := func(step stepOnGPU) bool { return step.anatomyOf().Layers > 0 }
	took := j.sumOnWorstGPU(only(isInAStep, func(step stepOnGPU) int64 { return step.use.Float32 }))
	if j.shareOfWork(took) < minShare {
		return Finding{}
	}
	f := took.finding(fmt.Sprintf("32-bit GEMM kernels took %s in %s.",
		formatDuration(took.cost), countSteps(took.steps)))
	f.Cost = j.sum(took.gpu, only(isInAStep, func(step stepOnGPU) int64 {
		if step.Phase == steps.Decode {
			return step.use.Float32 / 2
		}
		return step.use.TF32/2 + (step.use.Float32-step.use.TF32)*15/16
	})).cost
	return f
}
