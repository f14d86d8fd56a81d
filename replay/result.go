package replay

import (
	"github.com/reprise/reprise/traces"
)

// Trial is one pass of a workload at one load against one target.
type Trial struct {
	Target, Workload string
	// Load is such as "load=2" or "concurrency=8".
	Load string
	// Round counts from 1. It is 0 for the profiled round.
	Round int
}

// Progress counts a trial's requests, those of the warm-up included.
type Progress struct {
	// Finished includes Failed and Cancelled.
	Sent, Finished, Failed, Cancelled int64
	// Measured leaves out the warm-up.
	Measured int64
	// Skipped rows hold nothing to build a request from.
	Skipped int64
}

// Result is how a trial went.
type Result struct {
	Trial
	// Dir is the target's run.
	Dir    string
	Status traces.Status
	// Reason says why the status is Crashed or Refused, and LogTail is the end of a
	// launched engine's output after a crash.
	Reason  string
	LogTail []string
	// Resumed is set if an earlier run completed the trial. Progress and what
	// follows it are then zero, but for WithinSLO and Achieved.
	Resumed bool

	Progress
	// FirstError is the engine's own words, which the run does not keep because
	// they may quote a prompt.
	FirstError string
	Simulated  bool
	// Overtaking is set if over 1% of the turns left before the one that they
	// followed had ended, which causal timing prevents.
	Overtaking bool
	// WithinSLO and Achieved are as in [traces.Manifest].
	WithinSLO *float64
	Achieved  float64
	// Profile is nil unless this is a profiled round. Status is then empty if there was no
	// way to begin it.
	Profile *Profile

	// Warnings say how the trial fell short of the recorded work.
	Warnings []string
}

// Profile is what a profiled round gave.
type Profile struct {
	// Dir is the folder for the profile. It is empty if there is none, and Failure may say why.
	Dir, Failure string
	// Private is set if the files there hold the engine's environment.
	Private bool
	// Before and After are commands to run beside an engine that is out of reach, before the
	// requests are sent and after them. ByRoutes is set if a profiled round can switch nsys on
	// and off there.
	Before, After []string
	ByRoutes      bool
	// Warnings say what the profile lacks.
	Warnings []string
}

// Capacity is the outcome of a search.
type Capacity struct {
	// Trial has the highest load that met the SLO, or an empty one if none did.
	Trial
	// Missed is the next higher load, which did not, or is empty if none was found.
	Missed string
	// Caveat, unless empty, says why the search ended early, or is coarse.
	Caveat string
}
