package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
)

func init() {
	register(&rule{
		id:    "blocking_sync",
		title: "A sync in mid-step empties the GPU's queue",
		advice: "Remove the sync, or make the stream wait for a CUDA event so that the host does not block. " +
			"Check that CUDA_LAUNCH_BLOCKING is not set.",
		host: &hostLoss{
			where:   "after the host blocked in syncs",
			kinds:   []account.Loss{account.OtherSync},
			details: costliestSite(ledger.PlainSync),
		},
	})
}
