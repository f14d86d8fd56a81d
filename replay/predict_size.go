package replay

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/batching"
	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/replay/internal/predict"
	"github.com/reprise/reprise/replay/internal/schedule"
)

const (
	// steadyRequests is how many requests a short trace is repeated to, so that a slight overload shows.
	steadyRequests = 2000
	// mostRequests is the most that are played at a load other than the one that was asked about.
	mostRequests = 1_000_000
)

// curveMultiples are the multiples of the traffic for which the replicas are found too.
var curveMultiples = []float64{0.5, 1, 2, 3, 4}

// sizer finds the fleets that one engine needs.
type sizer struct {
	*predictor
	predict.Sizer
	// level is that of the question, with the repeats that make it steady.
	level schedule.Shape
	// last is the traffic that was made last, which is often wanted again.
	last *predict.Traffic
}

// attemptedFleet is a fleet with the fewest replicas that sustain the traffic, or with 0 if none do.
type attemptedFleet struct {
	predict.Fleet
	verdict predict.Verdict
}

// size returns what it takes to sustain the traffic, and the fleet to predict.
func (p *predictor) size(ctx context.Context) (*Sizing, predict.Fleet, error) {
	p.begin("preparing the traffic")
	s := &sizer{predictor: p, level: p.steadyLevel()}
	s.Sizer = predict.Sizer{Objective: p.source.objective(), TrafficAt: s.trafficAt}
	traffic, err := s.trafficAt(1)
	if err != nil {
		return nil, predict.Fleet{}, err
	}
	tried := s.tryCandidates(ctx, traffic)
	best := tried[0]
	sizing := &Sizing{Repeats: max(1, s.level.Repeats), Curve: []Size{}}
	for _, t := range tried {
		candidate := Candidate{
			Routing: string(t.Routing),
			Limits:  describeLimits(t.Limits),
			Fewest:  unlessZero(t.Replicas),
		}
		sizing.Tried = append(sizing.Tried, candidate)
	}
	sizing.Size = s.sizeOf(ctx, 1, traffic, best.Fleet)

	// If no fleet will do, the one that is shown has enough replicas that the engine alone is to blame.
	fleet := best.Fleet
	fleet.Replicas = cmp.Or(
		p.question.Replicas,
		best.Replicas,
		min(max(1, best.verdict.PeakInFlight), predict.MaxReplicas),
	)
	verdict := s.Judge(traffic, fleet)
	sizing.Sustained = verdict.Sustained
	if !verdict.Sustained {
		sizing.Reason = verdict.Reason
	}
	if best.Replicas > 0 || verdict.Sustained {
		err = cmp.Or(s.addHeadroom(ctx, sizing, fleet, &verdict), s.addCurve(ctx, sizing, best.Fleet))
	}
	return sizing, fleet, cmp.Or(err, ctx.Err())
}

// steadyLevel returns the question's level, with the trace repeated as often as a real search would need, or more.
func (p *predictor) steadyLevel() schedule.Shape {
	level := p.source.level
	traffic := p.source.asked
	isOpenLoop := level.Concurrency == 0
	if level.Repeats > 0 || isOpenLoop && traffic.Span == 0 {
		return level
	}
	wanted := max(
		steadyRequests,
		sampleReserve*capacity.FewestRequests(p.source.objective()),
		8*int64(level.Concurrency),
	)
	times := float64(wanted) / float64(traffic.Requests())
	if isOpenLoop {
		// With a replica for each request, their latency is the least that it can be.
		unloaded := p.candidates()[0]
		unloaded.Replicas = min(traffic.Requests(), 256)
		latency := traffic.Play(unloaded, predict.Watcher{}).Figures[batching.EndToEndMedian]
		times = max(times, 2*confirmingLatencies*latency/traffic.Span.Seconds())
		if times > 1 || traffic.Span < longSpan {
			times = max(times, minRepeats)
		}
	}
	level.Repeats = int(min(math.Ceil(times), maxRepeats, max(1, mostRequests/float64(traffic.Requests()))))
	return level
}

