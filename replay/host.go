package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/replay/internal/launch"
	"github.com/reprise/reprise/replay/internal/profiler"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

const (
	defaultReadyTimeout = 20 * time.Minute
	readyPollInterval   = 100 * time.Millisecond
	// exitGrace is how long after its connections break an engine's process may take to end.
	exitGrace = 2 * time.Second
)

// ErrUnauthorized means that a target refused the API key, or the lack of one.
var ErrUnauthorized = target.ErrUnauthorized

// failure is an error that is the engine's fault. It becomes a trial's result, and does not end the plan.
type failure struct {
	status traces.Status
	reason string
	// launch describes the engine's process when it failed. It is nil unless the engine was launched.
	launch *traces.Launch
	// setup is what the log of a launched engine says after its crash. Otherwise it is zero.
	setup traces.Setup
}

func (f *failure) Error() string { return f.reason }

// hostConfig is all that a [host] is given.
type hostConfig struct {
	target Target
	// logDir is the run in which a launched engine's log is kept.
	logDir string
	// transport carries the requests. Nil means the network.
	transport http.RoundTripper
	// nsys and keys are as in [profiler.Setup].
	nsys string
	keys []string
	// checkEngine may refuse the engine that a preflight found.
	checkEngine func(*workload, traces.Engine) error
	observer    Observer
}

// host looks after one target's engine: it launches it, runs its preflight, tells how it crashed, and stops it.
type host struct {
	hostConfig
	// fleet has all the target's servers, and server is the first of them.
	fleet     *fleet
	server    *target.Server
	spec      launch.Spec
	profiling profiler.Setup

	// session is the nsys session in which the engine is launched, with profiledSpec. Nil means a plain launch.
	session      *profiler.Session
	profiledSpec launch.Spec

	// process is the launched engine. It is nil before the launch, after the stop, and for an engine of the user's.
	process *launch.Process
	// timeToReady is how long the process took to give its first reply. It is zero until then.
	timeToReady time.Duration
	// preflights holds the outcome of each workload's preflight on each replica, as [fleet.check] returns them. It is
	// cleared when a launched engine stops.
	preflights map[*workload][]*target.Preflight
	// meters read the metrics that the latest preflight found. It is empty if there are none.
	meters target.Meters
	// startFailure is kept for a round, so that not every trial waits for an engine that cannot start.
	startFailure *failure

	// reportedNotes lists the preflight notes that the observer has heard.
	reportedNotes []string
	// checkedProfiler is set once the observer has heard whether the engine can be profiled.
	checkedProfiler bool
}

func newHost(config hostConfig) *host {
	t := config.target
	base := t.baseURL()
	replicas := newFleet(&t, config.transport)
	server := replicas.first()
	h := &host{
		hostConfig: config,
		fleet:      replicas,
		server:     server,
		spec: launch.Spec{
			Command: t.Command,
			Stop:    t.Stop,
			Env:     t.Env,
			Dir:     t.Dir,
			Address: hostAndPort(base),
			Secrets: server.Secrets,
		},
		profiling:  profiler.Setup{Server: server, Command: t.Command, Nsys: config.nsys, Keys: config.keys},
		preflights: map[*workload][]*target.Preflight{},
	}
	if t.NsysSession == ByHand {
		h.profiling.ByHand = true
	} else {
		h.profiling.Session = t.NsysSession
	}
	return h
}

// begin tells the observer what the replay is about to wait for.
func (h *host) begin(activity string) { h.observer.OnActivity(h.target.Name, activity) }

// launches reports whether the replay starts the engine itself.
func (h *host) launches() bool { return len(h.target.Command) > 0 }

// check finds what mistakes it can before the target's turn. It runs the preflights of an engine that is already
// running, and checks the program and the port of one that will be launched.
func (h *host) check(ctx context.Context, workloads []*workload) error {
	defer h.disconnect()
	if h.launches() && len(workloads) > 0 {
		return h.withAddress(h.checkLaunch(ctx))
	}
	for _, w := range workloads {
		if _, err := h.preflight(ctx, w); err != nil {
			return h.withAddress(err)
		}
	}
	return nil
}

// checkLaunch checks the program, and that no other server has the port of any replica.
func (h *host) checkLaunch(ctx context.Context) error {
	addresses := h.target.replicaURLs()
	return h.fleet.each(func(i int) error {
		spec := h.spec
		spec.Address = hostAndPort(addresses[i])
		return spec.Check(ctx)
	})
}

