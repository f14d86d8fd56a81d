package main

import (
	"path/filepath"
	"testing"
)

func TestAutomaticRoundsEndWithTheirBudget(t *testing.T) {
	t.Parallel()
	trace := errands(t, 0, nil)
	says := func(reply string) string { return serveScripted(t, "m", knowledgeable(babbling(reply))) }
	runs := t.TempDir()
	got := succeed(t, "replay", trace, "--target", "a="+says("a"), "--target", "b="+says("b"), "--concurrency", "4",
		"--rounds", "auto", "--max-rounds", "5", "--max-time", "1ms", "-o", runs)
	wantText(t, got.stderr, "stopping after 3 rounds")
	summary := succeed(t, "inspect", filepath.Join(runs, "b"), "--json")
	wantEqual(t, "the rounds", summary.query("replay.rounds"), "3")
}

func TestMistakesInAutomaticRoundsAreNamed(t *testing.T) {
	t.Parallel()
	trace := errands(t, 0, nil)
	two := []string{"--target", "b=http://127.0.0.1:1", "--rounds", "auto"}
	for want, flags := range map[string][]string{
		"so it needs two":         {"--rounds", "auto"},
		"go with --rounds auto":   {"--max-rounds", "4"},
		"must be at least 3":      append([]string{"--max-rounds", "2"}, two...),
		"give a number of rounds": append([]string{"--slo", "ttft=1s"}, two...),
	} {
		command := append([]string{"replay", trace, "--target", "a=http://127.0.0.1:1", "-o", t.TempDir()}, flags...)
		wantText(t, exitWith(t, exitUsage, command...).stderr, want)
	}
}
