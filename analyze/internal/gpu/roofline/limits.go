// Package roofline sets the steps of a profile beside the least time that the hardware allows for them.
//
// [NewLimits] checks that a model is the one that the profile ran, and works out how it was split among the GPUs.
// [Limits.Floors] then prices one step, and [Sum] adds the steps up by phase and by role.
package roofline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/kernels"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/roles"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/hardware"
	"github.com/reprise/reprise/internal/model"
	"github.com/reprise/reprise/internal/percentile"
)

// PeaksOf returns the peaks of the chosen GPUs, or nil unless they are of one kind whose bandwidth is known. The
// bandwidth is the profile's own where it has one.
func PeaksOf(gpus []timeline.GPU, chosen []int) *hardware.Peaks {
	first := &gpus[chosen[0]]
	if slices.ContainsFunc(chosen, func(g int) bool { return gpus[g].Name != first.Name }) {
		return nil
	}
	peaks, listed := hardware.Lookup(first.Name)
	switch {
	case first.Bandwidth > 0 && listed:
		peaks.Bandwidth = float64(first.Bandwidth)
		peaks.Source = "the profile, and " + peaks.Source
	case first.Bandwidth > 0:
		peaks = hardware.Peaks{Name: first.Name, Bandwidth: float64(first.Bandwidth), Source: "the profile"}
	case !listed:
		return nil
	}
	return &peaks
}

// Limits prices the steps of one profile.
type Limits struct {
	Model *model.Model
	Peaks *hardware.Peaks
	Split model.Split

	layout *steps.Layout
}

// NewLimits returns an error that says why the model does not fit the accounts, if it does not. It takes what a run
// says of the split, and completes that from the profile.
func NewLimits(
	l *ledger.Ledger, gpus []*account.GPU, m *model.Model, peaks *hardware.Peaks, split model.Split,
) (*Limits, error) {
	seen := observe(l, gpus)
	limits := &Limits{Model: m, Peaks: peaks, Split: split, layout: l.Layout}
	if err := limits.findStages(seen); err != nil {
		return nil, err
	}
	if err := limits.findRanks(seen); err != nil {
		return nil, err
	}
	if seen.layers > 0 {
		if err := checkKindsOfLayer(l.Layout.Kernels, m); err != nil {
			return nil, err
		}
	}
	for _, role := range []model.Role{model.AttentionProjections, model.MLP, model.Head} {
		if seen.quantized[role] && !isQuantized(m, role) {
			return nil, fmt.Errorf("the profile runs its %s on quantized weights, "+
				"but the given model is not quantized there; give the configuration of the checkpoint that was served", role)
		}
	}
	return limits, nil
}

// checkKindsOfLayer returns an error unless the kernels and the model agree on experts and on linear attention.
func checkKindsOfLayer(described []kernels.Kernel, m *model.Model) error {
	runs := func(categories ...string) bool {
		return slices.ContainsFunc(described, func(k kernels.Kernel) bool {
			return slices.Contains(categories, k.Category)
		})
	}
	const another = "the profile is of another model: "
	switch {
	case len(m.Unknown) > 0:
		return nil
	case m.Experts == 0 && runs(kernels.Experts):
		return errors.New(another + "it has kernels for experts, but the given model has no experts")
	case m.Experts > 0 && !runs(kernels.Experts, kernels.Routing):
		return errors.New(another + "it has no kernels for experts, but the given model has experts")
	case runs("linear_attention") != (m.State.Elements > 0):
		return errors.New(another + "either the profile or the given model has linear attention, but not both")
	default:
		return nil
	}
}

// observed is what a profile shows of how its model ran.
type observed struct {
	// layers is the usual number in a pass, as the mean of the GPUs. It is 0 if they do not show.
	layers float64
	// gpus counts those that serve the same requests, recorded or not.
	gpus int
	// handsOver is set if steps cross between GPUs, and reduces if they have collectives.
	handsOver, reduces bool
	// quantized says which roles ran a kernel for quantized weights.
	quantized [roles.Count]bool
}

