// Package narrator tells the user how a replay goes: a line for each event, the progress in between, and advice on
// what to run next.
package narrator

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/plan"
	"github.com/reprise/reprise/cmd/reprise/internal/progress"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

// shownLogLines is how much of a crashed engine's log is printed.
const shownLogLines = 8

// Narrator tells how one replay goes. Set its exported fields, and give its Observer to [replay.Run].
type Narrator struct {
	Plan replay.Plan
	// Arguments are those of the command, after "replay", and Dir is its output folder.
	// The commands that it suggests are made from them.
	Arguments []string
	Dir       string

	// Say writes one line of narration.
	Say func(line string)
	// Results gets the outcome of each search.
	Results io.Writer
	// Progress, unless nil, shows what the replay is waiting for.
	Progress *progress.Line
	// Interrupted reports whether the user has asked the replay to stop.
	Interrupted func() bool

	// task is the latest that it put on the progress line.
	task *progress.Task
	// counts are those of the latest trial.
	counts *trialCounts
	// advisedProfiling lists the targets for which it has said how to get a profile.
	advisedProfiling []string
	// advisedCausal is set once it has suggested causal timing.
	advisedCausal bool
	// simulated is set if a simulated engine has answered in the current search.
	simulated bool
}

// Observer returns the functions through which a replay reports to the narrator.
func (n *Narrator) Observer() replay.Observer {
	return replay.Observer{
		OnLaunch:   n.launch,
		OnActivity: n.activity,
		OnReady:    n.ready,
		OnStart:    n.start,
		OnProgress: n.progress,
		OnExport:   n.export,
		OnResult:   n.result,
		OnCapacity: n.capacity,
		OnStop:     n.stop,
		OnWarning:  func(target, warning string) { n.warn(target, warning) },
	}
}

// EndProgress takes the replay's task off the progress line.
func (n *Narrator) EndProgress() { n.task.End() }

// show replaces the replay's task on the progress line.
func (n *Narrator) show(name string, howFar func() string) {
	n.task.End()
	n.task = n.Progress.Begin(name, howFar)
}

func (n *Narrator) activity(target, activity string) { n.show(target+": "+activity, nil) }

func (n *Narrator) name(trial replay.Trial) string { return plan.TrialName(n.Plan, trial) }

// warn writes a line for each warning about a target or a trial.
func (n *Narrator) warn(name string, warnings ...string) {
	for _, warning := range warnings {
		n.Say("warning: " + name + ": " + warning)
	}
}

func (n *Narrator) launch(target string) { n.Say(target + ": launching the engine") }

func (n *Narrator) ready(target string, engine traces.Engine, warnings []string) {
	n.Say(target + ": " + report.Engine(engine))
	n.warn(target, warnings...)
}

func (n *Narrator) start(trial replay.Trial, requests int64, span time.Duration) {
	what := "the requests"
	if requests > 0 {
		what = human.Counted(requests, "request")
	}
	line := n.name(trial) + ": sending " + what
	if span > 0 {
		line += " over " + human.Duration(span)
	}
	if !n.Plan.StartAt.IsZero() && trial.Round > 0 {
		line += " from " + describeStart(n.Plan.StartAt)
	}
	n.Say(line)
	n.counts = &trialCounts{total: requests}
	n.show(trial.Target, n.counts.describe)
}

// describeStart gives a moment and, if that lies ahead, the wait for it.
func describeStart(at time.Time) string {
	text := at.UTC().Format(time.RFC3339)
	wait := time.Until(at)
	if wait > 0 {
		text += ", in " + human.Duration(wait)
	}
	return text
}

func (n *Narrator) progress(p replay.Progress) { n.counts.update(p) }

func (n *Narrator) export(trial replay.Trial) {
	n.Say(n.name(trial) + ": ending the recording")
	n.activity(trial.Target, "waiting for the profile")
}

func (n *Narrator) stop(target string) {
	n.Say(target + ": stopping the engine")
	n.activity(target, "waiting for the engine to exit")
}

func (n *Narrator) result(r replay.Result) {
	n.activity(r.Target, "finishing the trial")
	name := n.name(r.Trial)
	if r.Resumed {
		n.Say(name + ": already complete in " + r.Dir)
		return
	}
	if r.Sent > 0 || n.Plan.Shard.Count > 0 {
		n.Say(name + ": " + summarize(r))
	}
	n.warnOfRequests(name, r)
	if r.Overtaking {
		n.adviseCausalTiming()
	}
	n.warnOfEngine(name, r)
	if r.Profile != nil {
		n.profile(r)
	}
	if r.Simulated {
		n.simulated = true
	}
}

// summarize counts how a trial's requests ended, and says where they are.
func summarize(r replay.Result) string {
	succeeded := r.Finished - r.Failed - r.Cancelled
	text := fmt.Sprintf("%s ok, %s, %s cancelled",
		human.Count(succeeded), human.Failed(r.Failed, r.RateLimited), human.Count(r.Cancelled))
	if r.WithinSLO != nil {
		share := *r.WithinSLO
		text += fmt.Sprintf(", %.1f%% within the SLO", 100*share)
	}
	text += "; the run is in " + r.Dir
	if r.Simulated {
		text += " [simulated]"
	}
	return text
}

// warnOfRequests says how a trial fell short of the recorded work.
func (n *Narrator) warnOfRequests(name string, r replay.Result) {
	if r.Profile == nil {
		n.warn(name, r.Warnings...)
	} else {
		// A profiled round repeats a measured one, whose warnings have been given.
		n.warn(name, r.Profile.Warnings...)
	}
	if r.Failed > r.RateLimited {
		n.warn(name, "the first failure: "+r.FirstError)
	} else if r.RateLimited > 0 {
		n.warn(name, "the target's message about the rate limit: "+r.FirstError)
	}
}

// warnOfEngine says why an engine could not finish a trial, and shows the end of its log.
func (n *Narrator) warnOfEngine(name string, r replay.Result) {
	switch r.Status {
	case traces.Crashed:
		n.warn(name, "the engine crashed: "+strings.TrimPrefix(r.Cause+"; "+r.Reason, "; "))
	case traces.Refused:
		n.warn(name, "the engine cannot serve the trace: "+r.Reason)
	default:
	}
	first := max(0, len(r.LogTail)-shownLogLines)
	for _, line := range r.LogTail[first:] {
		n.Say("  | " + line)
	}
}

// capacity prints the outcome of a search, whose name leaves out the load.
func (n *Narrator) capacity(found replay.Capacity) {
	search := found.Trial
	search.Load = ""
	line := n.name(search) + ": " + describeCapacity(found)
	if found.Caveat != "" {
		line += " (" + found.Caveat + ")"
	}
	if n.simulated {
		line += " [simulated]"
	}
	n.simulated = false
	_, _ = fmt.Fprintln(n.Results, human.Printable(line))
}

// describeCapacity gives the highest load that was sustained, and why the next was not.
func describeCapacity(found replay.Capacity) string {
	switch {
	case found.Load == "" && found.Missed == "":
		return "the search found nothing"
	case found.Load == "":
		return "no load meets the SLO, down to " + found.Missed + ": " + found.Reason
	case found.Missed == "":
		return "every load meets the SLO, up to " + found.Load
	default:
		return fmt.Sprintf("the highest load that meets the SLO is %s; %s does not count: %s",
			found.Load, found.Missed, found.Reason)
	}
}
