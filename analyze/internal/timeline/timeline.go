// Package timeline is what a GPU profile says, whatever file it came from.
//
// Times are nanoseconds on the profile's clock, and intervals are half-open.
// Operations and calls come by the million, so they hold indices, not pointers.
package timeline

import (
	"cmp"
	"slices"
)

// OpKind is a kind of GPU work.
type OpKind uint8

// The kinds of GPU work.
const (
	Kernel OpKind = iota
	// Graph is a whole CUDA graph whose contents were not traced.
	Graph
	Copy
	Memset
)

// NoCall is the launch of an operation whose call was not recorded.
const NoCall = -1

// Process identifies a process across hosts and virtual machines.
type Process uint64

// Thread identifies a thread. Its high bits are its process.
type Thread uint64

// Process returns the thread's process.
func (t Thread) Process() Process { return Process(t >> 24) }

// Op is work on a GPU.
type Op struct {
	Interval
	Process Process
	// Correlation ties the operation to a call of the same process.
	Correlation uint32
	Stream      uint32
	// Name indexes [Timeline.Names], for a kernel.
	Name int32
	// Launch indexes [Timeline.Calls], or is NoCall.
	Launch int32
	Kind   OpKind
	// InGraph marks a node of a CUDA graph; Pageable, a copy to or from pageable memory.
	InGraph, Pageable bool
}

// Call is a CUDA API call on the host.
type Call struct {
	Interval
	Thread      Thread
	Correlation uint32
	// Name indexes [Timeline.Names], and has no version suffix.
	Name   int32
	Class  CallClass
	Failed bool
	// Nested marks a call made inside another, such as the driver's inside the runtime's.
	Nested bool
	// Launched marks a call that GPU work points to, itself or through a nested one.
	Launched bool
}

// GPU is one physical device.
type GPU struct {
	ID   int
	Name string
	Ops  []Op
}

// Timeline is one profile.
type Timeline struct {
	Names []string
	GPUs  []GPU
	Calls []Call
	// Overhead is the time that the profiler itself took from each thread.
	Overhead map[Thread][]Interval

	// Program is the bare name of what was profiled, if known.
	Program   string
	Simulated bool
}

// Link must be called once by whoever fills a timeline. It orders everything, so
// that the order of a file's rows cannot matter, and joins operations to calls.
func (t *Timeline) Link() {
	slices.SortFunc(t.Calls, func(a, b Call) int {
		if a.Thread != b.Thread || a.Start != b.Start {
			return cmp.Or(cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.Start, b.Start))
		}
		return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.Correlation, b.Correlation), cmp.Compare(t.Names[a.Name], t.Names[b.Name]))
	})
	launches := t.markNested()
	slices.SortFunc(t.GPUs, func(a, b GPU) int { return cmp.Compare(a.ID, b.ID) })
	for _, gpu := range t.GPUs {
		slices.SortFunc(gpu.Ops, t.compareOps)
		for i := range gpu.Ops {
			op := &gpu.Ops[i]
			op.Launch = NoCall
			if call, ok := launches[launchKey{op.Process, op.Correlation}]; ok {
				op.Launch, t.Calls[call].Launched = call, true
			}
		}
	}
	for thread, intervals := range t.Overhead {
		t.Overhead[thread] = Union(intervals)
	}
}

func (t *Timeline) compareOps(a, b Op) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	order := cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Process, b.Process), cmp.Compare(a.Correlation, b.Correlation),
		cmp.Compare(a.End, b.End), cmp.Compare(a.Kind, b.Kind))
	if order == 0 && a.Kind == Kernel {
		return cmp.Compare(t.Names[a.Name], t.Names[b.Name])
	}
	return order
}

// launchKey has the process because correlation ids repeat across ranks.
type launchKey struct {
	process     Process
	correlation uint32
}

// markNested returns the outermost call for each correlation id.
func (t *Timeline) markNested() map[launchKey]int32 {
	launches := make(map[launchKey]int32, len(t.Calls))
	outer := 0
	for i := range t.Calls {
		call := &t.Calls[i]
		if call.Nested = i > 0 && t.Calls[outer].Thread == call.Thread && call.Start < t.Calls[outer].End && call.End <= t.Calls[outer].End; !call.Nested {
			outer = i
		}
		if call.Correlation != 0 {
			launches[launchKey{call.Thread.Process(), call.Correlation}] = int32(outer)
		}
	}
	return launches
}

// Window runs from the first GPU operation in the profile to the last.
func (t *Timeline) Window() (window Interval, ok bool) {
	for _, gpu := range t.GPUs {
		for _, op := range gpu.Ops {
			if !ok {
				window, ok = op.Interval, true
			}
			window = Interval{min(window.Start, op.Start), max(window.End, op.End)}
		}
	}
	return window, ok
}
