package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
)

func init() {
	register(&rule{
		id:    "blocking_upload",
		title: "A blocking upload empties the GPU's queue",
		advice: "Build the uploaded tensor on the GPU, or copy it from pinned memory with non_blocking=True. " +
			"If the tensor is a grammar mask for structured output, try a newer version of the engine.",
		host: &hostLoss{
			where:   "after the host blocked on uploads",
			kinds:   []account.Loss{account.Upload},
			details: costliestSite(ledger.Upload),
		},
	})
}
