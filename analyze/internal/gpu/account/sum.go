package account

import (
	"github.com/reprise/reprise/analyze/internal/gpu/host"
	"github.com/reprise/reprise/analyze/internal/gpu/kernels"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/roles"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// Sum returns the account of a GPU over a window. It labels first and clips afterwards, so that adjacent
// windows add up. It also shows every segment to observe, unclipped, which spares the caller a second walk.
func Sum(l *ledger.Ledger, stacks *host.Index, g int, window timeline.Interval, observe func(*ledger.Segment)) *GPU {
	a := newAdder(l, g, window)
	a.stacks = stacks.NewWalker()
	l.Walk(g, func(s *ledger.Segment) {
		a.add(s)
		observe(s)
	})
	a.closeGap()
	a.flushLeaves()
	a.setSpikesApart(l.Layout)
	return a.GPU
}

// adder adds segments to an account. There are millions of them, so it keeps the commonest sums out of the
// account's maps until the end.
type adder struct {
	*GPU
	ledger    *ledger.Ledger
	ops       []timeline.Op
	placement *steps.Placement
	window    timeline.Interval
	stacks    *host.Walker

	// step is that of the latest segment, or None. use is its entry in Steps, and nil before the first segment.
	step int32
	use  *Use
	gap  openGap
	// byBucket holds the time of the leaves that have no kernel, site or stack.
	byBucket [steps.Phases][ledger.Buckets]int64
	// byKernel holds the time of the leaves of the bucket Kernel, by the index of the kernel's name.
	byKernel [steps.Phases][]int64
	// inHost is the latest of the host's own code, and inHostNs its time since another was.
	inHost   hostLeaf
	inHostNs int64
}

// hostLeaf is a leaf of the host's own code, with its kind of loss. That is Losses for time that is not lost.
type hostLeaf struct {
	Leaf
	loss Loss
}

func newAdder(l *ledger.Ledger, g int, window timeline.Interval) *adder {
	placement := &l.Layout.GPUs[g]
	a := &adder{
		GPU: &GPU{
			Index:      g,
			Roles:      roles.Assign(l.Timeline, l.Layout, g),
			Leaves:     map[Leaf]int64{},
			Steps:      map[int32]*Use{},
			SiteCosts:  make([]int64, len(l.Sites)),
			SplitCosts: make([]int64, len(placement.Splits)),
			WaitedFor:  make([]int64, len(l.GPUs)),
		},
		ledger:    l,
		ops:       l.GPUs[g].Ops,
		placement: placement,
		window:    window,
	}
	for loss := range a.HostTimes {
		a.HostTimes[loss] = host.Times{}
	}
	for phase := range a.byKernel {
		a.byKernel[phase] = make([]int64, len(l.Kernels))
	}
	return a
}

// add adds the part of a segment that lies in the window.
func (a *adder) add(s *ledger.Segment) {
	span := s.Clip(a.window)
	ns := span.Length()
	if ns == 0 {
		return
	}
	step := int32(timeline.None)
	place := steps.Inside
	if s.Op != timeline.None {
		step = a.placement.Step[s.Op]
		place = a.placement.Place[s.Op]
		if s.Bucket.Idle() {
			place = a.placement.PlaceOfGap(s.Op)
		}
	}
	if a.use == nil || step != a.step {
		a.enterStep(step, span)
	}
	a.use.Interval = a.use.Hull(span)
	a.use.Buckets[s.Bucket] += ns
	phase := a.ledger.Layout.PhaseOf(step)
	if !s.Bucket.Idle() {
		a.addToLeaf(s, phase, ns)
		a.addBusy(s, place, span)
		return
	}
	loss := a.addIdle(s, place, span)
	if s.Bucket.IsHostCode() {
		a.addHostCode(s, hostLeaf{bareLeaf(phase, s.Bucket), loss}, span)
	} else {
		a.addToLeaf(s, phase, ns)
	}
}

// enterStep makes a step the current one. If the step is new, its use begins as span.
func (a *adder) enterStep(step int32, span timeline.Interval) {
	a.step = step
	a.use = a.Steps[step]
	if a.use == nil {
		a.use = &Use{Interval: span}
		a.Steps[step] = a.use
	}
}

// bareLeaf returns a leaf without a kernel, a site or a stack.
func bareLeaf(phase steps.Phase, bucket ledger.Bucket) Leaf {
	return Leaf{Phase: phase, Bucket: bucket, Kernel: timeline.None, Site: timeline.None, Host: host.Nowhere}
}

// addToLeaf adds time to a segment's leaf, or to the sum that stands for the leaf until flushLeaves.
func (a *adder) addToLeaf(s *ledger.Segment, phase steps.Phase, ns int64) {
	switch {
	case s.Bucket == ledger.Kernel:
		a.byKernel[phase][a.ops[s.Op].Name] += ns
	case s.Bucket == ledger.CommWait || s.Bucket == ledger.CommTransfer:
		leaf := bareLeaf(phase, s.Bucket)
		leaf.Kernel = a.ops[s.Op].Name
		a.Leaves[leaf] += ns
	case s.Site != timeline.None:
		leaf := bareLeaf(phase, s.Bucket)
		leaf.Site = s.Site
		a.Leaves[leaf] += ns
	default:
		a.byBucket[phase][s.Bucket] += ns
	}
}

// addHostCode divides the host's own code among its stacks.
func (a *adder) addHostCode(s *ledger.Segment, leaf hostLeaf, span timeline.Interval) {
	leaf.Site = s.Site
	a.stacks.Divide(s.Thread, span, func(stack host.Stack, ns int64) {
		leaf.Host = stack
		if leaf != a.inHost {
			a.flushHostCode()
			a.inHost = leaf
		}
		a.inHostNs += ns
	})
}

func (a *adder) flushHostCode() {
	a.flushLeaf(a.inHost.Leaf, a.inHostNs)
	if loss := a.inHost.loss; loss < Losses && a.inHostNs > 0 {
		a.HostTimes[loss][a.inHost.Host] += a.inHostNs
	}
	a.inHostNs = 0
}

// flushLeaves moves the sums that were kept apart into Leaves.
func (a *adder) flushLeaves() {
	a.flushHostCode()
	for phase := range steps.Phases {
		for bucket, ns := range a.byBucket[phase] {
			a.flushLeaf(bareLeaf(phase, ledger.Bucket(bucket)), ns)
		}
		for kernel, ns := range a.byKernel[phase] {
			leaf := bareLeaf(phase, ledger.Kernel)
			leaf.Kernel = int32(kernel)
			a.flushLeaf(leaf, ns)
		}
	}
}

func (a *adder) flushLeaf(leaf Leaf, ns int64) {
	if ns > 0 {
		a.Leaves[leaf] += ns
	}
}

// addBusy adds span, the clipped time of a segment in which an operation ran.
func (a *adder) addBusy(s *ledger.Segment, place steps.Place, span timeline.Interval) {
	ns := span.Length()
	traits := a.ledger.Layout.TraitsOf(&a.ops[s.Op])
	handover := traits.Has(kernels.Hands)
	if a.Roles.Of != nil {
		a.use.Roles[a.Roles.Of[s.Op]] += ns
	}
	switch {
	case handover && s.Bucket == ledger.CommTransfer:
		a.use.addSend(ns)
		a.addToSplit(s, place, ns)
	case handover:
		a.use.Awaiting += ns
	case s.Bucket == ledger.CommWait:
		a.WaitedFor[s.Peer] += ns
		if a.use.WaitedFor == nil {
			a.use.WaitedFor = make([]int64, len(a.WaitedFor))
		}
		a.use.WaitedFor[s.Peer] += ns
	case s.Bucket == ledger.Copy || s.Bucket == ledger.Memset:
		a.addToSplit(s, place, ns)
		if place == steps.CPUSplit || place == steps.Weights {
			a.use.lose(lossOfPlace[place], span)
			a.use.Occasions[lossOfPlace[place]]++
		}
	case !traits.Has(kernels.Communicates):
		a.use.Computing += ns
		if traits.Has(kernels.Float32) {
			a.use.Float32 += ns
		}
		if traits.Has(kernels.TF32) {
			a.use.TF32 += ns
		}
		if traits.Has(kernels.EmulatesFP4) && a.isBoundByComputing(s.Op) {
			a.use.Emulating += ns
		}
	}
}

// isBoundByComputing reports whether a matrix product has so many tokens that arithmetic limits it, and not the
// reading of its weights. With 4-bit weights that takes up to about a hundred tokens; twice that leaves no doubt.
// An expert gets only a small part of a step's tokens.
func (a *adder) isBoundByComputing(op int32) bool {
	const minTokens, minTokensForExperts = 256, 2048
	if a.step == timeline.None {
		return false
	}
	tokens := a.ledger.Layout.Steps[a.step].Tokens
	if a.ledger.Layout.Kernels[a.ops[op].Name].Category == "moe_experts" {
		return tokens >= minTokensForExperts
	}
	return tokens >= minTokens
}

// addIdle adds span, the clipped time of a segment in which nothing ran. It returns its kind of loss, or Losses.
func (a *adder) addIdle(s *ledger.Segment, place steps.Place, span timeline.Interval) Loss {
	ns := span.Length()
	a.enterGap(s, span)
	if a.gap.isKept {
		a.gap.buckets[s.Bucket] += ns
	}
	if s.Site != timeline.None {
		a.SiteCosts[s.Site] += ns
	}
	// A stage's wait for another is a bubble, and no cost of the split.
	waitsForStage := place == steps.StageBoundary || s.Bucket == ledger.PeerWait || s.Bucket == ledger.DependencyWait
	if s.Late || !waitsForStage {
		a.addToSplit(s, place, ns)
	}
	if !s.Late {
		return Losses
	}
	if s.Bucket == ledger.Alloc && s.Site != timeline.None && a.ledger.Sites[s.Site].Kind == ledger.Freeing {
		a.use.Frees++
	}
	loss := lossOf(a.ledger, s, place)
	if loss > Stall && isStall(s, loss, a.ledger.Layout.PhaseOf(a.step), place) {
		a.use.Stalled = loss
		loss = Stall
	}
	a.loseInGap(loss, span)
	return loss
}

// addToSplit adds time to the cost of the split at a segment's operation, if the place is one.
func (a *adder) addToSplit(s *ledger.Segment, place steps.Place, ns int64) {
	if place.IsSplit() {
		a.SplitCosts[a.placement.SplitOf(s.Op)] += ns
	}
}
