package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/cmd/reprise/internal/narrator"
	"github.com/reprise/reprise/cmd/reprise/internal/plan"
	"github.com/reprise/reprise/cmd/reprise/internal/remote"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/cmd/reprise/internal/s3sync"
	"github.com/reprise/reprise/cmd/reprise/internal/verdict"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/synth"
)

func replayCommand() command {
	return command{
		name: "replay",
		arguments: "TRACE --target NAME=URL... -o DIR [FLAGS] [-- COMMAND]\n" +
			"       reprise replay --plan FILE -o DIR [FLAGS]",
		summary: "send a trace to engines again, with its original timing",
		doing:   "going through the requests",
		details: `Sends the trace to each target in turn, and writes one run per target at DIR/NAME.
By default each request leaves at its recorded time, its reply is held to the recorded
length, and it cannot hit what an earlier run left in the cache. With a COMMAND or a
plan, reprise launches and stops the engines itself. Ctrl-C keeps what was measured.
A flag that shows [NAME=] applies to every target, or with NAME= only to that one.`,
		headings: map[string]string{
			"target":      "Targets",
			"env":         "Launching an engine",
			"output":      "Runs and rounds",
			"shard":       "Several machines, and S3",
			"timing":      "Load",
			"max-idle":    "Limits on time",
			"cache":       "What is sent",
			"profile":     "Profiling",
			"time-column": "Reading other formats",
		},
		examples: exampleLines(
			"reprise replay prod/ --target vllm=http://127.0.0.1:8000 --target sglang=http://127.0.0.1:30000 -o runs/",
			"reprise replay prod/ --timing causal --load 1,2,4 --target vllm=http://127.0.0.1:8000 -o runs/ "+
				"-- vllm serve MODEL",
			"reprise replay chat.json --concurrency 8 --slo ttft=500ms,tpot=50ms "+
				"--target vllm=http://127.0.0.1:8000 -o runs/",
			"reprise replay prod/ --profile --target vllm=http://127.0.0.1:8000 -o runs/ -- vllm serve MODEL",
			"reprise replay prod/ --target fleet=http://gpu1:8000,http://gpu2:8000 --routing session -o runs/",
			"reprise replay mooncake.jsonl --scale 0.25 --duration 10m --dry-run",
			"reprise replay --plan shootout.yaml -o runs/",
			"reprise replay s3://traces/prod --shard 0/4 --start-at 2026-05-17T14:30:00Z "+
				"--target vllm=http://vllm:8000 -o s3://traces/runs",
		),
		stoppable: true,
		define:    defineReplay,
	}
}

type replayFlags struct {
	plan.Flags
	// planFile is empty if the command line names the trace and the targets.
	planFile string
	dryRun   bool
	// dir is the folder for the runs, or their S3 address.
	dir string
	// spool and uploadProfiles go with an S3 address.
	spool          string
	uploadProfiles bool
	// by and maxTime go with --rounds auto. Each is zero unless it was given.
	by      string
	maxTime time.Duration
}

func defineReplay(flags *pflag.FlagSet) action {
	f := &replayFlags{Flags: plan.Flags{Given: flags.Changed}}
	defineTargets(flags, &f.Targets)
	flags.VarP(destination{path: &f.dir}, "output", "o", "the `folder` for the runs, or an s3:// address")
	flags.StringVar(&f.planFile, "plan", "",
		"a YAML `file` of workloads, targets and rounds; run it again to resume it")
	f.defineRounds(flags)
	flags.BoolVar(&f.Resume, "resume", false,
		"keep the trials that are complete in the output folder, and run the others")
	flags.BoolVar(&f.dryRun, "dry-run", false,
		"say what would be sent and how long it would take, without contacting any target")
	flags.StringVar(&f.Nsys, "nsys", "", "the nsys `program` for --profile (default: the one installed)")
	flags.Func("shard",
		"send only this part of the sessions, as `[I/]N`; I counts from 0 (default: $"+plan.IndexVariable+")",
		f.SetShard)
	flags.Func("start-at", "begin at this `time`, such as 2026-05-17T14:30:00Z or in Unix seconds", f.SetStartAt)
	defineSpool(flags, &f.spool, "a temporary one")
	flags.BoolVar(&f.uploadProfiles, "upload-profiles", false,
		"with -o s3://, upload raw profiles too, although they hold the engine's environment")
	f.Workload.Define(flags)

	return func(ctx context.Context, c *console, args []string) error {
		var launch []string
		if dash := flags.ArgsLenAtDash(); dash >= 0 {
			launch = args[dash:]
			args = args[:dash]
		}
		if err := f.check(args, launch); err != nil {
			return err
		}
		p, err := f.makePlan(args, launch)
		if _, ok := errors.AsType[plan.FlagError](err); ok {
			return usageError{err}
		}
		if err != nil {
			return err
		}
		if err := f.automateRounds(c, &p); err != nil {
			return err
		}
		return f.run(ctx, c, p)
	}
}

