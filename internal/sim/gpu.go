package sim

import "time"

const (
	layers = 4

	callTime = 8 * time.Microsecond
	// launchLead is how long before an idle GPU starts that the host begins to launch.
	launchLead = 12 * time.Microsecond
	copyTime   = 2 * time.Microsecond
	syncReturn = 3 * time.Microsecond
)

// kernelShare is a kernel and its part of a step.
type kernelShare struct {
	name   string
	weight time.Duration
}

func stepKernels(attention string) []kernelShare {
	var kernels []kernelShare
	for range layers {
		kernels = append(kernels,
			kernelShare{"sim::rms_norm_kernel", 3}, kernelShare{"sim::gemm_qkv", 18}, kernelShare{"sim::rotary_embedding_kernel", 2},
			kernelShare{attention, 24}, kernelShare{"sim::gemm_mlp", 48}, kernelShare{"sim::silu_and_mul_kernel", 3})
	}
	return append(kernels, kernelShare{"sim::sampling_kernel", 8})
}

var (
	decodeKernels  = stepKernels("sim::attention_decode_kernel")
	prefillKernels = stepKernels("sim::attention_prefill_kernel")
)

// trace expands the steps. Each is one CUDA graph and a copy of its tokens. The
// healthy host launches a step before it waits for the one before, so the GPU
// never runs dry while there is work.
func (e *Engine) trace(x *exporter) {
	var host time.Duration
	call := func(name string, until time.Duration) int64 {
		start := host
		host = max(host+callTime, until)
		return x.call(name, start, host)
	}
	wait := "cudaEventSynchronize"
	if e.config.Fault == SyncFault {
		wait = "cudaStreamSynchronize"
	}
	queuedBehind := func(i int) bool {
		return i > 0 && i < len(e.steps) && e.steps[i].start-e.steps[i-1].end < launchLead+syncReturn
	}
	for i, s := range e.steps {
		if !queuedBehind(i) {
			host = s.start - launchLead
		}
		s.runKernels(x, call("cudaGraphLaunch", 0))
		x.copyToHost(s.end-copyTime, s.end, call("cudaMemcpyAsync", 0), 8*s.batch)
		if queuedBehind(i) {
			call(wait, e.steps[i-1].end+syncReturn)
		}
		if !queuedBehind(i + 1) {
			call(wait, s.end+syncReturn)
		}
	}
}

func (s step) runKernels(x *exporter, launch int64) {
	kernels := prefillKernels
	if s.decodeOnly {
		kernels = decodeKernels
	}
	var total, done time.Duration
	for _, k := range kernels {
		total += k.weight
	}
	at := func(weight time.Duration) time.Duration { return s.start + (s.end-copyTime-s.start)*weight/total }
	for node, k := range kernels {
		x.kernel(k.name, at(done), at(done+k.weight), launch, node)
		done += k.weight
	}
}
