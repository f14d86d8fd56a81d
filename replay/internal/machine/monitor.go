// Package machine records what else the replayer's machine does during a trial, and what that costs a target that runs
// on it. It reads Linux's /proc, and records nothing on other systems.
package machine

import (
	"context"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/traces"
)

// interval is the time between readings. A reading of an engine with a thousand threads takes a few milliseconds.
const interval = time.Second

// Monitor follows one trial. Its methods may be called concurrently.
type Monitor struct {
	proc procfs.FS
	// listeners has the ids of the processes that accept the target's connections. It is empty if they are elsewhere.
	listeners []int

	mu sync.Mutex
	// busy is the time with requests in flight since the last reading, up to busySince.
	busy time.Duration
	// busySince is zero while no request is in flight.
	busySince time.Time
}

// NewMonitor looks for the processes behind a target's addresses. It returns nil if the system has no /proc.
func NewMonitor(addresses []*url.URL) *Monitor {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	return &Monitor{proc: proc, listeners: findListeners(proc, addresses)}
}

// SetBusy tells the monitor whether any request is in flight from now on.
func (m *Monitor) SetBusy(busy bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case busy && m.busySince.IsZero():
		m.busySince = time.Now()
	case !busy && !m.busySince.IsZero():
		m.busy += time.Since(m.busySince)
		m.busySince = time.Time{}
	}
}

// takeBusy returns the time with requests in flight since it was last called.
func (m *Monitor) takeBusy() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	busy := m.busy
	m.busy = 0
	if !m.busySince.IsZero() {
		busy += time.Since(m.busySince)
		m.busySince = time.Now()
	}
	return busy
}

// Start takes readings until stop is called. That returns their sum, or nil if the machine could not be read.
func (m *Monitor) Start(parent context.Context) (stop func() *traces.MachineLoad) {
	last, err := m.read()
	if err != nil {
		return func() *traces.MachineLoad { return nil }
	}
	load := &traces.MachineLoad{CPUs: last.cpus}
	if len(m.listeners) > 0 {
		load.Target = &traces.TargetLoad{}
	}
	takeReading := func() {
		next, err := m.read()
		if err == nil {
			next.since(last, m.takeBusy()).addTo(load)
			last = next
		}
	}
	ctx, cancel := context.WithCancel(parent)
	var reading sync.WaitGroup
	reading.Go(func() {
		for clock.Sleep(ctx, interval) == nil {
			takeReading()
		}
	})
	return func() *traces.MachineLoad {
		cancel()
		reading.Wait()
		takeReading()
		return load
	}
}
