package ledger

import (
	"sort"

	"github.com/reprise/reprise/analyze/internal/timeline"
)

// Cause is why a GPU was idle.
type Cause string

// The causes. Those from HostCode to OtherAPI are what the launching thread was
// doing instead of launching.
const (
	HostCode        Cause = "host_code"
	SyncReturn      Cause = "sync_return"
	LaunchCall      Cause = "launch_call"
	GraphLaunchCall Cause = "graph_launch_call"
	CopyCall        Cause = "copy_call"
	Alloc           Cause = "alloc"
	ModuleLoad      Cause = "module_load"
	GraphBuild      Cause = "graph_build"
	OtherAPI        Cause = "other_api"

	StallOrNoLoad     Cause = "stall_or_no_load"
	PeerWait          Cause = "peer_wait"
	Profiler          Cause = "profiler"
	GraphInternal     Cause = "graph_internal"
	LaunchLatency     Cause = "launch_latency"
	QueuedUnexplained Cause = "queued_unexplained"
	Unobserved        Cause = "unobserved"
	Unknown           Cause = "unknown"
)

const (
	// maxLaunchLatency is the most that the trip from host to GPU explains.
	maxLaunchLatency = 20_000
	// A thread that makes no CUDA call for this long may just have had no request.
	shortestStall = 100_000_000
)

var causeOfCall = map[timeline.CallClass]Cause{
	timeline.OtherCall:    OtherAPI,
	timeline.KernelLaunch: LaunchCall,
	timeline.GraphLaunch:  GraphLaunchCall,
	timeline.Synchronize:  SyncReturn,
	timeline.BlockingCopy: CopyCall,
	timeline.AsyncCopy:    CopyCall,
	timeline.MemsetCall:   CopyCall,
	timeline.Free:         Alloc,
	timeline.Allocate:     Alloc,
	timeline.ModuleLoad:   ModuleLoad,
	timeline.BeginCapture: GraphBuild,
	timeline.EndCapture:   GraphBuild,
	timeline.GraphBuild:   GraphBuild,
}

// gap is an idle stretch that ended with work from process.
type gap struct {
	timeline.Interval
	process timeline.Process
	// hostLate is the part in which the host had not yet launched that work.
	hostLate int64
}

// hostView answers what the host was doing at a given time.
type hostView struct {
	*timeline.Timeline
	ledger *Ledger
	// outermost has the indices of each thread's calls that are not nested, in order.
	outermost map[timeline.Thread][]int32
	// lostBefore maps a launch to when the thread made the lost ones just before it.
	lostBefore map[int32]int64
	// gpusOf lists the GPUs that each process uses.
	gpusOf map[timeline.Process]map[int]bool
}

func newHostView(t *timeline.Timeline, l *Ledger) *hostView {
	h := &hostView{
		Timeline: t, ledger: l, outermost: map[timeline.Thread][]int32{},
		lostBefore: map[int32]int64{}, gpusOf: map[timeline.Process]map[int]bool{},
	}
	lost := l.LostLaunches
	var pending *timeline.Call
	for i := range t.Calls {
		call := &t.Calls[i]
		if !call.Nested {
			h.outermost[call.Thread] = append(h.outermost[call.Thread], int32(i))
		}
		if pending != nil && pending.Thread != call.Thread {
			pending = nil
		}
		if len(lost) > 0 && lost[0] == int32(i) {
			if lost = lost[1:]; pending == nil {
				pending = call
			}
		} else if pending != nil && call.Launched {
			h.lostBefore[int32(i)], pending = pending.Start, nil
		}
	}
	for i, gpu := range t.GPUs {
		for _, op := range gpu.Ops {
			if h.gpusOf[op.Process] == nil {
				h.gpusOf[op.Process] = map[int]bool{}
			}
			h.gpusOf[op.Process][i] = true
		}
	}
	return h
}

// explainIdle puts each gap down to the operation that ended it.
func (h *hostView) explainIdle(index int, ops []timeline.Op) {
	g := h.ledger.GPUs[index]
	begunGraphs := map[int32]bool{}
	busyUntil := h.ledger.Window.Start
	for _, op := range ops {
		if op.Start > busyUntil {
			e := explanation{hostView: h, gpu: index, gap: gap{Interval: timeline.Interval{Start: busyUntil, End: op.Start}, process: op.Process}}
			e.explain(op, op.InGraph && begunGraphs[op.Launch])
			g.gaps = append(g.gaps, e.gap)
		}
		if op.InGraph {
			begunGraphs[op.Launch] = true
		}
		busyUntil = max(busyUntil, op.End)
	}
	// Nothing follows the last operation to say what the GPU was waiting for.
	g.Idle[Unknown] += h.ledger.Window.End - busyUntil
}

// explanation divides one gap.
type explanation struct {
	*hostView
	gpu    int
	gap    gap
	thread timeline.Thread
}

func (e *explanation) book(cause Cause, ns int64) { e.ledger.GPUs[e.gpu].Idle[cause] += ns }

func (e *explanation) explain(next timeline.Op, insideGraph bool) {
	span := e.gap.Interval
	// Work that starts before its launch means that the clocks disagree.
	if next.Launch == timeline.NoCall || e.Calls[next.Launch].Start > next.Start {
		e.book(Unknown, span.Length())
		return
	}
	if insideGraph {
		e.book(GraphInternal, span.Length())
		return
	}
	if lostAt, ok := e.lostBefore[next.Launch]; ok { // the lost work may have run here
		span.End = min(span.End, max(span.Start, lostAt))
		e.book(Unobserved, e.gap.End-span.End)
	}
	launch := &e.Calls[next.Launch]
	e.thread = launch.Thread
	launched := min(max(launch.End, span.Start), span.End)
	e.followThread(timeline.Interval{Start: span.Start, End: launched})

	latency := min(span.End-launched, maxLaunchLatency)
	e.book(LaunchLatency, latency)
	e.book(QueuedUnexplained, span.End-launched-latency)
}

// followThread divides span by the thread's calls and the time between them.
func (e *explanation) followThread(span timeline.Interval) {
	calls := e.outermost[e.thread]
	calls = calls[sort.Search(len(calls), func(i int) bool { return e.Calls[calls[i]].End > span.Start }):]
	for _, index := range calls {
		call := &e.Calls[index]
		if call.Start >= span.End {
			break
		}
		inCall := call.Clip(span)
		e.bookHost(HostCode, timeline.Interval{Start: span.Start, End: inCall.Start})
		e.bookHost(causeOfCall[call.Class], inCall)
		span.Start = max(inCall.Start, inCall.End)
	}
	e.bookHost(HostCode, span)
}

func (e *explanation) bookHost(cause Cause, span timeline.Interval) {
	if span.Length() == 0 {
		return
	}
	overhead := timeline.Covered(e.Overhead[e.thread], span)
	e.book(Profiler, overhead)
	ns := span.Length() - overhead
	if cause == HostCode && ns >= shortestStall {
		e.book(StallOrNoLoad, ns)
		return
	}
	if cause == SyncReturn {
		waited := min(ns, e.peersBusy(span))
		e.book(PeerWait, waited)
		ns -= waited
	}
	e.book(cause, ns)
	e.gap.hostLate += ns
}

// peersBusy is how much of span the process had work running on another GPU.
func (e *explanation) peersBusy(span timeline.Interval) int64 {
	var busy []timeline.Interval
	for peer := range e.gpusOf[e.thread.Process()] {
		if peer != e.gpu {
			busy = append(busy, timeline.Overlapping(e.ledger.GPUs[peer].busy, span)...)
		}
	}
	return timeline.Covered(timeline.Union(busy), span)
}
