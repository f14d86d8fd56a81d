package schedule

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// graph is a whole trace whose turns wait for one another. A [causalLoop] or a [closedLoop] plays it. A slow engine can
// hold sessions back by any amount, so their prompts wait in a spool.
type graph[R any] struct {
	Player[R]
	shape Shape
	ctx   context.Context
	abort context.CancelCauseFunc
	spool spool
	links[R]

	// start is the time of offset 0.
	start   time.Time
	running sync.WaitGroup
	// sendingCtx ends with ctx, or when stopSending is called at the time limit of a closed loop. The latter lets the
	// replies in flight finish.
	sendingCtx  context.Context
	stopSending context.CancelFunc

	// mu guards the fields below, and the counts, times and replies of the nodes and sessions.
	mu sync.Mutex
	// measuredFrom is when a closed loop's warm-up ended. It is zero until then.
	measuredFrom time.Time
	// peakConcurrency is the most places of a closed loop that were taken at once.
	peakConcurrency int
}

// links is where the chains of a graph's turns begin.
type links[R any] struct {
	// sessions are in the order of their starts.
	sessions []*session[R]
	// roots lists the turns that wait for no other, in order.
	roots []*node[R]
}

// session is a group of turns that takes one place in a closed causal loop.
type session[R any] struct {
	// roots lists its turns that wait for no other.
	roots []*node[R]
	// unfinished counts its turns that have not ended.
	unfinished int
}

// node is a turn in a graph.
type node[R any] struct {
	// turn lacks its Source, which is in the spool.
	turn    *Turn
	source  spooled
	session *session[R]
	// dependents lists the turns that wait for this one.
	dependents []*node[R]
	// Of the turns that this one waits for, unsent counts those that have not left, and unfinished those that have not
	// ended.
	unsent, unfinished int
	// notBefore is the earliest time to leave that those which have ended allow.
	notBefore time.Time
	// replies holds their replies, if the player needs them.
	replies []R

	prepared sync.Once
	job      Job[R]
}

func playGraph[R any](
	ctx context.Context, abort context.CancelCauseFunc, turns Stream, shape Shape, player Player[R],
) (peakConcurrency int) {
	g := &graph[R]{Player: player, shape: shape, ctx: ctx, abort: abort}
	g.sendingCtx, g.stopSending = context.WithCancel(ctx)
	defer g.stopSending()
	err := g.load(turns)
	if err == nil {
		g.play()
	}
	err = errors.Join(err, g.spool.close())
	if err != nil {
		abort(err)
	}
	return g.peakConcurrency
}

func (g *graph[R]) play() {
	if g.shape.Causal {
		loop := causalLoop[R]{graph: g}
		loop.play()
	} else {
		loop := closedLoop[R]{graph: g}
		loop.play()
	}
	g.running.Wait()
}

// load reads all the turns into the graph.
func (g *graph[R]) load(turns Stream) error {
	index := newNameIndex[R]()
	for turn, err := range turns {
		if err := cmp.Or(err, g.ctx.Err()); err != nil {
			return err
		}
		source, err := g.spool.put(turn.Source)
		if err != nil {
			return err
		}
		turn.Source = nil
		g.add(&node[R]{turn: turn, source: source}, index)
	}
	return nil
}

// nameIndex finds the nodes and the sessions of a graph that is being built by their names.
type nameIndex[R any] struct {
	nodes    map[string]*node[R]
	sessions map[string]*session[R]
}

func newNameIndex[R any]() nameIndex[R] {
	return nameIndex[R]{nodes: map[string]*node[R]{}, sessions: map[string]*session[R]{}}
}

// add links the next node. It follows only dependencies on earlier turns, so there is no cycle.
func (g *links[R]) add(n *node[R], index nameIndex[R]) {
	for _, id := range n.turn.DependsOn {
		if earlier, ok := index.nodes[id]; ok {
			n.waitFor(earlier)
		}
	}
	if n.unfinished == 0 {
		g.addRoot(n, index.sessions)
	}
	n.session.unfinished++
	index.nodes[n.turn.ID] = n
}

// waitFor makes a node depend on an earlier one, and join its session.
func (n *node[R]) waitFor(earlier *node[R]) {
	earlier.dependents = append(earlier.dependents, n)
	n.unsent++
	n.unfinished++
	n.session = earlier.session
}

