package analyze

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/analyze/internal/timeline"
)

const profileCommand = "nsys profile -t cuda,nvtx --cuda-graph-trace=node --trace-fork-before-exec=true"

// explainNoGPURows tells apart the three ways to get a profile of nothing.
func explainNoGPURows(t *timeline.Timeline) error {
	launches := 0
	for _, call := range t.Calls {
		if !call.Nested && (call.Class == timeline.KernelLaunch || call.Class == timeline.GraphLaunch) {
			launches++
		}
	}
	program := "the profiled program"
	if t.Program != "" {
		program += fmt.Sprintf(" (%q)", t.Program)
	}
	switch {
	case t.Simulated:
		return errors.New("no GPU activity: the simulated engine served no request; send it some before you stop it")
	case len(t.Calls) == 0:
		return fmt.Errorf("no GPU activity and no CUDA calls at all: %s is probably the wrong process, such as the benchmark client, "+
			"or CUDA tracing was off; launch the engine itself under nsys: %s -o engine ENGINE_COMMAND", program, profileCommand)
	case launches == 0:
		return fmt.Errorf("no GPU activity: %s made %d CUDA calls but launched nothing, so the engine was probably idle or its work ran in a child process; "+
			"send it requests under: %s -o engine ENGINE_COMMAND", program, len(t.Calls), profileCommand)
	default:
		return fmt.Errorf("%d launches but no GPU records: nsys saw the CUDA calls and not the GPU, most likely because it is older than the driver, "+
			"ran under WSL, or the process died before its records were flushed; with a current nsys run: %s --cuda-flush-interval=1000 -o engine ENGINE_COMMAND",
			launches, profileCommand)
	}
}

// checkCapture says what limits the profile.
func checkCapture(t *timeline.Timeline, lostLaunches int) []string {
	var opaqueGraphs, withoutLaunch, beforeLaunch int
	for _, gpu := range t.GPUs {
		for _, op := range gpu.Ops {
			if op.Kind == timeline.Graph {
				opaqueGraphs++
			}
			if op.Launch == timeline.NoCall {
				withoutLaunch++
			} else if op.Start < t.Calls[op.Launch].Start {
				beforeLaunch++
			}
		}
	}
	warnings := []string{}
	if t.Simulated {
		warnings = append(warnings, "simulated: this profile came from reprise's simulated GPU, and says nothing about a real one")
	}
	for _, check := range []struct {
		count int
		text  string
	}{
		{opaqueGraphs, "CUDA graphs were traced without their contents (%d runs), so their time is graph_opaque and their kernels are not listed; profile with --cuda-graph-trace=node to see inside"},
		{lostLaunches, "launches without a GPU record: %d; the time in which they may have run is called unobserved, and GPU busy time may be too low"},
		{withoutLaunch, "GPU operations without a launch record: %d; the idle time before them is called unknown"},
		{beforeLaunch, "GPU operations that start before their launch: %d; the host and GPU clocks disagree, so idle causes and sync costs are doubtful"},
	} {
		if check.count > 0 {
			warnings = append(warnings, fmt.Sprintf(check.text, check.count))
		}
	}
	return warnings
}
