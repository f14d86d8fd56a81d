// Package ledger gives every nanosecond of each GPU's window exactly one owner,
// and prices sync points by the idle time that they caused.
package ledger

import (
	"github.com/reprise/reprise/analyze/internal/timeline"
)

// GPU is the account of one device. Owned, Graphs, Copies, Memsets and Idle sum
// to the window.
type GPU struct {
	// Owned is each kernel's time by its index in the timeline's names. Where
	// operations overlap, it is less than the sum of their durations.
	Owned                   map[int32]int64
	Graphs, Copies, Memsets int64
	Idle                    map[Cause]int64

	// busy is the union of all operations.
	busy []timeline.Interval
	gaps []gap
}

// Busy is the time in which anything ran.
func (g *GPU) Busy() int64 { return timeline.Total(g.busy) }

// Ledger is the account of a profile.
type Ledger struct {
	Window timeline.Interval
	// GPUs is in the order of the timeline's.
	GPUs  []*GPU
	Syncs []Sync
	// LostLaunches is the timeline's, whose work the account could not see.
	LostLaunches []int32
}

// New draws up the account. isComm tells the kernels that communicate, by name.
func New(t *timeline.Timeline, window timeline.Interval, isComm func(name int32) bool) *Ledger {
	l := &Ledger{Window: window, LostLaunches: t.LostLaunches()}
	for _, gpu := range t.GPUs {
		l.GPUs = append(l.GPUs, sweep(gpu.Ops, isComm))
	}
	host := newHostView(t, l)
	for i, gpu := range t.GPUs {
		host.explainIdle(i, gpu.Ops)
	}
	l.Syncs = priceSyncs(t, l)
	return l
}

// sweep gives each busy instant to compute if any ran, else to communication,
// else to a copy. Within a class the earliest start wins, which also suits a
// kernel that is launched early and waits for the one before.
func sweep(ops []timeline.Op, isComm func(name int32) bool) *GPU {
	const compute, comm, memory = 0, 1, 2
	classOf := func(op *timeline.Op) int {
		switch {
		case op.Kind == timeline.Copy || op.Kind == timeline.Memset:
			return memory
		case op.Kind == timeline.Kernel && isComm(op.Name):
			return comm
		default:
			return compute
		}
	}
	g := &GPU{Owned: map[int32]int64{}, Idle: map[Cause]int64{}}
	for class := compute; class <= memory; class++ {
		var taken []timeline.Interval
		for i := range ops {
			op := &ops[i]
			if classOf(op) != class {
				continue
			}
			rest := op.Interval
			if len(taken) > 0 {
				rest.Start = max(rest.Start, taken[len(taken)-1].End)
			}
			if rest.Length() > 0 {
				taken = append(taken, rest)
				g.credit(op, rest.Length()-timeline.Covered(g.busy, rest))
			}
		}
		g.busy = timeline.Union(append(taken, g.busy...))
	}
	return g
}

func (g *GPU) credit(op *timeline.Op, ns int64) {
	switch op.Kind {
	case timeline.Kernel:
		g.Owned[op.Name] += ns
	case timeline.Graph:
		g.Graphs += ns
	case timeline.Copy:
		g.Copies += ns
	case timeline.Memset:
		g.Memsets += ns
	}
}
