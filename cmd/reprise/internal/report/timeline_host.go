package report

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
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

// addHost draws the threads that launched the GPUs' work, wherever that work is shown in detail. Each moment gets its
// share of the frames first, so that a long stretch with many frames does not crowd out its short ones.
func (t *timeline) addHost(gpus []int, shown detail, all []*moment) {
	const maxFrames = 40_000
	type part struct {
		gpu int
		span
	}
	var parts []part
	for _, m := range all {
		parts = append(parts, part{m.gpu, m.shown})
	}
	for _, gpu := range gpus {
		for _, during := range shown[gpu] {
			parts = append(parts, part{gpu, during})
		}
	}

	// gpuOf holds each frame that is kept, with the first GPU for which it was.
	gpuOf := map[analyze.HostSlice]int{}
	for i, p := range parts {
		limit := (maxFrames - len(gpuOf)) / (len(parts) - i)
		isNew := func(frame analyze.HostSlice) bool {
			_, kept := gpuOf[frame]
			return !kept
		}
		longest, more := longestFrames(t.diagnosis.HostSlices(p.gpu, p.from, p.to), isNew, limit)
		t.lacksFrames = t.lacksFrames || more && i >= len(all)
		for _, frame := range longest {
			gpuOf[frame] = p.gpu
		}
	}
	t.addThreads(gpuOf)
}

// addThreads adds a group of tracks for each thread that has any of the frames, in the order of the threads' GPUs.
func (t *timeline) addThreads(gpuOf map[analyze.HostSlice]int) {
	frames := slices.SortedFunc(maps.Keys(gpuOf), func(a, b analyze.HostSlice) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Start, b.Start),
			cmp.Compare(b.End, a.End), cmp.Compare(a.Name, b.Name))
	})
	firstGPU := map[uint64]int{}
	for frame, gpu := range gpuOf {
		first, known := firstGPU[frame.Thread]
		if !known || gpu < first {
			firstGPU[frame.Thread] = gpu
		}
	}
	threads := slices.SortedFunc(maps.Keys(firstGPU), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(firstGPU[a], firstGPU[b]), cmp.Compare(a, b))
	})
	for i, thread := range threads {
		t.addThread(fmt.Sprintf("Host thread %d, which feeds %s", i+1, t.gpuName(firstGPU[thread])), thread, frames)
	}
}

// longestFrames returns at most limit of the wanted frames, and whether there are more. It takes the longest, so that
// no frame is there without those around it.
func longestFrames(
	all iter.Seq[analyze.HostSlice], wanted func(analyze.HostSlice) bool, limit int,
) (frames []analyze.HostSlice, more bool) {
	keepLongest := func() {
		slices.SortStableFunc(frames, func(a, b analyze.HostSlice) int {
			return cmp.Compare(b.End-b.Start, a.End-a.Start)
		})
		more = more || len(frames) > limit
		frames = firstN(frames, limit)
	}
	for frame := range all {
		if wanted(frame) {
			frames = append(frames, frame)
		}
		if len(frames) > 4*limit {
			keepLongest()
		}
	}
	keepLongest()
	return frames, more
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
