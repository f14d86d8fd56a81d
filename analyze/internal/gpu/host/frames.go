package host

import (
	"iter"
	"slices"
	"sort"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// Frame is one visit of a thread to a range, a function or a CUDA call.
type Frame struct {
	timeline.Interval
	Name string
	// Depth counts the frames of its own kind around it.
	Depth int
}

// Ranges yields the ranges that a thread was in during some time, in the order of their starts.
func (x *Index) Ranges(thread timeline.Thread, during timeline.Interval) iter.Seq[Frame] {
	return x.frames(&x.timeline.Ranges, x.ofRange, thread, during)
}

// Functions does the same for functions. It leaves out those that only pass a call on.
func (x *Index) Functions(thread timeline.Thread, during timeline.Interval) iter.Seq[Frame] {
	return x.frames(x.functions, x.ofFunction, thread, during)
}

// Calls does the same for the outermost CUDA calls.
func (x *Index) Calls(thread timeline.Thread, during timeline.Interval) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		t := x.timeline
		calls := t.Threads[thread]
		first := sort.Search(len(calls), func(i int) bool { return t.Calls[calls[i]].End > during.Start })
		for _, index := range calls[first:] {
			call := &t.Calls[index]
			if call.Start >= during.End || !yield(Frame{Interval: call.Interval, Name: t.APIs[call.Name]}) {
				return
			}
		}
	}
}

// frames yields the spans of a nest that have a node of their own. nodes holds the node of each span.
func (x *Index) frames(
	nest *timeline.Nest, nodes []int32, thread timeline.Thread, during timeline.Interval,
) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		for _, index := range spansDuring(nest, thread, during) {
			span := &nest.Spans[index]
			if nodes[index] == nodeOf(nodes, span.Parent) {
				continue
			}
			if !yield(Frame{Interval: span.Interval, Name: nest.NameOf(index), Depth: x.depth(nodes[index])}) {
				return
			}
		}
	}
}

// spansDuring returns the indices of a thread's spans that are open when some time begins, and then of those that
// start within it.
func spansDuring(nest *timeline.Nest, thread timeline.Thread, during timeline.Interval) []int32 {
	var indices []int32
	cursor := timeline.Cursor{Nest: nest}
	for open := cursor.Innermost(thread, during.Start); open != timeline.None; open = nest.Spans[open].Parent {
		indices = append(indices, open)
	}
	slices.Reverse(indices)

	spans := nest.Spans
	first := sort.Search(len(spans), func(i int) bool {
		return spans[i].Thread > thread || spans[i].Thread == thread && spans[i].Start > during.Start
	})
	for i := first; i < len(spans) && spans[i].Thread == thread && spans[i].Start < during.End; i++ {
		indices = append(indices, int32(i))
	}
	return indices
}

// depth counts the nodes around a node.
func (x *Index) depth(index int32) int {
	depth := 0
	for parent := x.nodes.List[index].parent; parent != timeline.None; parent = x.nodes.List[parent].parent {
		depth++
	}
	return depth
}
