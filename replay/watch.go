package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/replay/internal/launch"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

const (
	// scrapeInterval is the time between readings of the metrics. It is short beside the life of a queue, and costs
	// an engine little.
	scrapeInterval = time.Second
	// goneDelay is how long an engine must stay away to count as gone. A gateway can restart in less.
	goneDelay = time.Second
	// fallsOfSeveral is how often a counter must go down to show that several servers answer. One fall may be a
	// restart.
	fallsOfSeveral = 2
)

// runningEngine is an engine that requests can be sent to.
type runningEngine struct {
	fleet *fleet
	// meters read its metrics. It is empty if it has none.
	meters target.Meters
	// sessionHeader is as in [Target].
	sessionHeader string
	// process is nil unless the replay launched the engine.
	process *launch.Process
}

// died returns a channel that is closed when the engine's process ends. It is nil if there is no process to follow.
func (e runningEngine) died() <-chan struct{} {
	if e.process == nil {
		return nil
	}
	return e.process.Died()
}

// isGone reports whether the engine's process has ended, or any of its servers no longer answers.
func (e runningEngine) isGone(ctx context.Context) bool {
	if e.process != nil && e.process.Death() != "" {
		return true
	}
	return len(e.fleet.gone(ctx)) > 0
}

// watcher stores an engine's metrics during a trial, and aborts the trial if the engine dies.
type watcher struct {
	engine runningEngine
	abort  context.CancelCauseFunc
	// suspicion wakes the check on whether the engine is still there.
	suspicion chan struct{}
	// lastSuspected is when that was last asked for. It is nil if it never was.
	lastSuspected atomic.Pointer[time.Time]
	// metricsPath is the file that takes the readings of the metrics. It is empty if none are stored.
	metricsPath string
	// recorder takes a note if those readings turn out to disturb the engine.
	recorder *traces.Recorder
	// queries is the latest reading of the counter of cache queries, and falls how often that has gone down.
	queries float64
	falls   int
}

func newWatcher(engine runningEngine, abort context.CancelCauseFunc) *watcher {
	return &watcher{engine: engine, abort: abort, suspicion: make(chan struct{}, 1)}
}

// storeMetrics makes the watcher keep the engine's metrics beside a recorder's rows, in the run in dir.
func (w *watcher) storeMetrics(dir string, recorder *traces.Recorder) {
	w.metricsPath = layout.Folder(dir).Metrics(recorder.Manifest().Writer)
	w.recorder = recorder
}

// start watches until stop is called. The metrics are read at once and by stop, and in between unless that would
// disturb the engine.
func (w *watcher) start(trialCtx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(trialCtx)
	var watching sync.WaitGroup
	watching.Go(func() { w.awaitDeath(ctx) })
	hasMetrics := w.metricsPath != "" && len(w.engine.meters) > 0
	if hasMetrics {
		w.scrapeIdle(ctx)
		watching.Go(func() { w.scrapeUnderLoad(ctx) })
	}
	return func() {
		cancel()
		watching.Wait()
		if hasMetrics && trialCtx.Err() == nil {
			w.scrapeIdle(trialCtx)
		}
	}
}

// scrapeIdle stores a reading from before or after the trial's requests.
func (w *watcher) scrapeIdle(ctx context.Context) {
	sample, ok := w.engine.meters.Read(ctx, (*target.Meter).Read)
	if !ok {
		return
	}
	// Without readings in between, the gauges of an idle engine would pass for the trial's peaks.
	if w.engine.meters.Disturbs() {
		dropGauges(&sample.EngineSample)
		for i := range sample.Replicas {
			dropGauges(&sample.Replicas[i].EngineSample)
		}
	}
	w.store(sample)
}

func dropGauges(sample *traces.EngineSample) {
	sample.Queued = nil
	sample.Running = nil
	sample.KVUse = nil
	sample.PrefixHitRate = nil
	sample.AcceptanceRate = nil
	sample.AcceptanceLength = nil
}

// scrapeUnderLoad stores a reading at each interval, until ctx ends or the readings are found to disturb the engine.
func (w *watcher) scrapeUnderLoad(ctx context.Context) {
	meters := w.engine.meters
	if meters.Disturbs() {
		return
	}
	for clock.Sleep(ctx, scrapeInterval) == nil {
		sample, ok := meters.Read(ctx, (*target.Meter).ReadUnderLoad)
		if ok {
			w.store(sample)
		}
		if meters.Disturbs() {
			w.note(stallingMetricsNote)
			return
		}
	}
}

func (w *watcher) note(text string) {
	w.recorder.Amend(func(m *traces.Manifest) { m.Notes = append(m.Notes, text) })
}

// store keeps a reading. If the readings turn out to be of different servers, it keeps none of the trial's.
func (w *watcher) store(sample traces.FleetSample) {
	if w.falls >= fallsOfSeveral {
		return
	}
	if queries := sample.PrefixQueries; queries != nil {
		if *queries < w.queries {
			w.falls++
		}
		w.queries = *queries
	}
	var err error
	if w.falls < fallsOfSeveral {
		err = appendSample(w.metricsPath, sample)
	} else {
		w.note(mixedMetricsNote)
		err = os.Remove(w.metricsPath)
	}
	if err != nil {
		w.abort(fmt.Errorf("writing the engine's metrics: %w", err))
	}
}

// appendSample adds a line to a file that [traces.Trace.FleetSamples] reads.
func appendSample(path string, sample traces.FleetSample) error {
	if err := os.MkdirAll(filepath.Dir(path), layout.FolderMode); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, layout.FileMode)
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(sample)
	return errors.Join(err, file.Close())
}

// suspectEngine makes the watcher check on the engine. It never blocks.
func (w *watcher) suspectEngine() {
	w.lastSuspected.Store(new(time.Now()))
	select {
	case w.suspicion <- struct{}{}:
	default:
	}
}

// awaitDeath aborts the trial when the engine is gone. It asks the server only after a request has failed, since some
// engines do work to answer.
func (w *watcher) awaitDeath(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.engine.died():
			w.abort(target.ErrEngineGone)
			return
		case <-w.suspicion:
			if w.staysGone(ctx) {
				w.abort(target.ErrEngineGone)
				return
			}
		}
	}
}

// staysGone reports whether the engine is gone both now and after goneDelay. It waits in either case, which spaces the
// checks out when many requests fail.
func (w *watcher) staysGone(ctx context.Context) bool {
	wasGone := w.engine.isGone(ctx)
	if err := clock.Sleep(ctx, goneDelay); err != nil {
		return false
	}
	return wasGone && w.engine.isGone(ctx)
}

// isGoneAtEnd reports whether the engine is gone once a trial has ended. One that is crashing drops its requests before
// it stops answering, so it is given until goneDelay after the last such failure.
func (w *watcher) isGoneAtEnd(ctx context.Context) bool {
	if w.engine.isGone(ctx) {
		return true
	}
	suspected := w.lastSuspected.Load()
	if suspected == nil || time.Since(*suspected) >= goneDelay {
		return false
	}
	if err := clock.Sleep(ctx, goneDelay-time.Since(*suspected)); err != nil {
		return false
	}
	return w.engine.isGone(ctx)
}
