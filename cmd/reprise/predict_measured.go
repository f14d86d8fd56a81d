package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// measuredRun is a run that a prediction rests on, with what tells its engine from others.
type measuredRun struct {
	replay.MeasuredRun
	// given is the user's name for its engine, and target the replay's. Either may be empty.
	given, target string
	engine        traces.Engine
	// loads names those of its trials that have a known one.
	loads []string
}

type measuredRuns []measuredRun

// openMeasured opens the values of --measured. Even with an error, it returns what it opened.
func openMeasured(ctx context.Context, c *console, values []string, options importer.Options) (measuredRuns, error) {
	var all measuredRuns
	var opened []analyze.Run
	for _, value := range values {
		name, path, isNamed := strings.Cut(value, "=")
		if _, err := os.Stat(value); err == nil || !isNamed || strings.ContainsAny(name, `/\`) {
			name, path = "", value
		}
		local, err := c.fetch(ctx, path, false)
		if err != nil {
			return all, err
		}
		runs, err := openRunsAt(local, options)
		for _, run := range runs {
			all = append(all, describeMeasured(ctx, c, name, run.Trace))
		}
		opened = append(opened, runs...)
		if err != nil {
			return all, err
		}
	}
	shortenNames(opened)
	for i, run := range opened {
		all[i].Name = c.staging.Shown(run.Name)
	}
	return all, nil
}

func describeMeasured(ctx context.Context, c *console, given string, trace *traces.Trace) measuredRun {
	run := measuredRun{given: given}
	run.Trace = trace
	run.LeastStep = analyze.LeastStep(trace)
	for _, manifest := range trace.Manifests() {
		if manifest.Profile != nil {
			continue // Its command has a profiler in it.
		}
		if manifest.Settings.Tool == "" {
			run.target = manifest.Settings.Target
		}
		run.engine = manifest.Engine
		if load := manifest.Settings.Load; load != "" && load != trials.UnknownLoad &&
			!slices.Contains(run.loads, load) {
			run.loads = append(run.loads, load)
		}
	}
	for _, trial := range trace.Trials() {
		steps, err := profiledSteps(ctx, trial)
		if err != nil {
			c.warn("the fit leaves out a profile: " + err.Error())
		}
		run.Steps = append(run.Steps, steps...)
	}
	return run
}

// profiledSteps returns the decode steps of the profile that is stored with a trial, if there is one.
func profiledSteps(ctx context.Context, trial *traces.Trace) ([]replay.ProfiledStep, error) {
	hasProfile := func(m traces.Manifest) bool { return m.Profile != nil && m.Profile.Failure == "" }
	if !slices.ContainsFunc(trial.Manifests(), hasProfile) {
		return nil, nil
	}
	diagnosis, err := analyze.Profile(ctx, nil, analyze.ProfileOptions{Run: trial})
	if err != nil {
		return nil, err
	}
	var steps []replay.ProfiledStep
	for _, step := range diagnosis.Steps.List {
		if step.Phase == "decode" && step.Requests != nil && *step.Requests > 0 {
			steps = append(steps, replay.ProfiledStep{Requests: *step.Requests, Time: step.Time})
		}
	}
	return steps, nil
}

func (all measuredRuns) close() error {
	var err error
	for _, run := range all {
		err = errors.Join(err, run.Trace.Close())
	}
	return err
}

// engines groups the runs by their engines, in the order in which each first appears.
func (all measuredRuns) engines() []replay.MeasuredEngine {
	var groups []measuredRuns
	for _, run := range all {
		i := slices.IndexFunc(groups, func(group measuredRuns) bool {
			return !slices.ContainsFunc(group, func(other measuredRun) bool { return !run.hasSameEngine(&other) })
		})
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], run)
	}
	var engines []replay.MeasuredEngine
	for _, group := range groups {
		engine := replay.MeasuredEngine{Name: group.name(len(groups) == 1)}
		if slices.ContainsFunc(engines, func(e replay.MeasuredEngine) bool { return e.Name == engine.Name }) {
			engine.Name = fmt.Sprintf("%s-%d", engine.Name, len(engines)+1)
		}
		for _, run := range group {
			engine.Runs = append(engine.Runs, run.MeasuredRun)
		}
		engines = append(engines, engine)
	}
	return engines
}

// name returns the name of the engine behind some runs.
func (all measuredRuns) name(isOnlyEngine bool) string {
	first := all[0]
	switch {
	case first.given != "":
		return first.given
	case len(all) == 1:
		return strings.TrimSuffix(first.Name, filepath.Ext(first.Name))
	case isOnlyEngine && all[1].target != first.target || first.target == "":
		return cmp.Or(first.engine.Name, "engine")
	default:
		return first.target
	}
}

// hasSameEngine reports whether two runs are loads of one engine, and not of rivals. Rivals are measured at the same
// load, or each at several.
func (r *measuredRun) hasSameEngine(other *measuredRun) bool {
	if r.given != "" || other.given != "" {
		return r.given == other.given
	}
	a, b := &r.engine, &other.engine
	differ := func(one, another string) bool { return one != "" && another != "" && !strings.EqualFold(one, another) }
	if differ(a.Name, b.Name) || differ(a.Version, b.Version) || differ(a.Model, b.Model) ||
		differ(a.Quantization, b.Quantization) {
		return false
	}
	if r.target != "" && r.target == other.target {
		return true
	}
	shareALoad := slices.ContainsFunc(r.loads, func(load string) bool { return slices.Contains(other.loads, load) })
	areSweeps := len(r.loads) > 1 && len(other.loads) > 1
	launchedApart := a.Launch != nil && b.Launch != nil && !slices.Equal(a.Launch.Command, b.Launch.Command)
	return !shareALoad && !areSweeps && !launchedApart && !differ(a.URL, b.URL)
}
