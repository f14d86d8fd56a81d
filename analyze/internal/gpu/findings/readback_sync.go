package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
)

func init() {
	register(&rule{
		id:    "readback_sync",
		title: "Reading a value back in mid-step empties the GPU's queue",
		advice: "Remove the .item(), .tolist() or .cpu() call that causes the sync. Keep the value on the GPU, " +
			"or compute it on the host. To find the call, use torch.cuda.set_sync_debug_mode(1).",
		host: &hostLoss{
			where:   "after the host blocked on copies from the GPU",
			kinds:   []account.Loss{account.ReadBack},
			details: costliestSite(ledger.ReadBack),
		},
	})
}
