package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/report"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

type replayFlags struct {
	replay.Options
	targets, models []string
	dir             string
	input           *input
}

func replayCommand() command {
	return command{
		name: "replay", arguments: "TRACE --target NAME=URL... -o DIR [FLAGS]", stoppable: true,
		summary: "send a trace to engines again, with its original timing",
		details: `Sends each request at its recorded offset, to each target in turn, and writes one run
per target at DIR/NAME. Ctrl-C keeps what was measured. A target's API key is read
from REPRISE_API_KEY_NAME, or else REPRISE_API_KEY, and is never stored.`,
		examples: `  reprise replay prod/ --target vllm=http://127.0.0.1:8000 --target sglang=http://127.0.0.1:30000 -o runs/
  reprise replay prod/ --target fast=http://127.0.0.1:8000 --speed 4 -o runs/`,
		define: func(flags *pflag.FlagSet) action {
			f := &replayFlags{}
			flags.StringArrayVar(&f.targets, "target", nil, "an engine, as `NAME=URL`; repeat it for more (required)")
			flags.StringVarP(&f.dir, "output", "o", "", "the `folder` for the runs (required)")
			flags.Float64Var(&f.Speed, "speed", 1, "send this many `times` faster")
			flags.StringArrayVar(&f.models, "model", nil, "the model to ask for, as `[NAME=]MODEL` (default: a target's only model, else the recorded one)")
			flags.DurationVar(&f.Timeout, "timeout", 10*time.Minute, "fail a request that takes longer")
			f.input = defineInput(flags)
			return f.run
		},
	}
}

// A target's name becomes a folder's.
var targetName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$`)

func keyVariable(target string) string {
	return "REPRISE_API_KEY_" + strings.NewReplacer(".", "_", "-", "_", "+", "_").Replace(strings.ToUpper(target))
}

func (f *replayFlags) parseTargets() ([]replay.Target, error) {
	var targets []replay.Target
	find := func(name string) int {
		return slices.IndexFunc(targets, func(t replay.Target) bool { return strings.EqualFold(t.Name, name) })
	}
	for _, text := range f.targets {
		name, address, named := strings.Cut(text, "=")
		if !named || !targetName.MatchString(name) {
			return nil, usage("--target must be NAME=URL, such as vllm=http://127.0.0.1:8000, with a name of letters, digits, dots and dashes")
		}
		if _, err := engine.ParseURL(address); err != nil {
			return nil, usage(fmt.Sprintf("--target %s is %v", name, err))
		}
		if find(name) >= 0 {
			return nil, usage(fmt.Sprintf("two targets are named %s", name))
		}
		key := strings.TrimSpace(cmp.Or(os.Getenv(keyVariable(name)), os.Getenv("REPRISE_API_KEY")))
		targets = append(targets, replay.Target{Name: name, URL: address, APIKey: key})
	}
	for _, text := range f.models {
		name, model, named := strings.Cut(text, "=")
		switch {
		case named && find(name) < 0:
			return nil, usage(fmt.Sprintf("--model %s names no target", text))
		case named:
			targets[find(name)].Model = model
		default:
			for i := range targets {
				targets[i].Model = cmp.Or(targets[i].Model, text)
			}
		}
	}
	return targets, nil
}

func (f *replayFlags) run(ctx context.Context, c *console, args []string) (err error) {
	switch {
	case len(args) != 1:
		return usage("give one trace")
	case len(f.targets) == 0 || f.dir == "":
		return usage("--target and -o are required")
	case !(f.Speed >= 0.001) || math.IsInf(f.Speed, 0):
		return usage("--speed must be a number of at least 0.001")
	case f.Timeout <= 0:
		return usage("--timeout must be above 0")
	}
	targets, err := f.parseTargets()
	if err != nil {
		return err
	}
	trace, err := f.input.open(args[0])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trace.Close()) }()
	if path, err := filepath.Abs(args[0]); err == nil {
		f.Workload = filepath.Base(path)
	}
	if err := f.checkTargets(ctx, targets); err != nil {
		return err
	}
	c.warn(trace.Warnings()...)
	for _, target := range targets {
		// One engine's failure is no reason to lose the others' results.
		if err = errors.Join(err, f.replayOn(ctx, c, trace, target)); ctx.Err() != nil {
			break
		}
	}
	return err
}

// checkTargets finds a mistake in the last target before the first has run for an hour.
func (f *replayFlags) checkTargets(ctx context.Context, targets []replay.Target) error {
	for _, target := range targets {
		if err := replay.CheckOutput(filepath.Join(f.dir, target.Name)); err != nil {
			return err
		}
		if err := target.Check(ctx); errors.Is(err, replay.ErrUnauthorized) {
			return fmt.Errorf("%w; set %s", err, keyVariable(target.Name))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *replayFlags) replayOn(ctx context.Context, c *console, trace *traces.Trace, target replay.Target) error {
	dir := filepath.Join(f.dir, target.Name)
	rows, span := trace.Extent()
	c.say(fmt.Sprintf("%s: sending %s over %s", target.Name, report.Counted(rows, "request"), report.Duration(time.Duration(float64(span)/f.Speed))))

	options, endBar := f.Options, func() {}
	if c.showProgress {
		options.OnProgress, endBar = startProgressBar(c.stderr, target.Name, rows)
	}
	done, err := replay.Run(ctx, trace, target, dir, options)
	endBar()

	succeeded := done.Finished - done.Failed - done.Cancelled
	if done.Sent > 0 {
		summary := fmt.Sprintf("%s: %s ok, %s failed, %s cancelled; the run is in %s",
			target.Name, report.Count(succeeded), report.Count(done.Failed), report.Count(done.Cancelled), dir)
		if done.Simulated {
			summary += " [simulated]"
		}
		c.say(summary)
	}
	if done.Skipped > 0 && done.Sent > 0 {
		c.warn(fmt.Sprintf("%s: rows skipped, as they hold no body, hashes or input length: %s", target.Name, report.Count(done.Skipped)))
	}
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted; what was measured is kept")
	case err == nil && succeeded == 0:
		return fmt.Errorf("%s: every request failed; the first: %s", target.Name, done.FirstError)
	case done.Failed > 0:
		c.warn(fmt.Sprintf("%s: the first failure: %s", target.Name, done.FirstError))
	}
	return err
}
