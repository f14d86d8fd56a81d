package batching

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// estimate returns rough costs from which a search can set out. On a CPU a cost can be a thousand times what is usual,
// and a search over logarithms may never notice one that begins too small to matter. But latencies are nearly linear in
// the costs themselves, so a few steps of Gauss and Newton's method get close.
func (p problem) estimate(from solution) Cost {
	const steps = 8
	units := p.costUnits()
	from.loss = p.loss(&from)
	for range steps {
		change := p.newtonStep(from, units)
		next := from
		for _, share := range []float64{1, 0.5, 0.2} {
			tried := from
			for i, field := range tried.cost.fields() {
				*field = max(0, *field+share*change[i]*units[i])
			}
			tried.loss = p.loss(&tried)
			// A loss that is not a number is never less.
			if tried.loss < next.loss {
				next = tried
			}
		}
		if next.loss == from.loss {
			break
		}
		from = next
	}
	return from.cost
}

// costUnits returns, for each of [Cost.fields], a change that adds about a tenth to some latency of the busiest load.
func (p problem) costUnits() []float64 {
	step, token := roughPace(p.targets)
	busiest := p.targets[len(p.targets)-1]
	batch := float64(max(2, busiest.Extent.Batch))
	context := float64(busiest.MeanContext())
	units := []float64{
		step, step, token, step / batch, step / math.Log2(batch), step / batch / context, 2 * token / context,
		step, token * context, token,
	}
	floats.Scale(0.1, units)
	return units
}

// residuals returns the errors of all the sorted latencies and of the steps that were seen, and what each weighs.
func (p problem) residuals(s *solution) (residuals, weights []float64) {
	for _, t := range p.targets {
		for i, played := range t.playedLogs(&s.cost, t.Stated.Or(s.assumed)) {
			slices.Sort(played)
			for n := range played {
				residuals = append(residuals, played[n]-t.sorted[i][n])
				weights = append(weights, latencies[i].weight/float64(len(played)))
			}
		}
		for _, step := range t.Steps {
			if !step.Profiled {
				residuals = append(residuals, math.Log(s.cost.Step(step.Batch)/step.Seconds))
				weights = append(weights, 1/float64(len(t.Steps)))
			}
		}
	}
	return residuals, weights
}

// newtonStep returns the change of each cost, in its unit, that would be best if the residuals were linear in the
// costs.
func (p problem) newtonStep(from solution, units []float64) []float64 {
	// damping keeps a cost near where it is unless the residuals ask for more.
	const sweeps, damping = 200, 1e-3
	residuals, weights := p.residuals(&from)
	for n, residual := range residuals {
		weights[n] /= max(0.1, math.Abs(residual)) // A stray latency then counts as in the loss, and not by its square.
	}
	slopes := make([][]float64, len(units))
	weighted := make([][]float64, len(units))
	for i := range units {
		moved := from
		*moved.cost.fields()[i] += units[i]
		slopes[i], _ = p.residuals(&moved)
		floats.Sub(slopes[i], residuals)
		weighted[i] = floats.MulTo(make([]float64, len(weights)), slopes[i], weights)
	}
	// Solving for one cost at a time lets each stop at zero.
	change := make([]float64, len(units))
	for range sweeps {
		for i, field := range from.cost.fields() {
			gradient := floats.Dot(weighted[i], residuals) + damping*change[i]
			curvature := floats.Dot(weighted[i], slopes[i]) + damping
			next := max(change[i]-gradient/curvature, -*field/units[i])
			floats.AddScaled(residuals, next-change[i], slopes[i])
			change[i] = next
		}
	}
	return change
}
