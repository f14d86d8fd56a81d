// Package replay sends a trace to an engine again and records the run.
//
// The loop is open: each request has an absolute deadline, and leaves then
// whatever became of the others, so a slow engine cannot slow the load that it
// is judged on. How late each one left is part of the run.
package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/traces"
)

const (
	defaultTimeout = 10 * time.Minute

	// startDelay lets the read-ahead get going before the first deadline.
	startDelay = 50 * time.Millisecond
)

// Options tunes a replay. The zero value keeps the original timing.
type Options struct {
	// Speed divides the recorded offsets; zero means 1.
	Speed float64
	// Timeout ends a request that takes longer; zero means 10 minutes.
	Timeout time.Duration
	// Workload names the trace in the run's rows.
	Workload string
	// OnProgress, unless nil, is called after each change, one call at a time. It
	// must return quickly.
	OnProgress func(Progress)
}

// Progress counts a replay's requests.
type Progress struct {
	// Finished includes Failed and Cancelled.
	Sent, Finished, Failed, Cancelled int64
	// Skipped rows hold nothing to build a request from.
	Skipped int64
	// FirstError is the engine's own words, which the run does not keep because
	// they may quote a prompt.
	FirstError string
	// Simulated is set once a simulated engine has answered.
	Simulated bool
}

// CheckOutput reports whether a run can be written to dir without touching an
// earlier result.
func CheckOutput(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s already holds results; choose another output folder or target name, or remove it", dir)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// Run replays the trace against the target, and writes the run to dir. If ctx
// ends first, the requests in flight are cancelled, everything measured is kept,
// and the error is the context's.
func Run(ctx context.Context, trace *traces.Trace, target Target, dir string, options Options) (Progress, error) {
	waiter := clock.New()
	progress, err := run(ctx, trace, target, dir, options, nil, waiter)
	return progress, errors.Join(err, waiter.Close())
}

// replayer is one replay against one target.
type replayer struct {
	options  Options
	server   *server
	recorder *traces.Recorder
	// idPrefix turns the id of a source row into that of its replay.
	idPrefix string
	abort    context.CancelCauseFunc

	mu       sync.Mutex
	progress Progress
}

func run(ctx context.Context, trace *traces.Trace, target Target, dir string, options Options, transport http.RoundTripper, waiter clock.Waiter) (Progress, error) {
	options.Speed, options.Timeout = cmp.Or(options.Speed, 1), cmp.Or(options.Timeout, defaultTimeout)
	if !(options.Speed > 0) || math.IsInf(options.Speed, 0) {
		return Progress{}, fmt.Errorf("speed is %v; it must be above 0", options.Speed)
	}
	if rows, _ := trace.Extent(); rows == 0 {
		return Progress{}, errors.New("the trace has no requests to replay")
	}
	if err := CheckOutput(dir); err != nil {
		return Progress{}, err
	}
	server, err := connect(ctx, target, transport)
	if err != nil {
		return Progress{}, err
	}
	defer server.disconnect()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &replayer{options: options, server: server, idPrefix: strings.ToLower(rand.Text()[:8]) + "-", abort: abort}

	// Nothing is written until there is a request to send.
	queue := r.readAhead(ctx, trace)
	defer queue.drain()
	first, ok := queue.next()
	if !ok {
		return r.progress, cmp.Or(context.Cause(ctx), errors.New("no row of the trace has a body, hashes or an input length to build a request from"))
	}
	r.recorder, err = traces.NewRecorder(dir, traces.Manifest{
		Command: "replay", Engine: server.describe(), Settings: traces.Settings{Target: target.Name, Speed: options.Speed},
	}, traces.RecorderOptions{})
	if err != nil {
		abort(err)
		return Progress{}, err
	}
	r.dispatch(ctx, first, queue, waiter)
	queue.drain()

	if r.progress.Skipped > 0 {
		r.recorder.Note(fmt.Sprintf("rows of the source that were not replayed, as they hold no body, hashes or input length: %d", r.progress.Skipped))
	}
	if queue.simulatedSource {
		r.recorder.Note("the workload was captured in front of a simulated engine, so its arrival times are simulated")
	}
	status, cause := traces.Complete, context.Cause(ctx)
	if cause != nil {
		status = traces.Interrupted
	}
	return r.progress, errors.Join(cause, r.recorder.Close(status))
}

// dispatch returns when every request that it sent has ended.
func (r *replayer) dispatch(ctx context.Context, first *job, queue *jobQueue, waiter clock.Waiter) {
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	start := time.Now().Add(startDelay)
	for j, ok := first, true; ok; j, ok = queue.next() {
		due := start.Add(time.Duration(float64(j.recordedAt-first.recordedAt) / r.options.Speed))
		if err := waiter.Until(ctx, due); err != nil {
			r.abort(err)
			return
		}
		inFlight.Go(func() { r.send(ctx, j, due) })
	}
}

func (r *replayer) update(change func(*Progress)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.progress)
	if r.options.OnProgress != nil {
		r.options.OnProgress(r.progress)
	}
}
