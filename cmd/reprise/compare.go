package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/cmd/reprise/internal/report/export"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

func compareCommand() command {
	return command{
		name:      "compare",
		arguments: "RUN RUN... | FOLDER [FLAGS]",
		summary:   "say which run is better, if they did equal work",
		doing:     "comparing the runs",
		details: `The first run is the baseline. A folder of runs is taken in the order in which they were
made. A capture can be one of the runs. A MEASURE is ttft, ttfo, tpot, chunk_gap, e2e,
session_time, prefill_speed or user_speed, with .p50, .p90, .p99 or .mean; or throughput,
goodput, within_slo, cost, cache_hits or failures. A gate can also limit max_load and agreement.`,
		examples: `  reprise compare runs/ --html report.html
  reprise compare prod/ runs/vllm --slo ttft=500ms --price 4.50
  reprise compare runs/old runs/new --gate 'ttft.p99<=+10%' --markdown comment.md`,
		define: defineCompare,
	}
}

type compareFlags struct {
	analyze.CompareOptions
	asJSON, asCSV bool
	reports       reportFlags
}

func defineCompare(flags *pflag.FlagSet) action {
	f := &compareFlags{CompareOptions: analyze.CompareOptions{Prices: map[string]float64{}}}
	defineJSON(flags, &f.asJSON)
	flags.BoolVar(&f.asCSV, "csv", false, "print every measure of every run as CSV instead")
	f.reports.define(flags)
	flags.StringVar(&f.By, "by", "", "the `MEASURE` that names a winner (default e2e.p50)")
	flags.StringArrayVar(&f.Gates, "gate", nil,
		"exit with 3 unless every later run keeps this `limit`, such as 'ttft.p99<=+10%' or 'tpot.p50<=40ms'")
	flagvalue.DefineChoice(flags, "inconclusive",
		"how a gate exits whose interval spans its limit (by default, as the measured value says); the `policy`",
		&f.Inconclusive, []flagvalue.Choice[analyze.InconclusivePolicy]{
			{Name: "measured", Value: analyze.InconclusiveAsMeasured},
			{Name: "fail", Value: analyze.InconclusiveFails},
			{Name: "pass", Value: analyze.InconclusivePasses},
		})
	defineSLO(flags, &f.SummaryOptions)
	definePositive(flags, "slo-share",
		"the `share` of requests that must meet them for a load to count (default 0.9)", &f.SLOShare)
	flags.Func("price",
		"what an hour of an engine costs, as `[NAME=]PRICE`, for the cost of a million tokens", setPrice(f.Prices))
	flags.StringVar(&f.ModelConfig, "model-config", "",
		"the `path` of a config.json, its folder or a GGUF file, for runs that do not store their model")
	flags.StringVar(&f.Hardware, "hardware", "",
		"the `GPU` of runs that do not store theirs, such as A10, to show the hardware's limit")
	defineTrial(flags, &f.Workload, &f.Load)
	in := defineInput(flags)
	return func(ctx context.Context, c *console, args []string) error {
		if err := f.check(args); err != nil {
			return err
		}
		runs, err := c.openRuns(ctx, args, in.Options)
		if err != nil {
			return err
		}
		err = f.compare(c, splitRivals(runs))
		closeErr := closeRuns(runs)
		if err != nil {
			return err
		}
		return closeErr
	}
}

// check reports the first mistake in the command line.
func (f *compareFlags) check(args []string) error {
	if err := f.Check(); err != nil {
		return usageError{err}
	}
	if len(args) == 0 {
		return usage("give two or more runs, or a folder of them")
	}
	if f.asJSON && f.asCSV {
		return usage("choose one of --json and --csv")
	}
	return f.reports.check(append([]string{f.ModelConfig}, args...))
}

// compare shows the comparison of the runs, and returns a gateError if they failed a gate.
func (f *compareFlags) compare(c *console, runs []analyze.Run) error {
	var compared []*traces.Trace
	for _, run := range runs {
		compared = append(compared, run.Trace)
	}
	defer collectOftenFor(15, compared...)()
	comparison, err := analyze.Compare(runs, f.CompareOptions)
	if err != nil {
		return err
	}
	err = present(c, f.reports, f.asJSON, comparison, func(w io.Writer, style page.Style) error {
		// CSV replaces only the text on stdout. The report files are written as usual.
		if f.asCSV && style.Format == page.Text {
			return export.ComparisonCSV(w, comparison)
		}
		return report.Comparison(w, comparison, nextAfterComparison(c, comparison), style)
	})
	c.warn(comparison.Warnings...)
	if err != nil {
		return err
	}
	return gateOutcome(comparison.Gate)
}

// gateOutcome returns a gateError that says why a gate failed. It returns nil if the gate passed or there was none.
func gateOutcome(gate *analyze.GateResult) error {
	if gate == nil || gate.Passed {
		return nil
	}
	var reasons []string
	for _, failure := range gate.Failures {
		reasons = append(reasons, report.GateFailure(failure))
	}
	return gateError{errors.New("the gate failed: " + strings.Join(reasons, "; "))}
}
