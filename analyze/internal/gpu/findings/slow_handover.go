package findings

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/internal/percentile"
)

func init() {
	register(&rule{
		id:     "slow_handover",
		title:  "Handovers between pipeline stages are slow",
		advice: "Check the link with NCCL_DEBUG=INFO, and compare a run without CUDA graphs.",
		price:  priceSlowHandover,
	})
}

// priceSlowHandover looks at decode steps, whose handovers carry so little that each should be about as
// quick as the quickest.
func priceSlowHandover(j *judge) Finding {
	const slowFactor, minExcess = 10, int64(200 * time.Microsecond)
	if j.pipeline == nil {
		return Finding{}
	}
	var quickest []int64
	for _, gpu := range j.GPUs {
		for step := range j.stepsOf(gpu) {
			if step.Phase == steps.Decode && step.use.Sends > 0 {
				quickest = append(quickest, step.use.QuickestSend)
			}
		}
	}
	usual := percentile.Of(quickest, 10)
	slow := j.sumOnWorstGPU(func(step stepOnGPU) int64 {
		excess := step.use.Sending - step.use.Sends*usual
		if step.Phase == steps.Decode && excess > max(slowFactor*usual, minExcess) {
			return excess
		}
		return 0
	})
	if slow.steps > 0 && slow.steps < MinSteps {
		j.addOneOffAt(slow, ledger.CommTransfer)
		return Finding{}
	}
	return slow.finding(fmt.Sprintf(
		"In %d decode steps, handovers between stages took up to %s longer than the usual %s, "+
			"counted from when both stages were ready.",
		slow.steps, formatDuration(slow.worst), formatDuration(usual)))
}
