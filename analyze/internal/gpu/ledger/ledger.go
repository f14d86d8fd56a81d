// Package ledger gives every nanosecond of each GPU exactly one owner, and prices sync points by the idle time
// that they caused.
//
// [New] gathers the evidence: the launches whose records were lost (lost.go), the kernels of each collective
// (comm.go), the waits for events (waits.go) and the blocking calls (syncs.go). [Ledger.Walk] then visits the
// time in which something ran (busy.go) and the gaps (idle.go), which it charges to sync points (drains.go).
package ledger

import (
	"sync"

	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// Segment is time that has one owner.
type Segment struct {
	timeline.Interval
	Bucket Bucket
	// Op indexes the GPU's operation that ran, or that ended the idle time. It is None after the last.
	Op int32
	// Site indexes the sync site that the idle time is charged to, or is None.
	Site int32
	// Range indexes the span of the timeline's Ranges in which host code ran, or is None.
	Range int32
	// Peer indexes the GPU that a communication kernel waited for, or is None.
	Peer int32
	// Thread is the launching thread. It means nothing unless the time is late, or the host's own code.
	Thread timeline.Thread
	// Silence is how long host code ran without a call, of which the segment may be a part. It is 0 for other time.
	Silence int64
	// Late is set for the idle time that would be gone had the host launched sooner.
	Late bool
}

// Ledger says who owns the time of a profile. It works its segments out anew on each walk, since there are
// several for every kernel.
type Ledger struct {
	*timeline.Timeline
	Layout *steps.Layout
	// Window is that of the whole profile.
	Window timeline.Interval
	// Sites holds the places in the code from which blocking calls come.
	Sites []Site
	// SyncCalls holds each blocking call, with its site.
	SyncCalls []SyncCall
	// LostLaunches indexes the calls whose work has no record on a GPU.
	LostLaunches []int32
	// Together counts, for each two GPUs, the collectives that they were both in.
	Together [][]int64
	// Matched counts the collectives and handovers that were seen on several GPUs.
	Matched int
	// NoRequest is the union of the times in which a run had no request in flight. The caller may set it
	// before any walk. It is nil without a run.
	NoRequest []timeline.Interval
	// NoRequestOn replaces NoRequest for the GPUs of a replica, by their indices.
	NoRequestOn map[int][]timeline.Interval

	// gpus is in the order of the timeline's GPUs.
	gpus []gpu
	// lostBefore maps the index of a launch to the start of the lost launches that its thread made just before.
	lostBefore map[int32]int64
	// frees maps the index of each call that frees memory to its site.
	frees map[int32]int32
	// labels holds the union of the times that each process spent inside the labels of steps.
	labels map[timeline.Process][]timeline.Interval
	// compiling holds the union of the times in which each thread's frames show it compiling.
	compiling map[timeline.Thread][]timeline.Interval
	// gpusOf holds the indices of the GPUs on which each process ran anything.
	gpusOf map[timeline.Process][]int
}

// gpu is what the ledger has found out about one GPU.
type gpu struct {
	// upTo holds, for each class, the union of its operations and of those that outrank it.
	upTo [classes][]timeline.Interval
	// arrivals maps the index of a matched communication kernel to the last arrival at its collective.
	arrivals map[int32]arrival
	// releases maps the index of an operation that waited for an event to the time of that event.
	releases map[int32]int64
	// drains is in the order of their ends.
	drains []drain
}

// busy returns the union of all the GPU's operations.
func (g *gpu) busy() []timeline.Interval { return g.upTo[memory] }

// New returns the ledger of a linked timeline, which must have some operation.
func New(t *timeline.Timeline, layout *steps.Layout) *Ledger {
	l := &Ledger{
		Timeline: t,
		Layout:   layout,
		gpus:     make([]gpu, len(t.GPUs)),
		gpusOf:   map[timeline.Process][]int{},
	}
	var uniting sync.WaitGroup
	uniting.Go(func() {
		for g := range t.GPUs {
			l.uniteClasses(g, l.surveyOps(g))
		}
	})
	l.Window, _ = t.Window()
	l.LostLaunches = t.LostLaunches()
	l.findLabels()
	l.findCompiling()
	l.findLostWork()
	uniting.Wait()
	l.matchComm()
	l.resolveWaits()
	l.findSites()
	return l
}

// timesWithoutRequest returns the times in which a run had no request in flight that a GPU served.
func (l *Ledger) timesWithoutRequest(g int) []timeline.Interval {
	if own, ok := l.NoRequestOn[g]; ok {
		return own
	}
	return l.NoRequest
}

// Computing returns the union of the times in which a GPU ran anything but communication and copies.
func (l *Ledger) Computing(g int) []timeline.Interval { return l.gpus[g].upTo[compute] }

// Walk visits the segments of a GPU, which cover the window: first the busy ones of each class in order,
// and then the idle ones in order. A segment is valid only during its visit.
func (l *Ledger) Walk(g int, visit func(*Segment)) {
	for c := range classes {
		l.walkBusy(g, c, visit)
	}
	l.walkIdle(g, visit)
}
