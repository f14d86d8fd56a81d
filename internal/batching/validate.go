package batching

import (
	"math"
	"slices"
	"sync"
)

// Coverage is the share of the true figures that their ranges are meant to hold.
const Coverage = 0.8

// Exceeds reports whether an engine had to do clearly more than it was seen to, in its batch and in its context.
func (e Extent) Exceeds(seen Extent) (batch, context bool) {
	return e.Batch > seen.Batch+max(1, seen.Batch/4), e.Context > seen.Context+seen.Context/4
}

// Reach returns how far an extent goes beyond what was measured, as the logarithm of a factor. It is 0 if it hardly
// does.
func (m *Model) Reach(e Extent) float64 {
	var reach float64
	batch, context := e.Exceeds(m.Extent)
	if batch {
		reach = math.Log(float64(e.Batch) / float64(max(1, m.Extent.Batch)))
	}
	if context {
		reach = max(reach, math.Log(float64(e.Context)/float64(m.Extent.Context)))
	}
	return reach
}

// fold is a fit to some of the requests, and the loads that it is then asked for.
type fold struct {
	seen, unseen []*target
	isHalf       bool
}

// folds returns fits to each half of every load, to all loads but the busiest, and to all but one in the middle.
func (m *Model) folds() []fold {
	all := m.problem.targets
	var firsts, seconds []*target
	for _, t := range all {
		first, second := t.halves()
		if min(first.Requests(), second.Requests()) > 0 {
			firsts = append(firsts, newTarget(&first))
			seconds = append(seconds, newTarget(&second))
		}
	}
	var folds []fold
	if len(firsts) > 0 {
		folds = append(folds, fold{firsts, seconds, true}, fold{seconds, firsts, true})
	}
	without := func(i int) fold { return fold{seen: slices.Delete(slices.Clone(all), i, i+1), unseen: all[i : i+1]} }
	if len(all) > 2 {
		folds = append(folds, without(len(all)/2))
	}
	if len(all) > 1 {
		folds = append(folds, without(len(all)-1))
	}
	return folds
}

// Validate sets the model's checks.
func (m *Model) Validate() {
	folds := m.folds()
	checks := make([][]Check, len(folds))
	var fitting sync.WaitGroup
	for i, f := range folds {
		fitting.Go(func() { checks[i] = f.check(m.problem) })
	}
	fitting.Wait()
	m.Checks = slices.Concat(checks...)
}

func (f fold) check(p problem) []Check {
	p.targets = f.seen
	cost := p.solve(quickStarts, 1).cost
	var seen Extent
	for _, t := range f.seen {
		seen = seen.Or(t.Extent)
	}
	var checks []Check
	for _, t := range f.unseen {
		check := t.check(cost, p.assumed)
		check.Beyond, _ = t.Extent.Exceeds(seen)
		check.Half = f.isHalf
		checks = append(checks, check)
	}
	return checks
}

// Margin returns the logarithm of the factor by which a predicted figure may be off either way. A prediction that has
// a [Model.Reach] must allow for the errors of the checks that went beyond their fits too.
func (m *Model) Margin(f Figure, reach float64) float64 {
	// A normal error is within so many deviations as often as [Coverage] says.
	const deviations = 1.28
	// No few checks show an error to be below the first two of these. The last is the usual error of a fit to one load.
	const leastError, leastOfTTFT, ofOneLoad = 0.015, 0.05, 0.2
	// A model errs so many times more where it has seen nothing.
	const leastBeyond, mostBeyond = 3, 8
	// And it errs by at least this share of its reach, which is 7% for each doubling.
	const ofReach = 0.1
	// A latency that the runs do not have rests on what is usual.
	const ofUnmeasured = 0.5
	deviation := max(leastError, typicalError(m.Checks, f, false))
	if f <= TTFT99 {
		deviation = max(deviation, leastOfTTFT)
	}
	if reach > 0 {
		deviation = min(max(typicalError(m.Checks, f, true), leastBeyond*deviation), mostBeyond*deviation)
		deviation = max(deviation, ofReach*reach)
	}
	if !m.HasSeveralLoads() {
		deviation = max(deviation, ofOneLoad)
	}
	if f != Throughput && m.Fitted[0].Measured[f] == 0 {
		deviation = max(deviation, ofUnmeasured)
	}
	return deviations * deviation
}

