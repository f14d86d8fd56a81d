package report

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// hostTracks lists the tracks of a thread from top to bottom, each with its name in the legend.
var hostTracks = []struct {
	name, legend string
	colour       chart.Colour
}{
	{"ranges", "range", chart.Host(0)},
	{"functions", "function", chart.Host(1)},
	{"calls", "CUDA call", chart.Host(2)},
}

// addHost draws the threads that launched the GPUs' work, wherever that work is shown in detail.
func (t *timeline) addHost(gpus []int, shown detail) {
	const maxFrames = 50_000
	spans := 0
	for _, gpu := range gpus {
		spans += len(shown[gpu])
	}
	var frames []analyze.HostSlice
	var threads []uint64
	firstGPU := map[uint64]int{}
	for _, gpu := range gpus {
		for _, during := range shown[gpu] {
			limit := (maxFrames - len(frames)) / spans
			spans--
			longest := longestFrames(t.diagnosis.HostSlices(gpu, during.from, during.to), limit)
			t.lacksFrames = t.lacksFrames || len(longest) == limit
			for _, frame := range longest {
				frames = append(frames, frame)
				if !slices.Contains(threads, frame.Thread) {
					threads = append(threads, frame.Thread)
					firstGPU[frame.Thread] = gpu
				}
			}
		}
	}
	slices.SortStableFunc(frames, func(a, b analyze.HostSlice) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Start, b.Start))
	})
	for i, thread := range threads {
		t.addThread(fmt.Sprintf("Host thread %d, which feeds %s", i+1, t.gpuName(firstGPU[thread])), thread, frames)
	}
}

// longestFrames returns at most limit frames, the longest first. So no frame is there without those around it.
func longestFrames(all iter.Seq[analyze.HostSlice], limit int) []analyze.HostSlice {
	var frames []analyze.HostSlice
	keepLongest := func() {
		slices.SortStableFunc(frames, func(a, b analyze.HostSlice) int {
			return cmp.Compare(b.End-b.Start, a.End-a.Start)
		})
		frames = firstN(frames, limit)
	}
	for frame := range all {
		frames = append(frames, frame)
		if len(frames) > 4*limit {
			keepLongest()
		}
	}
	keepLongest()
	return frames
}

// addThread adds a track for each level of a thread's stacks. The frames are in the order of depth and start.
func (t *timeline) addThread(group string, thread uint64, frames []analyze.HostSlice) {
	for _, kind := range hostTracks {
		series := t.SeriesLike(chart.Series{Name: kind.legend, Colour: kind.colour})
		var track *chart.Track
		depth := -1
		for _, frame := range frames {
			if frame.Thread != thread || frame.Track != kind.name {
				continue
			}
			if frame.Depth != depth {
				depth = frame.Depth
				track = t.AddTrack(group, kind.name)
				track.Nested = true
			}
			track.Add(frame.Start, frame.End, t.itemOf(label{name: frame.Name, series: series}))
		}
	}
}
