package replay

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// Observer hears how a plan goes. Its functions are called one at a time, and the replay waits for each to return. A
// nil function is not called, so the zero value hears nothing.
type Observer struct {
	// OnLaunch is called before a target's engine is started.
	OnLaunch func(target string)
	// OnActivity is called when the replay begins to wait for a target outside a trial. The activity is a phrase for
	// people, such as "warming the engine up". It lasts until the next call of any of these functions but OnWarning.
	OnActivity func(target, activity string)
	// OnReady is called when a target has passed its preflight. The warnings say what the engine cannot do. It is
	// called again after each launch, and when another workload's preflight adds a warning.
	OnReady func(target string, engine traces.Engine, warnings []string)
	// OnStop is called before a launched engine is stopped, unless it has died.
	OnStop func(target string)
	// OnWarning is called with trouble that belongs to no trial.
	OnWarning func(target, warning string)
	// OnStart is called when a trial begins, with the number of its requests and the time over which they leave.
	// Either is zero if it is not known beforehand.
	OnStart func(trial Trial, requests int64, span time.Duration)
	// OnExport is called when the requests of a profiled trial have ended, before its profile is written.
	OnExport func(Trial)
	// OnProgress is called whenever a request leaves, ends or is skipped. It holds up other requests, so it must
	// return quickly.
	OnProgress func(Progress)
	// OnResult is called when a trial has ended, or was found to be complete already.
	OnResult func(Result)
	// OnCapacity is called when a search has ended.
	OnCapacity func(Capacity)
}

// withDefaults replaces each nil function with one that does nothing.
func (o Observer) withDefaults() Observer {
	if o.OnLaunch == nil {
		o.OnLaunch = func(string) {}
	}
	if o.OnActivity == nil {
		o.OnActivity = func(string, string) {}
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
