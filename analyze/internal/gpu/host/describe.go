package host

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

const (
	// spanningShare is the least part of some time that a function must have, with those that it calls, to be named.
	spanningShare = 1.0 / 3
	// maxFunctions and maxRanges limit how many of the innermost are named.
	maxFunctions, maxRanges = 16, 3
)

// Describe names the functions that have most of some time, the innermost first, and then the ranges.
// It returns an empty list if the profile has neither.
func (x *Index) Describe(times Times) []string {
	functions := x.Names(x.heaviest(times, func(s Stack) int32 { return s.Function }))
	ranges := x.Names(x.heaviest(times, func(s Stack) int32 { return s.Range }))
	names := append([]string{}, functions[:min(len(functions), maxFunctions)]...)
	return append(names, ranges[:min(len(ranges), maxRanges)]...)
}

// heaviest follows the child with the most time down from the outermost node, for as long as that spans enough
// of the whole. It returns None if no node does.
func (x *Index) heaviest(times Times, nodeIn func(Stack) int32) int32 {
	var whole int64
	within := map[int32]int64{}
	for stack, ns := range times {
		whole += ns
		for index := nodeIn(stack); index != timeline.None; index = x.nodes.List[index].parent {
			within[index] += ns
		}
	}
	heaviestChild := map[int32]int32{}
	for _, index := range slices.Sorted(maps.Keys(within)) {
		parent := x.nodes.List[index].parent
		rival, hasRival := heaviestChild[parent]
		if float64(within[index]) >= spanningShare*float64(whole) && (!hasRival || within[index] > within[rival]) {
			heaviestChild[parent] = index
		}
	}
	found := int32(timeline.None)
	for {
		child, hasChild := heaviestChild[found]
		if !hasChild {
			return found
		}
		found = child
	}
}

// During describes some of a thread's time. If one CUDA call spans most of it, the list begins with that.
func (x *Index) During(thread timeline.Thread, span timeline.Interval) []string {
	times := Times{}
	x.NewWalker().Divide(thread, span, func(stack Stack, ns int64) { times[stack] += ns })
	names := x.Describe(times)

	for call := range x.Calls(thread, span) {
		if 2*call.Clip(span).Length() > span.Length() {
			return slices.Insert(names, 0, call.Name)
		}
	}
	return names
}
