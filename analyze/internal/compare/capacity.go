package compare

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/trials"
)

// Capacity is the highest load at which a run met the SLO on a workload, as it did at every lower one.
type Capacity struct {
	Name     string
	Workload string
	// Load is that load, or empty if there is none. Level is the same as a number, or 0.
	Load  string
	Level float64
	// Missed is the lowest load at which it did not meet the SLO, or empty if there is none.
	Missed string
}

// sweep is the replays of one workload against one engine.
type sweep struct {
	name, workload string
	// kind is what its loads set, such as the rate.
	kind string
	runs []*Run
}

// FindCapacities returns a capacity for each name and each workload that ran at several loads under an SLO. A load
// counts if its run is complete, and at least minShare of its requests met the SLO.
func FindCapacities(judged []Trial, minShare float64) []Capacity {
	var capacities []Capacity
	for _, s := range findSweeps(judged) {
		hasSLO := slices.ContainsFunc(s.runs, func(r *Run) bool { return r.WithinSLO != nil })
		if len(s.runs) > 1 && hasSLO {
			capacities = append(capacities, s.capacity(minShare))
		}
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
				return s.name == r.Name && s.workload == workload && s.kind == kind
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

func (s sweep) capacity(minShare float64) Capacity {
	slices.SortStableFunc(s.runs, func(a, b *Run) int { return cmp.Compare(a.Replay.level(), b.Replay.level()) })
	capacity := Capacity{Name: s.name, Workload: s.workload}
	for _, r := range s.runs {
		if !r.complete() || r.WithinSLO == nil || *r.WithinSLO < minShare {
			capacity.Missed = r.Replay.Settings.Load
			break
		}
		capacity.Load = r.Replay.Settings.Load
		capacity.Level = r.Replay.level()
	}
	return capacity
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
		capacity := findCapacity(capacities, r.Name, r.Replay.Settings.Workload)
		if capacity != nil && capacity.Level < r.Replay.level() {
			return true
		}
	}
	return false
}
