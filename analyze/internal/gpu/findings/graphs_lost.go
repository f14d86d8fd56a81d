package findings

import (
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
)

func init() {
	register(&rule{
		id:     "graphs_lost",
		title:  "CUDA graphs are rebuilt or abandoned while requests wait",
		advice: "Capture every graph during warm-up, and keep batch shapes stable from step to step.",
		host: &hostLoss{
			warmsUp: true,
			where:   "while the host built graphs or launched the eager steps that followed",
			kinds:   []account.Loss{account.GraphBuilding},
			claims:  followsTheLastGraph,
			details: describeRebuilds,
		},
	})
}

// followsTheLastGraph claims the launches of the decode steps after llama.cpp has given up its graphs.
func followsTheLastGraph(j *judge, loss stepLoss) bool {
	gaveUp := j.layout.Engine.GGML && loss.habits.rebuilds > 0 && loss.step.index > loss.habits.lastGraph
	return gaveUp && loss.isLaunchingInDecode()
}

func describeRebuilds(j *judge, gpu *account.GPU) string {
	rebuilds := j.habits[gpu].rebuilds
	if rebuilds == 0 {
		return ""
	}
	return fmt.Sprintf(" Graphs were built or updated in %d steps.", rebuilds)
}
