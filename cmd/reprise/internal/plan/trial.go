package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

// TrialName names a trial by its target, and by whatever else tells the plan's trials apart.
func TrialName(p replay.Plan, trial replay.Trial) string {
	parts := []string{trial.Target}
	if len(p.Workloads) > 1 {
		parts = append(parts, trial.Workload)
	}
	isRecordedLoad := trial.Load == "load=1" || trial.Load == "load=1,causal"
	if trial.Load != "" && (!isRecordedLoad || Sweeps(p)) {
		parts = append(parts, trial.Load)
	}
	if trial.Round == 0 {
		parts = append(parts, "profiled round")
	} else if p.Rounds > 1 {
		parts = append(parts, fmt.Sprint("round ", trial.Round))
	}
	return strings.Join(parts, ", ")
}

// Sweeps reports whether any workload is sent at several loads, from a list or in a search.
func Sweeps(p replay.Plan) bool {
	return slices.ContainsFunc(p.Workloads, func(w replay.Workload) bool {
		return Searches(w) || len(w.Loads) > 1 || len(w.Speeds) > 1 || len(w.Concurrencies) > 1
	})
}

// Searches reports whether a workload searches for the highest load within an SLO.
func Searches(w replay.Workload) bool {
	return !traces.Objective{SLO: w.SLO, Percentiles: w.SLOPercentiles}.IsZero()
}
