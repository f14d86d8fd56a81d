package findings

import "github.com/reprise/reprise/analyze/internal/gpu/account"

func init() {
	register(&rule{
		id:     "input_ladder",
		title:  "The GPU waits for the host's sampling and input copies between tokens",
		advice: "Sample on the GPU, and reuse the compute graph from one token to the next.",
		host: &hostLoss{
			where:  "while the host sampled, built graphs and copied inputs",
			kinds:  []account.Loss{account.BetweenPasses},
			claims: isLlamaCppBetweenSteps,
		},
	})
}

// isLlamaCppBetweenSteps claims llama.cpp's time between steps, unless its log shows layers on the CPU.
func isLlamaCppBetweenSteps(j *judge, loss stepLoss) bool {
	return loss.kind == account.BetweenSteps && j.layout.Engine.GGML && !j.Log.PartlyOffloaded()
}