// trafficAt returns a multiple of the steady traffic, or nil if that is too much.
func (s *sizer) trafficAt(multiple float64) (*predict.Traffic, error) {
	level := s.level
	if level.Concurrency > 0 {
		level = concurrencyAxis.moved(level, multiple*float64(level.Concurrency))
		level.Repeats = int(math.Ceil(float64(max(1, level.Repeats)) * max(1, multiple)))
	} else if multiple != 1 {
		level = loadAxis.moved(level, multiple*level.Load)
	}
	requests := multiple * float64(s.source.asked.Requests()*max(1, s.level.Repeats)/max(1, s.source.level.Repeats))
	if multiple > 1 && requests > mostRequests {
		return nil, nil //nolint:nilnil // The sizer takes nil for too much.
	}
	if s.last != nil && s.last.Shape == level {
		return s.last, nil
	}
	var err error
	s.last, err = predict.NewTraffic(s.source.read(level), level, s.source.policy(0), nil)
	return s.last, err
}

// tryCandidates returns each candidate with its fewest replicas, the best first. Of those that need as many, an earlier
// one is best unless a later one is clearly smoother.
func (s *sizer) tryCandidates(ctx context.Context, traffic *predict.Traffic) []attemptedFleet {
	var tried []attemptedFleet
	guess := 1
	candidates := s.candidates()
	for i, fleet := range candidates {
		s.begin(fmt.Sprintf("sizing the fleet for setting %d of %d", i+1, len(candidates)))
		fleet.Replicas = guess
		t := attemptedFleet{Fleet: fleet}
		t.Replicas, t.verdict = s.Fewest(ctx, traffic, fleet)
		guess = cmp.Or(t.Replicas, guess)
		tried = append(tried, t)
	}
	needs := func(t attemptedFleet) int { return cmp.Or(t.Replicas, math.MaxInt) }
	slices.SortStableFunc(tried, func(a, b attemptedFleet) int { return cmp.Compare(needs(a), needs(b)) })
	for i := 1; i < len(tried) && tried[i].Replicas == tried[0].Replicas; i++ {
		if tried[i].verdict.IsSmoother(&tried[0].verdict.Outcome) {
			tried[0], tried[i] = tried[i], tried[0]
		}
	}
	return tried
}

// sizeOf returns the fewest replicas for some traffic, also if the engine is as much faster or slower as it may be. The
// fleet's own number is a guess.
func (s *sizer) sizeOf(ctx context.Context, multiple float64, traffic *predict.Traffic, fleet predict.Fleet) Size {
	s.begin(fmt.Sprintf("sizing the fleet for %gx the traffic", multiple))
	fewest, verdict := s.Fewest(ctx, traffic, fleet)
	fleet.Replicas = fewest
	fast, slow := s.extremes(fleet, &verdict.Outcome)
	var low, high int
	var searching sync.WaitGroup
	searching.Go(func() { low, _ = s.Fewest(ctx, traffic, fast) })
	searching.Go(func() { high, _ = s.Fewest(ctx, traffic, slow) })
	searching.Wait()
	if fewest > 0 {
		low = min(cmp.Or(low, fewest), fewest)
	}
	if high > 0 {
		high = max(high, fewest)
	}
	level := traffic.Shape
	level.Repeats = 0
	return Size{
		Multiple:    multiple,
		Load:        levelName(level),
		Fewest:      unlessZero(fewest),
		FewestLow:   unlessZero(low),
		FewestHigh:  unlessZero(high),
		CostPerHour: s.costOf(unlessZero(fewest)),
	}
}

func (s *sizer) addHeadroom(ctx context.Context, sizing *Sizing, fleet predict.Fleet, verdict *predict.Verdict) error {
	s.begin("finding the fleet's headroom")
	fast, slow := s.extremes(fleet, &verdict.Outcome)
	value, isMore, err := s.Headroom(ctx, fleet, 1)
	low, _, lowErr := s.Headroom(ctx, slow, value)
	high, _, highErr := s.Headroom(ctx, fast, value)
	sizing.Headroom = &Range{ID: "headroom", Value: value, Low: min(low, value), High: max(high, value)}
	sizing.HeadroomIsMore = isMore
	return cmp.Or(err, lowErr, highErr)
}

func (s *sizer) addCurve(ctx context.Context, sizing *Sizing, best predict.Fleet) error {
	for _, multiple := range curveMultiples {
		if multiple == 1 {
			sizing.Curve = append(sizing.Curve, sizing.Size)
			continue
		}
		traffic, err := s.trafficAt(multiple)
		if err != nil || traffic == nil {
			return err
		}
		guess := best
		guess.Replicas = int(math.Ceil(multiple * float64(best.Replicas)))
		if traffic.Requests() > 0 {
			sizing.Curve = append(sizing.Curve, s.sizeOf(ctx, multiple, traffic, guess))
		}
	}
	return nil
}
