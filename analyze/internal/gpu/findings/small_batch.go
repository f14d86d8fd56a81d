package findings

import (
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/roles"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:    "small_batch",
		title: "Decode batches are too small to amortize reading the weights",
		advice: "Send each replica more concurrent requests, " +
			"or use speculative decoding to generate several tokens per step.",
		price: priceSmallBatch,
		busy:  true,
	})
}

// priceSmallBatch prices what the same tokens would save in batches of twice the size, which read the weights half
// as often. It counts only the decode steps of a few tokens.
func priceSmallBatch(j *judge) Finding {
	const maxTokens, minShare = 8, 0.2
	weighted := []model.Role{model.AttentionProjections, model.MLP, model.Head}
	isSmall := func(step stepOnGPU) bool {
		speculates := step.Tokens > step.Requests || step.use.Roles[roles.Draft] > 0
		return step.Phase == steps.Decode && !speculates && step.Tokens <= maxTokens && j.floorOf(step, weighted...) > 0
	}
	saved := j.sumOnWorstGPU(only(isSmall, func(step stepOnGPU) int64 {
		doubled := *step.Step
		doubled.Requests *= 2
		doubled.Tokens *= 2
		floor := j.floorOf(step, weighted...)
		step.Step = &doubled
		return floor - j.floorOf(step, weighted...)/2
	}))
	if saved.steps < MinSteps || j.shareOfWork(saved) < minShare {
		return Finding{}
	}
	tokens := j.sum(saved.gpu, only(isSmall, func(step stepOnGPU) int64 { return step.Tokens })).cost
	return saved.finding(fmt.Sprintf(
		"%d decode steps each read the weights to generate a mean of only %.1f tokens. "+
			"The cost is the reading time that doubling the batch would save. Larger batches lower the price per token, "+
			"not the latency.",
		saved.steps, float64(tokens)/float64(saved.steps)))
}
