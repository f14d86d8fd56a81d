// Package trials is what the writer and the readers of a run agree on about its trials.
package trials

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

const (
	// TooLate is how late a request may leave before that has changed the load.
	TooLate = 25 * time.Millisecond
	// SLOShare of the requests must meet an SLO, unless the user says otherwise.
	SLOShare = 0.9
)

// Settings are those of one of a run's [traces.Trace.Trials]. They are zero for a trace without writers.
func Settings(trial *traces.Trace) traces.Settings {
	if manifests := trial.Manifests(); len(manifests) > 0 {
		return manifests[0].Settings
	}
	return traces.Settings{}
}

// Name is a trial's workload and load, or empty if no replay wrote it.
func Name(trial *traces.Trace) string {
	if s := Settings(trial); s.Load != "" {
		return s.Workload + " at " + s.Load
	}
	return ""
}

// Level is a load such as "load=2,speed=4" as one number: the product of its parts.
func Level(load string) float64 {
	level := 1.0
	for part := range strings.SplitSeq(load, ",") {
		_, text, _ := strings.Cut(part, "=")
		if factor, err := strconv.ParseFloat(text, 64); err == nil && factor > 0 && factor <= 1e6 {
			level *= factor
		}
	}
	return level
}

// Choice picks among the trials of a run. An empty field takes any. Load may leave out
// all but the first part, or all but that part's number.
type Choice struct{ Workload, Load string }

// All returns at least one trial.
func (c Choice) All(run *traces.Trace) ([]*traces.Trace, error) {
	chosen := slices.DeleteFunc(run.Trials(), func(trial *traces.Trace) bool {
		s := Settings(trial)
		level, _, _ := strings.Cut(s.Load, ",")
		_, value, _ := strings.Cut(level, "=")
		return c.Workload != "" && c.Workload != s.Workload || !slices.Contains([]string{"", s.Load, level, value}, c.Load)
	})
	if len(chosen) == 0 {
		return nil, askToChoose(run)
	}
	return chosen, nil
}

// One is for a report that must not pool trials.
func (c Choice) One(run *traces.Trace) (*traces.Trace, error) {
	if chosen, _ := c.All(run); len(chosen) == 1 {
		return chosen[0], nil
	}
	return nil, askToChoose(run)
}

func askToChoose(run *traces.Trace) error {
	var names []string
	for _, trial := range run.Trials() {
		names = append(names, cmp.Or(Name(trial), "no trials of a replay"))
	}
	return fmt.Errorf("the trace holds %s; choose one with --workload and --load, or use `reprise compare` for all", strings.Join(names, "; "))
}
