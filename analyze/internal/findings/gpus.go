package findings

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reprise/reprise/analyze/internal/account"
	"github.com/reprise/reprise/analyze/internal/ledger"
	"github.com/reprise/reprise/analyze/internal/steps"
	"github.com/reprise/reprise/analyze/internal/timeline"
)

type lateFinding struct {
	Finding
	late int
}

// lateRank takes off what the late rank waited in turn, since jitter makes each wait for the other.
func (in *Input) lateRank() lateFinding {
	f := lateFinding{Finding: Finding{ID: lateRank}}
	var late *account.GPU
	for _, waiter := range in.GPUs {
		for _, other := range in.GPUs {
			if net := waiter.WaitedFor[other.Index] - other.WaitedFor[waiter.Index]; net > f.Cost {
				f.Cost, f.GPU, f.late, late = net, waiter.Index, other.Index, other
			}
		}
	}
	if late == nil {
		return f
	}
	waiter := in.gpu(f.GPU)
	f.At = in.costliest(waiter, func(_ *steps.Step, u *account.Use) int64 { return u.Buckets[ledger.CommWait] }).at
	f.Evidence = fmt.Sprintf("GPU %d waited %s longer in collectives for GPU %d than the reverse.", in.Ledger.GPUs[f.GPU].ID, short(f.Cost), in.Ledger.GPUs[f.late].ID)

	computing := func(_ *steps.Step, u *account.Use) int64 { return u.Computing }
	excess, reason := in.costliest(late, computing).cost-in.costliest(waiter, computing).cost, "computing"
	own, others := in.sortLosses(late), in.sortLosses(waiter)
	for _, id := range slices.Sorted(maps.Keys(own)) {
		more := own[id].cost
		if others[id] != nil {
			more -= others[id].cost
		}
		if more > excess {
			excess, reason = more, "idle "+rules[id].where
		}
	}
	if 2*excess > f.Cost {
		f.Evidence += fmt.Sprintf(" The late one spent %s more %s.", short(excess), reason)
	}
	return f
}

// slowHandover looks at decode steps, whose handovers carry so little that each should
// be about as quick as the quickest.
func (in *Input) slowHandover() Finding {
	const slowFactor, shortestSlow = 10, 200_000
	var each []int64
	for _, gpu := range in.GPUs {
		for step, use := range in.uses(gpu) {
			if use.Sends > 0 && in.step(step).Phase == steps.Decode {
				each = append(each, use.QuickestSend)
			}
		}
	}
	usual := quantile(each, 0.1)
	f, t := in.worstGPU(slowHandover, func(s *steps.Step, u *account.Use) int64 {
		if excess := u.Sending - u.Sends*usual; s.Phase == steps.Decode && excess > max(slowFactor*usual, shortestSlow) {
			return excess
		}
		return 0
	})
	f.Evidence = fmt.Sprintf("In %d decode steps, handovers between stages took up to %s longer than the usual %s, after both sides had arrived.", t.steps, short(t.worst), short(usual))
	return f
}

func (in *Input) drain(index int32) int64 {
	var sum, most int64
	for _, gpu := range in.GPUs {
		if use := gpu.Steps[index]; use != nil {
			sum, most = sum+use.Computing, max(most, use.Computing)
		}
	}
	return Drained(in.Ledger.Layout, in.step(index), sum, most)
}

// Drained is what a step of several micro-batches on several GPUs lost by running them one
// at a time. It takes the sum of their loads, and the largest. It is 0 if they overlapped, or
// if the engine is not llama.cpp.
func Drained(layout *steps.Layout, step *steps.Step, sum, most int64) int64 {
	if !layout.IsGGML() || step.Passes < 2 {
		return 0
	}
	pipelined := most + (sum-most)/int64(step.Passes)
	if sum == most || step.Length() < sum-(sum-pipelined)/4 {
		return 0
	}
	return step.Length() - pipelined
}

func (in *Input) drainedPipeline() Finding {
	f, gpu := Finding{ID: pipelineDrained, GPU: in.GPUs[0].Index}, in.GPUs[0]
	var t tally
	var onCPU int64
	for index, use := range in.uses(gpu) {
		if lost := in.drain(index); index != timeline.None && lost > 0 {
			t.add(min(lost, use.Time()+in.step(index).End-use.End), use.Start)
			onCPU += use.Lost[account.CPUSplit] + use.Lost[account.BetweenPasses] + use.Lost[account.Stall]
		}
	}
	f.Cost, f.At = t.cost, t.at
	f.Evidence = fmt.Sprintf("In %d steps of several micro-batches the GPUs worked one at a time, and the first waited %s for the CPU between them.", t.steps, short(onCPU))
	if in.Log != nil {
		if on, why := in.Log.Pipelining(); !on {
			f.Evidence += " Pipelining is off: " + why + "."
		}
	}
	f.Evidence += in.logEvidence()
	return f
}

// emulatedFP4 counts only prefill, since decode waits for memory either way. Its cost
// takes native kernels to be twice as fast, as FP8's are beside 16 bits.
func (in *Input) emulatedFP4() Finding {
	const dominates = 0.3
	prefill := func(of func(*account.Use) int64) func(*steps.Step, *account.Use) int64 {
		return func(s *steps.Step, u *account.Use) int64 {
			if s.Phase == steps.Prefill || s.Phase == steps.Mixed {
				return of(u)
			}
			return 0
		}
	}
	f, t := in.worstGPU(emulatedFP4, prefill(func(u *account.Use) int64 { return u.Emulating }))
	share := float64(t.cost) / float64(max(1, in.costliest(in.gpu(f.GPU), prefill(func(u *account.Use) int64 { return u.Computing })).cost))
	if f.Cost = 0; share >= dominates {
		f.Cost = t.cost / 2
	}
	f.Evidence = fmt.Sprintf("Marlin kernels on FP4 weights took %s, %.0f%% of the computing in prefill. The cost is half of that, which is an estimate.", short(t.cost), 100*share)
	return f
}
