package timeline

import (
	"cmp"
	"sort"
)

// Span is a named stretch of a thread's time.
type Span struct {
	Interval
	Thread Thread
	// Name indexes [Nest.Names].
	Name int32
	// Parent indexes the span that encloses this one, or is None. [Timeline.Link] sets it.
	Parent int32
}

// Nest holds spans that may enclose one another. The zero value is empty.
type Nest struct {
	Names Names
	// Spans is in the order of thread and start once it is linked, so a parent comes before its children.
	Spans []Span
}

// Add appends a span.
func (n *Nest) Add(name string, thread Thread, interval Interval) {
	n.Spans = append(n.Spans, Span{Interval: interval, Thread: thread, Name: n.Names.Index(name)})
}

// NameOf returns the name of a span, or "" for None.
func (n *Nest) NameOf(span int32) string {
	if span == None {
		return ""
	}
	return n.Names.List[n.Spans[span].Name]
}

// maxNesting limits the depth of spans, which keeps a search short whatever a file holds.
// A deeper span becomes the sibling of its parent.
const maxNesting = 512

// link sorts the spans, and sets their parents.
func (n *Nest) link() {
	mergeSort(n.Spans, nil, n.compareSpans)
	var open []int32
	for i := range n.Spans {
		span := &n.Spans[i]
		span.Parent = None
		for len(open) > 0 {
			innermost := open[len(open)-1]
			outer := &n.Spans[innermost]
			if outer.Thread == span.Thread && outer.End >= span.End && len(open) < maxNesting {
				span.Parent = innermost
				break
			}
			open = open[:len(open)-1]
		}
		open = append(open, int32(i))
	}
}

// compareSpans orders spans by thread and start. Of two that start together, the longer comes first.
func (n *Nest) compareSpans(a, b *Span) int {
	switch {
	case a.Thread != b.Thread:
		return cmp.Compare(a.Thread, b.Thread)
	case a.Start != b.Start:
		return cmp.Compare(a.Start, b.Start)
	case a.End != b.End:
		return cmp.Compare(b.End, a.End)
	default:
		return cmp.Compare(n.Names.List[a.Name], n.Names.List[b.Name])
	}
}

// Cursor finds the spans of a linked nest that are open at given times. It is quickest when the times rise.
type Cursor struct {
	*Nest
	// found is the last answer. It holds for thread, at any time in valid.
	found  int32
	thread Thread
	valid  Interval
}

// Innermost returns the index of the innermost span that a thread was in at a moment, or None.
func (c *Cursor) Innermost(thread Thread, at int64) int32 {
	if thread == c.thread && c.valid.Contains(at) {
		return c.found
	}
	spans := c.Spans
	next := sort.Search(len(spans), func(i int) bool {
		return spans[i].Thread > thread || spans[i].Thread == thread && spans[i].Start > at
	})
	c.found = None
	if next > 0 && spans[next-1].Thread == thread {
		c.found = int32(next - 1)
	}
	for c.found != None && spans[c.found].End <= at {
		c.found = spans[c.found].Parent
	}

	// The answer holds until the next span starts, or the one found ends.
	c.thread = thread
	c.valid = Interval{Start: at, End: MaxTime}
	if next < len(spans) && spans[next].Thread == thread {
		c.valid.End = spans[next].Start
	}
	if c.found != None {
		c.valid.End = min(c.valid.End, spans[c.found].End)
	}
	return c.found
}

// Divide visits the parts of a thread's time in order, each with the innermost span that it was in, or None.
func (c *Cursor) Divide(thread Thread, rest Interval, visit func(span int32, part Interval)) {
	for rest.Length() > 0 {
		span := c.Innermost(thread, rest.Start)
		part := Interval{Start: rest.Start, End: min(rest.End, c.valid.End)}
		visit(span, part)
		rest.Start = part.End
	}
}

// stackDepth is how many functions name a call's place in the code.
const stackDepth = 6

// StackOf returns the innermost functions that led to a call, or nil if they were not recorded.
func (t *Timeline) StackOf(call *Call) []string {
	stack := t.Stacks[call.ID()]
	if stack != nil {
		return stack[:min(len(stack), stackDepth)]
	}
	cursor := Cursor{Nest: &t.Frames}
	frame := cursor.Innermost(call.Thread, call.Start)
	for frame != None && len(stack) < stackDepth {
		stack = append(stack, t.Frames.NameOf(frame))
		frame = t.Frames.Spans[frame].Parent
	}
	return stack
}
