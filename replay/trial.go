package replay

import (
	"context"
	"fmt"
	"time"

	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/identity"
	"github.com/reprise/reprise/replay/internal/profiler"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// trialSpec says what one [Trial] sends.
type trialSpec struct {
	id       Trial
	workload *workload
	level    schedule.Shape
}

func newTrialSpec(targetName string, w *workload, level schedule.Shape, round int) trialSpec {
	id := Trial{Target: targetName, Workload: w.Name, Load: levelName(level), Round: round}
	return trialSpec{id: id, workload: w, level: level}
}

func (s trialSpec) isProfiled() bool { return s.id.Round == profiledRound }

// settings returns the trial's settings as its manifest stores them.
func (s trialSpec) settings(start sharedStart, fingerprint string) traces.Settings {
	options := &s.workload.Options
	replies := "recorded"
	if options.LiveReplies {
		replies = "live"
	}
	return traces.Settings{
		Target:      s.id.Target,
		Workload:    s.id.Workload,
		Load:        s.id.Load,
		Round:       int64(s.id.Round),
		Timing:      string(options.Timing),
		Cache:       string(options.Cache),
		Replies:     replies,
		Scale:       options.Scale,
		NoPin:       options.NoPin,
		Verbatim:    options.Verbatim,
		Prime:       options.Prime,
		StartAt:     start.at.UTC(),
		Shard:       start.shard.Index,
		Shards:      start.shard.Count,
		Fingerprint: fingerprint,
	}
}

// trial plays the schedule of one [Trial] against an engine that is ready. Its [sender] makes and records each request,
// its [tally] counts them, and its [watcher] looks after the engine meanwhile.
type trial struct {
	trialSpec
	engine    runningEngine
	preflight *target.Preflight
	// profiler records the engine if the trial is a profiled one. Otherwise it is not used.
	profiler profiler.Profiler
	// recorder takes the rows of the run in dir.
	recorder *traces.Recorder
	dir      string
	start    sharedStart
	waiter   clock.Waiter
	// onStart and onExport are those of the [Observer].
	onStart  func(trial Trial, requests int64, span time.Duration)
	onExport func(Trial)
	tally    *tally
	// sketcher is nil unless the replies are to be compared.
	sketcher *sketcher

	// These are set up by play. abort ends the trial early, with a cause.
	abort    context.CancelCauseFunc
	composer *compose.Composer
	sender   *sender
	watcher  *watcher

	// primed is the number of requests that primed the cache.
	primed int64
	// lateness is how long after the shared start the trial was ready. It is zero unless that was too late.
	lateness time.Duration
	// elapsed is how long the schedule took.
	elapsed time.Duration
	// achieved is as in [Result].
	achieved float64
	// profile is how the recording of a profiled trial went.
	profile profileOutcome
}

// play sends the trial's requests, and waits for their replies. It returns why it ended early, or nil if it did not.
// The error is [target.ErrEngineGone] if the engine died, and a [*failure] if it refused everything.
func (t *trial) play(parent context.Context) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	t.setUp(abort)
	t.announce()
	if t.workload.Prime {
		t.prime(ctx)
	}
	if t.isProfiled() {
		t.profile = t.playProfiled(ctx)
	} else {
		t.playMeasured(ctx)
	}
	// The engine may have died on the last request, too late for the watcher to notice.
	if ctx.Err() == nil && t.tally.progress.Failed > 0 && t.watcher.isGoneAtEnd(ctx) {
		return target.ErrEngineGone
	}
	return context.Cause(ctx)
}

