package main

import (
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/cmd/reprise/internal/shell"
	"github.com/reprise/reprise/internal/trials"
)

// nextCommand returns a suggestion to run reprise with some words.
func nextCommand(purpose string, words ...[]string) report.Next {
	line := append([]string{"reprise"}, slices.Concat(words...)...)
	return report.Next{Purpose: purpose, Command: shell.Join(line...)}
}

// flagWords returns a flag with its value, or nothing if the value is empty.
func flagWords(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag, value}
}

func trialWords(choice trials.Choice) []string {
	return slices.Concat(flagWords("--workload", choice.Workload), flagWords("--load", choice.Load))
}

// nextAfterSummary suggests analyzing a trace that has latencies, and replaying any other.
func nextAfterSummary(path string, s *analyze.Summary, choice trials.Choice) report.Next {
	switch {
	case s.Predicted || s.Requests == 0:
		return report.Next{}
	case s.TTFT != nil:
		return nextCommand("find what slows these requests", []string{"analyze", path}, trialWords(choice))
	case s.Replay != nil:
		return report.Next{}
	}
	replay := []string{"replay", path, "--target", "NAME=URL", "-o", "runs/"}
	if s.Span != nil && *s.Span > 10*time.Minute {
		return nextCommand("send its first minutes to the engine at URL", replay, []string{"--duration", "5m"})
	}
	return nextCommand("send this traffic to the engine at URL", replay)
}

// nextAfterComparison suggests explaining why a run lost, in the last trial that has a winner.
func nextAfterComparison(c *console, comparison *analyze.Comparison) report.Next {
	var next report.Next
	for runs := range comparison.Trials() {
		won := slices.IndexFunc(runs, func(r analyze.RunSummary) bool { return r.Winner })
		lost := slices.IndexFunc(runs, func(r analyze.RunSummary) bool { return r.Beaten })
		if won < 0 || lost < 0 || len(comparison.Fixes) > 0 || comparison.Predicted {
			continue
		}
		winner, loser := runs[won], runs[lost]
		// Only a run of reprise's own has a folder.
		if winner.Trace.Folder() == "" || loser.Trace.Folder() == "" {
			continue
		}
		var choice trials.Choice
		if loser.Trial != "" {
			settings := trials.Settings(loser.Trace)
			choice = trials.Choice{Workload: settings.Workload, Load: settings.Load}
		}
		paths := []string{c.staging.Shown(loser.Trace.Folder()), "--baseline", c.staging.Shown(winner.Trace.Folder())}
		next = nextCommand("see why "+loser.Name+" is behind", []string{"analyze"}, paths, trialWords(choice))
	}
	return next
}

// nextAfterDiagnosis suggests testing the findings' settings if reprise can launch the engine. Otherwise it suggests
// the timeline of a profile, or a replay of a capture.
func (f *analyzeFlags) nextAfterDiagnosis(c *console, args []string, d *analyze.Diagnosis) report.Next {
	words := slices.Concat([]string{"analyze"}, args, flagWords("--run", f.runPath), flagWords("--log", f.Log),
		flagWords("--model-config", f.ModelConfig), flagWords("--hardware", f.Hardware), trialWords(f.trial))
	for i, word := range words {
		words[i] = c.staging.Shown(word)
	}
	switch {
	case f.try != "" || f.input.isSet():
		return report.Next{}
	case f.hasSettingsToTry(args, d.Findings):
		return nextCommand("write a plan that tests these settings", words, []string{"--try", "fixes.yaml"})
	case len(d.GPUs) > 0 && f.reports.html == "":
		return nextCommand("see the kernels and the host on a timeline", words, []string{"--html", "report.html"})
	case len(d.GPUs) == 0 && len(args) == 1 && len(d.Findings) > 0 && f.isCapture(args[0]):
		return nextCommand("let reprise launch the engine, so that it can test a fix",
			[]string{"replay", words[1], "--target", "NAME=URL", "-o", "runs/", "--", "ENGINE_COMMAND"})
	default:
		return report.Next{}
	}
}

func hasSetting(finding analyze.Finding) bool { return finding.Setting != nil }

// isCapture reports whether a path holds recorded traffic, and no replay or benchmark.
func (f *analyzeFlags) isCapture(path string) bool {
	runs := f.open(path).runs
	return len(runs) == 1 && trials.Name(runs[0].Trace) == ""
}

// hasSettingsToTry reports whether --try would write a plan.
func (f *analyzeFlags) hasSettingsToTry(args []string, findings []analyze.Finding) bool {
	if !slices.ContainsFunc(findings, hasSetting) || f.runPath == "" && !f.isRun(args) {
		return false
	}
	original, err := f.readOriginal(args)
	return err == nil && original.Plan(findings).Settings() > 0
}
