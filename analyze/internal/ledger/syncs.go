package ledger

import (
	"cmp"
	"slices"
	"sort"

	"github.com/reprise/reprise/analyze/internal/timeline"
)

// Sync is the blocking calls to one API.
type Sync struct {
	API   string
	Count int64
	// Blocked is how long threads waited in the calls, and IdleCost the GPU idle
	// time that the waiting caused. The second is an upper bound.
	Blocked, IdleCost int64
}

// drain is a blocking call that returned while the GPU had nothing left to do.
type drain struct {
	sync    *Sync
	process timeline.Process
	gap     int
	end     int64
	// budget is how long the thread waited while the GPU worked: the lead that it
	// would otherwise have had.
	budget int64
}

// launchedWork is what a call put on a GPU.
type launchedWork struct {
	gpu int32
	// hiddenSync marks a copy that is asynchronous only in name.
	hiddenSync bool
}

func priceSyncs(t *timeline.Timeline, l *Ledger) []Sync {
	work := make([]launchedWork, len(t.Calls))
	anyGPUOf := map[timeline.Process]int32{}
	for i, gpu := range slices.Backward(t.GPUs) {
		for _, op := range gpu.Ops {
			anyGPUOf[op.Process] = int32(i)
			if op.Launch != timeline.NoCall {
				hidden := work[op.Launch].hiddenSync || op.Pageable && op.Start < t.Calls[op.Launch].End
				work[op.Launch] = launchedWork{gpu: int32(i), hiddenSync: hidden}
			}
		}
	}

	byAPI := map[string]*Sync{}
	drains := make([][]drain, len(t.GPUs))
	// A call names no device, so it is taken to wait for the one that its thread used last.
	var gpu int32
	var usesGPU bool
	for i, call := range t.Calls {
		if i == 0 || call.Thread != t.Calls[i-1].Thread {
			gpu, usesGPU = anyGPUOf[call.Thread.Process()]
		}
		if call.Launched {
			gpu = work[i].gpu
		}
		if call.Nested || !blocks(call.Class, work[i]) {
			continue
		}
		name := t.Names[call.Name]
		if byAPI[name] == nil {
			byAPI[name] = &Sync{API: name}
		}
		sync := byAPI[name]
		sync.Count, sync.Blocked = sync.Count+1, sync.Blocked+call.Length()
		if d, drained := l.GPUs[gpu].drainOf(call); usesGPU && drained {
			d.sync = sync
			drains[gpu] = append(drains[gpu], d)
		}
	}
	for i, g := range l.GPUs {
		g.charge(drains[i])
	}

	var syncs []Sync
	for _, sync := range byAPI {
		syncs = append(syncs, *sync)
	}
	slices.SortFunc(syncs, func(a, b Sync) int {
		return cmp.Or(cmp.Compare(b.IdleCost, a.IdleCost), cmp.Compare(b.Blocked, a.Blocked), cmp.Compare(a.API, b.API))
	})
	return syncs
}

func blocks(class timeline.CallClass, work launchedWork) bool {
	return class == timeline.Synchronize || class == timeline.BlockingCopy || class == timeline.Free ||
		class == timeline.AsyncCopy && work.hiddenSync
}

func (g *GPU) drainOf(call timeline.Call) (d drain, ok bool) {
	at := sort.Search(len(g.gaps), func(i int) bool { return g.gaps[i].End > call.End })
	if at == len(g.gaps) || g.gaps[at].Start > call.End {
		return d, false
	}
	d = drain{process: call.Thread.Process(), gap: at, end: call.End, budget: timeline.Covered(g.busy, call.Interval)}
	return d, d.budget > 0
}

// charge gives each drain the idle time for which its host was late, up to its
// budget and until the next drain.
func (g *GPU) charge(drains []drain) {
	slices.SortStableFunc(drains, func(a, b drain) int { return cmp.Compare(a.end, b.end) })
	for i, d := range drains {
		until := len(g.gaps)
		if i+1 < len(drains) {
			until = drains[i+1].gap
		}
		var late int64
		for _, idle := range g.gaps[d.gap:until] {
			if idle.process == d.process {
				late += idle.hostLate
			}
		}
		d.sync.IdleCost += min(late, d.budget)
	}
}
