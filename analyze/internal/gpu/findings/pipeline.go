package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// Stage is the GPUs that hold the same layers: one GPU, or a tensor-parallel group.
type Stage struct {
	GPUs []*account.GPU
	// Busiest is the GPU that computed longest in steps, and Load is that time.
	Busiest *account.GPU
	Load    int64
	// Bubble is the time in steps that the busiest GPU waited for other stages.
	Bubble int64
}

// Pipeline is the stages that a step passes through.
type Pipeline struct {
	Stages []*Stage
	// Overlap is 0 if the stages work one at a time, and 1 if the others all work within the time of the slowest.
	Overlap float64
	// Proposal is nil unless the layer split is known, and a better one exists.
	Proposal *Proposal
}

func (p *Pipeline) slowestStage() *Stage {
	return slices.MaxFunc(p.Stages, func(a, b *Stage) int { return cmp.Compare(a.Load, b.Load) })
}

// gainOf returns the time that other loads of the stages would save. It follows each batch through a pipeline of
// processes. In any other, the stages are taken to overlap as they did.
func (j *judge) gainOf(p *Pipeline, loads []float64) int64 {
	scales := map[int]float64{}
	for i, stage := range p.Stages {
		for _, gpu := range stage.GPUs {
			scales[gpu.Index] = loads[i] / float64(max(1, stage.Load))
		}
	}
	replica := j.layout.ReplicaOn(p.Stages[0].Busiest.Index)
	if replica != timeline.None {
		saved, known := j.layout.Replicas[replica].TimeSaved(j.Window, scales)
		if known {
			return saved
		}
	}
	duration := func(loads []float64) float64 {
		var total float64
		for _, load := range loads {
			total += load
		}
		return p.Overlap*slices.Max(loads) + (1-p.Overlap)*total
	}
	var current []float64
	for _, stage := range p.Stages {
		current = append(current, float64(stage.Load))
	}
	return int64(duration(current) - duration(loads))
}

// groupStages puts GPUs that share most of their collectives into one stage.
func (j *judge) groupStages() []*Stage {
	var stages []*Stage
	for _, gpu := range j.GPUs {
		shared := j.Ledger.Together[gpu.Index]
		i := slices.IndexFunc(stages, func(s *Stage) bool {
			other := s.GPUs[0].Index
			return 2*shared[other] > shared[gpu.Index] && !j.layout.AreReplicas(gpu.Index, other)
		})
		if i < 0 {
			i = len(stages)
			stages = append(stages, &Stage{})
		}
		stage := stages[i]
		stage.GPUs = append(stage.GPUs, gpu)
		load := j.sum(gpu, computingTime).cost
		if stage.Busiest == nil || load > stage.Load {
			stage.Busiest = gpu
			stage.Load = load
			stage.Bubble = j.sum(gpu, bubbleTime).cost
		}
	}
	return j.keepOnePipeline(stages)
}

// keepOnePipeline returns the stages of the busiest replica, if it has several. Otherwise it returns all.
func (j *judge) keepOnePipeline(stages []*Stage) []*Stage {
	if len(stages) == 0 {
		return nil
	}
	busiest := slices.MaxFunc(stages, func(a, b *Stage) int { return cmp.Compare(a.Load, b.Load) })
	own := slices.DeleteFunc(slices.Clone(stages), func(s *Stage) bool { return j.areReplicas(s, busiest) })
	if len(own) < 2 {
		return stages
	}
	return own
}

func (j *judge) areReplicas(a, b *Stage) bool {
	return j.layout.AreReplicas(a.Busiest.Index, b.Busiest.Index)
}

// bubbleTime is a cost that counts a step's waits for other stages.
func bubbleTime(step stepOnGPU) int64 {
	return step.use.Buckets[ledger.PeerWait] + step.use.Buckets[ledger.DependencyWait] + step.use.Awaiting
}

// findPipeline returns nil unless steps cross between the stages.
func (j *judge) findPipeline() (*Pipeline, error) {
	given := len(j.LayerSplit)
	if len(j.stages) < 2 || j.areReplicas(j.stages[0], j.stages[1]) || !j.stepsCrossStages() {
		if given > 0 {
			return nil, fmt.Errorf("--layer-split has %d stages, but the profile shows no pipeline", given)
		}
		return nil, nil
	}
	if given > 0 && given != len(j.stages) {
		return nil, fmt.Errorf("--layer-split has %d stages, but the profile shows %d", given, len(j.stages))
	}
	p := &Pipeline{Stages: j.stages, Overlap: j.measureOverlap()}
	if layers := j.layersOfStages(); len(layers) > 0 {
		p.Proposal = j.propose(p, layers)
	}
	return p, nil
}

func (j *judge) stepsCrossStages() bool {
	for _, placement := range j.layout.GPUs {
		for _, split := range placement.Splits {
			if split.Place == steps.StageBoundary {
				return true
			}
		}
	}
	return false
}

// measureOverlap returns the time that the stages saved by working at once, over the most that they could.
func (j *judge) measureOverlap() float64 {
	var computing []timeline.Interval
	var total, longest int64
	for _, stage := range j.stages {
		own := timeline.Overlapping(j.Ledger.Computing(stage.Busiest.Index), j.Window)
		computing = append(computing, own...)
		total += timeline.Total(own)
		longest = max(longest, timeline.Total(own))
	}
	if total == longest {
		return 0
	}
	return float64(total-timeline.Total(timeline.Union(computing))) / float64(total-longest)
}

// layersOfStages returns each stage's layers as the user or else the log gives them, or nil.
func (j *judge) layersOfStages() []int {
	if len(j.LayerSplit) > 0 {
		return j.LayerSplit
	}
	if j.Log == nil || len(j.Log.Devices) != len(j.stages) || j.Log.Devices[0].Layers == 0 {
		return nil
	}
	var layers []int
	for _, device := range j.Log.Devices {
		layers = append(layers, max(1, device.Layers))
	}
	return layers
}
