package timeline

import (
	"cmp"
	"slices"
	"sort"
)

// Interval is the time from Start up to, but not including, End.
type Interval struct{ Start, End int64 }

// Length returns the interval's nanoseconds, or 0 if it ends before it starts.
func (i Interval) Length() int64 { return max(0, i.End-i.Start) }

// Contains reports whether a moment lies in the interval.
func (i Interval) Contains(at int64) bool { return i.Start <= at && at < i.End }

// Covers reports whether all of other lies in the interval.
func (i Interval) Covers(other Interval) bool { return i.Start <= other.Start && other.End <= i.End }

// Clip returns the part of i that lies in other, which may be empty.
func (i Interval) Clip(other Interval) Interval {
	return Interval{max(i.Start, other.Start), min(i.End, other.End)}
}

// Hull returns the least interval that holds both.
func (i Interval) Hull(other Interval) Interval {
	return Interval{min(i.Start, other.Start), max(i.End, other.End)}
}

// Valid reports whether the interval ends no earlier than it starts, and lies within [MaxTime] of 0.
func (i Interval) Valid() bool { return -MaxTime < i.Start && i.Start <= i.End && i.End < MaxTime }

// Extend adds an interval to a [Union]. The interval must start no earlier than the union's last.
func Extend(union []Interval, next Interval) []Interval {
	last := len(union) - 1
	if last >= 0 && next.Start <= union[last].End {
		union[last].End = max(union[last].End, next.End)
	} else if next.Length() > 0 {
		union = append(union, next)
	}
	return union
}

// Union sorts intervals and merges those that touch, in place.
func Union(intervals []Interval) []Interval {
	slices.SortFunc(intervals, func(a, b Interval) int { return cmp.Compare(a.Start, b.Start) })
	merged := intervals[:0]
	for _, next := range intervals {
		merged = Extend(merged, next)
	}
	return merged
}

// Overlapping returns the intervals of a [Union] that overlap span. It does not clip or copy them.
func Overlapping(union []Interval, span Interval) []Interval {
	first := sort.Search(len(union), func(i int) bool { return union[i].End > span.Start })
	rest := union[first:]
	if len(rest) == 0 || rest[0].Start >= span.End {
		return rest[:0]
	}
	count := sort.Search(len(rest), func(i int) bool { return rest[i].Start >= span.End })
	return rest[:count]
}

// Includes reports whether a moment lies in a [Union].
func Includes(union []Interval, at int64) bool {
	return len(Overlapping(union, Interval{Start: at, End: at + 1})) > 0
}

// Split visits the parts of span in order, and says of each whether a [Union] covers it.
func Split(union []Interval, span Interval, visit func(part Interval, covered bool)) {
	if len(union) > 0 {
		for _, i := range Overlapping(union, span) {
			if i.Start > span.Start {
				visit(Interval{span.Start, i.Start}, false)
			}
			visit(i.Clip(span), true)
			span.Start = i.End
		}
	}
	if span.Length() > 0 {
		visit(span, false)
	}
}

// Covered returns how much of span lies in a [Union].
func Covered(union []Interval, span Interval) (ns int64) {
	for _, i := range Overlapping(union, span) {
		ns += i.Clip(span).Length()
	}
	return ns
}

// Total returns the sum of the intervals' lengths.
func Total(intervals []Interval) (ns int64) {
	for _, i := range intervals {
		ns += i.Length()
	}
	return ns
}
