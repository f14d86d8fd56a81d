package replay

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/replay/internal/profiler"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// manifestCommand is the command that a run's manifests name as their writer.
const manifestCommand = "replay"

// targetRun writes one target's run. For each trial it has the [host] make the engine ready, has a [trial] send the
// requests, and stores how that ended in the [runFolder].
type targetRun struct {
	name     string
	host     *host
	folder   *runFolder
	start    sharedStart
	waiter   clock.Waiter
	observer Observer
	// looks is as in [traces.Settings].
	looks   int
	answers answerChecker

	// profiler records the trials of the profiled round. It is nil until that round, and if there is none to be had.
	profiler profiler.Profiler
	// profilerErr says why there is no profiler.
	profilerErr error
	// firstPace is as in [traces.Pace]. It is nil until the engine has been timed.
	firstPace []time.Duration
}

// checkResumable fails if the folder holds a trial of one of the workloads that was replayed in another way.
func (r *targetRun) checkResumable(workloads []*workload) error {
	for _, w := range workloads {
		if err := r.folder.checkSameConditions(w, r.fingerprint(w)); err != nil {
			return err
		}
	}
	return nil
}

func (r *targetRun) fingerprint(w *workload) fingerprint { return newFingerprint(w, r.host, r.start) }

// checkTarget checks, before any trial runs, that the target can serve the workloads that still have trials to run.
func (r *targetRun) checkTarget(ctx context.Context, workloads []*workload, rounds int) error {
	var unfinished []*workload
	for _, w := range workloads {
		if !r.folder.hasAllTrials(w, rounds) {
			unfinished = append(unfinished, w)
		}
	}
	return r.host.check(ctx, unfinished)
}

// endRound stops a launched engine, and lets the next round try again to start one that failed.
func (r *targetRun) endRound() error {
	r.host.forgetStartFailure()
	if r.host.launches() {
		r.firstPace = nil // What differs from launch to launch is for the rounds to show.
	}
	return r.host.stop()
}

// runTrial runs and records a trial, unless an earlier run completed it. The result has no status if an error came
// before anything was recorded.
func (r *targetRun) runTrial(ctx context.Context, spec trialSpec) (Result, error) {
	result := r.newResult(spec)
	if kept := r.folder.keptTrial(spec); kept != nil {
		result.Status = kept.Status
		result.Resumed = true
		result.WithinSLO = kept.WithinSLO
		result.Achieved = kept.Achieved
		return result, nil
	}
	err := r.record(ctx, spec, &result)
	return result, err
}

func (r *targetRun) newResult(spec trialSpec) Result {
	result := Result{Trial: spec.id, Dir: r.folder.dir}
	if spec.isProfiled() {
		result.Profile = &Profile{}
	}
	return result
}

// record runs a trial as a new writer of the run, and fills in its result. An engine that fails is recorded too.
func (r *targetRun) record(ctx context.Context, spec trialSpec, result *Result) error {
	preflight, err := r.host.makeReady(ctx, spec.workload)
	notReady, isFailure := errors.AsType[*failure](err)
	if err != nil && !isFailure {
		return err
	}
	var check answerCheck
	if notReady == nil {
		r.host.begin("checking its answers")
		check, err = r.answers.prepare(ctx, spec, preflight, r.start)
		if err != nil {
			return err
		}
	}
	notes, err := r.folder.setAside(spec.id, r.fingerprint(spec.workload), r.warn)
	if err != nil {
		return err
	}
	// Sealing a segment takes CPU from the schedule, so it waits for the end.
	sealAtEnd := traces.RecorderOptions{SegmentBytes: math.MaxInt64, SegmentAge: math.MaxInt64}
	manifest := r.newManifest(ctx, spec, preflight, notes)
	manifest.Quiz = check.quiz
	recorder, err := traces.NewRecorder(r.folder.dir, manifest, sealAtEnd)
	if err != nil {
		return err
	}
	result.Warnings = notes

	if notReady != nil {
		launch := r.setStatus(ctx, result, notReady)
		recordCrash(recorder, result, notReady)
		return closeRecorder(recorder, spec, result, launch, nil)
	}
	t := r.newTrial(spec, preflight, recorder)
	t.sketcher = check.sketcher
	err = r.play(ctx, t)
	if errors.Is(err, target.ErrEngineGone) {
		err = r.host.crash(ctx, "it stopped answering")
	}
	launch := r.setStatus(ctx, result, err)
	recordCrash(recorder, result, err)
	if result.Status != traces.Interrupted {
		err = nil // The result tells of an engine's failure, and the plan goes on.
	}
	if spec.isProfiled() {
		result.Profile = r.describeProfile(t.profile)
	}
	trialNotes := t.conclude(result)
	return errors.Join(err, closeRecorder(recorder, spec, result, launch, trialNotes))
}

