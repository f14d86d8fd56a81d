package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/fixes"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/cmd/reprise/internal/report/export"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

func analyzeCommand() command {
	return command{
		name:      "analyze",
		arguments: "RUN | PROFILE... | --log FILE [--run RUN] [--baseline RUN | PROFILE] [FLAGS]",
		stoppable: true,
		summary:   "say why an engine was slow, from its requests and its GPU profile",
		doing:     "analyzing",
		details: `RUN is a run, a capture, a log or a benchmark. It is explained by the profile that replay --profile
stored with it, or as far as it can be without one. PROFILE is an Nsight Systems report or export
(SQLite, Arrow or Parquet), or a trace of the PyTorch profiler. Give several, or their folder, for
the ranks of one run. --log also works alone, and says how the engine was set up, what costs it
speed, and why it crashed.`,
		examples: `  reprise analyze runs/vllm
  reprise analyze runs/vllm --try fixes.yaml && reprise replay --plan fixes.yaml -o tried/
  reprise analyze runs/llamacpp --baseline runs/vllm
  reprise analyze engine.nsys-rep --run prod/ --from 40s
  reprise analyze --log engine.log
  reprise analyze llama.sqlite --log llama.log --layer-split 16,16
  reprise analyze traces/rank*.pt.trace.json.gz --perfetto gpu.pftrace
  reprise analyze engine.sqlite --pprof gpu.pb.gz && go tool pprof -http : gpu.pb.gz`,
		define: defineAnalyze,
	}
}

type analyzeFlags struct {
	analyze.ProfileOptions
	reports reportFlags
	asJSON  bool
	// pprof and perfetto are paths, and are empty unless that file is wanted.
	pprof, perfetto string
	// try is the path for a plan that tests the findings, and is empty unless that is wanted.
	try string
	// top is how many rows a list has.
	top int
	// runPath, unless empty, is the run that goes with the profiles among the arguments.
	runPath string
	// baseline, unless empty, is the run or profile to explain the difference from.
	baseline string
	// baselineRun, unless empty, is the run that goes with a baseline that is a profile.
	baselineRun string
	trial       trials.Choice
	input       *input
	// logs has each input that was opened as requests. They stay open to the end, because a difference reads them
	// again.
	logs map[string]openedLog
}

// openedLog is the outcome of opening a path as requests.
type openedLog struct {
	runs []analyze.Run
	err  error
}

func defineAnalyze(flags *pflag.FlagSet) action {
	f := &analyzeFlags{logs: map[string]openedLog{}}
	defineJSON(flags, &f.asJSON)
	defineMoment(flags, "from", "start the window at this `time` of the profile, such as 12.5s", &f.From)
	defineMoment(flags, "to", "end the window at this `time`", &f.To)
	defineList(flags, "gpu", "report only the GPUs with these `ids`, such as 0,1", &f.GPUs, parseWhole[int])
	flags.StringVar(&f.runPath, "run", "",
		"the `folder` of the run or capture that the engine served meanwhile, to explain its requests")
	flags.StringVar(&f.Request, "request", "", "explain only the request with this `id`")
	flags.BoolVar(&f.ShowText, "show-text", false, "quote the text at which prompts stop matching")
	flags.StringVar(&f.baseline, "baseline", "", "explain the difference from the run or profile at this `path`")
	flags.StringVar(&f.baselineRun, "baseline-run", "", "the `folder` of the baseline's run, if that is a profile")
	defineTrial(flags, &f.trial.Workload, &f.trial.Load)
	flags.StringVar(&f.Engine, "engine", "", "the `kind` of engine, in place of recognising it: "+engine.Names())
	flags.StringVar(&f.Log, "log", "", "the engine's log `file`: of vLLM, SGLang, TensorRT-LLM, TGI, llama.cpp or Ollama")
	defineList(flags, "layer-split", "the `layers` of each pipeline stage, such as 16,16, to get a better split",
		&f.LayerSplit, parseWhole[int])
	flags.StringVar(&f.ModelConfig, "model-config", "",
		"the `path` of the model's config.json, its folder or a GGUF file, to show the hardware's limit")
	flags.StringVar(&f.Hardware, "hardware", "",
		"the `GPU`, by name or by figures, such as A10, 4xH100 or bandwidth=600GB/s,fp16=125")
	flags.StringVar(&f.Rules, "rules", "",
		"a `file` of more rules for kernels, each line a category and then a regular expression")
	flags.StringVar(&f.Nsys, "nsys", "", "the nsys `program` that exports a report (default: the one installed)")
	flags.Var(destination{path: &f.pprof}, "pprof", "also write the ledger to this `file`, for go tool pprof")
	flags.Var(destination{path: &f.perfetto}, "perfetto",
		"also write a timeline to this `file`, for ui.perfetto.dev; as JSON if it ends in .json")
	flags.Var(destination{path: &f.try, localOnly: true}, "try",
		"also write a plan to this `file` that tries each finding's setting on the run's launched engine")
	flags.IntVar(&f.top, "top", 10, "how many rows each list of the text has; JSON has them all")
	f.reports.define(flags)
	f.input = defineInput(flags)
	return f.run
}

