package roofline

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/roles"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/model"
)

// Phase sums the steps of one phase over all the GPUs. Its times are nanoseconds.
type Phase struct {
	Phase steps.Phase
	// GPUs counts those that ran such a step, and Runs counts each step once for each of its GPUs.
	GPUs, Runs int64
	// Owned holds the time of each role.
	Owned [roles.Count]int64

	// The rest is of the steps whose tokens are known, and is zero without limits. Priced counts them as Runs does.
	Priced int64
	// Busy is their time without one-offs, and Floor is the least that it could be.
	// ComputeFloor is the part of that which arithmetic sets.
	Busy, Floor, ComputeFloor int64
	// EvenFloor is the floor if tokens chose their experts at random.
	EvenFloor    int64
	Bytes, FLOPs float64
	// ComputeSeconds is the least time for FLOPs alone.
	ComputeSeconds float64
	// Floors holds the floor of each role, and Unknown says in which of them it was not always known.
	Floors  [model.Roles]int64
	Unknown [model.Roles]bool
}

// Sum adds up the steps that lie wholly in a window. limits may be nil.
func Sum(layout *steps.Layout, gpus []*account.GPU, window timeline.Interval, limits *Limits) []*Phase {
	var all []*Phase
	for phase := steps.UnknownPhase; phase < steps.Phases; phase++ {
		sum := &Phase{Phase: phase}
		for _, gpu := range gpus {
			before := sum.Runs
			for index := range layout.Steps {
				step := &layout.Steps[index]
				if step.Phase == phase && window.Covers(step.Interval) {
					sum.add(step, gpu.Steps[int32(index)], limits)
				}
			}
			sum.GPUs += min(1, sum.Runs-before)
		}
		if sum.Runs > 0 {
			all = append(all, sum)
		}
	}
	return all
}

// add takes a step's use of one GPU, which is nil if it did not run there.
func (p *Phase) add(step *steps.Step, use *account.Use, limits *Limits) {
	if use == nil {
		return
	}
	p.Runs++
	var busy int64
	for role, ns := range use.Roles {
		p.Owned[role] += ns
		busy += ns
	}
	busy -= use.Roles[roles.OneOffs]
	if limits == nil {
		return
	}
	work, known := limits.WorkOf(step)
	if !known {
		return
	}
	costs := limits.Model.Cost(work, limits.Split)
	for role, floor := range limits.Floors(costs) {
		p.Floors[role] += floor
		p.Unknown[role] = p.Unknown[role] || !costs[role].Known
	}
	total := onOneGPU(costs)
	floor, isComputeBound := limits.Peaks.Floor(total)
	evenFloor, _ := limits.Peaks.Floor(onOneGPU(limits.Model.EvenCost(work, limits.Split)))
	p.Priced++
	p.Busy += busy
	p.Floor += floor
	p.EvenFloor += evenFloor
	if isComputeBound {
		p.ComputeFloor += floor
	}
	p.Bytes += float64(total.Bytes)
	p.FLOPs += float64(total.TotalFLOPs())
	p.ComputeSeconds += limits.Peaks.ComputeSeconds(total)
}

// onOneGPU sums what a GPU does by itself. Its sending to others can overlap with that.
func onOneGPU(costs [model.Roles]model.Cost) model.Cost {
	total := model.Total(costs)
	total.LinkBytes = 0
	return total
}

// Check returns an error if the steps beat their floor, or if the layers' products beat theirs.
func (p *Phase) Check() error {
	beaten := func(what string, took, floor int64) error {
		return fmt.Errorf(
			"in a %s step, %s took %v, which is under the floor of %v, so the given model, quantization or GPU must be wrong",
			p.Phase, what, time.Duration(took/p.Priced).Round(time.Microsecond),
			time.Duration(floor/p.Priced).Round(time.Microsecond))
	}
	if p.Floor > p.Busy {
		return beaten("the GPU's work", p.Busy, p.Floor)
	}
	for _, role := range []model.Role{model.AttentionProjections, model.MLP} {
		if p.Floors[role] > p.Owned[role]+p.Owned[roles.Unknown] {
			return beaten("the "+role.String(), p.Owned[role], p.Floors[role])
		}
	}
	return nil
}

// HasFloor reports whether enough of the model is known for the floor of a whole step to mean something.
func (p *Phase) HasFloor() bool {
	return p.Priced > 0 && !p.Unknown[model.AttentionProjections] && !p.Unknown[model.MLP]
}

// FloorOf returns the floor of a role, if it is known in every step. A floor above the time that was measured shows
// that some of the role's work lies in another's kernels, and counts as unknown.
func (p *Phase) FloorOf(role model.Role) (ns int64, known bool) {
	if role >= model.Roles || p.Priced < p.Runs || p.Unknown[role] || p.Floors[role] > p.Owned[role] {
		return 0, false
	}
	return p.Floors[role], true
}
