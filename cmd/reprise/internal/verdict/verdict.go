// Package verdict decides whether a replay succeeded, which sets the command's exit status.
//
// A replay succeeds if each of its trials worked. Two kinds of failure count as results. One is a launched engine that
// crashed or refused the trace, if any trial worked to set beside it. The other is a load at which a search found the
// engine's limit, if that search has a load that worked.
package verdict

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/cmd/reprise/internal/plan"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

// Check returns nil if the replay succeeded, and otherwise an error with a line for each trial that failed.
func Check(p replay.Plan, results []replay.Result) error {
	anyWorked := slices.ContainsFunc(results, func(r replay.Result) bool { return worked(p, r) })
	var failures []error
	for _, r := range results {
		excused := anyWorked && isLaunchFailure(p, r) || isFoundLimit(p, r, results)
		if lacksProfile(r) || !worked(p, r) && !excused {
			failures = append(failures, fmt.Errorf("%s: %s", plan.TrialName(p, r.Trial), reason(r)))
		}
	}
	return errors.Join(failures...)
}

// worked reports whether a trial gave measurements, now or in the run that was resumed.
func worked(p replay.Plan, r replay.Result) bool {
	switch {
	case r.Resumed:
		return true
	case r.Status != traces.Complete:
		return false
	case p.Shard.Count > 0 && r.Failed == 0:
		// A shard may have been dealt no session, or only warm-up.
		return true
	default:
		return r.HasMeasurements()
	}
}

// isLaunchFailure reports whether a launched engine crashed or refused the trace.
func isLaunchFailure(p replay.Plan, r replay.Result) bool {
	launched := slices.ContainsFunc(p.Targets, func(t replay.Target) bool {
		return t.Name == r.Target && len(t.Command) > 0
	})
	return launched && r.Status != traces.Complete
}

// isFoundLimit reports whether a trial is part of a search in which the same engine served another load.
func isFoundLimit(p replay.Plan, r replay.Result, results []replay.Result) bool {
	return r.WithinSLO != nil && slices.ContainsFunc(results, func(other replay.Result) bool {
		return other.Target == r.Target && other.Workload == r.Workload && other.Round == r.Round && worked(p, other)
	})
}

// lacksProfile reports whether a profiled round ran, or should have, and left no profile.
func lacksProfile(r replay.Result) bool {
	return r.Profile != nil && !r.Resumed && r.Profile.Dir == ""
}

// reason says why a trial that failed did so.
func reason(r replay.Result) string {
	switch {
	case lacksProfile(r):
		return "it gave no profile; the measured rounds are kept, and --resume tries it again"
	case r.Status != traces.Complete:
		return "the trial is recorded as " + string(r.Status)
	case r.Measured == 0:
		return "nothing was measured"
	case r.RateLimited == r.Finished:
		return "every request was rate limited"
	case r.Failed < r.Finished:
		return "no measured request succeeded"
	default:
		return "every request failed"
	}
}
