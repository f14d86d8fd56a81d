package findings

import "github.com/reprise/reprise/analyze/internal/gpu/account"

func init() {
	register(&rule{
		id:    "jit_compile",
		title: "Kernels are compiled or loaded while requests wait",
		advice: "Warm up with the shapes of real traffic, keep TRITON_CACHE_DIR between runs, " +
			"and set CUDA_MODULE_LOADING=EAGER. To see when Triton autotunes a kernel, set TRITON_PRINT_AUTOTUNING=1.",
		host: &hostLoss{
			warmsUp: true,
			where:   "while the host compiled or loaded GPU code",
			kinds:   []account.Loss{account.Compiling},
		},
	})
}
