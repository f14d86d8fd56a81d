package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// minLead is the factor by which one capacity must exceed another. A search ends within 10% of the truth, so two
// searches of one engine can be a step apart.
const minLead = 1.12

// Capacity is the highest load that a run sustained within the SLO on a workload, having missed it at no lower one.
type Capacity struct {
	Name     string
	Workload string
	// SLO is what the run was held to, in words. It is empty if that is not known.
	SLO string
	// Load is that load, or empty if there is none. Level is the same as a number, or 0.
	Load  string
	Level float64
	// Throughput and Cost are the figures of that load. Each is nil if it has none.
	Throughput, Cost *float64
	// Missed is the next higher load, which does not count for the reason in the judgement. It is empty if there is
	// none. MissedLevel is the same as a number, or 0.
	Missed      string
	MissedLevel float64
	capacity.Judgement
	// Ceiling is the lowest level above Level that clearly failed, in an undisturbed trial. It is 0 if none did.
	Ceiling float64
	// Winner is set if it clearly sustains more than every other run of the workload.
	Winner bool
	// Caveat says why it is no winner although its load is clearly the highest. Otherwise it is empty.
	Caveat string

	// possibleLevel is the highest level that was tried below Ceiling. It is above Level if a trial could not tell.
	possibleLevel float64
	// disturbance is that of the trial of Missed.
	disturbance string
	// otherWork and unsound are the first such fault of any of its trials. Each is empty if there is none.
	otherWork, unsound string
}

// doubt says why the run may sustain its next load after all, or returns "" if it did not.
func (c *Capacity) doubt() string {
	switch {
	case c.disturbance != "":
		return fmt.Sprintf("at %s, %s", c.Missed, c.disturbance)
	case c.Outcome == capacity.Unproven:
		return fmt.Sprintf("%s may sustain %s too: %s", c.Name, c.Missed, c.Reason)
	default:
		return ""
	}
}

// otherSLO says that two runs were held to different SLOs, or returns "" if that is not known to be so.
func (c *Capacity) otherSLO(other *Capacity) string {
	if c.SLO == other.SLO || c.SLO == "" || other.SLO == "" {
		return ""
	}
	return fmt.Sprintf("%s and %s were held to different SLOs; give one with --slo", c.Name, other.Name)
}

// isClearlyBelow reports whether the run falls short of a level, even if it sustains each load that was left in doubt.
func (c *Capacity) isClearlyBelow(level float64) bool {
	return c.Ceiling > 0 && c.Ceiling <= level && minLead*c.possibleLevel <= level
}

// sweep is the replays of one workload against one engine.
type sweep struct {
	name, workload string
	// kind is what its loads set, such as the rate.
	kind string
	runs []*Run
}

// FindCapacities returns a capacity for each name and each workload that ran at several loads under an SLO.
func FindCapacities(judged []Trial) []Capacity {
	var capacities []Capacity
	for _, s := range findSweeps(judged) {
		hasSLO := slices.ContainsFunc(s.runs, func(r *Run) bool { return r.Sustained != nil })
		if len(s.runs) > 1 && hasSLO {
			capacities = append(capacities, s.capacity())
		}
	}
	for i := range capacities {
		capacities[i].Winner, capacities[i].Caveat = leads(&capacities[i], capacities)
	}
	return capacities
}

// findSweeps groups the replays by name and workload, in the order in which each first appears.
func findSweeps(judged []Trial) []sweep {
	var sweeps []sweep
	for _, trial := range judged {
		for _, r := range trial.Runs {
			if r.Replay == nil {
				continue
			}
			workload := r.Replay.Settings.Workload
			kind := trials.Kind(r.Replay.Settings.Load)
			i := slices.IndexFunc(sweeps, func(s sweep) bool {
				return s.name == r.Name && s.workload == workload && s.isOrderedWith(kind)
			})
			if i < 0 {
				i = len(sweeps)
				sweeps = append(sweeps, sweep{name: r.Name, workload: workload, kind: kind})
			}
			sweeps[i].runs = append(sweeps[i].runs, r)
		}
	}
	return sweeps
}

// isOrderedWith reports whether loads of a kind belong in the sweep. A speed of 1 is named as a load.
func (s sweep) isOrderedWith(kind string) bool {
	isMultiple := func(kind string) bool { return kind == "load" || kind == "speed" }
	return s.kind == kind || isMultiple(s.kind) && isMultiple(kind)
}

// longestRuns returns the longest trial of each load, in ascending order of load.
func (s sweep) longestRuns() []*Run {
	runs := slices.Clone(s.runs)
	slices.SortStableFunc(runs, func(a, b *Run) int {
		_, timesA := trials.SplitRepeats(a.Replay.Settings.Load)
		_, timesB := trials.SplitRepeats(b.Replay.Settings.Load)
		return cmp.Or(cmp.Compare(a.Replay.level(), b.Replay.level()), cmp.Compare(timesB, timesA))
	})
	return slices.CompactFunc(runs, func(a, b *Run) bool { return a.Replay.load() == b.Replay.load() })
}

