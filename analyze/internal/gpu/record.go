package gpu

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/findings"
	"github.com/reprise/reprise/analyze/internal/gpu/kernels"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/gpu/track"
	"github.com/reprise/reprise/internal/engine"
)

// Record is what is kept of a profile after its diagnosis: its steps, and the owner of each stretch of time.
// It serves timelines and differences, and does not refer to the profile's operations or calls.
type Record struct {
	Engine *engine.Kind
	// Whole is the window of the whole profile, and Reported is the part that was diagnosed.
	Whole, Reported timeline.Interval
	// Kernels, Sites and Ranges name what the indices in a track's stretches stand for.
	Kernels       []kernels.Kernel
	Sites, Ranges []string
	// GPUs holds the GPUs that were reported.
	GPUs []RecordedGPU

	// FinalSteps holds the steps that give tokens, one replica after another. It is nil for a profile without steps.
	FinalSteps []*steps.Step
	// Replicas holds the replicas that have any of those steps.
	Replicas []RecordedReplica
	// DecodeKernels and DecodeLaunches count those of the decode steps in the reported window, on every GPU.
	// A graph is one launch.
	DecodeKernels, DecodeLaunches int64
}

// RecordedReplica is one replica of a [Record].
type RecordedReplica struct {
	// Steps holds its part of the record's FinalSteps.
	Steps []*steps.Step
	// Track is that of the GPU on which the steps end.
	Track *track.Track
	// Stages holds the track of one GPU of each stage of a pipeline, or is empty.
	Stages []*track.Track
}

// RecordedGPU is one GPU of a [Record].
type RecordedGPU struct {
	ID    int
	Track *track.Track
	// Steps holds the part of each step that was on this GPU, in order and without overlaps.
	Steps []StepSpan
}

// StepSpan is the time that a step had on one GPU.
type StepSpan struct {
	timeline.Interval
	Step *steps.Step
}

// Record returns the record of a profile that has been summed. It takes the name of each sync site, and the
// pipeline, which may be nil.
func (p *Profile) Record(sites []string, pipeline *findings.Pipeline) *Record {
	r := &Record{
		Engine:     p.Layout.Engine,
		Whole:      p.Window,
		Reported:   p.Reported,
		Kernels:    p.Layout.Kernels,
		Sites:      sites,
		Ranges:     p.Ranges.Names.List,
		FinalSteps: p.FinalSteps(),
	}
	for _, gpu := range p.Accounts {
		r.GPUs = append(r.GPUs, RecordedGPU{p.GPUs[gpu.Index].ID, p.tracks[gpu.Index], p.stepSpans(gpu)})
	}
	for i := range p.Layout.Replicas {
		if len(p.Layout.Replicas[i].Final) > 0 {
			r.Replicas = append(r.Replicas, p.recordReplica(i, pipeline))
		}
	}
	r.DecodeKernels, r.DecodeLaunches = p.countDecodeWork()
	return r
}

// recordReplica records a replica that has steps. The pipeline, which may be nil, is that of any one replica.
func (p *Profile) recordReplica(index int, pipeline *findings.Pipeline) RecordedReplica {
	replica := &p.Layout.Replicas[index]
	last := replica.Final[len(replica.Final)-1]
	recorded := RecordedReplica{Steps: replica.Final, Track: p.trackOf(p.gpuAtEndOf(last))}
	if pipeline == nil {
		return recorded
	}
	// Replicas are laid out alike, so a stage has the same place among the GPUs of each.
	judged := replica
	if on := p.Layout.ReplicaOn(pipeline.Stages[0].Busiest.Index); on != timeline.None {
		judged = &p.Layout.Replicas[on]
	}
	for _, stage := range pipeline.Stages {
		if place := slices.Index(judged.GPUs, stage.Busiest.Index); place >= 0 && place < len(replica.GPUs) {
			recorded.Stages = append(recorded.Stages, p.trackOf(replica.GPUs[place]))
		}
	}
	return recorded
}

