package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/cmd/reprise/internal/plan"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/traces/importer"
)

// defineRounds declares the flags that say how often everything is repeated.
func (f *replayFlags) defineRounds(flags *pflag.FlagSet) {
	flags.Func(
		"rounds",
		"repeat everything this many `times`, with the targets in alternating order; auto goes on until the verdict is clear",
		f.Rounds.Set,
	)
	flags.IntVar(&f.MaxRounds, "max-rounds", 0, "with --rounds auto, the most `rounds` to run (default 10)")
	flags.Var((*flagvalue.Duration)(&f.maxTime), "max-time",
		"with --rounds auto, skip a round that would end after this much `time`; the first three always run")
	flags.StringVar(&f.by, "by", "", "with --rounds auto, the `MEASURE` whose verdict must be clear (default e2e.p50)")
}

// automateRounds makes a plan with --rounds auto compare its runs after each round.
func (f *replayFlags) automateRounds(c *console, p *plan.Plan) error {
	if !p.AutoRounds {
		if f.Given("max-rounds") || f.maxTime > 0 || f.by != "" {
			return usage("--max-rounds, --max-time and --by go with --rounds auto")
		}
		return nil
	}
	judge := &roundJudge{
		console:   c,
		options:   analyze.CompareOptions{By: f.by},
		maxRounds: p.Rounds,
		maxTime:   f.maxTime,
		began:     time.Now(),
	}
	if err := errors.Join(plan.CheckAutoRounds(p.Plan), judge.options.Check()); err != nil {
		return usageError{err}
	}
	p.Settled = judge.isSettled
	return nil
}

// roundJudge decides after each round whether there is another.
type roundJudge struct {
	console   *console
	options   analyze.CompareOptions
	maxRounds int
	// maxTime is zero if there is no limit on the time since began.
	maxTime time.Duration
	began   time.Time
}

// isSettled compares the runs so far, and says why the rounds end if they do.
func (j *roundJudge) isSettled(round int, dirs []string) (settled bool, err error) {
	runs, err := openLocalRuns(dirs, importer.Options{})
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, closeRuns(runs)) }()
	comparison, err := analyze.Compare(runs, j.options)
	if err != nil {
		return false, err
	}
	elapsed := time.Since(j.began)
	var why string
	switch {
	case comparison.Settled():
		why = "more would not change the verdict"
	case round >= j.maxRounds:
		why = "that is the limit of --max-rounds, and the verdict is not clear"
	case j.maxTime > 0 && elapsed+elapsed/time.Duration(round) > j.maxTime:
		why = "another would pass --max-time, and the verdict is not clear"
	default:
		return false, nil
	}
	j.console.say(fmt.Sprintf("stopping after %d rounds: %s. %s", round, why, report.Verdict(comparison)))
	return true, nil
}
