package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/cmd/reprise/internal/shell"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/replay"
)

// measuringCommand returns the replay that would supply what a fit lacks, or nil if it lacks nothing.
func (f *predictFlags) measuringCommand(tracePath string, p *replay.Prediction) *string {
	// requestsEach is how many requests for each client show a closed loop's steady state.
	const requestsEach = 4
	if len(p.Fit.Wanted) == 0 {
		return nil
	}
	var levels []string
	for _, clients := range p.Fit.Wanted {
		levels = append(levels, strconv.Itoa(clients))
	}
	words := f.replayWords(tracePath, "timing", "max-idle", "duration", "repeat", "warmup")
	words = append(words, "--concurrency", strings.Join(levels, ","), "--duration", "2m")
	if requests, _ := f.Trace.Extent(); requests < requestsEach*int64(slices.Max(p.Fit.Wanted)) {
		words = append(
			words,
			"--repeat",
			strconv.FormatInt(requestsEach*int64(slices.Max(p.Fit.Wanted))/requests+1, 10),
		)
	}
	words = append(words, "--target", targetName(p)+"=URL", "-o", "measured")
	return new(shell.Join(words...))
}

// confirmingCommand returns the replay that would check a prediction, with a placeholder for each replica's address.
func (f *predictFlags) confirmingCommand(tracePath string, p *replay.Prediction) string {
	words := f.replayWords(tracePath, "repeat")
	load, repeats := trials.SplitRepeats(p.Load)
	for part := range strings.SplitSeq(load, ",") {
		if flag, value, hasValue := strings.Cut(part, "="); hasValue {
			words = append(words, "--"+flag, value)
		}
	}
	if p.Sizing != nil {
		repeats = p.Sizing.Repeats
	}
	if repeats > 1 {
		words = append(words, "--repeat", strconv.Itoa(repeats))
	}
	addresses := []string{"URL"}
	if p.Replicas > 1 {
		addresses = nil
		for i := range p.Replicas {
			addresses = append(addresses, "URL"+strconv.Itoa(i+1))
		}
		words = append(words, "--routing", p.Routing)
	}
	words = append(words, "--target", targetName(p)+"="+strings.Join(addresses, ","), "-o", "confirmed")
	return shell.Join(words...)
}

// replayWords returns the start of a replay of the trace, with the flags that were given but for some.
func (f *predictFlags) replayWords(tracePath string, without ...string) []string {
	words := []string{"reprise", "replay", tracePath}
	for _, pair := range f.settings.Written() {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains(without, name) {
			words = append(words, "--"+pair)
		}
	}
	return words
}

// targetName returns an engine's name with only the characters that a target's may have.
func targetName(p *replay.Prediction) string {
	return strings.Trim(strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, p.Engine), "-")
}
