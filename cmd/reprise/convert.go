package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/capture"
	"github.com/reprise/reprise/cmd/reprise/internal/convert"
	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

type convertFlags struct {
	convert.Options
	input  *input
	output *traceOutput
	// trial picks one trial of each input. Its zero value keeps them all.
	trial   trials.Choice
	align   bool
	content capture.Content
	// keyFile is empty for the key that capture uses by default.
	keyFile string
}

func convertCommand() command {
	return command{
		name:      "convert",
		arguments: "TRACE... -o FILE [FLAGS]",
		summary:   "read any trace format; cut, merge, or strip its text",
		doing:     "converting",
		details: `Each TRACE is a file or a folder, plain or compressed, in any of these formats:

  logs        OpenTelemetry spans, Langfuse, LiteLLM, Envoy AI Gateway, SGLang's request metrics,
              Dynamo, HAR
  agents      Claude Code, Codex, TraceLab, Weka
  traces      reprise's own, Mooncake, Qwen-Bailian, Azure, BurstGPT, ShareGPT, OpenAI batch
  benchmarks  vllm bench serve, SGLang's bench_serving, GuideLLM, AIPerf, genai-bench, llmperf,
              inference-perf, LLMServingSim
  any other   CSV, JSON or Parquet with token counts, prompts or request bodies`,
		examples: `  reprise convert mooncake.jsonl --spread -o chat.parquet
  reprise convert prod/ --from 1h --to 2h --sample 0.2 --content hashes -o share.parquet
  reprise convert log.csv --time-column start --time-unit ms -o log.parquet`,
		define: defineConvert,
	}
}

func defineConvert(flags *pflag.FlagSet) action {
	f := &convertFlags{output: defineTraceOutput(flags)}
	flags.Func("from",
		"keep rows from this `time` on: an offset from the first row, such as 10m, "+
			"or a date such as 2026-05-17T14:30:00Z",
		setBound(&f.From))
	flags.Func("to", "keep rows before this `time`", setBound(&f.To))
	flags.StringArrayVar(&f.Models, "model", nil, "keep this `model`; repeat it for more")
	flags.StringArrayVar(&f.Sessions, "session", nil, "keep this `session`; repeat it for more")
	flags.Float64Var(&f.Sample, "sample", 1, "keep only this `share` of the sessions, with all their turns")
	flags.BoolFunc("spread",
		"spread out rows that a coarse clock gave the same time; --spread=3s sets the clock's tick", f.setSpread)
	flags.Uint64Var(&f.Seed, "seed", 1, "the random seed for --sample and --spread")
	flags.BoolVar(&f.align, "align", false, "start every input at time zero before merging")
	flagvalue.DefineChoice(flags, "content", "`what` to keep",
		&f.content, []flagvalue.Choice[capture.Content]{
			{Name: "bodies", Value: capture.Bodies},
			{Name: "hashes", Value: capture.Hashes},
		})
	flags.StringVar(&f.keyFile, "key-file", "",
		"the `file` with the key for --content hashes (default: the one that capture uses)")
	defineTrial(flags, &f.trial.Workload, &f.trial.Load)
	f.input = defineInput(flags)
	return f.run
}

// setBound returns the setter of --from or --to.
func setBound(into **convert.Bound) func(string) error {
	return func(text string) error {
		bound, err := convert.ParseBound(text)
		if err != nil {
			return err
		}
		*into = &bound
		return nil
	}
}

// setSpread reads --spread, which is a switch that may also give the clock's tick.
func (f *convertFlags) setSpread(text string) error {
	f.Spread = text != "false"
	if text == "true" || text == "false" {
		return nil
	}
	tick, err := flagvalue.ParseDuration(text)
	if err != nil {
		return err
	}
	f.Tick = tick
	return nil
}

func (f *convertFlags) check(paths []string) error {
	switch {
	case len(paths) == 0:
		return usage("give a trace to read")
	case !isShare(f.Sample):
		return usage("--sample must be above 0 and at most 1")
	case slices.ContainsFunc(paths, func(path string) bool { return sameFile(path, f.output.path) }):
		return usage("-o names one of the inputs")
	}
	return f.output.check()
}

func (f *convertFlags) run(ctx context.Context, c *console, paths []string) (err error) {
	if err := f.check(paths); err != nil {
		return err
	}
	if f.content == capture.Hashes {
		key, _, err := loadKey(f.keyFile)
		if err != nil {
			return fmt.Errorf("%w; name a place for the key with --key-file", err)
		}
		f.RemoveText = &key
	}
	var opened, parts []*traces.Trace
	defer func() { err = errors.Join(err, traces.Merge(opened...).Close()) }()
	for _, path := range paths {
		trace, err := f.input.open(ctx, c, path)
		if err != nil {
			return err
		}
		opened = append(opened, trace)
		part, err := f.chooseTrial(c, path, trace)
		if err != nil {
			return err
		}
		if f.align {
			part.StartAtZero()
		}
		parts = append(parts, part)
	}
	f.Deduplicate = len(parts) > 1
	return f.output.write(c, convert.New(traces.Merge(parts...), f.Options))
}

// chooseTrial returns the trial that the flags pick. If they pick none it returns the whole trace, with a warning
// if that has several.
func (f *convertFlags) chooseTrial(c *console, path string, trace *traces.Trace) (*traces.Trace, error) {
	if f.trial == (trials.Choice{}) {
		count := len(trace.Trials())
		if count > 1 {
			c.warn(fmt.Sprintf("%s has %d trials, which inspect and compare cannot tell apart in one file; "+
				"--workload and --load take one", path, count))
		}
		return trace, nil
	}
	trial, err := f.trial.One(trace)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return trial, nil
}
