package analyze

import "slices"

// sameWithin is the factor within which two runs are shown to be alike. One round never names a winner by less.
const sameWithin = 1.03

// Settled reports whether more rounds are unlikely to change the verdict of any trial. That is so once a trial has a
// winner, once its runs are shown to be within 3% of the baseline or clearly behind another, and if their work or their
// answers rule a verdict out.
func (c *Comparison) Settled() bool {
	for runs := range c.Trials() {
		hasWinner := slices.ContainsFunc(runs, func(r RunSummary) bool { return r.Winner })
		isOpen := func(r RunSummary) bool { return r.mayChange(c.By) }
		if !hasWinner && slices.ContainsFunc(runs, isOpen) {
			return false
		}
	}
	return true
}

// mayChange reports whether more rounds could change how a run of a trial without a winner stands by a measure.
func (r *RunSummary) mayChange(by string) bool {
	m := r.Measure(by)
	if m == nil || r.Beaten {
		return false
	}
	switch m.Verdict {
	case "", UnequalWork, UnsoundAnswers, Buffered:
		return false
	case NoClearDifference:
		return m.Low == nil || *m.Low < 1/sameWithin || *m.High > sameWithin
	default:
		// A run that is better than the baseline, and no winner, is too close to a third.
		return true
	}
}