// addRoot puts a turn that waits for no other into the session that it names, or else into one of its own.
func (g *links[R]) addRoot(n *node[R], sessions map[string]*session[R]) {
	name := cmp.Or(n.turn.Session, n.turn.ID)
	if sessions[name] == nil {
		sessions[name] = &session[R]{}
		g.sessions = append(g.sessions, sessions[name])
	}
	n.session = sessions[name]
	n.session.roots = append(n.session.roots, n)
	g.roots = append(g.roots, n)
}

// prepare builds a node's job, unless that was done. If it fails, it aborts the play.
func (g *graph[R]) prepare(n *node[R]) {
	n.prepared.Do(func() {
		if err := g.buildJob(n); err != nil {
			g.abort(err)
		}
	})
}

func (g *graph[R]) buildJob(n *node[R]) error {
	source, err := g.spool.get(n.source)
	if err != nil {
		return err
	}
	turn := *n.turn
	turn.Source = source
	var replies []R
	if g.NeedsReplies {
		replies = n.replies
		n.replies = nil
	}
	n.job, err = g.Prepare(&turn, replies)
	return err
}

// send sends a turn and waits for its reply. It returns the turns that this one was the last to hold back.
func (g *graph[R]) send(n *node[R], due time.Time) (released []*node[R]) {
	g.prepare(n)
	if g.ctx.Err() != nil {
		return nil
	}
	departure, ok := g.depart(n, due)
	if !ok {
		return nil
	}
	job := n.job
	n.job = Job[R]{} // The node outlives the request, and must not keep its body.
	reply := job.Send(departure)
	return g.release(n, due, reply)
}

// depart notes that a turn leaves, and starts to build those that follow it. ok is false if a closed loop's time is up.
func (g *graph[R]) depart(n *node[R], due time.Time) (departure Departure, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	departure = Departure{Due: due, Warmup: n.turn.Warmup}
	// A closed loop has no offsets, so its limits on time go by the clock.
	if g.shape.Concurrency > 0 {
		departure.Warmup = departure.Warmup || due.Sub(g.start) < g.shape.Warmup
		if !departure.Warmup && g.measuredFrom.IsZero() {
			g.beginMeasuring(due)
		}
		if g.isPastLimit(due) {
			return Departure{}, false
		}
	}
	for _, next := range n.dependents {
		next.unsent--
		if next.unsent == 0 && g.buildsEarly(next.turn) {
			g.running.Go(func() { g.prepare(next) })
		}
	}
	return departure, true
}

// buildsEarly reports whether a turn is built while those that it waits for are still in flight. There is no need if it
// has think time in which to be built, and no way if it needs their replies.
func (g *graph[R]) buildsEarly(turn *Turn) bool {
	hasTime := g.shape.Causal && turn.Think.Value >= buildLead
	return !hasTime && !g.NeedsReplies
}

// beginMeasuring ends a closed loop's warm-up, and sets the timer for its Duration.
func (g *graph[R]) beginMeasuring(at time.Time) {
	g.measuredFrom = at
	if g.shape.Duration > 0 {
		timer := time.AfterFunc(time.Until(at.Add(g.shape.Limit())), g.stopSending)
		context.AfterFunc(g.sendingCtx, func() { timer.Stop() })
	}
}

func (g *graph[R]) isPastLimit(due time.Time) bool {
	return g.shape.Duration > 0 && !g.measuredFrom.IsZero() && due.Sub(g.measuredFrom) >= g.shape.Limit()
}

// release tells the dependents of a turn that it has ended, and returns those that wait for nothing more.
func (g *graph[R]) release(n *node[R], due time.Time, reply R) (released []*node[R]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ended := time.Now()
	for _, next := range n.dependents {
		if earliest := due.Add(g.shape.delayAfter(n.turn, next.turn, ended.Sub(due))); earliest.After(next.notBefore) {
			next.notBefore = earliest
		}
		if g.NeedsReplies {
			next.replies = append(next.replies, reply)
		}
		next.unfinished--
		if next.unfinished == 0 {
			released = append(released, next)
		}
	}
	return released
}

// delayAfter returns how long after an earlier turn was due a turn that waits for it may leave, if that took so long.
func (s Shape) delayAfter(earlier, turn *Turn, took time.Duration) time.Duration {
	if turn.Think.Valid || turn.Overlaps {
		return took + turn.Think.Value
	}
	// The source does not say how much of the gap between the two was thinking, so the gap is kept whole.
	gap := turn.At - earlier.At
	if s.MaxIdle > 0 {
		gap = min(gap, took+s.MaxIdle)
	}
	return max(gap, took)
}
