package batching

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/reprise/reprise/internal/percentile"
)

// priorWeight is what a cost adds to the loss when it is one spread away from what is usual. It settles only what the
// loads leave open.
const priorWeight = 0.0003

// belief is what is usual for one cost before any fit: a value, and the logarithm of the factor by which it may differ.
type belief struct{ usual, spread float64 }

// beliefs returns one for each of [Cost.fields], in their order. They go by the fastest decoding and prefill that were
// seen, and by the proportions of dense models on GPUs.
func beliefs(targets []*target) []belief {
	step, token := roughPace(targets)
	return []belief{
		{0.2 * step, 1},     // Overhead
		{0.7 * step, 0.7},   // Weights
		{0.7 * token, 1.5},  // Token
		{0.002 * step, 1.5}, // Stream
		{0.005 * step, 2},   // Spread
		{step / 200e3, 1},   // Context
		{token / 60e3, 1},   // Attention
		{0.1 * step, 1.5},   // Prefill
		{0.5 * step, 1.5},   // Transit
		{1e-6, 1.5},         // Intake
	}
}

// roughPace returns the time of a decode step and of a prompt token, by the requests that were served fastest.
func roughPace(targets []*target) (step, token float64) {
	const fast = 10
	var steps, tokens []float64
	for _, t := range targets {
		for r := range t.counted {
			computed := float64(max(1, r.Input-max(r.Cached.Value, r.reusable.Value)))
			if r.TTFT > 0 {
				tokens = append(tokens, r.TTFT/computed)
			}
			switch {
			case r.TPOT > 0:
				steps = append(steps, r.TPOT)
			case r.TTFT == 0:
				steps = append(steps, r.EndToEnd/float64(r.Output))
			}
		}
	}
	// A GPU computes about so many tokens in the time that it takes to read its weights.
	const usualKnee = 200
	step = percentile.Of(steps, fast)
	token = percentile.Of(tokens, fast)
	if len(steps) == 0 {
		step = usualKnee * token
	}
	if len(tokens) == 0 {
		token = step / usualKnee
	}
	return step, token
}

// structure is what a fit takes for granted about an engine.
type structure struct {
	// assumed has the limits of the loads that do not state theirs.
	assumed Limits
	// longestOpening, unless 0, makes the search also find a [Cost.Opening] of up to so many tokens.
	longestOpening int64
	// mostKVTokens, unless 0, makes it also find the KV capacity, from a third of that up.
	mostKVTokens int64
}

// problem is the search for the costs that explain some loads.
type problem struct {
	structure
	targets []*target
	// leastStep is the time under which the hardware cannot read the weights, or 0.
	leastStep float64
}

// solution is the costs that a search found for a structure, with their loss.
type solution struct {
	structure
	cost Cost
	loss float64
}

// solve searches by the method of Nelder and Mead, which needs no gradient. The loss has none, since a small change of
// a cost can move a request into another step. The search is over logarithms, so no cost can be negative.
//
// It sets out from the usual costs and from an estimate, and goes on from the better result. It starts afresh from its
// best point so many times, as its simplex can collapse. stride is the first step along each cost, in spreads.
func (p problem) solve(starts int, stride float64) solution {
	usual := beliefs(p.targets)
	lossAt := func(x []float64) float64 {
		tried := p.solutionAt(usual, x)
		return p.loss(&tried) + priorWeight*floats.Dot(x, x)
	}
	searchFrom := func(x []float64) optimize.Location {
		settings := &optimize.Settings{FuncEvaluations: p.evaluations(), Converger: optimize.NeverTerminate{}}
		// An error only says why the search ended. Its result is the best point so far all the same.
		result, _ := optimize.Minimize(
			optimize.Problem{Func: lossAt},
			x,
			settings,
			&optimize.NelderMead{SimplexSize: stride},
		)
		return result.Location
	}
	origin := make([]float64, len(usual))
	for _, bound := range []int64{p.longestOpening, p.mostKVTokens} {
		if bound > 0 {
			origin = append(origin, 0)
		}
	}
	estimate := p.estimate(p.solutionAt(usual, origin))
	estimated := slices.Clone(origin)
	for i, field := range estimate.fields() {
		// A cost that the estimate does without begins a little under its usual value, where the search can still find
		// it.
		estimated[i] = max(-1, math.Log(*field/usual[i].usual)/usual[i].spread)
	}

	best := searchFrom(origin)
	if other := searchFrom(estimated); other.F < best.F {
		best = other
	}
	for range starts - 1 {
		best = searchFrom(best.X)
	}
	found := p.solutionAt(usual, best.X)
	found.loss = best.F
	return found
}

// solutionAt returns what a point of the search stands for. It has a number for each cost, and then one for the opening
// and one for the KV capacity, if those are searched for.
func (p problem) solutionAt(usual []belief, x []float64) solution {
	s := solution{structure: p.structure}
	for i, field := range s.cost.fields() {
		*field = usual[i].usual * math.Exp(x[i]*usual[i].spread)
	}
	s.cost.Weights = max(s.cost.Weights, p.leastStep)
	partOf := func(most int64, x float64) int64 { return int64(float64(most) / (1 + math.Exp(-x))) }
	if p.longestOpening > 0 {
		s.cost.Opening = partOf(p.longestOpening, x[len(usual)])
	}
	if p.mostKVTokens > 0 {
		// Shared prefixes let the requests have more tokens together than the cache holds.
		s.assumed.KVTokens = p.mostKVTokens/3 + partOf(2*p.mostKVTokens/3, x[len(x)-1])
		s.mostKVTokens = 0
	}
	return s
}

// evaluations returns how often one start plays the loads. Long ones get fewer, which bounds the time of a fit.
func (p problem) evaluations() int {
	const fewest, most, requestsPlayed = 120, 400, 220_000
	size := 0
	for _, t := range p.targets {
		size += t.size()
	}
	return min(max(requestsPlayed/size, fewest), most)
}

func (p problem) loss(s *solution) float64 {
	var sum float64
	for _, t := range p.targets {
		sum += t.loss(&s.cost, t.Stated.Or(s.assumed))
	}
	return sum / float64(len(p.targets))
}

// solveBothWays returns the better of two full searches, which begin with higher costs and with lower ones.
func (p problem) solveBothWays() solution {
	var up solution
	var solving sync.WaitGroup
	solving.Go(func() { up = p.solve(fullStarts, 1) })
	down := p.solve(fullStarts, -0.7)
	solving.Wait()
	if down.loss < up.loss {
		return down
	}
	return up
}