// capacity goes up the loads to the first that missed the SLO. A load that is only unproven does not end the way, since
// a higher one that is sustained speaks for it.
func (s sweep) capacity() Capacity {
	found := Capacity{Name: s.name, Workload: s.workload}
	runs := s.longestRuns()
	next := 0
	for i, r := range runs {
		outcome := r.judgeLoad().Outcome
		if outcome == capacity.Missed {
			break
		}
		if outcome == capacity.Sustained {
			next = i + 1
		}
	}
	if next > 0 {
		best := runs[next-1]
		found.Load = best.Replay.load()
		found.Level = best.Replay.level()
		found.Throughput = best.valueOf(throughputMetric)
		found.Cost = best.valueOf(costMetric)
	}
	if next < len(runs) {
		missed := runs[next]
		found.Missed = missed.Replay.load()
		found.MissedLevel = missed.Replay.level()
		found.Judgement = missed.judgeLoad()
		found.disturbance = missed.Disturbance()
	}
	found.findCeiling(runs[next:])
	for _, r := range s.runs {
		found.SLO = cmp.Or(found.SLO, r.SLO)
		found.otherWork = cmp.Or(found.otherWork, r.otherWork)
		if !r.sound() {
			found.unsound = cmp.Or(found.unsound, r.faults()[0])
		}
	}
	return found
}

// findCeiling goes up the runs above the capacity, to the first that clearly failed.
func (c *Capacity) findCeiling(above []*Run) {
	c.possibleLevel = c.Level
	for _, r := range above {
		outcome := r.judgeLoad().Outcome
		failed := outcome == capacity.Missed || outcome == capacity.Growing
		if failed && r.Disturbance() == "" {
			c.Ceiling = r.Replay.level()
			return
		}
		c.possibleLevel = r.Replay.level()
	}
}

// LoadOutcome says whether the run sustained its load. It is empty for a capture, and for a run without an SLO.
func (r *Run) LoadOutcome() capacity.Outcome {
	if r.Replay == nil || r.Sustained == nil {
		return ""
	}
	return r.judgeLoad().Outcome
}

// judgeLoad returns whether the run's load counts.
func (r *Run) judgeLoad() capacity.Judgement {
	switch {
	case r.Replay.Status == traces.Crashed:
		return capacity.Judgement{Outcome: capacity.Missed, Reason: "the engine crashed"}
	case r.Replay.Status == traces.Refused:
		return capacity.Judgement{Outcome: capacity.Missed, Reason: "the engine refused the trace"}
	case !r.complete():
		return capacity.Judgement{Outcome: capacity.Unproven, Reason: "its trial did not finish"}
	case r.Sustained == nil:
		return capacity.Judgement{Outcome: capacity.Unproven, Reason: "the replayer ran late, or nothing was measured"}
	default:
		return *r.Sustained
	}
}

// valueOf returns the run's figure for a rate, or nil if it has none.
func (r *Run) valueOf(rate *metric) *float64 {
	if figure := r.figure(Measure{metric: rate}); figure != nil {
		return &figure.Value
	}
	return nil
}

// leads reports whether a capacity is clearly above every other of its workload that has sound answers. If its load is,
// and something else keeps it from winning, the caveat says what.
func leads(own *Capacity, all []Capacity) (wins bool, caveat string) {
	caveat = cmp.Or(own.unsound, own.otherWork)
	hasRival := false
	for i := range all {
		rival := &all[i]
		if rival == own || rival.Workload != own.Workload {
			continue
		}
		isAhead := own.Load != "" && own.Level >= minLead*rival.Level
		if !isAhead && rival.unsound != "" {
			continue
		}
		if !isAhead {
			return false, ""
		}
		hasRival = true
		caveat = cmp.Or(caveat, rival.otherWork, own.otherSLO(rival))
		if !rival.isClearlyBelow(own.Level) {
			caveat = cmp.Or(caveat, rival.doubt())
		}
		if rival.Missed == "" || rival.MissedLevel > own.Level {
			caveat = cmp.Or(caveat, fmt.Sprintf("%s was not tried at %s", rival.Name, own.Load))
		}
	}
	if !hasRival {
		return false, ""
	}
	return caveat == "", caveat
}

// load returns the name of the replay's load, without its repeats.
func (r *Replay) load() string {
	load, _ := trials.SplitRepeats(r.Settings.Load)
	return load
}

// level returns the replay's load as one number.
func (r *Replay) level() float64 {
	return trials.Level(r.Settings.Load)
}

// findCapacity returns the capacity of a name on a workload, or nil if it has none.
func findCapacity(capacities []Capacity, name, workload string) *Capacity {
	for i, c := range capacities {
		if c.Name == name && c.Workload == workload {
			return &capacities[i]
		}
	}
	return nil
}

// beyondCapacity reports whether some run of the trial was at a higher load than its capacity.
func (t Trial) beyondCapacity(capacities []Capacity) bool {
	for _, r := range t.Runs {
		if r.Replay == nil {
			continue
		}
		found := findCapacity(capacities, r.Name, r.Replay.Settings.Workload)
		if found != nil && found.Level < r.Replay.level() {
			return true
		}
	}
	return false
}
