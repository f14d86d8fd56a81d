package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/progress"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/cmd/reprise/internal/report/export"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/cmd/reprise/internal/workload"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

func predictCommand() command {
	return command{
		name:      "predict",
		arguments: "TRACE --measured RUN... [FLAGS]",
		summary:   "predict another load, setting or fleet, and its cost, from measured runs",
		doing:     "predicting",
		details: `Fits a model of the engine to the measured runs, and replays TRACE against it on a virtual clock.
A RUN is a replay, a capture, another tool's benchmark, or a table of times, lengths, TTFT and latency.
Measure at least a low load and a high one. Each figure comes with a range that should hold the truth.`,
		examples: `  reprise predict prod/ --measured sweep/vllm --load 3 --slo ttft=500ms --price 4.50
  reprise predict prod/ --measured sweep/vllm --replicas 4 --routing round-robin -o predicted/
  reprise predict asked.csv --measured low.csv --measured high.csv --kv-tokens 491200 --max-batch 256`,
		headings: map[string]string{"timing": "Traffic", "time-column": "Reading other formats"},
		define:   definePredict,
	}
}

type predictFlags struct {
	replay.Question
	settings workload.Settings
	// measured has the values of --measured, each a path or NAME=PATH.
	measured []string
	prices   map[string]float64
	// output, unless empty, is where the predicted run is written.
	output          string
	confirm, asJSON bool
	reports         reportFlags
}

func definePredict(flags *pflag.FlagSet) action {
	f := &predictFlags{prices: map[string]float64{}}
	flags.StringArrayVar(&f.measured, "measured", nil,
		"a measured `[NAME=]RUN`, or a folder of them (required); repeat it for more loads or engines")
	flags.Func("replicas", "the `number` of replicas (default 1, or the fewest that meet --slo)", f.setReplicas)
	flags.StringSliceVar(
		&f.Routings,
		"routing",
		nil,
		"the `policy` that divides requests among replicas: session (default), round-robin or least-loaded; "+
			"--slo tries all three",
	)
	defineList(flags, "kv-tokens", "the `tokens` that a replica's KV cache holds; with --slo, a list tries each",
		&f.KVTokens, parseWhole[int64])
	defineList(
		flags,
		"max-batch",
		"the most `requests` that a replica runs at once; with --slo, a list tries each",
		&f.MaxBatches,
		parseWhole[int64],
	)
	defineList(flags, "batch-tokens",
		"the most `tokens` in a step; with --slo, a list tries each", &f.BatchTokens, parseWhole[int64])
	flags.Func("price", "what an hour of one replica costs, as `[NAME=]PRICE`", setPrice(f.prices))
	flags.BoolVar(&f.confirm, "confirm", false, "also print the real replay that would check the answer")
	flags.VarP(destination{path: &f.output, localOnly: true}, "output", "o",
		"write the predicted run to this new `folder`; several engines get a subfolder each")
	defineJSON(flags, &f.asJSON)
	f.reports.define(flags)
	f.settings.DefinePredicted(flags)
	return func(ctx context.Context, c *console, args []string) error {
		// A pattern after --measured gives several paths, of which the flag takes only the first.
		if len(args) > 1 && len(f.measured) > 0 {
			f.measured = append(f.measured, args[1:]...)
			args = args[:1]
		}
		f.Options = f.settings.Options
		if err := f.check(args); err != nil {
			return err
		}
		trace, err := (&input{f.settings.Input}).open(ctx, c, args[0])
		if err != nil {
			return err
		}
		f.Name = shortName(filepath.Clean(args[0]))
		f.Trace = trace
		return errors.Join(f.predict(ctx, c, args[0]), trace.Close())
	}
}

func (f *predictFlags) setReplicas(text string) (err error) {
	f.Replicas, err = parseWhole[int](text)
	if err != nil || f.Replicas < 1 {
		return errors.New("give a whole number of at least 1")
	}
	return nil
}

// check reports the first mistake in the command line.
func (f *predictFlags) check(args []string) error {
	if len(args) != 1 || len(f.measured) == 0 {
		return usage("give one trace, and with --measured a run of the engine")
	}
	if err := f.Check(); err != nil {
		return usageError{err}
	}
	if f.output != "" {
		entries, err := os.ReadDir(f.output)
		if len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%s exists; give -o a new or empty folder", f.output)
		}
	}
	return f.reports.check(append(slices.Clone(f.measured), args...))
}

