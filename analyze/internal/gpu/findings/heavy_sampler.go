package findings

import (
	"fmt"

	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:    "heavy_sampler",
		title: "Sampling takes a large share of each step",
		advice: "Use a sampler that does not sort the vocabulary, such as FlashInfer's. " +
			"Requests without top_p, top_k or penalties are cheaper.",
		price:     priceHeavySampler,
		busy:      true,
		metOnReal: true,
	})
}

func priceHeavySampler(j *judge) Finding {
	const minShare = 0.05
	took := j.sumOnWorstGPU(timeIn(model.Sampler))
	if took.steps < MinSteps || j.shareOfWork(took) < minShare {
		return Finding{}
	}
	f := took.finding(fmt.Sprintf("The sampling kernels, which follow the output head, took %s in %d steps.",
		formatDuration(took.cost), took.steps))
	f.At = j.startOfRole(took, model.Sampler)
	return f
}
