package ledger

import (
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/kernels"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// class ranks the operations that overlap: the lowest class owns the time.
type class uint8

// These are the classes, and classes counts them.
const (
	compute class = iota
	comm
	memory
	classes
)

// computes reports whether operations of a kind run code, as against moving memory.
func computes(kind timeline.OpKind) bool { return kind <= timeline.Graph }

func (l *Ledger) classOf(op *timeline.Op) class {
	switch {
	case !computes(op.Kind):
		return memory
	case l.Layout.TraitsOf(op).Has(kernels.Communicates):
		return comm
	default:
		return compute
	}
}

// surveyOps counts a GPU's operations of each class. In the same pass, it adds the GPU to gpusOf.
func (l *Ledger) surveyOps(g int) (counts [classes]int) {
	ops := l.GPUs[g].Ops
	for i := range ops {
		counts[l.classOf(&ops[i])]++
		process := ops[i].Process
		changed := i == 0 || process != ops[i-1].Process
		if changed && !slices.Contains(l.gpusOf[process], g) {
			l.gpusOf[process] = append(l.gpusOf[process], g)
		}
	}
	return counts
}

// uniteClasses fills a GPU's upTo. A class without operations shares the union of the class before.
func (l *Ledger) uniteClasses(g int, counts [classes]int) {
	upTo := &l.gpus[g].upTo
	total := 0
	for c := range classes {
		total += counts[c]
		if counts[c] > 0 {
			upTo[c] = make([]timeline.Interval, 0, total)
		}
	}
	ops := l.GPUs[g].Ops
	for i := range ops {
		for c := l.classOf(&ops[i]); c < classes; c++ {
			if counts[c] > 0 {
				upTo[c] = timeline.Extend(upTo[c], ops[i].Interval)
			}
		}
	}
	for c := compute + 1; c < classes; c++ {
		if counts[c] == 0 {
			upTo[c] = upTo[c-1]
		}
	}
}

var bucketOfKind = [...]Bucket{
	timeline.Kernel: Kernel,
	timeline.Graph:  GraphOpaque,
	timeline.Copy:   Copy,
	timeline.Memset: Memset,
}

// busyWalk visits the time that one class of operations owns on one GPU.
type busyWalk struct {
	visit func(*Segment)
	// segment is reused for every visit.
	segment Segment
	// outranking is the union of the operations of lower classes.
	outranking []timeline.Interval
	arrivals   map[int32]arrival
}

// walkBusy visits the segments that the operations of a class own. Within the class the earliest start wins,
// which also suits a kernel that is launched early and waits for the one before.
func (l *Ledger) walkBusy(g int, c class, visit func(*Segment)) {
	w := &busyWalk{
		visit:    visit,
		segment:  Segment{Site: timeline.None, Range: timeline.None, Peer: timeline.None},
		arrivals: l.gpus[g].arrivals,
	}
	if c > compute {
		w.outranking = l.gpus[g].upTo[c-1]
	}
	ops := l.GPUs[g].Ops
	takenUntil := l.Window.Start
	for i := range ops {
		op := &ops[i]
		rest := timeline.Interval{Start: max(op.Start, takenUntil), End: op.End}
		if l.classOf(op) != c || rest.Length() == 0 {
			continue
		}
		takenUntil = op.End
		w.segment.Op = int32(i)
		if c == comm {
			w.bookComm(rest)
		} else {
			w.book(bucketOfKind[op.Kind], rest)
		}
	}
}

// bookComm divides a communication kernel's time at the last arrival. Without partners, it counts as any kernel.
func (w *busyWalk) bookComm(span timeline.Interval) {
	last, matched := w.arrivals[w.segment.Op]
	if !matched {
		w.book(Kernel, span)
		return
	}
	w.segment.Peer = last.gpu
	w.book(CommWait, timeline.Interval{Start: span.Start, End: min(last.at, span.End)})
	w.segment.Peer = timeline.None
	w.book(CommTransfer, timeline.Interval{Start: max(last.at, span.Start), End: span.End})
}

// book visits the parts of span that no operation of a lower class owns.
func (w *busyWalk) book(bucket Bucket, span timeline.Interval) {
	timeline.Split(w.outranking, span, func(part timeline.Interval, covered bool) {
		if !covered {
			w.segment.Interval = part
			w.segment.Bucket = bucket
			w.visit(&w.segment)
		}
	})
}
