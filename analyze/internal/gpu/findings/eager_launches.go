package findings

import "github.com/reprise/reprise/analyze/internal/gpu/account"

func init() {
	register(&rule{
		id:     "eager_launches",
		title:  "The host launches kernels more slowly than the GPU runs them",
		advice: "Use CUDA graphs, or give each kernel more work.",
		onCPU: &wording{
			title: "Python overhead between operators is high",
			advice: "Compile the model, or use larger batches, so that each operator has more work. " +
				"The profiler inflates this overhead, so measure the gain with the profiler off.",
		},
		metOnReal: true,
		host: &hostLoss{
			where: "waiting for the next launch",
			kinds: []account.Loss{account.Launching},
		},
	})
}
