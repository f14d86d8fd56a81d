package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/report"
)

func compareCommand() command {
	return command{
		name: "compare", arguments: "RUN RUN... | FOLDER [FLAGS]",
		summary: "set runs side by side, and check that they did equal work",
		details: "The first run is the baseline. A folder of runs is taken in the order in which\nthey were made. A capture can be one of the runs.",
		examples: `  reprise compare runs/
  reprise compare prod/ runs/vllm --slo ttft=500ms`,
		define: defineCompare,
	}
}

func defineCompare(flags *pflag.FlagSet) action {
	var options analyze.Options
	var asJSON bool
	defineJSON(flags, &asJSON)
	defineSLO(flags, &options.SLO)
	in := defineInput(flags)
	return func(_ context.Context, c *console, args []string) error {
		if len(args) == 0 {
			return usage("give two or more runs, or a folder of them")
		}
		runs, err := analyze.OpenRuns(args, in.Options)
		if err != nil {
			return err
		}
		comparison, err := analyze.Compare(runs, options)
		for _, run := range runs {
			err = errors.Join(err, run.Trace.Close())
		}
		if err != nil {
			return err
		}
		defer c.warn(comparison.Warnings...)
		if asJSON {
			return report.JSON(c.stdout, comparison)
		}
		return report.Comparison(c.stdout, comparison, c.style)
	}
}