// HasSeveralLoads reports whether the engine was seen clearly busier at some times than at others. Only then can the
// fixed cost of a step be told from that of its requests.
func (m *Model) HasSeveralLoads() bool {
	var busyness []float64
	for _, t := range m.problem.targets {
		for _, w := range t.Windows {
			busyness = append(busyness, max(1, w.busyness()))
		}
	}
	return slices.Max(busyness) > 1.3*slices.Min(busyness)
}

// typicalError returns the root of the mean square of a figure's errors, in the checks that went beyond or did not.
func typicalError(checks []Check, f Figure, beyond bool) float64 {
	var squares, count float64
	for i := range checks {
		if logRatio, ok := checks[i].Error(f); ok && checks[i].Beyond == beyond {
			squares += logRatio * logRatio
			count++
		}
	}
	return math.Sqrt(squares / max(1, count))
}

// doubt returns the factor by which the engine's speed may differ from the model's. Near an engine's limit that moves
// the waits by far more than any check at another load shows.
func (m *Model) doubt(reach float64) float64 {
	// Part of an error in TPOT is chance, or the effect of a queue.
	const ofMargin, most = 0.5, 0.2
	return math.Exp(min(most, ofMargin*m.Margin(m.speedFigure(), reach)))
}

// speedFigure returns the figure that shows an engine's speed most directly, of those that were measured.
func (m *Model) speedFigure() Figure {
	if m.Fitted[0].Measured[TPOTMedian] > 0 {
		return TPOTMedian
	}
	return EndToEndMedian
}

// Extremes returns the costs of the fastest and the slowest engine that the measurements allow. With a token budget
// that was not measured, they cannot tell how much of a small chunk's computing hides behind reading the weights.
func (m *Model) Extremes(reach float64, budget int64) (fast, slow Cost) {
	fast = m.Cost.Scaled(1 / m.doubt(reach))
	slow = m.Cost.Scaled(m.doubt(reach))
	if m.IsNewBudget(budget) {
		fast.Weights += fast.Overhead
		fast.Overhead = 0
		slow.Overhead += slow.Weights
		slow.Weights = 0
	}
	return fast, slow
}

// IsNewBudget reports whether a token budget is at most half or at least twice the measured one.
func (m *Model) IsNewBudget(budget int64) bool {
	return 2*min(budget, m.Limits.BatchTokens) <= max(budget, m.Limits.BatchTokens)
}

// Ranges returns the ends of each figure's range, given the figures of the [Model.Extremes].
func (m *Model) Ranges(predicted, fast, slow Figures, reach float64) (low, high Figures) {
	for f := range figureCount {
		factor := math.Exp(m.Margin(f, reach))
		low[f] = min(predicted[f]/factor, fast[f], slow[f])
		high[f] = max(predicted[f]*factor, fast[f], slow[f])
	}
	return low, high
}

// WorstMisfit returns the median that the model is furthest from: among the loads that it was fitted to, and among the
// halves of them that a check left out. isPoor is set if that is so far that the model misses something about the
// engine.
func (m *Model) WorstMisfit() (worst Check, figure Figure, isPoor bool) {
	// These are the logarithms of the factors that are allowed. A TTFT is mostly waiting, which is harder to get right.
	const allowed, allowedForTTFT, allowedIfUnseen = 0.15, 0.4, 0.5
	var most float64
	consider := func(check Check, f Figure, limit float64) {
		logRatio, ok := check.Error(f)
		excess := math.Abs(logRatio) / limit
		if ok && excess > most {
			most, worst, figure = excess, check, f
		}
	}
	for _, check := range m.Fitted {
		consider(check, TTFTMedian, allowedForTTFT)
		consider(check, TPOTMedian, allowed)
		consider(check, EndToEndMedian, allowed)
	}
	for _, check := range m.Checks {
		if check.Half && !check.Beyond {
			consider(check, EndToEndMedian, allowedIfUnseen)
		}
	}
	return worst, figure, most > 1
}
