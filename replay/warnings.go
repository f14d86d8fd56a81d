package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// conclude adds what the trial counted to a result that already has its status. It returns the warnings for the
// manifest, which are those that a reader cannot work out from the rows.
func (t *trial) conclude(result *Result) (notes []string) {
	result.Progress = t.tally.progress
	result.FirstError = t.tally.firstError
	result.Simulated = t.tally.simulated
	result.Overtaking = t.tally.isOvertaking()
	result.Achieved = t.achieved
	if t.workload.searches() && !t.isProfiled() {
		result.WithinSLO = t.tally.shareWithinSLO()
	}

	notes = append(t.cutWarnings(), t.tally.workWarnings()...)
	if t.lateness > 0 {
		notes = append(notes, t.start.lateWarning(t.lateness))
	}
	if t.tally.simulatedSource {
		notes = append(notes,
			"the workload was captured in front of a simulated engine, so its arrival times are simulated")
	}
	if result.Sent > 0 && !t.isProfiled() {
		notes = append(notes, t.optionWarnings(result.Status)...)
	}
	result.Warnings = slices.Concat(result.Warnings, notes, t.tally.sendingWarnings(t.lateness > 0))
	return notes
}

// cutWarnings tells of prompts that the engine cut, and of those that the recorded engine did.
func (t *trial) cutWarnings() (warnings []string) {
	if t.tally.progress.Finished == 0 {
		return nil
	}
	if cut := t.tally.prompts.Judge(t.preflight.Engine); cut.Cut > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the engine cut %d of %d prompts to %d tokens or fewer, so it did not do the recorded work",
			cut.Cut, cut.Counted, cut.Ceiling))
	}
	if cut := t.workload.cut; cut.Cut > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the recorded engine had cut %d prompts to %d tokens or fewer, so their lengths were taken from their text",
			cut.Cut, cut.Ceiling))
	}
	return warnings
}

// optionWarnings says which options did not have the effect that the user expects.
func (t *trial) optionWarnings(status traces.Status) (warnings []string) {
	if overflow := t.workload.describeOverflow(t.preflight); overflow != "" {
		warnings = append(warnings, "the engine was too small for the trace: "+overflow)
	}
	if t.workload.Prime && t.primed == 0 {
		warnings = append(warnings, "--prime sent nothing, as no session shows a history from before the trace")
	}
	if t.level.Causal && t.tally.followers == 0 {
		warnings = append(warnings, "no request depends on another, so causal timing made no difference")
	}
	if status == traces.Complete && t.tally.progress.Measured == 0 && !t.start.isSharded() {
		warnings = append(warnings, "the warm-up took up the whole trial, so nothing was measured")
	}
	if t.achieved > 0 {
		warnings = append(warnings, describeShortfall(t.level, t.achieved))
	}
	if status == traces.Complete && t.ranOutOfTrace() {
		warnings = append(warnings,
			fmt.Sprintf("the trace ran out after %v, before --duration was up", t.elapsed.Round(time.Millisecond)))
	}
	return warnings
}

// ranOutOfTrace reports whether a closed loop without think time ended before its time limit.
func (t *trial) ranOutOfTrace() bool {
	level := t.level
	return level.Concurrency > 0 && !level.Causal && level.Duration > 0 && t.elapsed < level.Warmup+level.Limit()
}

// isOvertaking reports whether over 1% of the later turns overtook the turn that they follow.
func (t *tally) isOvertaking() bool { return t.overtakers*100 > t.followers }

// shareWithinSLO returns the share of the judged requests that met the SLO. It returns nil if there were none, or if
// over 10% of the requests left late, since the engine then did not get the load.
func (t *tally) shareWithinSLO() *float64 {
	if t.judged == 0 || t.late*10 > t.progress.Finished {
		return nil
	}
	return new(float64(t.withinSLO) / float64(t.judged))
}

// workWarnings says how the work that the engine did differs from the recorded work.
func (t *tally) workWarnings() []string {
	warnings := t.changes.sentences(t.progress.Finished)
	if t.inputs.missed > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d made-up prompts missed their length by more than 2%% and 2 tokens (%d tokens in all, for %d)",
			t.inputs.missed, t.inputs.compared, t.inputs.got, t.inputs.wanted))
	}
	if t.outputs.missed > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d replies did not have the recorded length (%d tokens in all, for %d)",
			t.outputs.missed, t.outputs.compared, t.outputs.got, t.outputs.wanted))
	}
	if t.isOvertaking() {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d later turns left before the turn that they follow had ended, which no agent does; "+
				"--timing causal waits for it", t.overtakers, t.followers))
	}
	if t.progress.Skipped > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"rows of the source that were not replayed, as they hold no body, hashes or input length: %d",
			t.progress.Skipped))
	}
	if t.starved > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d requests failed because the replayer ran out of file descriptors or ports, "+
				"which is not the engine's fault", t.starved))
	}
	return warnings
}

// sendingWarnings tells of requests that were rate limited, or left late or twice. A late start explains late requests
// by itself.
func (t *tally) sendingWarnings(startedLate bool) (warnings []string) {
	finished := t.progress.Finished
	if limited := t.progress.RateLimited; limited > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d requests %s", limited, finished, trials.WereRateLimited))
	}
	if t.late*100 > finished && !startedLate {
		warnings = append(warnings, fmt.Sprintf(
			"the replayer ran late: %d of %d requests left over %v after their time; "+
				"lower the load, or give reprise more CPU", t.late, finished, trials.TooLate))
	}
	if t.retried > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d requests were sent twice, because a reused connection closed at once, without an answer",
			t.retried, finished))
	}
	return warnings
}