func (t *trial) setUp(abort context.CancelCauseFunc) {
	salt := t.start.newSalt()
	t.abort = abort
	t.composer = &compose.Composer{Abilities: t.preflight.Abilities, Policy: t.workload.policy(salt)}
	t.watcher = newWatcher(t.engine, abort)
	// The shards have one engine between them, so only the first reads its metrics.
	if t.start.shard.Index == 0 {
		t.watcher.storeMetrics(t.dir, t.recorder)
	}
	t.sender = &sender{
		options:       &t.workload.Options,
		composer:      t.composer,
		balancer:      newBalancer(t.engine.fleet),
		namer:         identity.Namer{Salt: salt, Header: t.engine.sessionHeader},
		recorder:      t.recorder,
		tally:         t.tally,
		sketcher:      t.sketcher,
		labels:        t.rowLabels(),
		idPrefix:      fmt.Sprintf("%08x-", salt>>32),
		abort:         abort,
		suspectEngine: t.watcher.suspectEngine,
	}
}

// rowLabels returns the columns that all rows of the trial share, but for the phase of a warm-up.
func (t *trial) rowLabels() traces.Trial {
	labels := traces.Trial{
		Workload: t.id.Workload,
		Load:     t.id.Load,
		Round:    traces.Some(int64(t.id.Round)),
		Phase:    traces.PhaseMeasured,
	}
	if t.isProfiled() {
		labels.Phase = traces.PhaseProfiled
	}
	if t.start.isSharded() {
		labels.Shard = traces.Some(int64(t.start.shard.Index))
	}
	return labels
}

// announce tells the observer that the trial begins, and its size if that is known.
func (t *trial) announce() {
	if t.isProfiled() || t.start.isSharded() {
		t.onStart(t.id, 0, 0)
		return
	}
	requests, span := t.workload.extent(t.level)
	t.onStart(t.id, requests, span)
}

// turns yields the turns of the trial that fall to this shard.
func (t *trial) turns(ctx context.Context) schedule.Stream {
	return t.start.shard.ownTurns(t.workload.turns(ctx, t.level), t.level.Causal)
}

func (t *trial) playMeasured(ctx context.Context) {
	var startAt time.Time
	startAt, t.lateness = t.start.await(ctx)
	concurrency := t.playTurns(ctx, t.turns(ctx), t.level, startAt)
	if ctx.Err() == nil && !t.start.isSharded() {
		requests := t.tally.progress.Sent + t.tally.progress.Skipped - t.primed
		t.achieved = t.workload.achieved(t.level, requests, concurrency)
	}
}

// playTurns sends the turns under watch, from startAt or at once if that is zero. For a closed loop, it returns the
// highest concurrency that was reached.
func (t *trial) playTurns(ctx context.Context, turns schedule.Stream, level schedule.Shape, startAt time.Time) int {
	stopWatching := t.watcher.start(ctx)
	defer stopWatching()
	began := time.Now()
	concurrency := schedule.Play(ctx, t.abort, turns, level, schedule.Player[*compose.Conversation]{
		Prepare:      t.sender.preparer(ctx),
		NeedsReplies: t.workload.LiveReplies,
		Waiter:       t.waiter,
		Start:        startAt,
	})
	t.elapsed = time.Since(began)
	return concurrency
}

// prime fills the engine's cache with the histories from before the trace. It sends one at a time, so that none pushes
// another out of the cache while it is read.
func (t *trial) prime(ctx context.Context) {
	player := schedule.Player[*compose.Conversation]{Prepare: t.sender.preparer(ctx)}
	schedule.Play(ctx, t.abort, histories(t.turns(ctx), t.composer.Policy), schedule.Shape{Concurrency: 1}, player)
	t.primed = t.tally.progress.Sent
}

// histories yields the history of each conversation whose first turn shows one. A turn without a session is a
// conversation of its own.
func histories(turns schedule.Stream, policy compose.Policy) schedule.Stream {
	type conversation struct{ session, agent string }
	return func(yield func(*schedule.Turn, error) bool) {
		seen := map[conversation]bool{}
		for turn, err := range turns {
			if err != nil {
				yield(nil, err)
				return
			}
			name := conversation{turn.Session, turn.Agent}
			if seen[name] {
				continue
			}
			seen[name] = turn.Session != ""
			history := policy.History(turn)
			if history != nil && !yield(history, nil) {
				return
			}
		}
	}
}
