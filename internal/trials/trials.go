// Package trials is what the writer and the readers of a run agree on about its trials.
package trials

import (
	"cmp"
	"errors"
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
	// SLOShare is the share of the requests that must meet an SLO, unless the user says otherwise.
	SLOShare = 0.9
	// UnknownLoad is the load of another tool's trial whose files do not name it.
	UnknownLoad = "load=unknown"
)

// Settings returns the settings of one of a run's [traces.Trace.Trials]. They are zero for a trace without writers.
func Settings(trial *traces.Trace) traces.Settings {
	if manifests := trial.Manifests(); len(manifests) > 0 {
		return manifests[0].Settings
	}
	return traces.Settings{}
}

// StatedDuration returns how long another load tool says that a trial took, or 0.
func StatedDuration(trial *traces.Trace) time.Duration {
	if manifests := trial.Manifests(); len(manifests) == 1 {
		return manifests[0].Duration
	}
	return 0
}

// Name returns a trial's workload and load, such as "chat at load=2". It is empty if no replay wrote it.
func Name(trial *traces.Trace) string {
	if s := Settings(trial); s.Load != "" {
		return s.Workload + " at " + s.Load
	}
	return ""
}

// repeatPart ends the name of a load whose trace was played several times over, before the number of times.
const repeatPart = ",repeat="

// Repeated returns the name of a load whose trace is played so many times over.
func Repeated(load string, times int) string {
	if times < 2 {
		return load
	}
	return load + repeatPart + strconv.Itoa(times)
}

// SplitRepeats is the reverse of [Repeated].
func SplitRepeats(name string) (load string, times int) {
	load, text, _ := strings.Cut(name, repeatPart)
	times, _ = strconv.Atoi(text) // A name without the part gives 0.
	return load, max(1, times)
}

// IsClosedLoop reports whether a load is a fixed number of clients, or all requests at once.
func IsClosedLoop(load string) bool {
	return Kind(load) == "concurrency" || Kind(load) == "burst"
}

// Level returns a load such as "load=2,speed=4" as one number: the product of its parts.
func Level(load string) float64 {
	load, _ = SplitRepeats(load)
	level := 1.0
	for part := range strings.SplitSeq(load, ",") {
		_, text, _ := strings.Cut(part, "=")
		if factor, err := strconv.ParseFloat(text, 64); err == nil && factor > 0 && factor <= 1e6 {
			level *= factor
		}
	}
	return level
}

// Kind returns what a load sets, such as "rate" for "rate=5,concurrency=8". Only loads of one kind have an order.
func Kind(load string) string {
	kind, _, _ := strings.Cut(load, "=")
	return kind
}

// CompareLoads orders loads by their levels. Another tool's sweep may mix kinds: so many clients come first, then
// rates, and then all requests at once.
func CompareLoads(a, b string) int {
	kinds := []string{"concurrency", "rate", "burst"}
	_, timesA := SplitRepeats(a)
	_, timesB := SplitRepeats(b)
	return cmp.Or(
		cmp.Compare(slices.Index(kinds, Kind(a)), slices.Index(kinds, Kind(b))),
		cmp.Compare(Level(a), Level(b)),
		cmp.Compare(timesA, timesB),
	)
}

// Choice picks among the trials of a run. An empty field matches any trial.
type Choice struct {
	// Workload is the name of a workload.
	Workload string
	// Load is a whole load such as "concurrency=8,causal", its first part, or only that part's number.
	Load string
}

func (c Choice) takes(s traces.Settings) bool {
	level, _, _ := strings.Cut(s.Load, ",")
	_, value, _ := strings.Cut(level, "=")
	if number, err := strconv.ParseFloat(c.Load, 64); err == nil {
		c.Load = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return slices.Contains([]string{"", s.Workload}, c.Workload) &&
		slices.Contains([]string{"", s.Load, level, value}, c.Load)
}

// All returns the trials that match. It is an error if none does.
func (c Choice) All(run *traces.Trace) ([]*traces.Trace, error) {
	chosen := slices.DeleteFunc(run.Trials(), func(trial *traces.Trace) bool { return !c.takes(Settings(trial)) })
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case Name(run) == "":
		return nil, errors.New(
			"--workload and --load choose a trial in a folder that replay wrote, but replay did not write this trace; " +
				"leave them out")
	default:
		return nil, fmt.Errorf("no trial has that --workload and --load; the run holds %s", names(run.Trials()))
	}
}

// One returns the only trial that matches, for a report that must not pool several.
func (c Choice) One(run *traces.Trace) (*traces.Trace, error) {
	chosen, err := c.All(run)
	if err != nil {
		return nil, err
	}
	chosen = c.withoutOtherLengths(chosen)
	if len(chosen) > 1 {
		return nil,
			fmt.Errorf("the trace holds %s; choose one with --workload and --load, or use `reprise compare` to see them all",
				names(chosen))
	}
	return chosen[0], nil
}

// withoutOtherLengths keeps one trial of those that differ only in their repeats, as a search leaves them. That is the
// one that the choice names in full, or else the longest.
func (c Choice) withoutOtherLengths(chosen []*traces.Trace) []*traces.Trace {
	loadOf := func(trial *traces.Trace) string {
		load, _ := SplitRepeats(Name(trial))
		return load
	}
	differs := func(trial *traces.Trace) bool { return loadOf(trial) != loadOf(chosen[0]) }
	if slices.ContainsFunc(chosen, differs) {
		return chosen
	}
	for i, trial := range chosen {
		if Settings(trial).Load == c.Load {
			return chosen[i : i+1]
		}
	}
	byLength := func(a, b *traces.Trace) int { return CompareLoads(Settings(a).Load, Settings(b).Load) }
	return []*traces.Trace{slices.MaxFunc(chosen, byLength)}
}

func names(trials []*traces.Trace) string {
	var all []string
	for _, trial := range trials {
		all = append(all, Name(trial))
	}
	return strings.Join(all, "; ")
}

// WereBuffered follows a count of the requests whose chunks came in a burst.
const WereBuffered = "had chunks that came at once, as through a gateway that buffers streams, " +
	"so they have no TPOT or chunk gaps"