func (f *predictFlags) predict(ctx context.Context, c *console, tracePath string) (err error) {
	runs, err := openMeasured(ctx, c, f.measured, f.settings.Input)
	defer func() { err = errors.Join(err, runs.close()) }()
	if err != nil {
		return err
	}
	f.Engines = runs.engines()
	if err := f.applyPrices(); err != nil {
		return err
	}
	var step *progress.Task
	f.OnActivity = func(engine, activity string) {
		step.End()
		step = c.progress.Begin(engine+": "+activity, nil)
	}
	predictions, err := replay.Predict(ctx, f.Question)
	step.End()
	if err != nil {
		return err
	}
	defer func() {
		for _, prediction := range predictions {
			err = errors.Join(err, prediction.Run.Close())
		}
	}()
	if err := f.writeRuns(c, predictions); err != nil {
		return err
	}
	return f.show(c, tracePath, predictions)
}

// applyPrices gives each engine its price. It fails for a price of no engine.
func (f *predictFlags) applyPrices() error {
	var names []string
	for i := range f.Engines {
		engine := &f.Engines[i]
		engine.Price = cmp.Or(f.prices[engine.Name], f.prices[""])
		names = append(names, engine.Name)
	}
	for name := range f.prices {
		if name != "" && !slices.Contains(names, name) {
			return usage(fmt.Sprintf("--price names %s, and the engines are %s", name, strings.Join(names, ", ")))
		}
	}
	return nil
}

func (f *predictFlags) show(c *console, tracePath string, predictions []*replay.Prediction) error {
	best := predictions[0]
	summary, err := analyze.Summarize(best.Run, analyze.SummaryOptions{SLO: f.SLO, SLOPercentiles: f.SLOPercentiles})
	if err != nil {
		return err
	}
	summary.Warnings = appendNew(summary.Warnings, f.Trace.Warnings())
	for _, engine := range f.Engines {
		for _, run := range engine.Runs {
			// A table's warnings say how its columns were read.
			if len(run.Trace.Manifests()) == 0 {
				summary.Warnings = appendNew(summary.Warnings, run.Trace.Warnings())
			}
		}
	}
	for _, other := range predictions[1:] {
		for _, warning := range other.Run.Warnings() {
			if !slices.Contains(summary.Warnings, warning) {
				summary.Warnings = append(summary.Warnings, other.Engine+": "+warning)
			}
		}
	}
	defer c.warn(summary.Warnings...)
	result := &export.Predictions{Summary: summary, Prediction: best, Engines: predictions}
	result.Measure = f.measuringCommand(tracePath, best)
	if f.confirm {
		result.Confirm = new(f.confirmingCommand(tracePath, best))
	}
	return present(c, f.reports, f.asJSON, result, func(w io.Writer, style page.Style) error {
		return report.Predictions(w, f.Name, result, style)
	})
}

func (f *predictFlags) writeRuns(c *console, predictions []*replay.Prediction) error {
	if f.output == "" {
		return nil
	}
	for _, prediction := range predictions {
		dir := f.output
		if len(predictions) > 1 {
			dir = filepath.Join(dir, strings.NewReplacer("/", "_", `\`, "_", "..", "_").Replace(prediction.Engine))
		}
		if err := writeRun(dir, prediction.Run); err != nil {
			return err
		}
		c.say("wrote the predicted run to " + dir)
	}
	return nil
}

// writeRun stores a run of one trial in a folder.
func writeRun(dir string, run *traces.Trace) error {
	manifest := run.Manifests()[0]
	manifest.Rows = 0
	recorder, err := traces.NewRecorder(dir, manifest, traces.RecorderOptions{})
	if err != nil {
		return err
	}
	for row, err := range run.Rows() {
		if err == nil {
			err = recorder.Append(&row)
		}
		if err != nil {
			return errors.Join(err, recorder.Close(traces.Interrupted))
		}
	}
	return recorder.Close(traces.Complete)
}
