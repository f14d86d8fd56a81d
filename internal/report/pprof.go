package report

import (
	"io"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/reprise/reprise/analyze"
)

// Pprof writes the ledger as stacks: GPU, busy or idle, bucket, kernel. The
// samples of each GPU sum to its window.
func Pprof(w io.Writer, d *analyze.Diagnosis) error {
	b := &stackBuilder{
		profile: &profile.Profile{
			SampleType: []*profile.ValueType{{Type: "gpu_time", Unit: "nanoseconds"}},
			Mapping:    []*profile.Mapping{{ID: 1, File: "GPU ledger", HasFunctions: true}},
		},
		locations: map[string]*profile.Location{},
	}
	if d.Simulated {
		b.profile.Mapping[0].File += " (simulated)"
		b.profile.Comments = []string{"simulated"}
	}
	for _, gpu := range d.GPUs {
		b.profile.DurationNanos = gpu.Window.Nanoseconds()
		divided := map[string]bool{}
		for _, owner := range gpu.Owners {
			b.add(owner.Owned, gpuName(gpu), "busy", owner.Bucket, d.Kernels[owner.Kernel].ShortName)
			divided[owner.Bucket] = true
		}
		for _, bucket := range bucketsOf(gpu, false) {
			if !divided[bucket] {
				b.add(gpu.Buckets[bucket], gpuName(gpu), "busy", bucket)
			}
		}
		for _, bucket := range bucketsOf(gpu, true) {
			b.add(gpu.Buckets[bucket], gpuName(gpu), "idle", bucket)
		}
	}
	return b.profile.Write(w)
}

type stackBuilder struct {
	profile   *profile.Profile
	locations map[string]*profile.Location
}

// add takes frames from the root down.
func (b *stackBuilder) add(owned time.Duration, frames ...string) {
	sample := &profile.Sample{Value: []int64{owned.Nanoseconds()}}
	for _, frame := range slices.Backward(frames) {
		sample.Location = append(sample.Location, b.location(Printable(frame)))
	}
	b.profile.Sample = append(b.profile.Sample, sample)
}

func (b *stackBuilder) location(name string) *profile.Location {
	if b.locations[name] == nil {
		id := uint64(len(b.locations) + 1)
		// With no SystemName, pprof leaves the name as it is instead of demangling it.
		function := &profile.Function{ID: id, Name: name}
		b.locations[name] = &profile.Location{ID: id, Mapping: b.profile.Mapping[0], Line: []profile.Line{{Function: function}}}
		b.profile.Function = append(b.profile.Function, function)
		b.profile.Location = append(b.profile.Location, b.locations[name])
	}
	return b.locations[name]
}