func (f *analyzeFlags) run(ctx context.Context, c *console, args []string) (err error) {
	defer func() {
		for _, log := range f.logs {
			err = errors.Join(err, closeRuns(log.runs))
		}
	}()
	// The report names the inputs as the user gave them, and not by their local copies.
	names := report.Sides{Baseline: f.baseline, Candidate: cmp.Or(nameOfInputs(args), f.Log)}
	if err := f.fetchInputs(ctx, c, args); err != nil {
		return err
	}
	if err := f.check(args); err != nil {
		return err
	}
	// A run that --try cannot use is refused before the analysis, which may be long.
	var original *fixes.Original
	if f.try != "" {
		original, err = f.readOriginal(args)
		if err != nil {
			return err
		}
	}
	// A timeline is a few large arrays without pointers, so collecting often saves memory and costs little.
	defer collectOften(15)()
	f.KeepHost = f.reports.html != ""
	d, err := f.diagnose(ctx, args)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if err != nil {
		return err
	}
	if err := f.writeExports(d); err != nil {
		return err
	}
	defer c.warn(d.Warnings...)
	if f.Request != "" {
		return f.showRequest(c, d)
	}
	if err := f.showDiagnosis(c, names, args, d); err != nil || original == nil {
		return err
	}
	return f.writeFixes(c, original, d.Findings)
}

// nameOfInputs names the first of the arguments, and counts the others.
func nameOfInputs(args []string) string {
	switch len(args) {
	case 0:
		return ""
	case 1:
		return args[0]
	default:
		return args[0] + " and " + human.Counted(int64(len(args)-1), "other profile")
	}
}

// fetchInputs replaces each remote input, among the flags and in args, with the path of a local copy.
func (f *analyzeFlags) fetchInputs(ctx context.Context, c *console, args []string) error {
	paths := []*string{&f.runPath, &f.baseline, &f.baselineRun, &f.Log}
	for i := range args {
		paths = append(paths, &args[i])
	}
	for _, path := range paths {
		local, err := c.fetch(ctx, *path, true)
		if err != nil {
			return err
		}
		*path = local
	}
	return nil
}

// check reports the first mistake in the command line.
func (f *analyzeFlags) check(args []string) error {
	if err := f.Check(); err != nil {
		return usageError{err}
	}
	const runFlagsNeedProfile = "--run and --baseline-run go with a profile, and not with a run"
	switch {
	case len(args) == 0 && (f.Log == "" || f.runPath != "" || f.baseline != "" || f.pprof != "" || f.perfetto != ""):
		return usage("give a run or a profile, or only --log")
	case f.Request != "" && f.runPath == "" && !f.isRun(args):
		return usage("--request needs a run")
	case f.runPath != "" && f.isRun(args):
		return usage(runFlagsNeedProfile)
	case f.baselineRun != "" && (f.baseline == "" || f.isRun([]string{f.baseline})):
		return usage(runFlagsNeedProfile)
	case len(args) > 1 && holdsRuns(args[0]):
		return usage("give one run; --baseline takes another to explain the difference from")
	case f.Request != "" && f.baseline != "":
		return usage("choose one of --request and --baseline")
	case f.try != "" && f.runPath == "" && !f.isRun(args):
		return usage("--try needs a run whose engine reprise launched")
	case f.try != "" && f.Request != "":
		return usage("choose one of --request and --try")
	case f.top < 0:
		return usage("--top cannot be negative")
	}
	return f.checkOutputs(args)
}

// checkOutputs refuses an output that could replace an input.
func (f *analyzeFlags) checkOutputs(args []string) error {
	for _, output := range []string{f.pprof, f.perfetto, f.try} {
		_, err := os.Stat(output)
		exists := err == nil
		if exists && !f.isRun(args) && isAnyOf(filepath.Dir(output), args) {
			return usage(output + " is in the profiles' folder, and may be one of them")
		}
	}
	inputs := append([]string{f.Log, f.Rules, f.ModelConfig, f.runPath, f.baseline, f.baselineRun}, args...)
	return f.reports.check(inputs, f.pprof, f.perfetto, f.try)
}

// isRun reports whether paths name one run, one folder of runs, or requests in another format, and so no profiles.
func (f *analyzeFlags) isRun(paths []string) bool {
	if len(paths) != 1 {
		return false
	}
	return holdsRuns(paths[0]) || !analyze.IsProfile(paths[0]) && f.open(paths[0]).err == nil
}

// open opens the runs at a path, only once.
func (f *analyzeFlags) open(path string) openedLog {
	if _, tried := f.logs[path]; !tried {
		runs, err := openLocalRuns([]string{path}, f.input.Options)
		f.logs[path] = openedLog{runs: runs, err: err}
	}
	return f.logs[path]
}

