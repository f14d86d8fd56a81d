package gpu

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/reprise/reprise/analyze/internal/gpu/findings"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/engine"
)

const profileCommand = "nsys profile -t cuda,nvtx --cuda-graph-trace=node --trace-fork-before-exec=true"

// ExplainNoActivity returns the likely reason why no GPU computed in a timeline, and what to do about it.
func ExplainNoActivity(t *timeline.Timeline) error {
	program := "the profiled program"
	if t.Program != "" {
		program += fmt.Sprintf(" (%q)", t.Program)
	}
	launches := countLaunches(t)
	switch {
	case t.Simulated:
		return errors.New(
			"no GPU activity: the simulated engine served no request; send it some requests before you stop it")
	case len(t.GPUs) > 0:
		return fmt.Errorf("memory copies but no kernels, so there is no verdict: %s. %s",
			explainLostKernels(launches), recordAgain(t))
	case t.PyTorch && launches > 0:
		return fmt.Errorf("%d launches but no GPU records. %s", launches, recordAgain(t))
	case t.PyTorch:
		return errors.New("no GPU activity and no operators: " +
			"either this trace is from the API server rather than a worker, or the engine served no request; " +
			"give the workers' traces, which have a rank in their file names")
	case len(t.Calls) == 0:
		return fmt.Errorf("no GPU activity and no CUDA calls at all: "+
			"%s is probably the wrong process, such as the benchmark client, or CUDA tracing was off; "+
			"launch the engine itself under nsys: %s -o engine ENGINE_COMMAND",
			program, profileCommand)
	case launches == 0:
		return fmt.Errorf("no GPU activity: %s made %d CUDA calls but launched nothing, "+
			"so the engine was probably idle or its work ran in a child process; "+
			"profile it again while you send it requests: %s -o engine ENGINE_COMMAND",
			program, len(t.Calls), profileCommand)
	default:
		return fmt.Errorf("%d launches but no GPU records: nsys recorded the CUDA calls but not the GPU's work. "+
			"Most likely nsys is older than the driver, or it ran under WSL, "+
			"or the process died before its records were flushed. Record again with a current nsys: "+
			"%s --cuda-flush-interval=1000 -o engine ENGINE_COMMAND",
			launches, profileCommand)
	}
}

func explainLostKernels(launches int) string {
	if launches == 0 {
		return "nothing was launched, so the engine was loading or idle"
	}
	return fmt.Sprintf(
		"%d launches left no record, most likely because the profiler is older than the GPU or its driver", launches)
}

// recordAgain says how to record the kernels that a profile lacks.
func recordAgain(t *timeline.Timeline) string {
	if t.PyTorch {
		return "Record the profile again under load, with a PyTorch that supports this GPU and no other profiler attached"
	}
	return "Record the profile again under load, with a current nsys: " + profileCommand + " -o engine ENGINE_COMMAND"
}

func countLaunches(t *timeline.Timeline) int {
	launches := 0
	for _, call := range t.Calls {
		isLaunch := call.Class == timeline.KernelLaunch || call.Class == timeline.GraphLaunch
		if isLaunch && !call.Is(timeline.Nested|timeline.Duplicate) {
			launches++
		}
	}
	return launches
}

// RecordingWarnings says what the way in which the profile was recorded keeps it from showing.
func (p *Profile) RecordingWarnings() []string {
	var opaqueGraphs, withoutLaunch, beforeLaunch int
	for _, gpu := range p.GPUs {
		for i := range gpu.Ops {
			op := &gpu.Ops[i]
			if op.Kind == timeline.Graph {
				opaqueGraphs++
			}
			if op.Launch == timeline.None {
				withoutLaunch++
			} else if op.Start < p.Calls[op.Launch].Start {
				beforeLaunch++
			}
		}
	}
	warnings := []string{}
	if p.Simulated {
		warnings = append(warnings,
			"simulated: this profile came from reprise's simulated GPU, and says nothing about a real one")
	}
	warnOfAny := func(count int, format string) {
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf(format, count))
		}
	}
	warnOfAny(opaqueGraphs, "CUDA graphs were traced without their contents (%d runs), "+
		"so their time counts as graph_opaque and their kernels are not listed; to see the kernels, "+
		"profile with --cuda-graph-trace=node")
	warnOfAny(p.Untimed, "records with an impossible timestamp: %d; they are left out")
	warnOfAny(p.Overrunning,
		"GPU operations that overlap later operations on the same stream: %d; that is impossible, so they are left out")
	warnOfAny(len(p.LostLaunches), "launches without a GPU record: %d; "+
		"the time in which they may have run counts as unobserved, so the GPU's busy time may be too low")
	warnOfAny(withoutLaunch, "GPU operations without a launch record: %d; the idle time before them counts as unknown")
	warnOfAny(beforeLaunch, "GPU operations that start before their launch: %d; the host and GPU clocks disagree, "+
		"so the causes of idle time and the costs of syncs may be wrong")
	if p.OnCPU && p.ListsGPUs {
		warnings = append(warnings, "the machine has GPUs, but the trace has only CPU operators, "+
			"so their time is shown as the engine's work. If the engine ran on a GPU, "+
			"the operators only launched the real work, so there are no findings; record with ProfilerActivity.CUDA")
	}
	return append(warnings, p.Notes...)
}

