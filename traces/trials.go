package traces

import (
	"slices"
)

// Trials splits a run by workload and load, in the order in which they were first
// replayed; the rounds of each stay together. Any other trace is its own only
// trial. The parts can be read until t is closed, and need no closing themselves.
func (t *Trace) Trials() []*Trace {
	var trials []*Trace
	ofWriter := map[string]*Trace{}
	for _, m := range t.manifests {
		i := slices.IndexFunc(trials, func(trial *Trace) bool {
			first := trial.manifests[0].Settings
			return first.Workload == m.Settings.Workload && first.Load == m.Settings.Load
		})
		if i < 0 {
			part := *t
			part.files = nil
			part.groups = nil
			part.manifests = nil
			i = len(trials)
			trials = append(trials, &part)
		}
		trials[i].manifests = append(trials[i].manifests, m)
		ofWriter[m.Writer] = trials[i]
	}
	for _, group := range t.groups {
		trial := ofWriter[t.writers[group]]
		if trial == nil { // these rows have no manifest to place them
			return []*Trace{t}
		}
		trial.groups = append(trial.groups, group)
	}
	if len(trials) < 2 {
		return []*Trace{t}
	}
	return trials
}

// JoinTrials is the reverse of [Trace.Trials]. It makes one run of traces that each hold a trial, which the manifest in
// the same place describes. The manifests need different writers. Closing the run closes the traces.
func JoinTrials(trials []*Trace, manifests []Manifest) *Trace {
	run := &Trace{manifests: slices.Clone(manifests), writers: map[rowGroup]string{}}
	for i, trial := range trials {
		for _, group := range trial.groups {
			run.groups = append(run.groups, group)
			run.writers[group] = manifests[i].Writer
		}
		run.files = append(run.files, trial.files...)
		run.notes = append(run.notes, trial.notes...)
	}
	run.sortGroups()
	return run
}
