package analyze

import (
	"cmp"
	"fmt"

	"github.com/reprise/reprise/traces"
)

// tokenTolerance is how far paired token counts may differ and still be equal work.
const tokenTolerance = 0.02

// Comparison sets runs side by side. Of those with one Trial, the first is the baseline.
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
	// Trial is empty unless some run holds several workloads or loads. The runs are
	// then listed once for each, and compared only within it.
	Trial string `json:"trial,omitempty"`
	// EqualWork is that of the runs of this trial.
	EqualWork bool `json:"equal_work"`
	Summary
}

// work is what a run did for each request of its source.
type work struct {
	name     string
	load     string
	replay   *Replay
	requests map[requestKey]servedRequest
}

// requestKey pairs the requests of two runs.
type requestKey struct {
	source string
	clone  int
	round  int64
}

func keyOf(row *traces.Row) requestKey {
	return requestKey{cmp.Or(row.Trial.SourceID, row.ID), row.Trial.Copy, max(1, row.Trial.Round.Value)}
}

type servedRequest struct {
	succeeded bool
	usage     traces.Usage
	// salt is the tokens that a replay added, which usage leaves out.
	salt int64
}

// Compare summarizes two or more runs, or one of several trials, and checks that
// they did the same work. A capture can be compared with its replays.
func Compare(runs []Run, options Options) (*Comparison, error) {
	trials := splitByTrial(runs)
	if len(runs) < 2 && len(trials) < 2 {
		return nil, fmt.Errorf("a comparison needs at least two runs, and found %d; for one, use `reprise inspect`", len(runs))
	}
	all := &Comparison{EqualWork: true, Warnings: []string{}}
	warnings := map[string][]string{}
	for _, trial := range trials {
		c, err := compareTrial(trial.runs, options)
		if err != nil {
			return nil, err
		}
		for _, run := range c.Runs {
			run.Trial, run.EqualWork = trial.name, c.EqualWork
			all.Runs = append(all.Runs, run)
		}
		all.Simulated, all.EqualWork, warnings[trial.name] = all.Simulated || c.Simulated, all.EqualWork && c.EqualWork, c.Warnings
	}
	var names []string
	for _, trial := range trials {
		names = append(names, trial.name)
	}
	all.Warnings = append(all.Warnings, mergeWarnings(names, func(i int) []string { return warnings[names[i]] })...)
	return all, nil
}

func compareTrial(runs []Run, options Options) (*Comparison, error) {
	c := &Comparison{EqualWork: true}
	var baseline *work
	var names []string
	for _, run := range runs {
		done := &work{name: run.Name, requests: map[requestKey]servedRequest{}}
		summary, err := summarize(run.Trace, options, done.add)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", run.Name, err)
		}
		c.Runs, c.Simulated = append(c.Runs, RunSummary{Name: run.Name, Summary: *summary}), c.Simulated || summary.Simulated
		var differences []string
		if done.replay, names = summary.Replay, append(names, run.Name); done.replay != nil && done.replay.Status != traces.Complete {
			differences = []string{fmt.Sprintf("%s did not finish (%s)", run.Name, done.replay.Status)}
		} else if baseline = cmp.Or(baseline, done); baseline != done {
			differences = done.differences(baseline)
		}
		for _, difference := range differences {
			c.EqualWork, c.Warnings = false, append(c.Warnings, "unequal work: "+difference)
		}
	}
	c.Warnings = append(c.Warnings, mergeWarnings(names, func(i int) []string { return c.Runs[i].Warnings })...)
	return c, nil
}

// mergeWarnings states once what is true of all, and names the one of which anything else is.
func mergeWarnings(names []string, of func(i int) []string) (merged []string) {
	sharedBy := map[string]int{}
	for i := range names {
		for _, warning := range of(i) {
			sharedBy[warning]++
		}
	}
	for i, name := range names {
		for _, warning := range of(i) {
			if sharedBy[warning] < len(names) {
				merged = append(merged, name+": "+warning)
			} else if i == 0 {
				merged = append(merged, warning)
			}
		}
	}
	return merged
}

func (w *work) add(row *traces.Row) {
	w.load = cmp.Or(row.Trial.Load, "load=1")
	usage := row.Reply.Usage
	usage.Input.Value -= row.Request.SaltTokens
	w.requests[keyOf(row)] = servedRequest{
		succeeded: row.Succeeded(), usage: usage, salt: row.Request.SaltTokens,
	}
}

// tokenGap compares one kind of token count, request by request, so that
// differences in both directions cannot cancel.
type tokenGap struct {
	own, baseline, apart int64
}

// add overlooks a difference of up to slack.
func (g *tokenGap) add(own, baseline, slack int64) {
	g.own, g.baseline = g.own+own, g.baseline+baseline
	g.apart += max(0, own-baseline-slack, baseline-own-slack)
}

func (g *tokenGap) share() float64 { return float64(g.apart) / float64(max(1, g.baseline)) }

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
			// A salt also changes how the word after it is split.
			input.add(own.usage.Input.Value, base.usage.Input.Value, max(own.salt-base.salt, base.salt-own.salt))
			output.add(own.usage.Output.Value, base.usage.Output.Value, 0)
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
	if w.replay != nil && baseline.replay != nil {
		own, base := w.replay.Settings, baseline.replay.Settings
		differ(own.Cache != base.Cache, fmt.Sprintf("%s ran with --cache %s and %s", pair, own.Cache, base.Cache))
		differ(own.Replies != base.Replies, fmt.Sprintf("%s ran with --replies %s and %s", pair, own.Replies, base.Replies))
		differ(own.Prime != base.Prime, "only one of "+pair+" ran with --prime")
	}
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
