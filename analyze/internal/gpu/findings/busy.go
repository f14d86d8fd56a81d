package findings

import (
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/roles"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/model"
)

// anatomyOf returns what a step ran on a GPU, which is nothing for a profile without steps.
func (s stepOnGPU) anatomyOf() roles.Anatomy {
	if s.index == timeline.None {
		return roles.Anatomy{}
	}
	return s.gpu.Roles.Steps[s.index]
}

// timeIn returns a cost that counts the time of some roles.
func timeIn(wanted ...model.Role) func(stepOnGPU) int64 {
	return func(step stepOnGPU) (ns int64) {
		for _, role := range wanted {
			ns += step.use.Roles[role]
		}
		return ns
	}
}

// shareOfWork returns a tally's share of the time in which its GPU worked on steps. It is 0 for an empty tally.
func (j *judge) shareOfWork(t tally) float64 {
	if t.cost == 0 {
		return 0
	}
	working := j.sum(t.gpu, func(step stepOnGPU) int64 { return step.use.Time() }).cost
	return float64(t.cost) / float64(max(t.cost, working-j.habits[t.gpu].oneOffTime))
}

// floorOf returns the least time of some roles in a step, if its tokens chose their experts at random. It is 0 if
// that is not known, or if so much of the step has no role that the roles' times cannot be trusted.
func (j *judge) floorOf(step stepOnGPU, wanted ...model.Role) (ns int64) {
	if j.Limits == nil || 20*step.use.Roles[roles.Unknown] > step.use.Computing {
		return 0
	}
	work, known := j.Limits.WorkOf(step.Step)
	// Without the peak of arithmetic, only the floor of a decode step is near the truth.
	if !known || step.Phase != steps.Decode && !j.Peaks.Has(model.Float16) {
		return 0
	}
	floors := j.Limits.Floors(j.Limits.Model.EvenCost(work, j.Limits.Split))
	for _, role := range wanted {
		ns += floors[role]
	}
	return ns
}

// priceAboveFloor prices the time of a role above its floor, in the steps in which it reaches under half of the limit.
// It leaves each kernel the time that one takes to start and end, however little it does.
func (j *judge) priceAboveFloor(role model.Role, name string) Finding {
	const minShare, kernelOverhead = 0.1, 3000
	isSlow := func(step stepOnGPU) bool {
		floor := j.floorOf(step, role)
		overhead := kernelOverhead * int64(step.anatomyOf().Kernels[role])
		return floor > 0 && step.use.Roles[role] > 2*floor+overhead
	}
	above := j.sumOnWorstGPU(only(isSlow, func(step stepOnGPU) int64 {
		return step.use.Roles[role] - j.floorOf(step, role)
	}))
	if j.shareOfWork(above) < minShare {
		return Finding{}
	}
	took := j.sum(above.gpu, only(isSlow, timeIn(role))).cost
	floor := took - above.cost
	return above.finding(fmt.Sprintf(
		"%s took %s in %s. The hardware's floor is %s, so the kernels reach %.0f%% of the limit.",
		name, formatDuration(took), countSteps(above.steps), formatDuration(floor), 100*float64(floor)/float64(took)))
}

// only limits a cost to some steps.
func only(counts func(stepOnGPU) bool, cost func(stepOnGPU) int64) func(stepOnGPU) int64 {
	return func(step stepOnGPU) int64 {
		if counts(step) {
			return cost(step)
		}
		return 0
	}
}

func countSteps(n int) string {
	if n == 1 {
		return "one step"
	}
	return fmt.Sprint(n, " steps")
}
