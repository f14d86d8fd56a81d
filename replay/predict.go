package replay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/reprise/reprise/internal/batching"
	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/replay/internal/predict"
	"github.com/reprise/reprise/replay/internal/routing"
)

// Predict fits a model to each engine's measured runs, and replays the workload against it on a virtual clock. With an
// SLO the cheapest engine comes first, or without prices the one that needs the fewest replicas.
func Predict(ctx context.Context, q Question) ([]*Prediction, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	if q.Trace == nil || len(q.Engines) == 0 {
		return nil, errors.New("a prediction needs a trace and a measured engine")
	}
	source, err := newTrafficSource(ctx, q.Workload)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", q.Name, err)
	}
	var all []*Prediction
	for _, engine := range q.Engines {
		p := &predictor{question: &q, source: source, engine: engine}
		prediction, err := p.predict(ctx)
		if err != nil {
			for _, earlier := range all {
				err = errors.Join(err, earlier.Run.Close())
			}
			return nil, err
		}
		all = append(all, prediction)
	}
	if q.searches() {
		rank(all)
	}
	return all, nil
}

// rank puts the engines that sustain the traffic first. It goes by their costs if all of those have one, and then
// by their replicas and their headroom.
func rank(all []*Prediction) {
	lacksPrice := func(p *Prediction) bool { return p.Sizing.Sustained && p.CostPerHour == nil }
	allPriced := !slices.ContainsFunc(all, lacksPrice)
	key := func(p *Prediction) []float64 {
		if !p.Sizing.Sustained {
			return []float64{math.Inf(1)}
		}
		var cost float64
		if allPriced {
			cost = *p.CostPerHour
		}
		return []float64{cost, float64(p.Replicas), -p.Sizing.Headroom.Value}
	}
	slices.SortStableFunc(all, func(a, b *Prediction) int { return slices.Compare(key(a), key(b)) })
}

// predictor makes the prediction for one engine.
type predictor struct {
	question *Question
	source   *trafficSource
	engine   MeasuredEngine

	// These are set by fit. notes say how far to trust the prediction.
	model       *batching.Model
	isSimulated bool
	notes       []string
}

// begin tells the caller which step comes next.
func (p *predictor) begin(activity string) {
	if p.question.OnActivity != nil {
		p.question.OnActivity(p.engine.Name, activity)
	}
}

func (p *predictor) predict(ctx context.Context) (*Prediction, error) {
	if err := p.fit(); err != nil {
		return nil, err
	}
	fleet := p.candidates()[0]
	var sizing *Sizing
	if p.question.searches() {
		var err error
		sizing, fleet, err = p.size(ctx)
		if err != nil {
			return nil, err
		}
	}
	p.begin("playing the traffic against the model")
	run := newPredictedRun(p, fleet)
	outcome, err := run.play()
	if err != nil {
		return nil, err
	}
	prediction := &Prediction{
		Engine:      p.engine.Name,
		Load:        levelName(p.source.level),
		Replicas:    fleet.Replicas,
		Routing:     string(fleet.Routing),
		Limits:      describeLimits(fleet.Limits),
		Ranges:      p.ranges(fleet, &outcome),
		Coverage:    batching.Coverage,
		PeakBatch:   outcome.Peak.Batch,
		PeakContext: outcome.Peak.Context,
		Preemptions: outcome.Preemptions,
		CostPerHour: p.costOf(&fleet.Replicas),
		Sizing:      sizing,
		Fit:         p.describeFit(),
	}
	prediction.BeyondBatch, prediction.BeyondContext = outcome.Peak.Exceeds(p.model.Extent)
	prediction.BeyondBudget = p.model.IsNewBudget(fleet.Limits.BatchTokens)
	prediction.QueueGrowing = run.load.Judge().Outcome == capacity.Growing
	if sizing != nil && sizing.Fewest == nil && p.question.Replicas == 0 {
		prediction.CostPerHour = nil // Nobody should rent the fleet that shows the miss.
	}
	prediction.Fit.Wanted = wantedConcurrencies(prediction)
	if throughput := outcome.Figures[batching.Throughput]; prediction.CostPerHour != nil && throughput > 0 {
		prediction.CostPerMillion = new(*prediction.CostPerHour / 3600 / throughput * 1e6)
	}
	prediction.Run, err = run.finish(slices.Concat(p.notes, p.caveats(prediction, &outcome)))
	return prediction, err
}

