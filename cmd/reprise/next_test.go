package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var suggestedCommand = regexp.MustCompile(`(?m)^  Next, to .*\n    reprise (.*)$`)

func TestTheSuggestedCommandsRun(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"inspect capture":                  "Verdict:",
		"inspect sweep/slow --load 8":      "32 requests explained",
		"compare sweep":                    "sweep/slow against sweep/quick",
		"analyze tried/llama":              "with 1 setting to try",
		"analyze profiles/readback.sqlite": "wrote ",
	} {
		found := suggestedCommand.FindStringSubmatch(runOnStoredInputs(t, line).stdout)
		if found == nil {
			t.Errorf("%s suggests nothing", line)
			continue
		}
		// What it writes must not land among the stored inputs.
		next, output := found[1], []string{}
		for _, name := range []string{"fixes.yaml", "report.html"} {
			if strings.HasSuffix(next, name) {
				next = strings.TrimSuffix(next, name)
				output = append(output, filepath.Join(t.TempDir(), name))
			}
		}
		got := runOnStoredInputs(t, next, output...)
		wantText(t, got.stdout+got.stderr, want)
	}
}

func TestHoursOfTrafficAreNotSuggestedWhole(t *testing.T) {
	t.Parallel()
	trace := generated(t, "requests --requests 100 --rate 0.01")
	wantText(t, succeed(t, "inspect", trace).stdout, "-o runs/ --duration 5m")
}
