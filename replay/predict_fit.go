package replay

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/batching"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/replay/internal/predict"
)

// fit reads the engine's runs, and sets its model. It fails if any run has no load that can be used.
func (p *predictor) fit() error {
	only := func(values []int64) int64 {
		if len(values) != 1 {
			return 0
		}
		return values[0]
	}
	q := p.question
	evidence := batching.Evidence{
		Hinted: batching.Limits{
			KVTokens:    only(q.KVTokens),
			MaxBatch:    only(q.MaxBatches),
			BatchTokens: only(q.BatchTokens),
		},
	}
	for _, run := range p.engine.Runs {
		p.begin("reading " + run.Name)
		loads, err := p.readLoads(run)
		if err != nil {
			return fmt.Errorf("%s cannot be fitted to: %w", run.Name, err)
		}
		evidence.Loads = append(evidence.Loads, loads...)
		evidence.LeastStep = max(evidence.LeastStep, run.LeastStep.Seconds())
	}
	if len(evidence.Loads) == 0 {
		return fmt.Errorf("the engine %s has no measured run", p.engine.Name)
	}
	p.begin("fitting the model")
	p.model = batching.Fit(evidence)
	p.begin("checking the model's accuracy")
	p.model.Validate()
	return nil
}

// readLoads returns a load for each trial of a run that has one, and notes the others.
func (p *predictor) readLoads(run MeasuredRun) ([]batching.Load, error) {
	var loads []batching.Load
	failure := batching.ErrNoLatencies
	for _, trial := range run.Trace.Trials() {
		name := trials.Settings(trial).Load
		switch {
		case name == "" || name == trials.UnknownLoad:
			name = run.Name
		case len(p.engine.Runs) > 1:
			name = run.Name + " at " + name
		}
		load, err := batching.Read(trial)
		if err != nil {
			failure = err
			p.notes = append(p.notes, fmt.Sprintf("the fit leaves out %s, as %v", name, err))
			continue
		}
		if load.Failed > 0 {
			p.notes = append(p.notes, fmt.Sprintf("%d requests of %s failed, which the model never does", load.Failed, name))
		}
		load.Name = name
		p.isSimulated = p.isSimulated || load.Simulated
		loads = append(loads, load)
	}
	if len(loads) == 0 {
		return nil, failure
	}
	// A profile does not tell a step's context, so the run's mean stands in.
	var steps batching.StepTally
	context := loads[0].MeanContext()
	for _, step := range run.Steps {
		batch := batching.Batch{Decoding: step.Requests, Context: step.Requests * context}
		steps.Add(batching.SeenStep{Batch: batch, Seconds: step.Time.Seconds(), Profiled: true})
	}
	loads[0].Steps = append(loads[0].Steps, steps.Means()...)
	return loads, nil
}

func (p *predictor) describeFit() Fit {
	const longChunk = 2048
	m := p.model
	duration := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	_, _, isPoor := m.WorstMisfit()
	longPrefill := m.Cost.Step(batching.Batch{Prefill: longChunk, Attended: longChunk * longChunk / 2})
	return Fit{
		Loads:        describeChecks(m.Fitted),
		Checks:       describeChecks(m.Checks),
		Limits:       describeLimits(m.Limits),
		Guessed:      describeLimits(m.Guessed),
		DecodeStep:   duration(m.Cost.Step(batching.Batch{Decoding: 1})),
		PrefillToken: duration(longPrefill / longChunk),
		PeakBatch:    m.Extent.Batch,
		PeakContext:  m.Extent.Context,
		OneLoad:      !m.HasSeveralLoads(),
		Poor:         isPoor,
	}
}

func describeChecks(checks []batching.Check) []FitCheck {
	described := []FitCheck{}
	for _, check := range checks {
		c := FitCheck{Load: check.Load, Requests: check.Requests, Half: check.Half}
		for i := range check.Measured {
			f := batching.Figure(i)
			if _, ok := check.Error(f); ok {
				c.Figures = append(
					c.Figures,
					CheckedFigure{
						ID:        f.ID(),
						Measured:  inUnit(f, check.Measured[f]),
						Predicted: inUnit(f, check.Predicted[f]),
					},
				)
			}
		}
		described = append(described, c)
	}
	return described
}

