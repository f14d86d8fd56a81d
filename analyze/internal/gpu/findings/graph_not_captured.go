package findings

import (
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
)

func init() {
	register(&rule{
		id:     "graph_not_captured",
		title:  "Larger batches have no CUDA graph",
		advice: "Capture CUDA graphs up to the largest batch size. With speculative decoding, count the draft tokens too.",
		host: &hostLoss{
			where:   "launching kernels in steps too large for any graph",
			claims:  isTooLargeForAGraph,
			details: describeLargestGraph,
		},
	})
}

// isTooLargeForAGraph claims the launches of a decode step that is larger than any that ran as one graph.
func isTooLargeForAGraph(j *judge, loss stepLoss) bool {
	if !loss.isLaunchingInDecode() || loss.step.Mode == steps.Full || followsTheLastGraph(j, loss) {
		return false
	}
	return loss.habits.largestGraph > 0 && loss.step.Tokens > loss.habits.largestGraph
}

func describeLargestGraph(j *judge, gpu *account.GPU) string {
	return fmt.Sprintf(" Only decode steps of up to %d tokens ran as one graph.",
		j.habits[gpu].largestGraph)
}
