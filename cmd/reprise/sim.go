package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/sim"
)

func simCommand() command {
	return command{
		name:      "sim",
		arguments: "[FLAGS]",
		summary:   "run a simulated engine, to try things without a GPU",
		details: `Serves OpenAI chat and completions with continuous batching, a prefix cache and the
costs that you set. A word is a token, and a reply is as long as max_tokens.
Everything made from it is marked as simulated.`,
		examples: `  reprise sim --listen 127.0.0.1:8000
  reprise sim --listen 127.0.0.1:8001 --fault readback_sync --profile slow.sqlite`,
		stoppable: true,
		define:    defineSim,
	}
}

type simFlags struct {
	config sim.Config
	listen string
	// profile is the file for the GPU's timeline, or empty for none.
	profile string
}

func defineSim(flags *pflag.FlagSet) action {
	f := &simFlags{config: sim.DefaultConfig()}
	config := &f.config
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8000", "the `address` to serve")
	flags.StringVar(&config.Model, "model", config.Model, "the model's `name`")
	flags.DurationVar(&config.PrefillPerToken, "prefill", config.PrefillPerToken,
		"the cost of each uncached prompt token")
	flags.DurationVar(&config.DecodeStep, "decode", config.DecodeStep, "the cost of a decode step")
	flags.DurationVar(&config.DecodePerRequest, "decode-per-request", config.DecodePerRequest,
		"what each request in the batch adds to a decode step")
	flags.IntVar(&config.Depth, "depth", 0,
		"the length of context, in `tokens`, at which a prompt token costs twice as much "+
			"(default: length adds no cost)")
	flags.IntVar(&config.CrashOver, "crash-over", 0, "crash on a prompt of more `tokens` than this")
	flags.IntVar(&config.MaxBatch, "max-batch", config.MaxBatch, "the most requests served at once")
	flags.IntVar(&config.ChunkTokens, "chunk-tokens", config.ChunkTokens, "the most prompt tokens in one step")
	flags.IntVar(&config.CacheTokens, "cache-tokens", config.CacheTokens,
		"the size of the prefix cache; 0 turns it off")
	flags.StringVar((*string)(&config.Fault), "fault", string(config.Fault),
		"plant a fault, named by the `id` of its finding, such as serial_steps")
	flags.DurationVar(&config.FaultCost, "fault-cost", config.FaultCost, "the time that the fault adds to each step")
	flags.StringVar((*string)(&config.Style), "style", "",
		"use the GPUs as this `engine` does: vllm or llama.cpp (default vllm, or what the fault needs)")
	flags.IntVar(&config.Ranks, "ranks", 0,
		"the tensor-parallel GPUs of each stage (default 1, or what the fault needs)")
	flags.IntSliceVar(&config.LayerSplit, "layer-split", nil, "the `layers` of each stage of a pipeline, such as 6,6")
	defineList(flags, "gpu-speeds", "the `speeds` of the stages' GPUs, such as 1,0.5",
		&config.Speeds, flagvalue.ParseNumber)
	flags.IntVar(&config.Replicas, "replicas", 1, "the data-parallel copies of the model, which share the requests")
	flags.BoolVar(&config.Lockstep, "lockstep", false,
		"step the replicas together, with dummy batches on the idle ones, as for a mixture of experts")
	flags.BoolVar(&config.OneOffs, "one-offs", false, "give the engine a cold start, and one stall of its host")
	flags.Float64Var(&config.Noise, "noise", 0, "vary every duration by up to this `share`, such as 0.2")
	flags.Var(destination{path: &f.profile, localOnly: true}, "profile",
		"on exit, write the simulated GPU's timeline to this `file`, as an nsys SQLite export")
	return f.run
}

func (f *simFlags) run(ctx context.Context, c *console, args []string) error {
	if len(args) > 0 {
		return usage("it takes no arguments")
	}
	f.config.KeepTimeline = f.profile != ""
	engine, err := sim.New(f.config)
	if err != nil {
		return usageError{err}
	}
	listener, err := listen(ctx, "listen", f.listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if f.profile == "" {
		return f.serve(ctx, c, engine, listener)
	}
	if err := reserveProfile(f.profile); err != nil {
		return err
	}
	err = f.serve(ctx, c, engine, listener)
	return errors.Join(err, writeSimProfile(c, engine, f.profile))
}

// serve runs the engine and its server until ctx ends or either of them fails.
func (f *simFlags) serve(ctx context.Context, c *console, engine *sim.Engine, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	var steps errgroup.Group
	steps.Go(func() error {
		defer stop()
		return engine.Run(ctx)
	})
	s := serve(c, listener, engine.Handler(), nil)
	c.say(fmt.Sprintf("simulated engine on http://%s (fault: %s)", listener.Addr(), f.config.Fault))
	err := s.wait(ctx, c)
	s.close()
	stop()
	return errors.Join(err, steps.Wait())
}

// reserveProfile finds out now, not at exit, whether the file can be written.
func reserveProfile(path string) error {
	if err := refuseToOverwrite(path, "choose another --profile file"); err != nil {
		return err
	}
	return os.WriteFile(path, nil, layout.FileMode)
}

func writeSimProfile(c *console, engine *sim.Engine, path string) error {
	defer c.progress.Begin("writing "+path, nil).End()
	steps, full, err := engine.WriteProfile(path)
	if err != nil {
		return err
	}
	c.say(fmt.Sprintf("wrote %s of the simulated GPU to %s", human.Counted(int64(steps), "step"), path))
	if full {
		c.warn("the profile reached its size limit, so it holds only the first steps")
	}
	return nil
}
