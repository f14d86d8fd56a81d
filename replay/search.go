package replay

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

const (
	// searchPrecision ends a search when the load that missed the SLO is within this factor of one that met it.
	searchPrecision = 1.1
	// searchRange is the factor by which a search may raise or lower the speed or the load that it started from.
	searchRange = 64
	// maxLengthenings is how many longer trials a level can get.
	maxLengthenings = 2
)

// attempt is what a search learned from the trial of one level.
type attempt struct {
	level  schedule.Shape
	result Result
	// measured has the trial's requests. It is nil if the engine crashed.
	measured *capacity.Trial
	// judgement is that of measured, or a miss for a crash.
	judgement capacity.Judgement
	// lengthened is set once no longer trial of the level will be run.
	lengthened bool
}

// fails reports whether the level is known not to count. Short of a miss, only the last trial of a level can say so.
func (a *attempt) fails() bool {
	outcome := a.judgement.Outcome
	return outcome == capacity.Missed || a.lengthened && outcome != capacity.Sustained
}

// search is the state of a search for the highest load that a target sustains within an SLO. It assumes that latency
// rises with load.
type search struct {
	axis     axis
	workload *workload
	// runTrial also returns the requests of the trial, if its result has a share within the SLO.
	runTrial func(schedule.Shape) (Result, *capacity.Trial, error)

	// attempts has the last trial of each level that was tried, in ascending order.
	attempts []*attempt
	// distrustsShort is set once a level has passed a short trial and failed a long one.
	distrustsShort bool

	// caveat or err says why the search ended early. Both are zero while it goes on.
	caveat string
	err    error
}

// find searches for the highest level that is sustained. It runs every level of a list, or else doubles or halves the
// one level until the answer changes, and then it bisects. Those trials only rule levels out. The best level that is
// left gets a longer trial if it needs one, and if it fails that, the search goes on below it.
func (s *search) find() (Capacity, error) {
	levels := s.workload.levels()
	slices.SortFunc(levels, s.compareLevels)
	for _, level := range levels {
		s.try(level)
	}
	for !s.hasEnded() {
		if len(levels) == 1 {
			s.widen(levels[0])
		}
		s.bisect()
		best, _ := s.bracket()
		if best == nil || best.lengthened {
			break
		}
		s.confirm(best)
	}
	s.confirmWhatIsLeft()
	return s.capacity(), s.err
}

func (s *search) compareLevels(a, b schedule.Shape) int {
	return cmp.Compare(s.axis.valueOf(a), s.axis.valueOf(b))
}

func (s *search) hasEnded() bool { return s.err != nil || s.caveat != "" }

// bracket returns the lowest level that fails, and the highest one below it. Either is nil if there is none. A level of
// a list that lies above a failure does not count, even if it met the SLO.
func (s *search) bracket() (met, failed *attempt) {
	for _, a := range s.attempts {
		if a.fails() {
			return met, a
		}
		met = a
	}
	return met, nil
}

// widen doubles the highest level, or halves the lowest if that fails, until the answer changes or the range ends.
func (s *search) widen(start schedule.Shape) {
	for !s.hasEnded() {
		met, failed := s.bracket()
		if met != nil && failed != nil {
			return
		}
		last := cmp.Or(met, failed).level
		value := s.axis.valueOf(last) * 2
		if met == nil {
			value = s.axis.valueOf(last) / 2
		}
		next := s.axis.moved(last, value)
		ratio := value / s.axis.valueOf(start)
		outOfRange := s.axis != concurrencyAxis && (ratio > searchRange || ratio < 1.0/searchRange)
		if next == last || outOfRange {
			return
		}
		s.try(next)
	}
}

// bisect narrows the bracket at its geometric middle, until it is within searchPrecision or has no level inside.
func (s *search) bisect() {
	for !s.hasEnded() {
		met, failed := s.bracket()
		if met == nil || failed == nil {
			return
		}
		low := s.axis.valueOf(met.level)
		high := s.axis.valueOf(failed.level)
		middle := s.axis.moved(met.level, math.Sqrt(low*high))
		if high <= low*searchPrecision || middle == met.level || middle == failed.level {
			return
		}
		s.try(middle)
	}
}

// try runs the first trial of a level, unless the search has ended, and learns from its result.
func (s *search) try(level schedule.Shape) {
	if s.hasEnded() {
		return
	}
	a := &attempt{level: level}
	if !s.run(a, level) {
		return
	}
	s.attempts = append(s.attempts, a)
	slices.SortFunc(s.attempts, func(a, b *attempt) int { return s.compareLevels(a.level, b.level) })
	met, failed := s.bracket()
	if s.distrustsShort && a == met {
		s.confirm(a)
	}
	// If the trace cannot fill this concurrency, a higher one would give the same load.
	if level.Concurrency > 0 && a.result.Achieved > 0 && failed == nil {
		s.caveat = describeShortfall(level, a.result.Achieved)
	}
}

// run runs a trial for an attempt. It reports false, and ends the search, if the trial says nothing of the load.
func (s *search) run(a *attempt, shape schedule.Shape) bool {
	result, measured, err := s.runTrial(shape)
	switch {
	case err != nil:
		s.err = err
		return false
	case result.Status == traces.Crashed && result.Sent > 0:
		a.judgement = capacity.Judgement{Outcome: capacity.Missed, Reason: "the engine crashed"}
	case result.Status != traces.Complete:
		s.caveat = "it ended early, as the engine could not run " + result.Load
		return false
	case measured == nil:
		s.caveat = "it ended early, as at " + result.Load + " the replayer ran late, or nothing was measured"
		return false
	default:
		a.judgement = measured.Judge()
	}
	a.result = result
	a.measured = measured
	return true
}

// confirm runs a level again with the trace repeated, unless its first trial was enough. It lengthens that once more if
// the sample still cannot tell.
func (s *search) confirm(a *attempt) {
	a.lengthened = true
	shape := a.level
	for try := range maxLengthenings {
		times := s.workload.timesLonger(a, try == 0)
		longer := min(maxRepeats, max(1, shape.Repeats)*times)
		if longer <= max(1, shape.Repeats) {
			break
		}
		shape.Repeats = longer
		if !s.run(a, shape) {
			a.judgement = capacity.Judgement{Outcome: capacity.Unproven, Reason: "its longer trial showed nothing"}
			return
		}
	}
	s.distrustsShort = s.distrustsShort || a.fails()
}

// confirmWhatIsLeft goes down the levels of a search that ended early, until one is confirmed.
func (s *search) confirmWhatIsLeft() {
	caveat := s.caveat
	for s.err == nil {
		best, _ := s.bracket()
		if best == nil || best.lengthened {
			break
		}
		s.confirm(best)
	}
	s.caveat = cmp.Or(caveat, s.caveat)
}

func (s *search) capacity() Capacity {
	found := Capacity{Caveat: s.caveat}
	met, failed := s.bracket()
	if met != nil {
		found.Load = levelName(met.level)
	}
	if failed != nil {
		found.Missed = levelName(failed.level)
		found.Reason = failed.judgement.Reason
	}
	if s.caveat == "" && met != nil && met.result.Achieved > 0 {
		found.Caveat = describeShortfall(met.level, met.result.Achieved)
	}
	return found
}
