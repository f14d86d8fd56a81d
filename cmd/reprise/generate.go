package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/convert"
	"github.com/reprise/reprise/cmd/reprise/internal/workload"
	"github.com/reprise/reprise/traces/synth"
)

func generateCommand() command {
	return command{
		name:      "generate",
		arguments: "requests|chat|agentic -o FILE [FLAGS]",
		summary:   "make a synthetic workload of requests, chats or agents",
		doing:     "generating the workload",
		details: `requests  independent requests
chat      multi-turn conversations behind one system prompt
agentic   coding agents: a long system prompt, a growing history, tool pauses and sub-agents

A LENGTH or PAUSE is one value (4k, 2s), uniform:MIN,MAX, normal:MEAN,SD or lognormal:MEDIAN,P90.
The defaults:

` + workload.ScenarioDefaults(),
		examples: exampleLines(
			"reprise generate agentic -o agents.parquet",
			"reprise generate requests --requests 500 --rate 10 --input-tokens uniform:500,4k --output-tokens 256 "+
				"--prefix-share 0.5 -o load.parquet",
			"reprise generate chat --sessions 200 --arrivals bursty -o chat.parquet",
		),
		define: defineGenerate,
	}
}

func defineGenerate(flags *pflag.FlagSet) action {
	output := defineTraceOutput(flags)
	scenarioFlags := workload.DefineScenario(flags)
	return func(_ context.Context, c *console, args []string) error {
		scenario, err := scenarioFlags.Scenario(args)
		if err != nil {
			return usageError{err}
		}
		if err := output.check(); err != nil {
			return err
		}
		trace, err := synth.Generate(scenario)
		if err != nil {
			return err
		}
		err = output.write(c, convert.New(trace, convert.Options{}))
		return errors.Join(err, trace.Close())
	}
}
