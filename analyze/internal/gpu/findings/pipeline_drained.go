package findings

import (
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/internal/engine"
)

func init() {
	register(&rule{
		id:     "pipeline_drained",
		title:  "Work on the CPU keeps the pipeline from overlapping",
		advice: "Keep every layer, and the KV cache, on a GPU.",
		price:  priceDrainedPipeline,
	})
}

// lossesOfDrainedPipeline lists the kinds of loss that this finding includes in a step that drained.
var lossesOfDrainedPipeline = []account.Loss{account.BetweenPasses, account.CPUSplit, account.Stall, account.Launching}

func priceDrainedPipeline(j *judge) Finding {
	if j.pipeline == nil {
		return Finding{}
	}
	drained := tally{gpu: j.GPUs[0]}
	var onCPU int64
	for step := range j.stepsOf(drained.gpu) {
		lost := j.drainedTime(step)
		if lost <= 0 {
			continue
		}
		use := step.use
		drained.add(min(lost, use.Time()+step.End-use.End), use.Start)
		onCPU += use.Lost[account.CPUSplit] + use.Lost[account.BetweenPasses] + use.Lost[account.Stall]
	}
	evidence := fmt.Sprintf(
		"In %d steps with several micro-batches, the GPUs worked one at a time. Between micro-batches, "+
			"the first GPU waited %s for the CPU.",
		drained.steps, formatDuration(onCPU))
	if j.Log != nil {
		if on, whyNot := j.Log.Pipelining(); !on {
			evidence += " Pipelining is off: " + whyNot + "."
		}
	}
	return drained.finding(evidence + j.describeWorkOnCPU())
}

// drainedTime returns what a step lost by passing through the judged GPUs one at a time.
func (j *judge) drainedTime(step stepOnGPU) int64 {
	var total, largest int64
	for _, gpu := range j.GPUs {
		if use := gpu.Steps[step.index]; use != nil {
			total += use.Computing
			largest = max(largest, use.Computing)
		}
	}
	return Drained(j.layout.Engine, step.Step, total, largest)
}

// Drained returns what a step of several micro-batches lost by running them on one GPU at a time. It takes
// the total of the GPUs' loads, and the largest. It is 0 if they overlapped, or if the engine is not llama.cpp.
func Drained(kind *engine.Kind, step *steps.Step, total, largest int64) int64 {
	if !kind.GGML || step.Passes < 2 || total == largest {
		return 0
	}
	pipelined := largest + (total-largest)/int64(step.Passes)
	// A step counts as overlapped if it saved a quarter of what it could.
	if step.Length() < total-(total-pipelined)/4 {
		return 0
	}
	return step.Length() - pipelined
}
