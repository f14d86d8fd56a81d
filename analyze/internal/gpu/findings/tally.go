package findings

import (
	"iter"
	"maps"
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/model"
)

// stepOnGPU is a step, and what it took of one GPU.
type stepOnGPU struct {
	*steps.Step
	// index is the step's place in the layout, or None for the whole of a profile without steps.
	index int32
	gpu   *account.GPU
	use   *account.Use
}

// stepKind is what steps must share to be alike.
type stepKind struct {
	phase steps.Phase
	mode  steps.Mode
}

func (s stepOnGPU) kind() stepKind { return stepKind{s.Phase, s.Mode} }

// stepsOf yields a GPU's steps in order. A profile without steps is judged as one step.
func (j *judge) stepsOf(gpu *account.GPU) iter.Seq[stepOnGPU] {
	return func(yield func(stepOnGPU) bool) {
		if whole := gpu.Steps[timeline.None]; whole != nil && len(j.layout.Steps) == 0 {
			yield(stepOnGPU{&steps.Step{Phase: steps.UnknownPhase, Passes: 1}, timeline.None, gpu, whole})
			return
		}
		for _, index := range slices.Sorted(maps.Keys(gpu.Steps)) {
			if index != timeline.None && !yield(stepOnGPU{&j.layout.Steps[index], index, gpu, gpu.Steps[index]}) {
				return
			}
		}
	}
}

// tally sums a cost over the steps of one GPU.
type tally struct {
	gpu  *account.GPU
	cost int64
	// steps counts the steps that had any of the cost.
	steps int
	// worst is the most that one step had, and worstAt is when that was.
	worst, worstAt int64

	// The rest is known only of the host's losses. kinds lists their kinds, and occasions counts them.
	kinds     []account.Loss
	occasions int
	// longest is the longest of them, or zero if all are short.
	longest account.Wait
	// inOneStep is set if they repeat only within steps, and not across them.
	inOneStep bool
}

// add takes one step's cost, if it has any.
func (t *tally) add(ns, at int64) {
	if ns <= 0 {
		return
	}
	t.cost += ns
	t.steps++
	if ns > t.worst {
		t.worst = ns
		t.worstAt = at
	}
}

// finding returns a finding of the tally's cost.
func (t tally) finding(evidence string) Finding {
	return Finding{GPU: t.gpu, Cost: t.cost, At: t.worstAt, Evidence: evidence, Host: []string{}}
}

// sum tallies a cost over a GPU's steps.
func (j *judge) sum(gpu *account.GPU, cost func(stepOnGPU) int64) tally {
	t := tally{gpu: gpu}
	for step := range j.stepsOf(gpu) {
		t.add(cost(step), step.use.Start)
	}
	return t
}

// sumOnWorstGPU tallies a cost on the GPU that has most of it. The tally is zero if none has any.
func (j *judge) sumOnWorstGPU(cost func(stepOnGPU) int64) tally {
	var worst tally
	for _, gpu := range j.GPUs {
		if t := j.sum(gpu, cost); t.cost > worst.cost {
			worst = t
		}
	}
	return worst
}

// startOfRole returns when a part of the model began to run in a tally's worst step.
func (j *judge) startOfRole(t tally, role model.Role) int64 {
	ops := j.Ledger.GPUs[t.gpu.Index].Ops
	for i, own := range t.gpu.Roles.Of {
		if own == role && ops[i].Start >= t.worstAt {
			return ops[i].Start
		}
	}
	return t.worstAt
}

// computingTime is a cost that counts a step's kernels, without its communication.
func computingTime(step stepOnGPU) int64 { return step.use.Computing }
