package replay

import (
	"github.com/reprise/reprise/traces"
)

// Trial names one pass of a workload, at one load level, against one target.
type Trial struct {
	// Target is the [Target.Name].
	Target string
	// Workload is the [Workload.Name].
	Workload string
	// Load names the level, such as "load=2" or "concurrency=8".
	Load string
	// Round counts the measured rounds from 1. It is 0 for the profiled round.
	Round int
}

// Progress counts a trial's requests so far. All but Measured and Succeeded include the warm-up.
type Progress struct {
	// Sent counts the requests that have left.
	Sent int64
	// Finished counts the requests that have ended, the failed and the cancelled ones included.
	Finished int64
	// Failed counts the requests that ended with an error.
	Failed int64
	// RateLimited counts those of the failed requests that got HTTP 429.
	RateLimited int64
	// Cancelled counts the requests that were cut off, as they were in the trace or because the trial ended early.
	Cancelled int64
	// Measured counts the finished requests that are not part of the warm-up.
	Measured int64
	// Skipped counts the rows that were not sent, since they hold nothing from which to build a request.
	Skipped int64
	// Succeeded counts the measured requests whose whole reply arrived.
	Succeeded int64
}

// HasMeasurements reports whether a measured request succeeded. Where the trace has every one of them cut off, it is
// enough that no request failed.
func (p Progress) HasMeasurements() bool { return p.Succeeded > 0 || p.Measured > 0 && p.Failed == 0 }

// count counts a request that has ended.
func (p *Progress) count(row *traces.Row) {
	p.Finished++
	isMeasured := row.Trial.Phase != traces.PhaseWarmup
	if isMeasured {
		p.Measured++
	}
	switch {
	case row.Reply.Outcome == traces.Failed:
		p.Failed++
	case row.Reply.Outcome == traces.Cancelled:
		p.Cancelled++
	case isMeasured:
		p.Succeeded++
	}
}

// Result says how a trial went.
type Result struct {
	// Trial says which trial it was.
	Trial
	// Dir is the folder of the target's run.
	Dir string
	// Status says how the trial ended. It is empty only for a profiled trial that there was no way to begin.
	Status traces.Status
	// Reason says why the status is [traces.Crashed] or [traces.Refused]. Otherwise it is empty.
	Reason string
	// Cause is why a launched engine crashed, by its log. It is empty if that does not say.
	Cause string
	// LogTail is the end of a launched engine's output after a crash. Otherwise it is nil.
	LogTail []string
	// Resumed is set if an earlier run completed the trial, with measurements. Of the fields below, only WithinSLO and
	// Achieved are then filled in.
	Resumed bool

	// Progress holds the final counts.
	Progress
	// FirstError is the error of the first request that failed, in the engine's own words, or empty if none did. The
	// run keeps those words only with [Options.KeepText], since they may quote a prompt.
	FirstError string
	// Simulated is set if the replies came from the simulated engine.
	Simulated bool
	// Overtaking is set if over 1% of the later turns left before the turn that they follow had ended.
	// [TimingCausal] prevents that.
	Overtaking bool
	// WithinSLO is the share of the measured requests that met the SLO. It is nil if there is no SLO, if nothing was
	// measured, or if the replayer ran too late to tell.
	WithinSLO *float64
	// Achieved is the load or the concurrency that the trial had, if the trace did not allow the one that was asked
	// for. Otherwise it is zero.
	Achieved float64
	// Profile is what a profiled trial gave. It is nil for a measured one.
	Profile *Profile

	// Warnings say how the trial fell short of the recorded work. Empty means that it did not.
	Warnings []string
}

// Profile is what a profiled trial gave.
type Profile struct {
	// Dir is the folder for the profile. It is empty if this trial recorded none.
	Dir string
	// Failure says why the recording failed. It is empty if it succeeded, or if the trial ended before it began.
	Failure string
	// Private is set if the files in Dir hold the engine's environment.
	Private bool
	// Before lists the commands to run beside an engine that is out of this machine's reach, before the requests are
	// sent. It is nil if there are none.
	Before []string
	// After lists the commands to run there once the requests have ended. It is nil if there are none.
	After []string
	// ByRoutes is set if a profiled trial can switch nsys on and off there, through the engine's own routes.
	ByRoutes bool
	// Warnings say what the profile lacks. Empty means nothing.
	Warnings []string
}

// Capacity is the outcome of a search for the highest load that meets an SLO.
type Capacity struct {
	// Trial names the search. Its Load is the highest level that the target sustained within the SLO, or empty if none.
	Trial
	// Missed is the next higher level that was tried, which it did not sustain. It is empty if there is none.
	Missed string
	// Reason says why Missed does not count. It is empty if Missed is.
	Reason string
	// Caveat says why the search ended early, or is coarse. It is empty if neither is so.
	Caveat string
}
