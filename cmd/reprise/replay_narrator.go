package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/report"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

// shownLogLines is how much of a crashed engine's log is printed.
const shownLogLines = 8

// narrator tells how a replay goes.
type narrator struct {
	*console
	plan replay.Plan
	// causalCommand is emptied once it has been printed.
	causalCommand string
	bar           *progressBar
	// simulated is set if a simulated engine has answered in the current search.
	simulated bool
}

func (n *narrator) observer() replay.Observer {
	return replay.Observer{
		OnLaunch: func(target string) { n.say(target + ": launching the engine") },
		OnStop: func(target string) {
			n.endBar()
			n.say(target + ": stopping the engine")
		},
		OnWarning: func(target, warning string) { n.warn(target + ": " + warning) },
		OnReady:   n.ready, OnStart: n.start, OnResult: n.result, OnCapacity: n.capacity,
		OnProgress: func(p replay.Progress) { n.bar.update(p) },
	}
}

// name has only what tells the plan's trials apart.
func (n *narrator) name(trial replay.Trial) string {
	parts := []string{trial.Target}
	if len(n.plan.Workloads) > 1 {
		parts = append(parts, trial.Workload)
	}
	if trial.Load != "load=1" && trial.Load != "" || slices.ContainsFunc(n.plan.Workloads, sweeps) && trial.Load != "" {
		parts = append(parts, trial.Load)
	}
	if n.plan.Rounds > 1 {
		parts = append(parts, fmt.Sprint("round ", trial.Round))
	}
	return strings.Join(parts, ", ")
}

func sweeps(w replay.Workload) bool { return len(w.Loads)+len(w.Speeds) > 1 || searches(w) }

func searches(w replay.Workload) bool { return w.SLO != traces.SLO{} }

func (n *narrator) warnOf(name string, warnings []string) {
	for _, warning := range warnings {
		n.warn(name + ": " + warning)
	}
}

func (n *narrator) ready(target string, e traces.Engine, warnings []string) {
	n.say(target + ": " + report.Engine(e))
	n.warnOf(target, warnings)
}

func (n *narrator) start(trial replay.Trial, requests int64, span time.Duration) {
	text := n.name(trial) + ": sending the requests"
	if requests > 0 {
		text = n.name(trial) + ": sending " + report.Counted(requests, "request")
	}
	if span > 0 {
		text += " over " + report.Duration(span)
	}
	if n.say(text); n.showProgress {
		n.bar = startProgressBar(n.stderr, trial.Target, requests)
	}
}

func (n *narrator) endBar() {
	n.bar.end()
	n.bar = nil
}

func succeeded(r replay.Result) int64 { return r.Finished - r.Failed - r.Cancelled }

func (n *narrator) result(r replay.Result) {
	n.endBar()
	name := n.name(r.Trial)
	if r.Resumed {
		n.say(name + ": already complete in " + r.Dir)
		return
	}
	summary := fmt.Sprintf("%s: %s ok, %s failed, %s cancelled", name, report.Count(succeeded(r)), report.Count(r.Failed), report.Count(r.Cancelled))
	if r.WithinSLO != nil {
		summary += fmt.Sprintf(", %.1f%% within the SLO", 100**r.WithinSLO)
	}
	if summary += "; the run is in " + r.Dir; r.Simulated {
		summary += " [simulated]"
	}
	if r.Sent > 0 {
		n.say(summary)
	}
	if n.warnOf(name, r.Warnings); r.Failed > 0 {
		n.warn(name + ": the first failure: " + r.FirstError)
	}
	if r.Overtaking && n.causalCommand != "" {
		advice := "to keep each session's order"
		if strings.Contains(n.causalCommand, "=URL") || strings.Contains(n.causalCommand, "[redacted]") {
			advice += " (fill in what is left out)"
		}
		n.say(advice + ": " + n.causalCommand)
		n.causalCommand = ""
	}
	switch r.Status {
	case traces.Crashed:
		n.warn(name + ": the engine crashed: " + r.Reason)
	case traces.Refused:
		n.warn(name + ": the engine cannot serve the trace: " + r.Reason)
	default:
	}
	for _, line := range r.LogTail[max(0, len(r.LogTail)-shownLogLines):] {
		n.say("  | " + line)
	}
	n.simulated = n.simulated || r.Simulated
}

func (n *narrator) capacity(found replay.Capacity) {
	met := found.Load
	found.Load = ""
	text := "the highest load that meets the SLO is " + met + "; " + found.Missed + " misses it"
	switch {
	case met == "" && found.Missed == "":
		text = "the search found nothing"
	case met == "":
		text = "no load meets the SLO, down to " + found.Missed
	case found.Missed == "":
		text = "every load meets the SLO, up to " + met
	}
	if found.Caveat != "" {
		text += " (" + found.Caveat + ")"
	}
	if n.simulated {
		text += " [simulated]"
	}
	n.simulated = false
	_, _ = fmt.Fprintln(n.stdout, report.Printable(n.name(found.Trial)+": "+text))
}

// verdict takes a launched engine's failure for a result, if any trial gave one to
// set beside it. So are the failures of a search, which looks for them.
func (n *narrator) verdict(results []replay.Result) error {
	worked := func(r replay.Result) bool {
		return r.Resumed || r.Status == traces.Complete && r.Failed < r.Finished && r.Measured > 0
	}
	anyWorked := slices.ContainsFunc(results, worked)
	var failures []error
	for _, r := range results {
		launched := slices.ContainsFunc(n.plan.Targets, func(t replay.Target) bool { return t.Name == r.Target && len(t.Command) > 0 })
		switch name := n.name(r.Trial); {
		case worked(r) || anyWorked && (launched && r.Status != traces.Complete || r.WithinSLO != nil):
		case r.Status == traces.Complete && r.Measured == 0:
			failures = append(failures, fmt.Errorf("%s: nothing was measured", name))
		case r.Status == traces.Complete:
			failures = append(failures, fmt.Errorf("%s: every request failed", name))
		default:
			failures = append(failures, fmt.Errorf("%s: the trial is recorded as %s", name, r.Status))
		}
	}
	return errors.Join(failures...)
}

// causalCommand is a replay's command line with causal timing, a new folder and no keys.
func causalCommand(args []string, dir string) string {
	var secrets redact.Secrets
	args, launch := slices.Clone(args), []string(nil)
	if dash := slices.Index(args, "--"); dash >= 0 {
		args, launch = args[:dash], secrets.Command(args[dash:])
	}
	words := []string{"replay"}
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		if !joined && i+1 < len(args) && slices.Contains([]string{"-o", "--output", "--timing", "--api-key", "--target"}, name) {
			i, value = i+1, args[i+1]
		}
		switch {
		case name == "--target":
			words = append(words, name, shownTarget(value))
		case !strings.HasPrefix(name, "-o") && !slices.Contains([]string{"--output", "--timing", "--api-key", "--resume"}, name):
			words = append(words, secrets.Command(args[i:i+1])...)
		}
	}
	return shellLine(slices.Concat(words, []string{"--timing", "causal", "-o", filepath.Clean(dir) + "-causal"}, launch))
}

// shownTarget leaves out the parts of a URL in which gateways put keys.
func shownTarget(target string) string {
	name, address, _ := strings.Cut(target, "=")
	u, err := engine.ParseURL(address)
	if err != nil || u.User != nil || u.RawQuery != "" || !slices.Contains([]string{"", "v1"}, strings.Trim(u.Path, "/")) {
		return name + "=URL"
	}
	return target
}
