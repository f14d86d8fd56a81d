package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
)

func init() {
	register(&rule{
		id:     "weight_streaming",
		title:  "Weights are uploaded for every batch",
		advice: "Keep more of the weights on the GPU, and put the rest in pinned host memory.",
		host: &hostLoss{
			where: "to uploading weights",
			kinds: []account.Loss{account.Weights},
			details: func(j *judge, _ *account.GPU) string {
				return j.describeSplits(steps.Weights)
			},
		},
	})
}
