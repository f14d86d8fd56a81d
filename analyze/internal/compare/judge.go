package compare

import (
	"math"
	"slices"
	"sync"

	"github.com/reprise/reprise/analyze/internal/compare/stats"
)

// Verdict is how a figure stands against another. Its values are those of analyze.Verdict.
type Verdict string

// The verdicts. The last five withhold one.
const (
	Better            Verdict = "better"
	Worse             Verdict = "worse"
	NoClearDifference Verdict = "no_clear_difference"
	TooFewSamples     Verdict = "too_few_samples"
	UnequalWork       Verdict = "unequal_work"
	UnsoundAnswers    Verdict = "unsound_answers"
	Disturbed         Verdict = "disturbed"
	Buffered          Verdict = "buffered"
)

const (
	// minDifference is the smallest logarithm of a ratio that is ever called a difference.
	minDifference = 0.01
	// minDifferenceInOneRound replaces it if a side has one round. Runs drift by as much, which one round cannot show.
	minDifferenceInOneRound = 0.03
	// minRounds is the fewest rounds that make up for too few samples of a mean or a median.
	minRounds = 3
)

// uselessMargin is the margin from which on an interval says nothing: a factor of a million either way.
var uselessMargin = math.Log(1e6)

// judge weighs the complete sides of a trial. The first is the baseline.
type judge struct {
	sides  []*Side
	groups groupCounts
	risk   stats.Risk

	// observations has each side's values for the measure that was estimated last, which is observed. The next
	// measure often needs the same ones.
	observations []observations
	observed     Measure
}

func newJudge(sides []*Side) *judge {
	looks := 0
	for _, s := range sides {
		if s.run.Replay != nil {
			looks = max(looks, s.run.Replay.Settings.Looks)
		}
	}
	return &judge{
		sides:        sides,
		groups:       assignGroups(sides),
		risk:         stats.RiskOf(looks),
		observations: make([]observations, len(sides)),
	}
}

// judgeAll gives each side its figures, and names the winner.
func (j *judge) judgeAll(criteria Criteria) {
	done := map[Measure]bool{}
	for _, m := range append(slices.Clone(criteria.Measures), criteria.By) {
		if done[m] {
			continue
		}
		done[m] = true
		estimates := j.estimateAll(m)
		j.addFigures(estimates)
		if m == criteria.By {
			j.nameWinner(estimates)
		}
	}
}

// estimateAll estimates a measure on all sides at once. A side without a value gets nil.
func (j *judge) estimateAll(m Measure) []*estimate {
	stale := m.metric != j.observed.metric || m.subset != j.observed.subset
	j.observed = m
	estimates := make([]*estimate, len(j.sides))
	var working sync.WaitGroup
	for i, s := range j.sides {
		working.Go(func() {
			if stale {
				j.observations[i] = observations{} // The old ones can be freed while the new ones are made.
				j.observations[i] = s.observe(m)
			}
			estimates[i] = s.estimate(m, j.observations[i])
		})
	}
	working.Wait()
	return estimates
}

// addFigures gives each side that has an estimate its figure, weighed against the baseline's if that has one too.
func (j *judge) addFigures(estimates []*estimate) {
	baseline := estimates[0]
	for _, e := range estimates {
		if e == nil {
			continue
		}
		figure := e.figure()
		if baseline != nil && e != baseline {
			figure = j.weigh(baseline, e)
		}
		figure.ownMargin = j.ownMargin(e)
		e.side.run.Figures = append(e.side.run.Figures, figure)
	}
}

func (j *judge) nameWinner(estimates []*estimate) {
	for i, s := range j.sides {
		if estimates[i] != nil {
			s.run.Winner = j.wins(estimates[i], estimates)
			s.run.Beaten = j.isBeaten(estimates[i], estimates)
		}
	}
}

// isBeaten reports whether some rival is clearly better than a candidate.
func (j *judge) isBeaten(candidate *estimate, rivals []*estimate) bool {
	return slices.ContainsFunc(rivals, func(rival *estimate) bool {
		return rival != nil && rival != candidate && j.weigh(rival, candidate).Verdict == Worse
	})
}

// wins reports whether a candidate beats some rival, and every rival that did equal work and gave sound answers.
func (j *judge) wins(candidate *estimate, rivals []*estimate) bool {
	beatsOne := false
	for _, rival := range rivals {
		if rival == nil || rival == candidate {
			continue
		}
		verdict := j.weigh(rival, candidate).Verdict
		if verdict == Better {
			beatsOne = true
		} else if verdict != UnequalWork && rival.side.run.sound() {
			return false
		}
	}
	return beatsOne
}