// candidates returns a fleet for each combination of the settings that are to be tried. There is at least one.
func (p *predictor) candidates() []predict.Fleet {
	q := p.question
	routings := q.Routings
	if len(routings) == 0 {
		routings = []string{string(routing.Session), string(routing.LeastLoaded), string(routing.RoundRobin)}
	}
	limits := p.model.Limits
	var fleets []predict.Fleet
	for _, limits.KVTokens = range valuesOr(q.KVTokens, p.model.Limits.KVTokens) {
		for _, limits.MaxBatch = range valuesOr(q.MaxBatches, p.model.Limits.MaxBatch) {
			for _, limits.BatchTokens = range valuesOr(q.BatchTokens, p.model.Limits.BatchTokens) {
				for _, name := range routings {
					policy, _ := routing.Parse(name) // The question has passed its check.
					fleets = append(
						fleets,
						predict.Fleet{
							Cost:     p.model.Cost,
							Limits:   limits,
							Replicas: max(1, q.Replicas),
							Routing:  policy,
						},
					)
				}
			}
		}
	}
	return fleets
}

// reach returns how far a fleet's outcome goes beyond what was measured. Other limits, guessed limits and a log that
// was cut count as a doubling.
func (p *predictor) reach(fleet predict.Fleet, outcome *predict.Outcome) float64 {
	reach := p.model.Reach(outcome.Peak)
	if fleet.Limits != p.model.Limits || p.model.Guessed != (batching.Limits{}) || p.model.WasCut {
		reach = max(reach, math.Ln2)
	}
	return reach
}

// extremes returns a fleet with the fastest and the slowest costs that the measurements allow.
func (p *predictor) extremes(fleet predict.Fleet, outcome *predict.Outcome) (fast, slow predict.Fleet) {
	fast, slow = fleet, fleet
	fast.Cost, slow.Cost = p.model.Extremes(p.reach(fleet, outcome), fleet.Limits.BatchTokens)
	return fast, slow
}

func (p *predictor) ranges(fleet predict.Fleet, outcome *predict.Outcome) []Range {
	fast, slow := p.extremes(fleet, outcome)
	figuresOf := func(f predict.Fleet) batching.Figures { return p.source.asked.Play(f, predict.Watcher{}).Figures }
	low, high := p.model.Ranges(outcome.Figures, figuresOf(fast), figuresOf(slow), p.reach(fleet, outcome))
	ranges := []Range{}
	for i, value := range outcome.Figures {
		f := batching.Figure(i)
		if value > 0 {
			figure := Range{ID: f.ID(), Value: inUnit(f, value), Low: inUnit(f, low[f]), High: inUnit(f, high[f])}
			ranges = append(ranges, figure)
		}
	}
	return ranges
}

// inUnit turns a time into whole nanoseconds, and leaves the throughput as it is.
func inUnit(f batching.Figure, value float64) float64 {
	if f == batching.Throughput {
		return value
	}
	return math.Round(value * 1e9)
}

// costOf returns the price of some replicas for an hour, or nil without either.
func (p *predictor) costOf(replicas *int) *float64 {
	if replicas == nil || p.engine.Price == 0 {
		return nil
	}
	return new(float64(*replicas) * p.engine.Price)
}

func describeLimits(limits batching.Limits) Limits {
	return Limits{
		KVTokens:    unlessZero(limits.KVTokens),
		MaxBatch:    unlessZero(limits.MaxBatch),
		BatchTokens: unlessZero(limits.BatchTokens),
	}
}

func unlessZero[T int | int64](count T) *T {
	if count == 0 {
		return nil
	}
	return &count
}
