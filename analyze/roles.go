package analyze

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/roles"
	"github.com/reprise/reprise/analyze/internal/gpu/roofline"
	"github.com/reprise/reprise/internal/model"
)

// Role is the time of one part of the model in all the steps of a phase. With several GPUs it is their mean.
type Role struct {
	Phase string `json:"phase"`
	// Name is attention_projections, attention, mlp, small_kernels, communication, output_head, sampler, draft_model,
	// copies, unknown or one_offs.
	Name string `json:"name"`
	// Steps counts the steps of the phase.
	Steps int64         `json:"steps"`
	Owned time.Duration `json:"owned_ns"`
	// Floor is the least time that the hardware allows for the part. It is nil if that is not known.
	Floor *time.Duration `json:"floor_ns"`
}

// aboveFloor returns the time that the hardware's limit does not account for.
func (r Role) aboveFloor() time.Duration {
	if r.Floor == nil {
		return r.Owned
	}
	return r.Owned - *r.Floor
}

// describeRoles lists the roles of one phase after another, each with the most time above its floor first.
func describeRoles(phases []*roofline.Phase) []Role {
	all := []Role{}
	for _, phase := range phases {
		var own []Role
		for role := range roles.Count {
			described := Role{
				Phase: phase.Phase.String(),
				Name:  roles.Name(role),
				Steps: phase.Runs / phase.GPUs,
				Owned: time.Duration(phase.Owned[role] / phase.GPUs),
			}
			floor, known := phase.FloorOf(role)
			if known {
				described.Floor = new(time.Duration(floor / phase.GPUs))
			}
			if described.Owned > 0 {
				own = append(own, described)
			}
		}
		slices.SortStableFunc(own, func(a, b Role) int { return cmp.Compare(b.aboveFloor(), a.aboveFloor()) })
		all = append(all, own...)
	}
	return all
}

// describeRooflines returns the mean step of each phase that was priced.
func describeRooflines(phases []*roofline.Phase, limits *roofline.Limits) []Roofline {
	all := []Roofline{}
	for _, phase := range phases {
		if phase.Priced > 0 {
			all = append(all, describeRoofline(phase, limits))
		}
	}
	return all
}

func describeRoofline(phase *roofline.Phase, limits *roofline.Limits) Roofline {
	r := Roofline{
		Phase:    phase.Phase.String(),
		Steps:    phase.Priced / phase.GPUs,
		Busy:     time.Duration(phase.Busy / phase.Priced),
		Hardware: limits.Peaks.Name,
		Tensor:   max(1, limits.Split.Tensor),

		PeakBandwidth: limits.Peaks.Bandwidth,
		PeakFLOPs:     peakFLOPs(phase.FLOPs, phase.ComputeSeconds),
	}
	for role := range model.Roles {
		if phase.Unknown[role] {
			r.Without = append(r.Without, role.String())
		}
	}
	if !phase.HasFloor() {
		return r
	}
	r.Bytes = new(int64(phase.Bytes) / phase.Priced)
	r.FLOPs = new(int64(phase.FLOPs / float64(phase.Priced)))
	r.Floor = new(time.Duration(phase.Floor / phase.Priced))
	r.ShareOfLimit = new(float64(phase.Floor) / float64(max(1, phase.Busy)))
	r.Bound = new("memory")
	if 2*phase.ComputeFloor > phase.Floor {
		r.Bound = new("compute")
	}
	if phase.EvenFloor > phase.Floor {
		r.EvenFloor = new(time.Duration(phase.EvenFloor / phase.Priced))
	}
	return r
}