// weigh returns the candidate's figure, set against a reference.
func (j *judge) weigh(reference, candidate *estimate) Figure {
	figure := candidate.figure()
	ratio := candidate.value / reference.value
	if reference.value > 0 {
		figure.Ratio = &ratio
	}
	margin := math.Inf(1)
	switch {
	case reference.value > 0 && candidate.value > 0:
		margin = j.margin(reference, candidate) + reference.doubt() + candidate.doubt()
		if margin < uselessMargin {
			figure.Interval = &Interval{Low: ratio / math.Exp(margin), High: ratio * math.Exp(margin)}
		}
	case reference.value == candidate.value:
		// Nothing against nothing is not judged.
		return figure
	case max(reference.positive, candidate.positive) > minGroups:
		// So many on one side and none on the other is not chance.
		margin = 0
	}
	figure.Verdict = decide(reference, candidate, margin)
	return figure
}

// margin returns half the width of the 95% interval of log(b/a). It is the widest that any grouping or the rounds
// give, and is infinite if the samples cannot tell.
func (j *judge) margin(a, b *estimate) float64 {
	if !enoughSamples(a, b) {
		return math.Inf(1)
	}
	var margins []float64
	for by := range groupings {
		applies := by == byTime || !a.measure.metric.overTime
		groups := min(j.groups[by], a.grouped[by].groups, b.grouped[by].groups)
		if applies && groups >= minGroups {
			margins = append(
				margins,
				j.risk.GroupMargin(a.grouped[by].statistic, b.grouped[by].statistic, j.groups[by]),
			)
		}
	}
	if len(a.rounds)+len(b.rounds) > 2 {
		// One bad round can set a pooled percentile, and moves the rounds' mean far less.
		pooling := math.Log(b.value/a.value) - (stats.MeanLog(b.rounds) - stats.MeanLog(a.rounds))
		margins = append(margins, j.risk.RoundMargin(a.rounds, b.rounds)+exaggeration(pooling, b.value/a.value))
	}
	if len(margins) == 0 {
		return math.Inf(1)
	}
	return slices.Max(margins)
}

// exaggeration returns a shift of a ratio's logarithm if it points away from 1, and otherwise 0.
func exaggeration(shift, ratio float64) float64 {
	if shift*math.Log(ratio) > 0 {
		return math.Abs(shift)
	}
	return 0
}

// ownMargin returns half the width of the 95% interval of the logarithm of an estimate by itself.
func (j *judge) ownMargin(e *estimate) float64 {
	exact := *e
	exact.value = 1
	exact.rounds = []float64{1}
	for by := range groupings {
		exact.grouped[by].statistic = func(*stats.Draw) float64 { return 1 }
	}
	if len(e.rounds) < 2 || e.value <= 0 {
		return j.margin(&exact, e) + e.doubt()
	}
	// The rounds of one side have no other side's error to add.
	single := *e
	single.rounds = []float64{e.value}
	return max(j.margin(&exact, &single), j.risk.MeanMargin(e.rounds)) + e.doubt()
}

// doubt returns the logarithm of the factor by which the side's noise and bursts can have moved the estimate. It leaves
// out a disturbance, which withholds the verdict.
func (e *estimate) doubt() float64 {
	run := e.side.run
	var doubt float64
	if !e.measure.metric.isCount && !run.noise.disturbs() {
		doubt += run.noise.doubt
	}
	if e.measure.metric.needsStream != anyStream {
		doubt += run.bursts.doubt
	}
	return doubt
}

// enoughSamples reports whether both sides have the samples that the measure needs, or rounds that make up for them.
func enoughSamples(a, b *estimate) bool {
	if min(a.samples, b.samples) >= a.measure.minSamples() {
		return true
	}
	isTail := a.measure.percent > 50
	return !isTail && min(len(a.rounds), len(b.rounds)) >= minRounds
}

// decide returns the verdict on a candidate, given the margin of its ratio to the reference.
func decide(reference, candidate *estimate, margin float64) Verdict {
	metric := candidate.measure.metric
	if max(reference.side.invalidated, candidate.side.invalidated) >= metric.invalidatedBy {
		return UnequalWork
	}
	if reference.side.run.bursts.spoil(metric) || candidate.side.run.bursts.spoil(metric) {
		return Buffered
	}
	if margin >= uselessMargin {
		return TooFewSamples
	}
	if !metric.isCount && (reference.side.run.noise.disturbs() || candidate.side.run.noise.disturbs()) {
		return Disturbed
	}

	smallest := minDifference
	if min(len(reference.rounds), len(candidate.rounds)) == 1 {
		smallest = minDifferenceInOneRound
	}
	ratio := candidate.value / reference.value
	if math.Abs(math.Log(ratio)) <= max(margin, smallest) {
		return NoClearDifference
	}

	ahead := reference
	if (ratio > 1) == metric.higherIsBetter {
		ahead = candidate
	}
	if !ahead.side.run.sound() {
		return UnsoundAnswers
	}
	if ahead == candidate {
		return Better
	}
	return Worse
}
