package findings

import "github.com/reprise/reprise/analyze/internal/gpu/account"

func init() {
	register(&rule{
		id:    "allocator_churn",
		title: "Memory is allocated or freed while requests wait",
		advice: "Leave more GPU memory free for the allocator's cache, " +
			"or set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
		host: &hostLoss{
			warmsUp: true,
			// A first pass only allocates, to fill the allocator's cache. Churn also frees.
			repeatsWithin: func(_ *judge, step stepOnGPU) bool { return step.use.Frees >= minOccasions },
			where:         "while the host allocated or freed memory",
			kinds:         []account.Loss{account.Allocating},
		},
	})
}
