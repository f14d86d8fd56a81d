package replay

import (
	"context"
	"net/url"
	"time"

	"github.com/reprise/reprise/replay/internal/machine"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// timeRunningEngine takes the first pace of an engine that is already running, while no other target has a trial. A
// disturbance that covers the whole of a later trial then shows.
func (r *targetRun) timeRunningEngine(ctx context.Context, workloads []*workload) {
	if !r.start.at.IsZero() {
		return
	}
	for _, w := range workloads {
		if preflights := r.host.preflights[w]; preflights != nil && r.firstPace == nil {
			r.firstPace = r.timeEngine(ctx, preflights[0])
		}
	}
}

// timeEngine takes the pace of an engine that has nothing else to do.
func (r *targetRun) timeEngine(ctx context.Context, preflight *target.Preflight) []time.Duration {
	r.host.begin("timing the idle engine")
	return preflight.Pace(ctx)
}

// play plays a trial, and returns why it ended early. If a measured one did not, its manifest gets its conditions.
func (r *targetRun) play(ctx context.Context, t *trial) error {
	if t.isProfiled() {
		return t.play(ctx)
	}
	// Other replayers may be sending at the time of a shared start, and would be taken for a change of speed.
	timed := r.start.at.IsZero()
	var pace traces.Pace
	if timed {
		pace.Before = r.timeEngine(ctx, t.preflight)
	}
	if r.firstPace == nil {
		r.firstPace = pace.Before
	}
	pace.First = r.firstPace

	stopMonitoring := t.monitorMachine(ctx, r.host.target.replicaURLs())
	err := t.play(ctx)
	conditions := &traces.Conditions{Machine: stopMonitoring()}
	if err != nil {
		return err
	}
	// An engine may go on working at requests that were given up.
	if timed && t.tally.progress.Failed+t.tally.progress.Cancelled == 0 {
		pace.After = r.timeEngine(ctx, t.preflight)
	}
	if pace.Before != nil {
		conditions.Pace = &pace
	}
	t.recorder.Amend(func(m *traces.Manifest) { m.Conditions = conditions })
	return nil
}

// monitorMachine follows the machine until stop is called, which returns nil if the system does not tell.
func (t *trial) monitorMachine(ctx context.Context, addresses []*url.URL) (stop func() *traces.MachineLoad) {
	monitor := machine.NewMonitor(addresses)
	if monitor == nil {
		return func() *traces.MachineLoad { return nil }
	}
	report := t.tally.onProgress
	t.tally.onProgress = func(p Progress) {
		monitor.SetBusy(p.Sent > p.Finished)
		report(p)
	}
	return monitor.Start(ctx)
}