// trackOf returns the track of a GPU. It walks the GPU's ledger if that has not been done.
func (p *Profile) trackOf(g int) *track.Track {
	if p.tracks[g] == nil {
		p.Walk(g, p.startTrack(g))
	}
	return p.tracks[g]
}

// startTrack gives a GPU an empty track, and returns the function that adds the GPU's segments to it.
func (p *Profile) startTrack(g int) func(*ledger.Segment) {
	own := &track.Track{}
	p.tracks[g] = own
	ops := p.GPUs[g].Ops
	placement := &p.Layout.GPUs[g]
	return func(s *ledger.Segment) {
		stretch := track.Stretch{Bucket: s.Bucket, Kernel: timeline.None, Site: s.Site, Range: timeline.None}
		// The processor stalls if it copies both times at once, so soon after each was written.
		stretch.Start = s.Start
		stretch.End = s.End
		if s.Bucket.Idle() {
			stretch.AtSplit = s.Late && placement.PlaceOfGap(s.Op).IsSplit()
		} else {
			stretch.AtSplit = s.Bucket == ledger.Copy && placement.Place[s.Op].IsSplit()
			stretch.Kernel = ops[s.Op].Name
			stretch.Direction = ops[s.Op].Direction
		}
		if s.Range != timeline.None {
			stretch.Range = p.Ranges.Spans[s.Range].Name
		}
		own.Add(&stretch)
	}
}

// stepSpans returns the steps in a GPU's account, each from its first operation or the end of the one before.
func (p *Profile) stepSpans(gpu *account.GPU) []StepSpan {
	indices := slices.SortedFunc(maps.Keys(gpu.Steps), func(a, b int32) int {
		return cmp.Or(cmp.Compare(gpu.Steps[a].Start, gpu.Steps[b].Start), cmp.Compare(a, b))
	})
	var spans []StepSpan
	previousEnd := p.Reported.Start
	for _, index := range indices {
		if index == timeline.None {
			continue
		}
		step := &p.Layout.Steps[index]
		use := gpu.Steps[index]
		spans = append(spans,
			StepSpan{timeline.Interval{Start: max(previousEnd, use.Start, step.Start), End: use.End}, step})
		previousEnd = max(previousEnd, use.End)
	}
	return spans
}

// countDecodeWork counts the kernels and the launches of the decode steps that lie wholly in the window.
func (p *Profile) countDecodeWork() (kernels, launches int64) {
	for g, gpu := range p.GPUs {
		previousLaunch := int32(timeline.None)
		for i, index := range p.Layout.GPUs[g].Step {
			if p.Layout.PhaseOf(index) != steps.Decode {
				continue
			}
			op := &gpu.Ops[i]
			if op.Kind > timeline.Graph || !p.Reported.Covers(p.Layout.Steps[index].Interval) {
				continue
			}
			kernels++
			// A kernel without a launch record had a launch of its own, unless it is in a graph.
			if op.Launch != previousLaunch || op.Launch == timeline.None && !op.InGraph {
				launches++
			}
			previousLaunch = op.Launch
		}
	}
	return kernels, launches
}

// Communicates reports whether a stretch is of a communication kernel.
func (r *Record) Communicates(s *track.Stretch) bool {
	return s.Kernel != timeline.None && r.Kernels[s.Kernel].Has(kernels.Communicates)
}

// Computes reports whether a stretch is of a graph, or of a kernel that does not communicate.
func (r *Record) Computes(s *track.Stretch) bool {
	return s.Bucket == ledger.GraphOpaque || s.Bucket == ledger.Kernel && !r.Communicates(s)
}

// BucketName returns the name under which a bucket's time is reported. A kernel's is that of its category,
// unless that is "unknown", which names idle time.
func BucketName(bucket ledger.Bucket, kernel int32, described []kernels.Kernel) string {
	if bucket == ledger.Kernel && described[kernel].Category != kernels.Unknown {
		return described[kernel].Category
	}
	return bucket.String()
}