// defineTargets declares the flags that name the engines, and say how to launch and address them.
func defineTargets(flags *pflag.FlagSet, f *plan.TargetFlags) {
	flags.StringArrayVar(&f.Addresses, "target", nil,
		"an engine, as `NAME=URL`, or its replicas, as NAME=URL,URL; repeat it for more")
	flags.StringArrayVar(&f.Routings, "routing", nil,
		"how requests are divided among replicas, as `[NAME=]POLICY`: session (default), round-robin or least-loaded")
	flags.StringArrayVar(&f.MetricsURLs, "metrics-url", nil,
		"read metrics from this `[NAME=]URL` of a worker, instead of from the target; repeat it for more")
	flags.StringArrayVar(&f.Headers, "header", nil,
		"send `[NAME=]HEADER`, such as 'X-Tenant: blue'; repeat it for more; its value is never stored")
	flags.StringArrayVar(&f.SessionHeaders, "session-header", nil,
		"also send each session's id in this `[NAME=]HEADER`, for a router that does not read the recorded one")
	flags.StringArrayVar(&f.Models, "model", nil,
		"the model to ask for, as `[NAME=]MODEL` (default: a target's only model, else the recorded one)")
	flags.StringArrayVar(&f.Engines, "engine", nil,
		"the kind of engine, as `[NAME=]KIND`, instead of detecting it: "+engine.Names())
	flags.StringArrayVar(&f.Keys, "api-key", nil,
		"a key, as `[NAME=]KEY` (default: $REPRISE_API_KEY_NAME, else $REPRISE_API_KEY); it is never stored")
	flags.StringArrayVar(&f.Env, "env", nil, "add `VARIABLE=VALUE` to the environment of the engines that are launched")
	flags.StringVar(&f.Stop, "stop", "",
		"a shell `command` that stops the launched engine, such as 'docker rm -f vllm'")
	flags.Var((*flagvalue.Duration)(&f.ReadyTimeout), "ready-timeout",
		"the `time` that a launched engine gets to become ready (default 20m)")
	flags.StringArrayVar(&f.NsysSessions, "nsys-session", nil,
		"for --profile, the session of nsys launch in which the engine runs, as `[NAME=]SESSION`")
}

// check takes the arguments before "--", and the engine's command after it.
func (f *replayFlags) check(args, launch []string) error {
	hasPlan := f.planFile != ""
	hasTargets := len(f.Targets.Addresses) > 0
	switch {
	case hasPlan && (len(args) > 0 || len(launch) > 0 || hasTargets):
		return usage("--plan names the traces, targets and commands itself")
	case !hasPlan && len(args) != 1:
		return usage("give one trace, or --plan")
	case !f.dryRun && (f.dir == "" || !hasPlan && !hasTargets):
		return usage("--target and -o are required, or --plan and -o")
	case !remote.Is(f.dir) && (f.spool != "" || f.uploadProfiles):
		return usage("--spool and --upload-profiles go with -o s3://")
	}
	return nil
}

func (f *replayFlags) makePlan(args, launch []string) (plan.Plan, error) {
	if f.planFile != "" {
		return plan.Read(f.planFile, f.Flags)
	}
	return plan.ForTrace(args[0], launch, f.Flags)
}

// run opens the plan's traces, and previews or sends them.
func (f *replayFlags) run(ctx context.Context, c *console, p plan.Plan) (err error) {
	for i, source := range p.Sources {
		trace, openErr := openSource(ctx, c, source)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, trace.Close()) }()
		c.warn(trace.Warnings()...)
		p.Workloads[i].Trace = trace
	}
	if !f.dryRun {
		return f.send(ctx, c, p.Plan)
	}
	forecasts, err := replay.Preview(ctx, p.Plan)
	if err != nil {
		return err
	}
	return report.Preview(c.stdout, p.Plan, forecasts, c.style)
}

// openSource generates or reads a workload's trace.
func openSource(ctx context.Context, c *console, source plan.Source) (*traces.Trace, error) {
	if source.Scenario != nil {
		return synth.Generate(*source.Scenario)
	}
	in := input{source.Input}
	return in.open(ctx, c, source.Path)
}

// send carries out the plan, and returns an error unless the replay succeeded.
func (f *replayFlags) send(ctx context.Context, c *console, p replay.Plan) error {
	n := &narrator.Narrator{
		Plan:        p,
		Arguments:   c.arguments,
		Dir:         f.dir,
		Say:         c.say,
		Results:     c.stdout,
		Progress:    c.progress,
		Interrupted: func() bool { return ctx.Err() != nil },
	}
	defer n.EndProgress()

	var results []replay.Result
	var err error
	if remote.Is(f.dir) {
		results, err = f.runAndUpload(ctx, c, p, n.Observer())
	} else {
		results, err = replay.Run(ctx, p, f.dir, n.Observer())
	}
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted; what was measured is kept, and --resume runs the trials that are not complete")
	case errors.Is(err, replay.ErrUnauthorized):
		return fmt.Errorf("%w; give --api-key, or set REPRISE_API_KEY or, for one target, %s",
			err, plan.KeyVariable("NAME"))
	case err != nil:
		return err
	}
	return verdict.Check(p, results)
}

// runAndUpload runs the plan in a local folder, and uploads that after each trial and at the end.
func (f *replayFlags) runAndUpload(
	ctx context.Context, c *console, p replay.Plan, observer replay.Observer,
) ([]replay.Result, error) {
	config := s3sync.RunsConfig{Address: f.dir, Spool: f.spool, Profiles: f.uploadProfiles}
	for _, target := range p.Targets {
		config.Targets = append(config.Targets, target.Name)
	}
	metered, download := c.beginTransfer(ctx, "downloading "+f.dir)
	runs, err := s3sync.OpenRuns(metered, &c.staging.Staging, config)
	download.End()
	if err != nil {
		return nil, err
	}
	narrate := observer.OnResult
	observer.OnResult = func(r replay.Result) {
		metered, upload := c.beginTransfer(ctx, "uploading to "+f.dir)
		runs.Upload(metered)
		upload.End()
		narrate(r)
	}
	results, runErr := replay.Run(ctx, p, runs.Dir(), observer)
	metered, upload := c.beginTransfer(c.hurry, "uploading to "+f.dir)
	heldBack, err := runs.Finish(metered)
	upload.End()
	if err != nil {
		return results, err
	}
	if heldBack {
		c.say("raw profiles hold environments, so they were not uploaded (--upload-profiles does); they are kept in " +
			runs.Dir())
	}
	return results, runErr
}