// withAddress adds the target's name and address to an error. It returns nil for nil.
func (h *host) withAddress(err error) error {
	if err == nil {
		return nil
	}
	if h.fleet.hasReplicas() {
		return fmt.Errorf("target %s: %w", h.target.Name, err)
	}
	return fmt.Errorf("target %s at %s: %w", h.target.Name, redact.URL(h.target.baseURL()), err)
}

// makeReady launches the engine if need be, and returns the workload's preflight once the engine is warm. The error is
// a [*failure] if the fault is the engine's.
func (h *host) makeReady(ctx context.Context, w *workload) (*target.Preflight, error) {
	if h.startFailure != nil {
		return nil, h.startFailure
	}
	if h.launches() && h.process == nil {
		if err := h.launch(ctx); err != nil {
			h.startFailure, _ = errors.AsType[*failure](err)
			return nil, err
		}
	}
	preflight, err := h.warm(ctx, w)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return preflight, nil
	case errors.Is(err, errOtherEngine):
		return nil, err // Another engine must leave no trial in the run, not even a failed one.
	case h.running().isGone(ctx):
		return nil, h.crash(ctx, "it stopped answering before the trial began")
	default:
		return nil, &failure{status: traces.Refused, reason: err.Error(), launch: h.describeLaunch(ctx)}
	}
}

// warm wakes an engine that has passed the workload's preflight. Otherwise it runs that preflight, and then warms up
// an engine that was launched.
func (h *host) warm(ctx context.Context, w *workload) (*target.Preflight, error) {
	if preflights, ok := h.preflights[w]; ok {
		h.begin("checking that the engine still answers")
		return preflights[0], h.fleet.each(func(i int) error { return preflights[i].Wake(ctx) })
	}
	preflight, err := h.preflight(ctx, w)
	if err != nil || h.process == nil {
		return preflight, err
	}
	h.begin("warming the engine up")
	return preflight, h.fleet.each(func(i int) error { return h.preflights[w][i].Warm(ctx, w.longestInput) })
}

// preflight finds out whether and how the engine can serve a workload, and tells the observer.
func (h *host) preflight(ctx context.Context, w *workload) (*target.Preflight, error) {
	h.begin("asking which engine it is")
	if err := h.fleet.detect(ctx); err != nil {
		return nil, err
	}
	h.begin("waiting for its replies to the preflight")
	needs := w.needs
	needs.ChosenModel = h.target.Model
	needs.OnWait = func(warning string) { h.observer.OnWarning(h.target.Name, warning) }
	needs.NoMetrics = len(h.target.MetricsURLs) > 0
	preflights, err := h.fleet.check(ctx, needs)
	if err != nil {
		return nil, err
	}
	if err := h.findMeters(ctx, preflights); err != nil {
		return nil, err
	}
	preflight := preflights[0]
	preflight.Engine.Serving = h.findServing(ctx, preflight.Engine.Model)
	preflight.Engine.Setup = h.findSetup(ctx, preflight)
	found := preflight.Engine
	if h.process != nil {
		found.Launch = &traces.Launch{GPUs: h.process.GPUs()}
	}
	if err := h.checkEngine(w, found); err != nil {
		return nil, err
	}
	if err := w.checkContext(preflight); err != nil {
		return nil, err
	}
	if h.process != nil && h.timeToReady == 0 {
		h.timeToReady = cmp.Or(preflight.FirstReplyAt, time.Now()).Sub(h.process.Started)
	}
	h.reportReady(preflight)
	if w.Profile {
		h.warnIfNoProfiler(preflight.Kind)
	}
	h.preflights[w] = preflights
	return preflight, nil
}

// findServing returns what is known of how the engine serves a model, or nil.
func (h *host) findServing(ctx context.Context, model string) *traces.Serving {
	var words engine.Words
	if h.launches() {
		words = engine.WordsOf(h.target.Command, h.target.Env)
	}
	return h.server.FindServing(ctx, model, words, h.target.Dir)
}

// reportReady tells the observer of an engine's first preflight, and of any later one that has a new note.
func (h *host) reportReady(preflight *target.Preflight) {
	news := slices.DeleteFunc(slices.Clone(preflight.Notes), func(note string) bool {
		return slices.Contains(h.reportedNotes, note)
	})
	if len(h.preflights) > 0 && len(news) == 0 {
		return
	}
	h.reportedNotes = append(h.reportedNotes, news...)
	described := preflight.Engine
	if h.process != nil {
		described.Launch = &traces.Launch{Ready: h.timeToReady}
	}
	h.observer.OnReady(h.target.Name, described, news)
}

// warnIfNoProfiler says early, and only once, that the profiled round will not run.
func (h *host) warnIfNoProfiler(kind *engine.Kind) {
	if h.checkedProfiler {
		return
	}
	h.checkedProfiler = true
	if _, err := h.chooseProfiler(kind); err != nil {
		h.observer.OnWarning(h.target.Name, "it will be measured, but not profiled: "+err.Error())
	}
}

