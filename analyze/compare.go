package analyze

import (
	"cmp"
	"fmt"

	"github.com/reprise/reprise/traces"
)

// tokenTolerance is how far paired token counts may differ and still be equal work.
const tokenTolerance = 0.02

// Comparison sets runs side by side. The first is the baseline.
type Comparison struct {
	// Simulated is set if any run is.
	Simulated bool         `json:"simulated"`
	Runs      []RunSummary `json:"runs"`
	// EqualWork is set only if each run is known to have served the baseline's
	// requests, at its pace, with its token counts. Warnings says what differed.
	EqualWork bool     `json:"equal_work"`
	Warnings  []string `json:"warnings"`
}

// RunSummary is one side of a comparison.
type RunSummary struct {
	Name string `json:"name"`
	Summary
}

// work is what a run did for each request of its source.
type work struct {
	name     string
	load     string
	requests map[string]servedRequest
}

type servedRequest struct {
	succeeded bool
	usage     traces.Usage
}

// Compare summarizes two or more runs, and checks that they did the same work. A
// capture can be compared with its replays.
func Compare(runs []Run, options Options) (*Comparison, error) {
	if len(runs) < 2 {
		return nil, fmt.Errorf("a comparison needs at least two runs, and found %d; for one, use `reprise inspect`", len(runs))
	}
	c := &Comparison{EqualWork: true, Warnings: []string{}}
	var baseline *work
	for _, run := range runs {
		done := &work{name: run.Name, requests: map[string]servedRequest{}}
		summary, err := summarize(run.Trace, options, done.add)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", run.Name, err)
		}
		c.Runs, c.Simulated = append(c.Runs, RunSummary{Name: run.Name, Summary: *summary}), c.Simulated || summary.Simulated
		if baseline == nil {
			baseline = done
			continue
		}
		for _, difference := range done.differences(baseline) {
			c.EqualWork, c.Warnings = false, append(c.Warnings, "unequal work: "+difference)
		}
	}
	c.addRunWarnings()
	return c, nil
}

// addRunWarnings states once what is true of every run.
func (c *Comparison) addRunWarnings() {
	runsWith := map[string]int{}
	for _, run := range c.Runs {
		for _, warning := range run.Warnings {
			runsWith[warning]++
		}
	}
	for i, run := range c.Runs {
		for _, warning := range run.Warnings {
			if runsWith[warning] < len(c.Runs) {
				c.Warnings = append(c.Warnings, run.Name+": "+warning)
			} else if i == 0 {
				c.Warnings = append(c.Warnings, warning)
			}
		}
	}
}

func (w *work) add(row *traces.Row) {
	w.load = cmp.Or(row.Trial.Load, "speed=1")
	w.requests[cmp.Or(row.Trial.SourceID, row.ID)] = servedRequest{
		succeeded: row.Succeeded(), usage: row.Reply.Usage,
	}
}

// tokenGap compares one kind of token count, request by request, so that
// differences in both directions cannot cancel.
type tokenGap struct {
	own, baseline, apart int64
}

func (g *tokenGap) add(own, baseline traces.Optional[int64]) {
	g.own, g.baseline = g.own+own.Value, g.baseline+baseline.Value
	g.apart += max(own.Value-baseline.Value, baseline.Value-own.Value)
}

func (w *work) differences(baseline *work) (differences []string) {
	differ := func(condition bool, text string) {
		if condition {
			differences = append(differences, text)
		}
	}
	var shared, bothSucceeded, oneSucceeded, uncounted int
	var input, output tokenGap
	for id, own := range w.requests {
		base, ok := baseline.requests[id]
		if !ok {
			continue
		}
		shared++
		switch {
		case own.succeeded != base.succeeded:
			oneSucceeded++
		case own.succeeded:
			bothSucceeded++
			input.add(own.usage.Input, base.usage.Input)
			output.add(own.usage.Output, base.usage.Output)
			if !counted(own.usage) || !counted(base.usage) {
				uncounted++
			}
		}
	}
	pair := w.name + " and " + baseline.name
	if shared == 0 {
		return []string{pair + " have no request in common; compare replays of one trace"}
	}
	differ(shared < len(w.requests) || shared < len(baseline.requests),
		fmt.Sprintf("%s have %d and %d requests, of which %d are the same", pair, len(w.requests), len(baseline.requests), shared))
	differ(w.load != baseline.load, fmt.Sprintf("%s ran at %s and %s", pair, w.load, baseline.load))
	differ(oneSucceeded > 0, fmt.Sprintf("%d of %d requests succeeded on only one of %s, so their percentiles cover different requests", oneSucceeded, shared, pair))
	differ(bothSucceeded == 0, "no request succeeded on both "+pair)
	differ(uncounted > 0, fmt.Sprintf("%d of %d requests lack the engine's own token counts on one of %s, so equal work cannot be shown", uncounted, shared, pair))
	for _, tokens := range []struct {
		kind string
		tokenGap
	}{{"input", input}, {"output", output}} {
		share := float64(tokens.apart) / float64(max(1, tokens.baseline))
		differ(share > tokenTolerance, fmt.Sprintf("%s tokens differ by %.1f%% request by request (%s %d, %s %d)",
			tokens.kind, 100*share, w.name, tokens.own, baseline.name, tokens.baseline))
	}
	return differences
}

func counted(u traces.Usage) bool { return u.Input.Valid && !u.InputEstimated && !u.OutputEstimated }