func (r *targetRun) newTrial(spec trialSpec, preflight *target.Preflight, recorder *traces.Recorder) *trial {
	return &trial{
		trialSpec: spec,
		engine:    r.host.running(),
		preflight: preflight,
		profiler:  r.profiler,
		recorder:  recorder,
		dir:       r.folder.dir,
		start:     r.start,
		waiter:    r.waiter,
		onStart:   r.observer.OnStart,
		onExport:  r.observer.OnExport,
		tally:     &tally{slo: spec.workload.objective().PerRequest(), onProgress: r.observer.OnProgress},
	}
}

func (r *targetRun) warn(warning string) { r.observer.OnWarning(r.name, warning) }

// setStatus gives a result the status of a trial that ended with err, which is nil for a complete one. It returns what
// the manifest should say of the launch, or nil if the engine was not launched.
func (r *targetRun) setStatus(ctx context.Context, result *Result, err error) *traces.Launch {
	launch := r.host.describeLaunch(ctx)
	failed, isFailure := errors.AsType[*failure](err)
	switch {
	case err == nil:
		result.Status = traces.Complete
	case !isFailure:
		result.Status = traces.Interrupted
	default:
		result.Status = failed.status
		result.Reason = failed.reason
		if failed.launch != nil {
			launch = failed.launch
			result.LogTail = launch.LogTail
		}
	}
	return launch
}

// newManifest returns what is known of a trial before it begins. preflight is nil if the engine did not become ready.
func (r *targetRun) newManifest(
	ctx context.Context, spec trialSpec, preflight *target.Preflight, notes []string,
) traces.Manifest {
	m := traces.Manifest{
		Command:  manifestCommand,
		Engine:   r.host.describeEngine(),
		Recipe:   r.host.describeRecipe(spec.workload),
		Fix:      r.host.target.Fix,
		Notes:    slices.Clone(notes),
		Settings: spec.settings(r.start, r.fingerprint(spec.workload).String()),
	}
	if spec.isProfiled() {
		m.Profile = &traces.Profile{}
	} else if spec.workload.searches() {
		m.Objective = new(spec.workload.objective())
	}
	m.Settings.Looks = r.looks
	if preflight != nil {
		m.Engine = preflight.Engine
		m.Notes = append(m.Notes, preflight.Notes...)
	}
	m.Engine.Launch = r.host.describeLaunch(ctx)
	return m
}

// recordCrash adds what the log of a crashed engine says to a trial's manifest and result. err is how the trial ended.
func recordCrash(recorder *traces.Recorder, result *Result, err error) {
	failed, isFailure := errors.AsType[*failure](err)
	if !isFailure {
		return
	}
	recorder.Amend(func(m *traces.Manifest) { m.Engine.Setup = withCrash(m.Engine.Setup, failed.setup) })
	if failed.setup.Crash != nil {
		result.Cause = *failed.setup.Crash
	}
}

// closeRecorder adds a trial's outcome to its manifest, and seals its rows.
func closeRecorder(
	recorder *traces.Recorder, spec trialSpec, result *Result, launch *traces.Launch, notes []string,
) error {
	recorder.Amend(func(m *traces.Manifest) {
		m.Engine.Launch = launch
		m.Reason = result.Reason
		m.Notes = append(m.Notes, notes...)
		m.WithinSLO = result.WithinSLO
		m.Achieved = result.Achieved
		if result.Profile != nil {
			m.Profile = &traces.Profile{
				Requests: spec.workload.ProfileRequests,
				Failure:  cmp.Or(result.Profile.Failure, result.Reason),
			}
		}
	})
	return recorder.Close(result.Status)
}
