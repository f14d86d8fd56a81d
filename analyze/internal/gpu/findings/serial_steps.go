package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
)

func init() {
	register(&rule{
		id:    "serial_steps",
		title: "The GPU waits for the host between steps",
		advice: "Prepare each step while the previous step runs, " +
			"or give the engine's process a faster, dedicated CPU core.",
		onCPU: &wording{
			title:  "Scheduling between forward passes is slow",
			advice: "Give the engine's scheduler and its API server a CPU core that the model's threads do not use.",
		},
		metOnReal: true,
		host: &hostLoss{
			where:         "to host work before and after its forward passes",
			kinds:         []account.Loss{account.BetweenSteps, account.Preparing},
			details:       describePreparing,
			repeatsWithin: hasNothingToOverlap,
			isOnePiece:    true,
			inOneStep: &wording{
				title: "The GPU waits while the host prepares a prefill",
				advice: "When a prompt arrives at an idle engine, there is no earlier step to overlap this work with. " +
					"Give the worker a faster, dedicated CPU core. To see what the worker spends the time on, " +
					"profile with Python stacks.",
			},
		},
	})
}

// hasNothingToOverlap reports whether the host's work before a step must be waited for in the steady state too.
// That holds for a prompt that comes to an idle engine. Other steps may be prepared while the one before runs,
// which a profile's first step cannot show. Nor does a step that compiled show the steady state.
func hasNothingToOverlap(j *judge, step stepOnGPU) bool {
	isCold := 20*step.use.Lost[account.Compiling] > step.use.Time()
	return step.Phase == steps.Prefill && step.Labelled && !isCold && !j.layout.Engine.Overlaps(j.Deployment)
}

// describePreparing says how much of the time was inside the steps' labels, and names any sync that ends a step.
func describePreparing(j *judge, gpu *account.GPU) string {
	inLabels := j.sum(gpu, func(step stepOnGPU) int64 { return step.use.Lost[account.Preparing] }).cost
	outside := j.sum(gpu, func(step stepOnGPU) int64 {
		return j.certainLosses(step, j.habits[gpu])[account.BetweenSteps]
	})
	text := ""
	if inLabels > outside.cost {
		text = " Most of that time is inside the step's label, where the host prepares the inputs of the forward pass."
	}
	return text + costliestSite(ledger.StepEnd)(j, gpu)
}
