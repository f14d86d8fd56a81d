package narrator

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/plan"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/cmd/reprise/internal/shell"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

// adviseCausalTiming gives the command that keeps each session's turns in order. It does so once, and never for a
// replay with a start time, which cannot be had again.
func (n *Narrator) adviseCausalTiming() {
	if n.advisedCausal || !n.Plan.StartAt.IsZero() {
		return
	}
	n.advisedCausal = true
	command := causalCommand(n.Arguments, n.Dir)
	advice := "to keep each session's turns in order, run this"
	if strings.Contains(command, "="+hiddenURL) || strings.Contains(command, "[redacted]") {
		advice += " (fill in what is left out)"
	}
	n.Say(advice + ": " + command)
}

// profile says where a round's profile is, or how to get one.
func (n *Narrator) profile(r replay.Result) {
	switch {
	case r.Profile.Dir != "":
		n.locateProfile(r)
		n.sayOverhead(r)
	case r.Profile.Failure != "" && !n.Interrupted():
		n.warn(n.name(r.Trial), "no profile: "+r.Profile.Failure)
	}
	if len(r.Profile.Before) > 0 && !slices.Contains(n.advisedProfiling, r.Target) {
		n.advisedProfiling = append(n.advisedProfiling, r.Target)
		n.adviseProfiling(r)
	}
}

// locateProfile says where a profile is, and how to analyze it.
func (n *Narrator) locateProfile(r replay.Result) {
	name := n.name(r.Trial)
	next := n.analyzeCommand(r)
	if len(r.Profile.After) > 0 {
		n.Say(name + ": the profile is on the engine's side")
		n.step("There, run:", r.Profile.After...)
		n.step("Copy the export, or the PyTorch profiler's traces, into "+r.Profile.Dir+", and run:", next)
		return
	}
	n.Say(name + ": the profile is in " + r.Profile.Dir + "; next: " + next)
	if r.Profile.Private {
		n.Say(name + ": the profile holds the environment variables of the engine and of other processes, " +
			"so only you can read it (0600); check them before you share it")
	}
}

// analyzeCommand returns the command that analyzes a trial's profile.
func (n *Narrator) analyzeCommand(r replay.Result) string {
	words := []string{"reprise", "analyze", r.Dir}
	if len(n.Plan.Workloads) > 1 || plan.Sweeps(n.Plan) {
		words = append(words, "--workload", r.Workload, "--load", r.Load)
	}
	return shell.Join(words...)
}

// adviseProfiling gives the steps that profile an engine which is out of the replay's reach.
func (n *Narrator) adviseProfiling(r replay.Result) {
	if r.Profile.Dir != "" {
		n.step(
			"If the engine does not run under nsys yet, nothing was recorded, " +
				"although it accepted the requests to profile. In that case:")
	}
	n.step("Run this in the engine's container or on its host, with its command in place of ENGINE_COMMAND:",
		r.Profile.Before...)
	if r.Profile.ByRoutes {
		n.step("Then run this replay again, with --resume. " +
			"If the engine is on this machine, you can instead start it with `nsys launch`, and give --nsys-session.")
		return
	}
	n.step("Then, here:", byHandCommand(n.Arguments, r))
	n.step("If the engine is on this machine, run only the first command, and give --nsys-session reprise.")
}

// step writes an instruction, and its commands beneath it.
func (n *Narrator) step(instruction string, commands ...string) {
	n.Say("  " + instruction)
	for _, command := range commands {
		n.Say("    " + command)
	}
}

// sayOverhead says how much the profiler slowed a trial. It leaves any error to whoever reads the run next.
func (n *Narrator) sayOverhead(r replay.Result) {
	run, err := traces.Open(r.Dir)
	if err != nil {
		return
	}
	defer func() { _ = run.Close() }()
	trial, err := trials.Choice{Workload: r.Workload, Load: r.Load}.One(run)
	if err != nil {
		return
	}
	overhead, _ := analyze.ProfilerOverhead(trial)
	if overhead != nil {
		n.Say(n.name(r.Trial) + ": " + report.Overhead(overhead))
	}
}