// advisedSteps is how many steps show a steady state well.
const advisedSteps = 20

// TooShort reports whether a profile that has been summed has steps, but too few after its first for a cost to be
// seen to repeat across them.
func (p *Profile) TooShort() bool {
	return len(p.Layout.Steps) > 0 && p.mostSteps() <= findings.MinSteps
}

// mostSteps returns the most steps that any reported GPU has in the window.
func (p *Profile) mostSteps() (most int) {
	for _, gpu := range p.Accounts {
		count := len(gpu.Steps)
		if gpu.Steps[timeline.None] != nil {
			count--
		}
		most = max(most, count)
	}
	return most
}

// lacksLabels reports whether the engine can label its steps, and the profile has only steps without.
func (p *Profile) lacksLabels() bool {
	labelled := slices.ContainsFunc(p.Layout.Steps, func(s steps.Step) bool { return s.Labelled })
	return len(p.Layout.Steps) > 0 && !labelled && p.Layout.Engine.Profiler.ForLabels != ""
}

// ConclusionWarnings says what limits the conclusions of a profile that has been summed. It takes the share of
// the kernel time that has no category.
func (p *Profile) ConclusionWarnings(unknownKernelShare float64) []string {
	const maxUnknownShare, maxUnexplainedShare = 0.1, 0.2
	var warnings []string
	if len(p.Layout.Steps) == 0 {
		warnings = append(warnings, "no steps of an engine were found, so the whole window is analyzed, "+
			"including any model loading; narrow the window with --from and --to")
	}
	if p.lacksLabels() {
		remedy := p.Layout.Engine.Profiler.ForLabels
		if p.PyTorch {
			remedy = "record a current version of the engine through its own /start_profile"
		}
		warnings = append(warnings, "the steps have no labels, so their phases and batches are inferred; "+remedy)
	}
	if p.TooShort() {
		warnings = append(warnings, fmt.Sprintf("the profile is too short to judge which costs repeat from step to step: "+
			"it has only %s, and a first step may include warm-up; warm the engine up, "+
			"and then record at least %d steps under load",
			english.Plural(p.mostSteps(), "step", ""), advisedSteps))
	}
	if unknownKernelShare > maxUnknownShare {
		warnings = append(warnings,
			fmt.Sprintf("%.0f%% of the kernel time has no category; add categories with --rules", 100*unknownKernelShare))
	}
	for _, gpu := range p.Accounts {
		var queued int64
		for _, use := range gpu.Steps {
			queued += use.Buckets[ledger.QueuedUnexplained]
		}
		share := float64(queued) / float64(max(1, p.Reported.Length()))
		if share > maxUnexplainedShare {
			warnings = append(warnings, fmt.Sprintf(
				"GPU %d had work queued that did not start for %.0f%% of the window. The host is not the cause: "+
					"either the work waited for an event, another process used the GPU, "+
					"or earlier work is missing from the profile",
				p.GPUs[gpu.Index].ID, 100*share))
		}
	}
	switch {
	case p.Log == nil:
	case p.Layout.Engine.GGML && !p.Log.ShowsGraphs():
		warnings = append(warnings, "the log has "+engine.MissingLogLines)
	case p.Log.Engine == nil && len(p.Log.Deployments) == 0:
		warnings = append(warnings, "the log has "+engine.UnknownLog)
	}
	return warnings
}
