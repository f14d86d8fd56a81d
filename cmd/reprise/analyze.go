package main

import (
	"context"
	"io"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/report"
)

func analyzeCommand() command {
	return command{
		name: "analyze", arguments: "PROFILE [FLAGS]",
		summary: "say where the GPU's time went in an Nsight Systems profile",
		details: `PROFILE is an Nsight Systems SQLite export:

  nsys profile -t cuda,nvtx --cuda-graph-trace=node --trace-fork-before-exec=true -o engine ENGINE_COMMAND
  nsys export -t sqlite -o engine.sqlite engine.nsys-rep`,
		examples: `  reprise analyze engine.sqlite
  reprise analyze engine.sqlite --pprof gpu.pb.gz && go tool pprof -top gpu.pb.gz`,
		define: defineAnalyze,
	}
}

func defineAnalyze(flags *pflag.FlagSet) action {
	var asJSON bool
	defineJSON(flags, &asJSON)
	pprof := flags.String("pprof", "", "also write the ledger to this `file`, for go tool pprof")
	top := flags.Int("top", 12, "how many kernels the text lists; JSON has them all")
	force := flags.Bool("force", false, "replace the --pprof file if it exists")
	return func(_ context.Context, c *console, args []string) error {
		switch {
		case len(args) != 1:
			return usage("give one profile")
		case *top < 0:
			return usage("--top cannot be negative")
		case sameFile(args[0], *pprof):
			return usage("--pprof names the profile itself")
		}
		diagnosis, err := analyze.Profile(args[0])
		if err != nil {
			return err
		}
		if *pprof != "" {
			if err := writeOutput(*pprof, *force, func(w io.Writer) error { return report.Pprof(w, diagnosis) }); err != nil {
				return err
			}
		}
		defer c.warn(diagnosis.Warnings...)
		if asJSON {
			return report.JSON(c.stdout, diagnosis)
		}
		return report.Diagnosis(c.stdout, args[0], diagnosis, *top, c.style)
	}
}