func (h *host) chooseProfiler(kind *engine.Kind) (profiler.Profiler, error) {
	return h.profiling.Choose(kind)
}

// profilingInstructions says how the user can profile an engine that is out of this machine's reach.
func (h *host) profilingInstructions(kind *engine.Kind) profiler.Instructions {
	return h.profiling.Instructions(kind)
}

// launchInSession makes every later launch run the engine, of the given version, under nsys.
func (h *host) launchInSession(session *profiler.Session, version string) {
	h.session = session
	h.profiledSpec = session.Wrap(h.spec, version)
}

// launch starts the engine, and waits until it answers.
func (h *host) launch(ctx context.Context) error {
	h.observer.OnLaunch(h.target.Name)
	spec := h.spec
	if h.session != nil {
		spec = h.profiledSpec
	}
	process, err := launch.Start(ctx, spec, h.logDir)
	if err != nil {
		return err
	}
	h.process = process
	return h.awaitReady(ctx)
}

func (h *host) awaitReady(ctx context.Context) error {
	h.begin("waiting for the engine to be ready at " + h.spec.Address)
	timeout := cmp.Or(h.target.ReadyTimeout, defaultReadyTimeout)
	deadline := time.After(timeout)
	for {
		err := h.fleet.detect(ctx)
		if !errors.Is(err, target.ErrUnreachable) && !errors.Is(err, target.ErrNotReady) {
			return nil // The preflight names any other cause.
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-h.process.Died():
			return h.crash(ctx, "")
		case <-deadline:
			return h.crash(ctx, fmt.Sprintf(
				"it was not ready at %s within %v; check its port, or raise --ready-timeout", h.spec.Address, timeout))
		case <-time.After(readyPollInterval):
		}
	}
}

// running returns what a trial needs of the engine. It is valid until the engine is stopped.
func (h *host) running() runningEngine {
	return runningEngine{fleet: h.fleet, meters: h.meters, sessionHeader: h.target.SessionHeader, process: h.process}
}

// crash stops what is left of an engine that has failed, and describes the failure. If the engine's process has ended,
// how it ended replaces the given reason.
func (h *host) crash(ctx context.Context, reason string) *failure {
	f := &failure{status: traces.Crashed, reason: reason}
	if h.fleet.hasReplicas() {
		for _, name := range h.fleet.gone(ctx) {
			f.reason += "; the replica at " + name + " is gone"
		}
	}
	process := h.process
	if process == nil {
		return f
	}
	select {
	case <-process.Died():
		f.reason = process.Death()
	case <-time.After(exitGrace):
	}
	if h.timeToReady == 0 && process.Death() != "" {
		f.reason += " before it was ready"
	}
	hadEnded := process.Death() != ""
	f.launch = h.describeLaunch(ctx)
	if err := h.stop(); err != nil {
		f.reason += "; " + err.Error()
	}
	f.launch.LogTail = process.LogTail()
	f.setup = h.setupAtCrash(process, hadEnded)
	return f
}

func (h *host) forgetStartFailure() { h.startFailure = nil }

func (h *host) disconnect() {
	h.fleet.disconnect()
	h.disconnectMeters()
}

// stop closes the connections to the engine, and stops it if it was launched.
func (h *host) stop() error {
	h.disconnect()
	process := h.process
	if process == nil {
		return nil
	}
	h.process = nil
	h.timeToReady = 0
	clear(h.preflights)
	if process.Death() == "" {
		h.observer.OnStop(h.target.Name)
	}
	// A failed stop command is only a warning, since Stop below makes sure that the engine is gone.
	if err := process.RunStopCommand(); err != nil {
		h.observer.OnWarning(h.target.Name, err.Error())
	}
	if h.session != nil {
		h.session.ShutDown()
	}
	if err := process.Stop(); err != nil {
		return fmt.Errorf(
			"stopping %s: %w; the replay ends, so that no other engine runs beside it", h.target.Name, err)
	}
	return nil
}

// describeEngine returns what is known of the engine without a preflight.
func (h *host) describeEngine() traces.Engine {
	described := h.server.Describe()
	described.Fleet = h.fleet.describe()
	return described
}

// describeLaunch describes the launched engine, with its GPUs' peaks since the last call. It returns nil if there is
// no such engine.
func (h *host) describeLaunch(ctx context.Context) *traces.Launch {
	if h.process == nil {
		return nil
	}
	described := h.process.Record(ctx)
	described.Ready = h.timeToReady
	return described
}
