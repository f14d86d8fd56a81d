package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

// Run carries out a plan, and writes each target's trials to the folder dir/NAME. It returns the result of each trial,
// in the order in which they ran, even if it also returns an error.
//
// Run sends nothing from a trace until every target that is already running has shown that it can serve it. From then
// on an engine that fails gives a [Result] that says so, and the plan goes on. If ctx ends, Run cancels the requests
// in flight, stops a launched engine, keeps everything that was measured, and returns the context's error.
func Run(ctx context.Context, plan Plan, dir string, observer Observer) ([]Result, error) {
	waiter := clock.New()
	r := &runner{plan: plan, dir: dir, observer: observer.withDefaults(), waiter: waiter}
	err := r.run(ctx)
	return r.results, errors.Join(err, waiter.Close())
}

// runner decides which trial of a plan comes next, and collects the results. A [targetRun] carries out each trial.
type runner struct {
	plan     Plan
	dir      string
	observer Observer
	waiter   clock.Waiter
	// transport carries the requests. Nil means the network.
	transport http.RoundTripper

	workloads []*workload
	runs      []*targetRun
	results   []Result
}

func (r *runner) run(ctx context.Context) error {
	if err := r.prepare(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	order := slices.Clone(r.runs)
	for round := 1; round <= r.plan.rounds(); round++ {
		for _, run := range order {
			err := r.measureRound(ctx, run, round)
			if err := errors.Join(err, run.endRound()); err != nil {
				return err
			}
		}
		// Reversing the order makes heat and other tenants work against each target in turn.
		slices.Reverse(order)
		settled, err := r.isSettled(round)
		if err != nil {
			return err
		}
		if settled {
			break
		}
	}
	// The profiled round comes last, since an engine is slower under a profiler.
	for _, run := range r.runs {
		err := r.profileRound(ctx, run)
		if err := errors.Join(err, run.endRound()); err != nil {
			return err
		}
	}
	return nil
}

// prepare checks the plan, the traces, the folders and the targets, so that a mistake in the last target shows before
// the first has run for an hour.
func (r *runner) prepare(ctx context.Context) error {
	if len(r.plan.Workloads) == 0 || len(r.plan.Targets) == 0 {
		return errors.New("a plan needs a workload and a target")
	}
	if err := layout.Folder(r.dir).CheckLocal(); err != nil {
		return err
	}
	if err := r.plan.start().checkNotTooLate(); err != nil {
		return err
	}
	var err error
	r.workloads, err = surveyAll(ctx, &r.plan)
	if err != nil {
		return err
	}
	for _, w := range r.workloads {
		w.digest, err = digestTrace(ctx, w.Trace)
		if err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
	}
	for _, t := range r.plan.Targets {
		run, err := r.openRun(t)
		if err != nil {
			return err
		}
		r.runs = append(r.runs, run)
	}
	for _, run := range r.runs {
		if err := run.checkTarget(ctx, r.workloads, r.plan.rounds()); err != nil {
			return err
		}
	}
	for _, run := range r.runs {
		run.timeRunningEngine(ctx, r.workloads)
	}
	return nil
}

// isSettled reports whether a plan that stops by itself does so after a round.
func (r *runner) isSettled(round int) (bool, error) {
	if r.plan.Settled == nil || round < min(firstLook, r.plan.rounds()) {
		return false, nil
	}
	var dirs []string
	for _, run := range r.runs {
		dirs = append(dirs, run.folder.dir)
	}
	return r.plan.Settled(round, dirs)
}

// openRun puts together the parts that run one target's trials. It fails if the target's folder cannot take them.
func (r *runner) openRun(t Target) (*targetRun, error) {
	folder := &runFolder{dir: filepath.Join(r.dir, t.Name)}
	if err := folder.open(r.plan.Resume, r.plan.start()); err != nil {
		return nil, err
	}
	run := &targetRun{
		name:   t.Name,
		folder: folder,
		host: newHost(hostConfig{
			target:      t,
			logDir:      folder.dir,
			transport:   r.transport,
			nsys:        r.plan.Nsys,
			keys:        r.plan.keys(),
			checkEngine: folder.checkSameEngine,
			observer:    r.observer,
		}),
		start:    r.plan.start(),
		waiter:   r.waiter,
		observer: r.observer,
		looks:    r.plan.looks(),
	}
	return run, run.checkResumable(r.workloads)
}

// measureRound runs every workload once on a target.
func (r *runner) measureRound(ctx context.Context, run *targetRun, round int) error {
	for _, w := range r.workloads {
		if w.searches() {
			if err := r.searchRound(ctx, run, w, round); err != nil {
				return err
			}
			continue
		}
		for _, level := range w.levels() {
			if _, err := r.runTrial(ctx, run, newTrialSpec(run.name, w, level, round)); err != nil {
				return err
			}
		}
	}
	return nil
}

// searchRound searches once for the highest load of a workload that a target sustains.
func (r *runner) searchRound(ctx context.Context, run *targetRun, w *workload, round int) error {
	runLevel := func(level schedule.Shape) (Result, *capacity.Trial, error) {
		spec := newTrialSpec(run.name, w, level, round)
		result, err := r.runTrial(ctx, run, spec)
		if err != nil || result.Status != traces.Complete || result.WithinSLO == nil {
			return result, nil, err
		}
		// The stored rows are judged, so that a resumed trial counts just as a new one does.
		measured, err := run.folder.readTrial(spec)
		return result, measured, err
	}
	s := &search{axis: w.axis(), workload: w, runTrial: runLevel}
	found, err := s.find()
	if err != nil {
		return err
	}
	found.Target = run.name
	found.Workload = w.Name
	found.Round = round
	r.observer.OnCapacity(found)
	return nil
}

// profileRound runs each level that the target completed once more, under a profiler, for the workloads that ask.
func (r *runner) profileRound(ctx context.Context, run *targetRun) error {
	for _, w := range r.workloads {
		for _, level := range w.levels() {
			spec := newTrialSpec(run.name, w, level, profiledRound)
			if !w.Profile || !r.wasMeasured(spec.id) {
				continue
			}
			result, ready := run.prepareProfiler(spec)
			if !ready {
				r.report(result)
				continue
			}
			if _, err := r.runTrial(ctx, run, spec); err != nil {
				return err
			}
		}
	}
	return nil
}

// wasMeasured reports whether any measured round of a profiled trial is complete.
func (r *runner) wasMeasured(profiled Trial) bool {
	return slices.ContainsFunc(r.results, func(result Result) bool {
		result.Round = profiledRound
		return result.Trial == profiled && result.Status == traces.Complete && result.Profile == nil
	})
}

// runTrial runs one trial, and reports its result unless an error kept it from being recorded.
func (r *runner) runTrial(ctx context.Context, run *targetRun, spec trialSpec) (Result, error) {
	result, err := run.runTrial(ctx, spec)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%s: %w", run.name, err)
	}
	if result.Status != "" {
		r.report(result)
	}
	return result, cmp.Or(err, ctx.Err())
}

func (r *runner) report(result Result) {
	r.results = append(r.results, result)
	r.observer.OnResult(result)
}
