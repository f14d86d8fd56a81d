package findings

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze/internal/gpu/kernels"
)

func init() {
	register(&rule{
		id:    "uneven_stages",
		title: "The pipeline's stages are uneven",
		advice: "Move layers off the slowest stage. To have reprise propose a better split, " +
			"give each stage's current number of layers with --layer-split.",
		price: priceUnevenStages,
	})
}

// priceUnevenStages takes the gain of the proposed split or, if the layers are not known, of an ideal one.
func priceUnevenStages(j *judge) Finding {
	p := j.pipeline
	if p == nil || j.sum(p.slowestStage().Busiest, computingTime).steps < MinSteps {
		return Finding{}
	}
	var loads []string
	for _, stage := range p.Stages {
		loads = append(loads, formatDuration(stage.Load))
	}
	slowest := p.slowestStage().Busiest
	f := Finding{
		GPU:      slowest,
		Host:     []string{},
		At:       j.sum(slowest, computingTime).worstAt,
		Evidence: "The stages' compute times were " + strings.Join(loads, ", ") + ".",
	}
	if p.Proposal != nil {
		f.layers = p.Proposal.Layers
	}
	switch {
	case p.Proposal != nil && p.Proposal.FitChecked:
		f.Cost = p.Proposal.Gain
		f.Advice = p.Proposal.Setting + ". The engine's log shows that this split fits in each GPU's memory."
	case p.Proposal != nil:
		f.Cost = p.Proposal.Gain
		f.Advice = p.Proposal.Setting + ". Whether this split fits in each GPU's memory was not checked."
	case len(j.LayerSplit) == 0 && j.canMoveALayer(p):
		f.Cost = j.gainOf(p, slices.Repeat([]float64{j.balancedLoad()}, len(p.Stages)))
	}
	return f
}

// balancedLoad returns each stage's load if the layers could be divided at will. A stage's runs of attention
// stand for its layers, which tells a slower GPU from a larger share. Without them it returns the mean load.
func (j *judge) balancedLoad() float64 {
	var layers, layersPerNs, mean float64
	everyStageTells := true
	for _, stage := range j.stages {
		attention := j.attentionRuns(stage)
		everyStageTells = everyStageTells && attention > 0 && stage.Load > 0
		layers += attention
		layersPerNs += attention / float64(stage.Load)
		mean += float64(stage.Load) / float64(len(j.stages))
	}
	if !everyStageTells {
		return mean
	}
	return layers / layersPerNs
}

// canMoveALayer reports whether some stage could take one more layer, and still be quicker than the slowest is now.
// A stage whose layers cannot be counted is taken to have room.
func (j *judge) canMoveALayer(p *Pipeline) bool {
	return slices.ContainsFunc(p.Stages, func(stage *Stage) bool {
		var passes float64
		for step := range j.stepsOf(stage.Busiest) {
			passes += float64(step.Passes)
		}
		layers := j.attentionRuns(stage) / max(1, passes)
		return layers == 0 || float64(stage.Load)*(1+1/layers) < float64(p.slowestStage().Load)
	})
}

// attentionRuns counts the runs of attention kernels in a stage's steps.
func (j *judge) attentionRuns(stage *Stage) (attention float64) {
	for kernel, runs := range j.kernelRuns(stage.Busiest) {
		if j.layout.Kernels[kernel].Has(kernels.Mixer) {
			attention += float64(runs)
		}
	}
	return attention
}
