// Package predict replays a trace on a virtual clock, against models of engines.
//
// [NewTraffic] reads the turns of a schedule once, and [Traffic.Play] sends them to a [Fleet] as often as is wanted. A
// [Sizer] plays them to find the smallest fleet that sustains them within an SLO.
package predict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/batching"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/routing"
	"github.com/reprise/reprise/replay/internal/schedule"
)

// Traffic is a trace at one load. It may be played concurrently.
type Traffic struct {
	Shape schedule.Shape
	// Hashed counts the requests whose sharing is known from their hashes, and Counted those that have only the
	// recorded engine's count of cached tokens. Unsized counts those without a length for the prompt or the reply.
	Hashed, Counted, Unsized int
	// Span is the offset of the last request.
	Span time.Duration

	script *schedule.Script
	// requests has the request of each turn, by its serial number.
	requests []batching.Request
}

// NewTraffic reads the turns, whose lengths the policy gives. keep, unless nil, is shown each with its source.
func NewTraffic(
	turns schedule.Stream,
	shape schedule.Shape,
	policy compose.Policy,
	keep func(*schedule.Turn),
) (*Traffic, error) {
	t := &Traffic{Shape: shape}
	var prompts batching.Prompts
	var err, tooLong error
	t.script, err = schedule.NewScript(turns, shape, func(turn *schedule.Turn) {
		request := t.requestOf(turn, policy, &prompts)
		tooLong = cmp.Or(tooLong, request.Check())
		t.requests = append(t.requests, request)
		t.Span = turn.At
		if keep != nil {
			keep(turn)
		}
	})
	return t, cmp.Or(err, tooLong)
}

func (t *Traffic) requestOf(turn *schedule.Turn, policy compose.Policy, prompts *batching.Prompts) batching.Request {
	input := policy.InputTokens(&turn.Row)
	output, isKnown := policy.ExpectedOutput(&turn.Row)
	if input == 0 || !isKnown {
		t.Unsized++
	}
	request := batching.Request{Input: max(1, input), Output: output}
	if policy.Unique {
		request.Cached.Valid = true
		return request
	}
	request.Prompt, _ = prompts.Add(&turn.Row, request.Input, CloneOf(turn))
	cached := turn.Reply.Usage.Cached
	switch {
	case request.Prompt != nil:
		t.Hashed++
	case cached.Valid:
		t.Counted++
		request.Cached = cached
		request.Cached.Value = int64(float64(cached.Value) * policy.Scale)
	}
	return request
}

// CloneOf says which part of its prompt a turn has to itself.
func CloneOf(turn *schedule.Turn) batching.Clone {
	return batching.Clone{Copy: turn.Copy, Common: turn.Common}
}

// Requests counts the requests, warm-up included.
func (t *Traffic) Requests() int { return len(t.requests) }

// Fleet is some replicas that are all alike, behind a router.
type Fleet struct {
	Cost     batching.Cost
	Limits   batching.Limits
	Replicas int
	Routing  routing.Policy
}

// Reply is how one request fared.
type Reply struct {
	batching.Job
	Replica  int
	IsWarmup bool
	// TooLong is set if the request could not fit into a replica's KV cache, and so was refused at once.
	TooLong bool
}

// Outcome is how some traffic fared. Its figures and its tokens leave out the warm-up.
type Outcome struct {
	batching.Figures
	// Peak is the most that any replica had to do at once.
	Peak batching.Extent
	// PeakInFlight is the most requests that were in flight, and PeakPlaces the most places of a closed loop that were
	// taken.
	PeakInFlight, PeakPlaces int
	Preemptions, TooLong     int64
}

// Watcher follows a playing. The zero value does nothing.
type Watcher struct {
	// OnReply, unless nil, is given each request as it ends.
	OnReply func(*Reply)
	// WantsTokens makes those have the time of each token.
	WantsTokens bool
}

// playing is the state of one call of [Traffic.Play].
type playing struct {
	*Traffic
	Watcher
	rehearsal *schedule.Rehearsal
	router    *routing.Router
	engines   []*batching.Engine
	// events has the time of each engine's next event.
	events []float64
	// inFlight has the reply of each request that is, by its serial number.
	inFlight map[int]*Reply
	// longest is the most tokens that a request may come to.
	longest int64
	tally   batching.Tally
	outcome Outcome
}

// Play sends the traffic to an idle fleet.
func (t *Traffic) Play(fleet Fleet, watcher Watcher) Outcome {
	p := &playing{
		Traffic:   t,
		Watcher:   watcher,
		rehearsal: t.script.Rehearse(),
		router:    routing.New(fleet.Routing, fleet.Replicas),
		inFlight:  map[int]*Reply{},
		longest:   fleet.Limits.KVTokens,
	}
	for range fleet.Replicas {
		engine := batching.NewEngine(fleet.Cost, fleet.Limits)
		engine.RecordsTokens = watcher.WantsTokens
		p.engines = append(p.engines, engine)
		p.events = append(p.events, engine.Next())
	}
	for p.advance() {
	}
	for _, engine := range p.engines {
		p.outcome.Peak = p.outcome.Peak.Or(engine.Peak)
		p.outcome.Preemptions += engine.Preemptions
	}
	p.outcome.Figures = p.tally.Figures()
	p.outcome.PeakPlaces = p.rehearsal.Peak
	return p.outcome
}

// advance goes to the next departure or event of an engine. It reports false if there is neither.
func (p *playing) advance() bool {
	event := slices.Min(p.events)
	if due, ok := p.rehearsal.Next(); ok && due.Seconds() <= event {
		p.send(due.Seconds())
		return true
	}
	if math.IsInf(event, 1) {
		return false
	}
	replica := slices.Index(p.events, event)
	for _, job := range p.engines[replica].Advance() {
		p.end(p.inFlight[job.Number])
	}
	p.events[replica] = p.engines[replica].Next()
	return true
}

func (p *playing) send(now float64) {
	turn, isWarmup := p.rehearsal.Depart()
	reply := &Reply{Replica: p.router.Start(turn.Session), IsWarmup: isWarmup}
	reply.Job = batching.Job{Request: p.requests[turn.Serial], Number: turn.Serial, Sent: now}
	if p.longest > 0 && reply.Input+reply.Output > p.longest {
		reply.TooLong = true
		reply.End = now
		p.outcome.TooLong++
		p.end(reply)
		return
	}
	p.inFlight[turn.Serial] = reply
	p.outcome.PeakInFlight = max(p.outcome.PeakInFlight, len(p.inFlight))
	engine := p.engines[reply.Replica]
	engine.Add(&reply.Job)
	p.events[reply.Replica] = engine.Next()
}

func (p *playing) end(reply *Reply) {
	delete(p.inFlight, reply.Number)
	p.router.End(reply.Replica)
	// Rounding up keeps the turn that follows from leaving before the engine's own clock.
	p.rehearsal.End(reply.Number, time.Duration(math.Ceil(reply.End*float64(time.Second))))
	if !reply.IsWarmup && !reply.TooLong {
		p.tally.AddJob(&reply.Job)
	}
	if p.OnReply != nil {
		p.OnReply(reply)
	}
	reply.Tokens = nil // The engine's cache may outlive the reply, and must not keep them.
}
