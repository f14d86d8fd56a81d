package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
)

func init() {
	register(&rule{
		id:     "piecewise_gaps",
		title:  "The GPU waits between the pieces of a CUDA graph",
		advice: "Capture each step as one full CUDA graph. This needs an attention backend that supports full graphs.",
		host: &hostLoss{
			where: "in graph breaks",
			kinds: []account.Loss{account.GraphBreak},
			details: func(j *judge, _ *account.GPU) string {
				return j.describeSplits(steps.GraphBreak)
			},
		},
	})
}
