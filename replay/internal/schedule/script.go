package schedule

import (
	"cmp"
	"time"
)

// Script is the turns of a trace, to be played on a virtual clock by the rules of [Play]. Playing does not change it.
type Script struct {
	shape Shape
	// nodes has a node for each turn, by its serial number.
	nodes []*node[struct{}]
	links[struct{}]
}

// NewScript reads all the turns, and shows each to visit. It keeps them without their sources.
func NewScript(turns Stream, shape Shape, visit func(*Turn)) (*Script, error) {
	s := &Script{shape: shape}
	index := newNameIndex[struct{}]()
	for turn, err := range turns {
		if err != nil {
			return nil, err
		}
		visit(turn)
		bare := *turn
		bare.Source = nil
		n := &node[struct{}]{turn: &bare}
		if shape.waits() {
			s.add(n, index)
		}
		s.nodes = append(s.nodes, n)
	}
	return s, nil
}

// Rehearsal is one playing of a script. Its caller keeps the clock: it takes each departure when that is due, and tells
// of each end, both in the order of their times.
type Rehearsal struct {
	*Script
	// Peak is the most places of a closed loop that were taken at once.
	Peak int

	// begun counts the turns of an open loop that have left, or else the sessions of a causal loop that have begun.
	begun int
	// due has the turns of any other loop whose times are settled, and ready those that wait only for a place.
	due, ready priorityQueue[cue]
	states     []turnState
	// ended counts the turns of each session that have ended.
	ended map[*session[struct{}]]int
	// taken counts the places of a closed loop that are.
	taken int
	// measuredFrom is when a closed loop's warm-up ended. It is negative until then.
	measuredFrom time.Duration
}

// cue is when a turn leaves.
type cue struct {
	at     time.Duration
	serial int
}

type turnState struct {
	// at is the earliest time to leave that the turns which it waits for allow, and then the time when it left.
	at time.Duration
	// released counts those of them that have ended.
	released int
}

// Rehearse begins to play the script at time 0.
func (s *Script) Rehearse() *Rehearsal {
	r := &Rehearsal{Script: s, measuredFrom: -1}
	if !s.shape.waits() {
		return r
	}
	r.states = make([]turnState, len(s.nodes))
	r.ended = map[*session[struct{}]]int{}
	r.due.before = func(a, b cue) bool { return cmp.Or(cmp.Compare(a.at, b.at), a.serial-b.serial) < 0 }
	r.ready.before = func(a, b cue) bool { return a.serial < b.serial }
	for _, root := range s.roots {
		switch {
		case !s.shape.Causal:
			r.ready.add(cue{serial: root.turn.Serial})
		case s.shape.Concurrency == 0:
			r.due.add(cue{at: root.turn.At, serial: root.turn.Serial})
		}
	}
	r.fillPlaces(0)
	return r
}

// fillPlaces gives each free place of a closed loop to the next turn or, if the loop is causal, to the next session.
func (r *Rehearsal) fillPlaces(now time.Duration) {
	for r.taken < r.shape.Concurrency {
		switch {
		case r.ready.Len() > 0:
			r.due.add(cue{at: now, serial: r.ready.take().serial})
		case r.shape.Causal && r.begun < len(r.sessions):
			roots := r.sessions[r.begun].roots
			for _, root := range roots {
				r.due.add(cue{at: now + root.turn.At - roots[0].turn.At, serial: root.turn.Serial})
			}
			r.begun++
		default:
			return
		}
		r.taken++
		r.Peak = max(r.Peak, r.taken)
	}
}

// Next returns when the next turn is due. ok is false if none is, although the end of one may yet bring more.
func (r *Rehearsal) Next() (at time.Duration, ok bool) {
	if !r.shape.waits() {
		if r.begun == len(r.nodes) {
			return 0, false
		}
		return r.nodes[r.begun].turn.At, true
	}
	if r.due.Len() == 0 {
		return 0, false
	}
	at = r.due.first().at
	isPastLimit := r.shape.Duration > 0 && r.measuredFrom >= 0 && at-r.measuredFrom >= r.shape.Limit()
	return at, !isPastLimit
}

// Depart takes the turn that [Rehearsal.Next] told of. The turn has no source.
func (r *Rehearsal) Depart() (turn *Turn, isWarmup bool) {
	if !r.shape.waits() {
		turn = r.nodes[r.begun].turn
		r.begun++
		return turn, turn.Warmup
	}
	next := r.due.take()
	turn = r.nodes[next.serial].turn
	r.states[next.serial].at = next.at
	if r.shape.Concurrency == 0 {
		return turn, turn.Warmup
	}
	isWarmup = turn.Warmup || next.at < r.shape.Warmup
	if !isWarmup && r.measuredFrom < 0 {
		r.measuredFrom = next.at
	}
	return turn, isWarmup
}

// End tells that the reply to a turn has ended.
func (r *Rehearsal) End(serial int, now time.Duration) {
	if !r.shape.waits() {
		return
	}
	n := r.nodes[serial]
	left := r.states[serial].at
	for _, next := range n.dependents {
		state := &r.states[next.turn.Serial]
		state.at = max(state.at, now, left+r.shape.delayAfter(n.turn, next.turn, now-left))
		state.released++
		switch {
		case state.released < next.unfinished:
		case r.shape.Causal:
			r.due.add(cue{at: state.at, serial: next.turn.Serial})
		default:
			r.ready.add(cue{serial: next.turn.Serial})
		}
	}
	r.ended[n.session]++
	if r.shape.Concurrency > 0 && (!r.shape.Causal || r.ended[n.session] == n.session.unfinished) {
		r.taken--
		r.fillPlaces(now)
	}
}
