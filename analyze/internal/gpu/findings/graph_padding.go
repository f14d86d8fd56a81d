package findings

import (
	"fmt"

	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:     "graph_padding",
		title:  "CUDA graphs waste time on padding",
		advice: "Capture CUDA graphs for the token counts that these steps usually have.",
		price:  priceGraphPadding,
		busy:   true,
	})
}

// priceGraphPadding counts only steps so large that their time grows with their rows. Padding is nearly free while
// reading the weights takes longer than computing.
func priceGraphPadding(j *judge) Finding {
	const minRows, minShare = 256, 0.05
	isPadded := func(step stepOnGPU) bool {
		// A graph pads to less than twice the size, so a wider kernel has several rows for each token.
		return step.GraphRows >= minRows && step.Tokens < step.GraphRows && step.GraphRows < 2*step.Tokens
	}
	wasted := j.sumOnWorstGPU(only(isPadded, func(step stepOnGPU) int64 {
		byRows := timeIn(model.AttentionProjections, model.MLP, model.Small)(step)
		return byRows * (step.GraphRows - step.Tokens) / step.GraphRows
	}))
	if wasted.steps < MinSteps || j.shareOfWork(wasted) < minShare {
		return Finding{}
	}
	tokens := j.sum(wasted.gpu, only(isPadded, func(step stepOnGPU) int64 { return step.Tokens })).cost
	rows := j.sum(wasted.gpu, only(isPadded, func(step stepOnGPU) int64 { return step.GraphRows })).cost
	count := int64(wasted.steps)
	return wasted.finding(fmt.Sprintf("%d steps had a mean of %d tokens, but their graphs padded them to a mean of %d.",
		count, tokens/count, rows/count))
}
