package analyze

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu"
	"github.com/reprise/reprise/analyze/internal/gpu/host"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// HostSlice is one visit of a host's thread to a range, a function or a CUDA call.
type HostSlice struct {
	// Thread tells the threads of one profile apart. It is not the system's number for the thread.
	Thread uint64
	// Track is ranges, functions or calls.
	Track string
	// Depth counts the slices of the same thread and track around it.
	Depth int
	Name  string
	// Start and End are on the profile's clock.
	Start, End time.Duration
}

// HostSlices yields what the threads that launched a GPU's work did between two times. A slice that reaches beyond
// them is yielded whole. It takes the GPU's id, and yields nothing unless [ProfileOptions.KeepHost] was set.
func (d *Diagnosis) HostSlices(gpuID int, from, to time.Duration) iter.Seq[HostSlice] {
	return func(yield func(HostSlice) bool) {
		if d.profile == nil {
			return
		}
		during := timeline.Interval{Start: int64(from), End: int64(to)}
		for _, thread := range launchingThreads(d.profile, gpuID, during) {
			tracks := []struct {
				name   string
				frames iter.Seq[host.Frame]
			}{
				{"ranges", d.profile.Stacks.Ranges(thread, during)},
				{"functions", d.profile.Stacks.Functions(thread, during)},
				{"calls", d.profile.Stacks.Calls(thread, during)},
			}
			for _, track := range tracks {
				for frame := range track.frames {
					slice := HostSlice{
						Thread: uint64(thread),
						Track:  track.name,
						Depth:  frame.Depth,
						Name:   frame.Name,
						Start:  time.Duration(frame.Start),
						End:    time.Duration(frame.End),
					}
					if !yield(slice) {
						return
					}
				}
			}
		}
	}
}

// launchingThreads returns the two threads that launched most of what a GPU began during some time. The next operation
// counts too, since it is what the GPU waited for if the time is idle.
func launchingThreads(p *gpu.Profile, gpuID int, during timeline.Interval) []timeline.Thread {
	const maxThreads = 2
	index := slices.IndexFunc(p.GPUs, func(g timeline.GPU) bool { return g.ID == gpuID })
	if index < 0 {
		return nil
	}
	ops := p.GPUs[index].Ops
	first := sort.Search(len(ops), func(i int) bool { return ops[i].Start >= during.Start })
	launches := map[timeline.Thread]int{}
	for _, op := range ops[first:] {
		if op.Launch != timeline.None {
			launches[p.Calls[op.Launch].Thread]++
		}
		if op.Start >= during.End {
			break
		}
	}
	threads := slices.SortedFunc(maps.Keys(launches), func(a, b timeline.Thread) int {
		return cmp.Or(cmp.Compare(launches[b], launches[a]), cmp.Compare(a, b))
	})
	return threads[:min(len(threads), maxThreads)]
}
