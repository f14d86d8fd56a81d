package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/report"
	"github.com/reprise/reprise/traces"
)

func inspectCommand() command {
	return command{
		name: "inspect", arguments: "TRACE [FLAGS]",
		summary: "summarize one trace: its workload and latency",
		details: "TRACE is a Parquet file, or a folder written by capture or replay, even one that\nis still being written.",
		examples: `  reprise inspect prod/
  reprise inspect runs/vllm --slo ttft=500ms,tpot=50ms --json`,
		define: defineInspect,
	}
}

func defineInspect(flags *pflag.FlagSet) action {
	var options analyze.Options
	asJSON := defineJSON(flags)
	defineSLO(flags, &options.SLO)
	return func(_ context.Context, c *console, args []string) error {
		if len(args) != 1 {
			return usage("give one trace")
		}
		trace, err := openTrace(args[0])
		if err != nil {
			return err
		}
		summary, err := analyze.Summarize(trace, options)
		if err = errors.Join(err, trace.Close()); err != nil {
			return err
		}
		defer c.warn(summary.Warnings...)
		if *asJSON {
			return report.JSON(c.stdout, summary)
		}
		return report.Summary(c.stdout, args[0], summary, c.style)
	}
}

func openTrace(path string) (*traces.Trace, error) {
	trace, err := traces.Open(path)
	if errors.Is(err, traces.ErrNoTrace) {
		err = fmt.Errorf("%w; if it holds runs, name one of them", err)
	}
	return trace, err
}