// wantedConcurrencies returns the loads that would cover a prediction, or none if its fit already does.
func wantedConcurrencies(p *Prediction) []int {
	const leastHigh = 8
	high := int(max(leastHigh, p.PeakBatch))
	switch {
	case p.Fit.Poor:
		return []int{1, high / 3, high}
	case p.Fit.OneLoad || p.BeyondContext || p.BeyondBudget:
		return []int{1, high}
	case p.BeyondBatch:
		return []int{int(p.PeakBatch)}
	default:
		return []int{}
	}
}

// caveats says where a prediction goes beyond its evidence.
func (p *predictor) caveats(prediction *Prediction, outcome *predict.Outcome) []string {
	var all []string
	say := func(applies bool, format string, values ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, values...))
		}
	}
	m := p.model
	say(prediction.Fit.OneLoad,
		"only one load was measured, which cannot tell the fixed cost of a step from that of its requests")
	worst, figure, isPoor := m.WorstMisfit()
	logRatio, _ := worst.Error(figure)
	where := worst.Load + ", which it was fitted to"
	if worst.Half {
		where = worst.Load + ", on the half of the requests that it had not seen"
	}
	say(isPoor, "the fit is poor: the model's %s is %+.0f%% off at %s", figure.ID(), 100*math.Expm1(logRatio), where)
	say(prediction.BeyondBatch, "a replica would decode up to %d requests at once, and at most %d were measured",
		outcome.Peak.Batch, m.Extent.Batch)
	say(prediction.BeyondContext, "requests would grow to %d tokens, and the longest that was measured had %d",
		outcome.Peak.Context, m.Extent.Context)
	say(prediction.BeyondBudget, "the runs were measured with %d tokens a step, and show little of another budget",
		m.Limits.BatchTokens)
	say(m.WasCut, "the measured requests seem to be cut from a longer log, so the fit leaves out those that outlast it")
	say(outcome.TooLong > 0, "%d requests do not fit into a replica's KV cache, and are taken to fail", outcome.TooLong)

	unknown := p.unknownLimits()
	say(len(unknown) > 0, "the runs do not state all of the engine's limits, so the prediction takes %s; "+
		"give the true ones if a replica may reach them", strings.Join(unknown, ", "))

	traffic := p.source.asked
	isBare := traffic.Hashed+traffic.Counted < traffic.Requests() && p.question.Cache != CacheNone
	say(
		isBare && m.Cost.Opening > 0,
		"the measured latencies fit far better if all prompts begin with the same %d tokens, "+
			"so the prediction takes that too; --cache none takes no sharing",
		m.Cost.Opening,
	)
	say(traffic.Counted > 0 && !m.Limits.NoReuse, "%d requests have no prefix hashes, so they keep the cached tokens "+
		"that were recorded, whatever the routing and the size of the cache", traffic.Counted)
	say(m.Limits.NoReuse && traffic.Hashed > 0, "the engine's prefix cache was off, and is taken to stay so")
	say(traffic.Unsized > 0, "%d requests lack the length of their prompt or reply; "+
		"a reply is then taken to reach its limit, or 256 tokens", traffic.Unsized)
	if achieved := p.source.achieved(p.source.level, int64(traffic.Requests()), outcome.PeakPlaces); achieved > 0 {
		all = append(all, describeShortfall(p.source.level, achieved))
	}
	return all
}

// unknownLimits describes the limits that neither the runs nor the user gave, as they were taken.
func (p *predictor) unknownLimits() []string {
	stated, taken, q := p.model.Stated, p.model.Limits, p.question
	var unknown []string
	describe := func(flag string, isKnown bool, value int64) {
		switch {
		case isKnown:
		case value == 0:
			unknown = append(unknown, flag+" unlimited")
		default:
			unknown = append(unknown, fmt.Sprintf("%s %d", flag, value))
		}
	}
	describe("--kv-tokens", stated.KVTokens > 0 || len(q.KVTokens) > 0 || stated.HasSlots, taken.KVTokens)
	describe("--max-batch", stated.MaxBatch > 0 || len(q.MaxBatches) > 0, taken.MaxBatch)
	describe("--batch-tokens", stated.BatchTokens > 0 || len(q.BatchTokens) > 0, taken.BatchTokens)
	return unknown
}
