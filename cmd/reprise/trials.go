package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/traces"
)

// trialChoice picks one trial of a run that has several.
type trialChoice struct{ workload, load string }

func (c *trialChoice) define(flags *pflag.FlagSet) {
	flags.StringVar(&c.workload, "workload", "", "of a run that has several, take the workload of this `name`")
	flags.StringVar(&c.load, "load", "", "of a sweep, take this `level`, such as 2 or concurrency=8")
}

// chooseTrials returns one unless several are allowed, as no report pools them.
func chooseTrials(trace *traces.Trace, choice trialChoice, several bool) (chosen []*traces.Trace, err error) {
	var names []string
	for _, trial := range trace.Trials() {
		var s traces.Settings
		if manifests := trial.Manifests(); len(manifests) > 0 {
			s = manifests[0].Settings
		}
		level, _, _ := strings.Cut(s.Load, ",")
		_, value, _ := strings.Cut(level, "=")
		if (choice.workload == "" || choice.workload == s.Workload) && slices.Contains([]string{"", s.Load, level, value}, choice.load) {
			chosen = append(chosen, trial)
		}
		names = append(names, cmp.Or(analyze.TrialName(trial), "no trials of a replay"))
	}
	if len(chosen) == 0 || len(chosen) > 1 && !several {
		return nil, fmt.Errorf("the trace holds %s; choose one with --workload and --load, or use `reprise compare` for all", strings.Join(names, "; "))
	}
	return chosen, nil
}

func closeRuns(runs []analyze.Run) (err error) {
	for _, run := range runs {
		err = errors.Join(err, run.Trace.Close())
	}
	return err
}
