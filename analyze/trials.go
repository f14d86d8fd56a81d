package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// splitRun is a run, split into its chosen trials. A trial is one workload at one load.
type splitRun struct {
	name   string
	trials []*traces.Trace
}

// splitRuns splits each run into the trials that the choice takes. A capture is always taken whole.
func splitRuns(runs []Run, choice trials.Choice) ([]splitRun, error) {
	var split []splitRun
	for _, run := range runs {
		if run.Trace == nil {
			return nil, fmt.Errorf("run %q has no trace", run.Name)
		}
		chosen, err := choice.All(run.Trace)
		if err != nil {
			isReplay := trials.Name(run.Trace) != ""
			if isReplay {
				return nil, fmt.Errorf("%s: %w", run.Name, err)
			}
			chosen = []*traces.Trace{run.Trace}
		}
		split = append(split, splitRun{name: run.Name, trials: chosen})
	}
	return split, nil
}

// trialGroup is what each run has of one trial.
type trialGroup struct {
	// name is empty if no run has several trials.
	name string
	// runs is never empty.
	runs []Run
}

// groupByTrial gathers the runs of each trial. Unless some run has several trials, all go into one group, even if
// their workloads or loads differ.
func groupByTrial(runs []splitRun) []trialGroup {
	several := slices.ContainsFunc(runs, func(run splitRun) bool { return len(run.trials) > 1 })
	var groups []trialGroup
	for _, run := range runs {
		for _, trial := range run.trials {
			name := ""
			if several {
				name = cmp.Or(trials.Name(trial), run.name+" at load=1")
			}
			i := slices.IndexFunc(groups, func(group trialGroup) bool { return group.name == name })
			if i < 0 {
				i = len(groups)
				groups = append(groups, trialGroup{name: name})
			}
			groups[i].runs = append(groups[i].runs, Run{Name: run.name, Trace: trial})
		}
	}
	sortTrialGroups(groups)
	return groups
}

// sortTrialGroups keeps the workloads in the order in which they first appear, and sorts each by its load, since a
// search jumps between loads.
func sortTrialGroups(groups []trialGroup) {
	var workloads []string
	for _, group := range groups {
		workloads = append(workloads, group.settings().Workload)
	}
	slices.SortStableFunc(groups, func(a, b trialGroup) int {
		x := a.settings()
		y := b.settings()
		return cmp.Or(
			cmp.Compare(slices.Index(workloads, x.Workload), slices.Index(workloads, y.Workload)),
			trials.CompareLoads(x.Load, y.Load),
		)
	})
}

func (g trialGroup) settings() traces.Settings {
	return trials.Settings(g.runs[0].Trace)
}

// absent returns those of the names that should have run the trial and did not. Nobody is expected in a trial of a
// search, which tries different loads on each engine, as another tool's sweep may too.
func (g trialGroup) absent(names []string) []string {
	isSearch := len(recordedSLOShares(g.runs[0].Trace)) > 0
	if isSearch || g.settings().Tool != "" {
		return nil
	}
	present := namesOfRuns(g.runs)
	var absent []string
	for _, name := range names {
		if !slices.Contains(present, name) {
			absent = append(absent, name)
		}
	}
	return absent
}

// recordedSLOShares returns the share of requests that met the replay's own SLO, for each writer that recorded one.
func recordedSLOShares(trace *traces.Trace) []float64 {
	var shares []float64
	for _, manifest := range trace.Manifests() {
		if manifest.WithinSLO != nil {
			shares = append(shares, *manifest.WithinSLO)
		}
	}
	return shares
}
