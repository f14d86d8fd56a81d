package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
)

func init() {
	register(&rule{
		id:     "cpu_split",
		title:  "Part of each step runs on the CPU",
		advice: "Keep every layer, and the KV cache, on a GPU.",
		host: &hostLoss{
			where:  "waiting for work on the CPU and the copies to and from it",
			kinds:  []account.Loss{account.CPUSplit},
			claims: isLayersOnTheCPU,
			details: func(j *judge, _ *account.GPU) string {
				return j.describeSplits(steps.CPUSplit) + j.describeWorkOnCPU()
			},
		},
	})
}

// isLayersOnTheCPU claims the time between steps if the log shows layers on the CPU, since they run first.
func isLayersOnTheCPU(j *judge, loss stepLoss) bool {
	return loss.kind == account.BetweenSteps && j.Log.PartlyOffloaded()
}