// diagnose explains the arguments, and their difference from the baseline if there is one.
func (f *analyzeFlags) diagnose(ctx context.Context, args []string) (*analyze.Diagnosis, error) {
	d, err := f.newSubject(args, f.runPath).diagnose(ctx, f.ProfileOptions)
	if err != nil || f.baseline == "" {
		return d, err
	}

	baseline := f.newSubject([]string{f.baseline}, f.baselineRun)
	baseline.isBaseline = true
	// The other options, such as the window and the log, describe only the candidate.
	shared := analyze.ProfileOptions{Rules: f.Rules, Nsys: f.Nsys, ModelConfig: f.ModelConfig, Hardware: f.Hardware}
	ofBaseline, err := baseline.diagnose(ctx, shared)
	if err != nil {
		return nil, err
	}
	return d, d.Against(ofBaseline)
}

// subject is what analyze explains: some profiles, a run, or both.
type subject struct {
	flags *analyzeFlags
	// profiles is nil for a run alone, which may have a profile stored with it.
	profiles []string
	// runPath is empty for profiles alone.
	runPath string
	// trial is the user's choice among the run's trials.
	trial      trials.Choice
	isBaseline bool
}

// newSubject takes the paths of profiles and of their run, or else the path of a run in place of the profiles.
func (f *analyzeFlags) newSubject(paths []string, runPath string) *subject {
	if f.isRun(paths) {
		return &subject{flags: f, runPath: paths[0], trial: f.trial}
	}
	return &subject{flags: f, profiles: paths, runPath: runPath, trial: f.trial}
}

func (s *subject) diagnose(ctx context.Context, options analyze.ProfileOptions) (*analyze.Diagnosis, error) {
	if s.runPath != "" {
		run, err := s.openRun()
		if err != nil {
			return nil, err
		}
		options.Run = run
	}
	d, err := analyze.Profile(ctx, s.profiles, options)
	if err != nil && len(s.profiles) == 1 {
		asLog := s.flags.logs[s.profiles[0]].err
		if asLog != nil && !errors.Is(asLog, fs.ErrNotExist) && !errors.Is(asLog, traces.ErrNoTrace) {
			return nil, fmt.Errorf("%w\nNor can it be read as requests: %w", err, asLog)
		}
	}
	return d, err
}

// openRun opens the subject's run, and narrows it to one trial where that is needed.
func (s *subject) openRun() (*traces.Trace, error) {
	opened := s.flags.open(s.runPath)
	if opened.err != nil {
		return nil, opened.err
	}
	if runs := opened.runs; len(runs) > 1 {
		example := filepath.Join(s.runPath, runs[0].Name)
		return nil, fmt.Errorf("%s has %d runs; give one, such as %s", s.runPath, len(runs), example)
	}
	run := opened.runs[0].Trace
	if !s.needsOneTrial(run) {
		return run, nil
	}
	trial, err := s.trial.One(run)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.runPath, err)
	}
	return trial, nil
}

func (s *subject) needsOneTrial(run *traces.Trace) bool {
	// A baseline of one trial serves for any trial of the candidate, whatever its name.
	if s.isBaseline && len(run.Trials()) <= 1 {
		return false
	}
	// A profile picks its requests by their times, so it needs no choice unless the user made one.
	return s.profiles == nil || s.trial != (trials.Choice{})
}

// exporter writes a diagnosis in the format of another program.
type exporter func(io.Writer, *analyze.Diagnosis) error

// writeExports writes the files that --pprof and --perfetto ask for. It tries both, even if one fails.
func (f *analyzeFlags) writeExports(d *analyze.Diagnosis) error {
	timeline := export.Perfetto
	if filepath.Ext(f.perfetto) == ".json" {
		timeline = export.ChromeTrace
	}
	return errors.Join(f.writeExport(f.pprof, export.Pprof, d), f.writeExport(f.perfetto, timeline, d))
}

// writeExport writes a diagnosis to a path. It does nothing if the path is empty.
func (f *analyzeFlags) writeExport(path string, write exporter, d *analyze.Diagnosis) error {
	if path == "" {
		return nil
	}
	return writeOutput(path, f.reports.force, func(w io.Writer) error { return write(w, d) })
}

func (f *analyzeFlags) showDiagnosis(c *console, names report.Sides, args []string, d *analyze.Diagnosis) error {
	return present(c, f.reports, f.asJSON, d, func(w io.Writer, style page.Style) error {
		if d.Difference != nil {
			return report.Difference(w, names, d, max(1, f.top), style)
		}
		// Only text shows a suggestion, and choosing one may read the run again.
		var next report.Next
		if style.Format == page.Text {
			next = f.nextAfterDiagnosis(c, args, d)
		}
		return report.Diagnosis(w, names.Candidate, d, f.top, next, style)
	})
}

func (f *analyzeFlags) showRequest(c *console, d *analyze.Diagnosis) error {
	i := slices.IndexFunc(d.Requests, func(r analyze.RequestLatency) bool { return r.ID == f.Request })
	if i < 0 {
		return fmt.Errorf("the run has no request %q that was streamed to its end within the window; "+
			"--json without --request lists those that were", f.Request)
	}
	request := d.Requests[i]
	return present(c, f.reports, f.asJSON, request, func(w io.Writer, style page.Style) error {
		return report.RequestLatency(w, d, request, style)
	})
}
