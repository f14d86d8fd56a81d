package replay

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/replay/internal/profiler"
	"github.com/reprise/reprise/replay/internal/schedule"
)

// profiledRound is the [Trial.Round] of a profiled trial.
const profiledRound = 0

// Unless the user says how many requests to profile, a profiled trial ends at the first of these bounds. None depends
// on the engine, so every target gets the same requests.
const (
	minProfiledRequests = 3
	maxProfiledRequests = 64
	maxProfiledSpan     = time.Minute
	// profiledTokensPerClient is the output of each client, which comes to a few million kernels.
	profiledTokensPerClient = 4096
	// openLoopClients is the number of clients that an open loop counts as.
	openLoopClients = 4
)

// profileOutcome is how a recording went. The zero value means that the trial ended before the recording began.
type profileOutcome struct {
	// dir is the folder of the profile. It is empty if err says why there is none.
	dir       string
	recording profiler.Recording
	err       error
}

// prepareProfiler gets ready for a profiled trial. If the trial has to run and there is no way to profile it, ready is
// false and the result says why.
func (r *targetRun) prepareProfiler(spec trialSpec) (result Result, ready bool) {
	kind, version := r.engineSeen()
	if r.profiler == nil && r.profilerErr == nil {
		r.profiler, r.profilerErr = r.host.chooseProfiler(kind)
	}
	if session, ok := r.profiler.(*profiler.Session); ok && !session.Attached() {
		r.host.launchInSession(session, version)
	}
	if r.profilerErr == nil || r.folder.keptTrial(spec) != nil {
		return Result{}, true
	}
	result = r.newResult(spec)
	result.Profile = r.describeProfile(profileOutcome{err: r.profilerErr})
	return result, false
}

// engineSeen returns the kind and the version of the engine, as this run found it or else as an earlier one did.
func (r *targetRun) engineSeen() (kind *engine.Kind, version string) {
	seen := r.folder.fillInEngine(r.host.describeEngine())
	return cmp.Or(engine.Named(seen.Name), engine.Generic), seen.Version
}

// describeProfile tells the user how a recording went. After a failure, it adds how to profile an engine that is out of
// this machine's reach.
func (r *targetRun) describeProfile(outcome profileOutcome) *Profile {
	profile := &Profile{Dir: outcome.dir, Private: outcome.recording.Private, Warnings: outcome.recording.Warnings}
	instructions := outcome.recording.Instructions
	if outcome.err != nil {
		profile.Failure = strings.ReplaceAll(outcome.err.Error(), "\n", "; ")
		kind, _ := r.engineSeen()
		instructions = r.host.profilingInstructions(kind)
	}
	profile.Before = instructions.Before
	profile.After = instructions.After
	profile.ByRoutes = instructions.ByRoutes
	return profile
}

// playProfiled sends the warm-up, and then whole requests while the profiler records.
func (t *trial) playProfiled(ctx context.Context) profileOutcome {
	// The two streams of turns apply the limits on time, so the schedule must not.
	unlimited := t.level
	unlimited.Warmup = 0
	unlimited.Duration = 0
	t.playTurns(ctx, warmupTurns(t.workload.turns(ctx, t.level)), unlimited, time.Time{})
	if ctx.Err() != nil {
		return profileOutcome{}
	}

	dir := layout.Folder(t.dir).Profile(t.recorder.Manifest().Writer)
	absoluteDir, err := filepath.Abs(dir)
	err = errors.Join(err, os.MkdirAll(dir, layout.FolderMode))
	if err != nil {
		return profileOutcome{err: err}
	}
	if err := t.profiler.Start(ctx, absoluteDir); err != nil {
		return profileOutcome{err: err}
	}
	t.playTurns(ctx, t.workload.profiledTurns(ctx, t.level), unlimited, time.Time{})
	if ctx.Err() == nil {
		t.onExport(t.id)
	}
	recording, err := t.profiler.Stop(ctx, absoluteDir)
	if err != nil {
		return profileOutcome{err: err}
	}
	return profileOutcome{dir: dir, recording: recording}
}

// warmupTurns yields the turns up to the end of the warm-up.
func warmupTurns(turns schedule.Stream) schedule.Stream {
	return func(yield func(*schedule.Turn, error) bool) {
		for turn, err := range turns {
			if err == nil && !turn.Warmup {
				return
			}
			if !yield(turn, err) {
				return
			}
		}
	}
}

// profiledTurns yields the turns to profile. They are the first after the warm-up, moved to begin at time zero.
func (w *workload) profiledTurns(ctx context.Context, level schedule.Shape) schedule.Stream {
	return func(yield func(*schedule.Turn, error) bool) {
		budget := profileBudget{wantedRequests: w.ProfileRequests, concurrency: level.Concurrency}
		var firstAt time.Duration
		for turn, err := range w.turns(ctx, level) {
			if err != nil {
				yield(nil, err)
				return
			}
			if turn.Warmup {
				continue
			}
			if budget.requests == 0 {
				firstAt = turn.At
			}
			turn.At -= firstAt
			if budget.isSpent(turn.At) {
				return
			}
			outputTokens, _ := w.needs.OutputTokens(&turn.Row)
			budget.requests++
			budget.outputTokens += outputTokens
			if !yield(turn, nil) {
				return
			}
		}
	}
}

// profileBudget decides when a profile has enough requests.
type profileBudget struct {
	// wantedRequests is the number that the user asked for. Zero means as many as keep the profile small.
	wantedRequests int
	// concurrency is that of a closed loop. It is zero for an open one.
	concurrency int
	// requests and outputTokens count what the profile has so far.
	requests     int
	outputTokens int64
}

// isSpent reports whether the profile should end before a request that is due at the given offset.
func (b *profileBudget) isSpent(at time.Duration) bool {
	if b.wantedRequests > 0 {
		return b.requests >= b.wantedRequests
	}
	if b.requests < max(minProfiledRequests, b.concurrency) {
		return false
	}
	if b.concurrency == 0 && at > maxProfiledSpan {
		return true
	}
	clients := cmp.Or(b.concurrency, openLoopClients)
	return b.requests >= max(maxProfiledRequests, 2*clients) || b.outputTokens >= int64(profiledTokensPerClient*clients)
}

// keys returns the credentials that nsys could find in this process's command line or environment.
func (p *Plan) keys() []string {
	var keys []string
	for _, t := range p.Targets {
		keys = append(keys, t.keys()...)
		keys = append(keys, redact.CommandKeys(t.Command, t.Env, t.Stop)...)
	}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		isS3Key := name == "AWS_SECRET_ACCESS_KEY" || name == "AWS_SESSION_TOKEN"
		if isS3Key || strings.HasPrefix(name, "REPRISE_API_KEY") {
			keys = append(keys, value)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}
