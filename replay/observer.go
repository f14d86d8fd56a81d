package replay

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// Observer hears how a plan goes, one call at a time. Any field may be nil.
type Observer struct {
	// OnLaunch is called before an engine is started, and OnReady once a target has
	// passed its preflight, with what that showed that it cannot do.
	OnLaunch func(target string)
	OnReady  func(target string, engine traces.Engine, warnings []string)
	// OnStop is called before an engine is stopped, and OnWarning with trouble that
	// is no trial's.
	OnStop    func(target string)
	OnWarning func(target, warning string)
	// OnStart gets the number of requests and the time over which they leave, each
	// zero if it is not known beforehand.
	OnStart func(trial Trial, requests int64, span time.Duration)
	// OnExport is called when a profiled round has ended, before its profile is written.
	OnExport func(Trial)
	// OnProgress must return quickly.
	OnProgress func(Progress)
	OnResult   func(Result)
	OnCapacity func(Capacity)
}

func (o Observer) withDefaults() Observer {
	if o.OnLaunch == nil {
		o.OnLaunch = func(string) {}
	}
	if o.OnReady == nil {
		o.OnReady = func(string, traces.Engine, []string) {}
	}
	if o.OnStop == nil {
		o.OnStop = func(string) {}
	}
	if o.OnWarning == nil {
		o.OnWarning = func(string, string) {}
	}
	if o.OnStart == nil {
		o.OnStart = func(Trial, int64, time.Duration) {}
	}
	if o.OnExport == nil {
		o.OnExport = func(Trial) {}
	}
	if o.OnProgress == nil {
		o.OnProgress = func(Progress) {}
	}
	if o.OnResult == nil {
		o.OnResult = func(Result) {}
	}
	if o.OnCapacity == nil {
		o.OnCapacity = func(Capacity) {}
	}
	return o
}
