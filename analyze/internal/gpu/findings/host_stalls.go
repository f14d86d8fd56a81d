package findings

import "github.com/reprise/reprise/analyze/internal/gpu/account"

func init() {
	register(&rule{
		id:    "host_stalls",
		title: "The host stalls now and then",
		advice: "Look for CPU throttling in the container, and for other busy processes on the engine's cores. " +
			"If Python's garbage collector causes the pauses, call gc.freeze() after warm-up.",
		onCPU: &wording{
			title:  "The engine stalls now and then",
			advice: "Look for CPU throttling in the container, and for other busy processes on the engine's cores.",
		},
		host: &hostLoss{
			warmsUp: true,
			where:   "during occasional host pauses of 20 ms or more",
			kinds:   []account.Loss{account.Stall},
		},
	})
}