func observe(l *ledger.Ledger, gpus []*account.GPU) observed {
	seen := observed{gpus: max(l.Sizes.World/len(l.Layout.Replicas), len(l.Layout.Replicas[0].GPUs))}
	working := 0
	for _, gpu := range gpus {
		var layers []int64
		for index, use := range gpu.Steps {
			if index == timeline.None {
				continue
			}
			anatomy := &gpu.Roles.Steps[index]
			layers = append(layers, int64(anatomy.Layers/max(1, l.Layout.Steps[index].Passes)))
			handing := use.Sending + use.Awaiting
			seen.reduces = seen.reduces || use.Roles[model.Communication] > handing
			seen.handsOver = seen.handsOver || handing > 0
			for role, quantized := range anatomy.Quantized {
				seen.quantized[role] = seen.quantized[role] || quantized
			}
		}
		isBoundary := func(split steps.Split) bool { return split.Place == steps.StageBoundary }
		seen.handsOver = seen.handsOver || slices.ContainsFunc(l.Layout.GPUs[gpu.Index].Splits, isBoundary)
		if len(layers) > 0 {
			seen.layers += float64(percentile.Of(layers, 50))
			working++
		}
	}
	seen.layers /= float64(max(1, working))
	return seen
}

// findStages sets the size of the pipeline, and checks that the stages together have the model's layers.
func (l *Limits) findStages(seen observed) error {
	// tolerance allows for a few layers that predict further tokens.
	const tolerance = 0.1
	if seen.layers == 0 {
		if seen.handsOver && l.Split.Pipeline == 0 && !seen.reduces {
			l.Split.Pipeline = seen.gpus
		}
		return nil
	}
	want := float64(l.Model.Layers)
	l.Split.Pipeline = 1
	if seen.handsOver {
		l.Split.Pipeline = max(1, int(math.Round(want/seen.layers)))
	}
	got := seen.layers * float64(l.Split.Pipeline)
	if math.Abs(got-want) > tolerance*want {
		return fmt.Errorf("the model has %d layers, but a GPU in the profile runs %.0f in a step; "+
			"either the profile is of another model, or some layers ran elsewhere", l.Model.Layers, seen.layers)
	}
	return nil
}

// findRanks sets how many GPUs share each layer.
func (l *Limits) findRanks(seen observed) error {
	// Graphs that were traced without their contents hide their collectives.
	mayReduce := seen.reduces || seen.layers == 0
	if l.Split.Tensor > 0 || !mayReduce {
		return nil
	}
	l.Split.Tensor = max(1, seen.gpus/max(1, l.Split.Pipeline))
	if seen.reduces && l.Split.Tensor == 1 {
		return errors.New("the profile has collectives, but does not say how many GPUs took part; " +
			"give the files of all ranks, or give the number of GPUs with --hardware")
	}
	return nil
}

// isQuantized reports whether any of a role's weights have fewer than 16 bits, or are not known.
func isQuantized(m *model.Model, role model.Role) bool {
	return slices.Contains(m.Unknown, role.String()) || slices.ContainsFunc(m.Weights, func(w model.Weights) bool {
		return w.Role == role && w.Bytes < 2*w.Parameters
	})
}

// WorkOf returns what a step did. known is false if the profile does not give its tokens.
func (l *Limits) WorkOf(step *steps.Step) (work model.Work, known bool) {
	if step.Tokens == 0 || step.Phase == steps.Dummy {
		return model.Work{}, false
	}
	work = model.Work{Requests: max(1, step.Requests), Tokens: step.Tokens}
	work.Logits = work.Requests
	if step.Phase == steps.Decode {
		work.Logits = step.Tokens
	}
	told := step
	if step.Context == 0 {
		told = cmp.Or(l.finalTwin(step), step)
	}
	work.Context = told.Context
	work.Pairs = told.Pairs
	return work, true
}

// finalTwin returns the step that gave the tokens of a step of another rank or stage, or nil. A run tells its
// contexts only to those.
func (l *Limits) finalTwin(step *steps.Step) *steps.Step {
	final := l.layout.Replicas[step.Replica].Final
	middle := step.Start + step.Length()/2
	i := sort.Search(len(final), func(i int) bool { return final[i].End > middle })
	if i < len(final) && final[i].Tokens == step.Tokens && final[i].Requests == step.Requests {
		return final[i]
	}
	return nil
}

// Floors returns the least time for each of some costs. That of an unknown cost is 0.
func (l *Limits) Floors(costs [model.Roles]model.Cost) (floors [model.Roles]int64) {
	for role, cost := range costs {
		if cost.Known {
			floors[role], _ = l.Peaks.Floor(cost)
		}
	}
	return floors
}
