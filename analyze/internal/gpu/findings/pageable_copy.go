package findings

import (
	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
)

func init() {
	register(&rule{
		id:     "pageable_copy",
		title:  "An upload from pageable memory blocks the host like a sync",
		advice: "Allocate the upload's host buffer with pin_memory=True.",
		host: &hostLoss{
			where:   "after asynchronous copies blocked the host",
			kinds:   []account.Loss{account.Pageable},
			details: costliestSite(ledger.Pageable),
		},
	})
}
