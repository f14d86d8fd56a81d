package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze/internal/explain"
	"github.com/reprise/reprise/analyze/internal/gpu"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// ProfileOptions tunes [Profile]. The zero value takes all of a profile. Errors name an option by its flag.
type ProfileOptions struct {
	// From and To, unless nil, narrow the window. They are on the profile's clock.
	From, To *time.Duration
	// GPUs, unless empty, holds the ids of the GPUs to report.
	GPUs []int
	// Engine, unless empty, names the engine, such as "vllm", in place of recognising it.
	Engine string
	// Log, unless empty, is the path of the engine's log.
	Log string
	// Rules, unless empty, is the path of a file of more rules that give kernels their categories.
	Rules string
	// LayerSplit, unless empty, holds the layers of each stage of a pipeline.
	LayerSplit []int
	// ModelConfig, unless empty, is the path of the model's config.json, its folder, or a GGUF file.
	ModelConfig string
	// Hardware, unless empty, names the GPU or gives its figures, such as "A10" or "bandwidth=600GB/s,fp16=125".
	Hardware string
	// Nsys, unless empty, is the program that exports a report, in place of the one that is installed.
	Nsys string
	// Run, unless nil, is the run or capture of the requests that the engine served meanwhile.
	// It must stay open until any call of [Diagnosis.Against] has returned.
	Run *traces.Trace
	// Request, unless empty, is the id of a request that must be explained. If the run's stored profile
	// is of another round than that request, the profile is left out.
	Request string
	// ShowText lets a finding quote the text of prompts, without its credentials.
	ShowText bool
	// KeepHost keeps the whole profile in memory, so that [Diagnosis.HostSlices] can read it.
	KeepHost bool
}

// Check reports the first mistake in the options that shows without reading a file.
func (o ProfileOptions) Check() error {
	const maxLayers = 10_000
	impossible := func(layers int) bool { return layers < 1 || layers > maxLayers }
	switch {
	case o.From != nil && o.To != nil && *o.From >= *o.To:
		return errors.New("--from must come before --to")
	case o.Engine != "" && engine.Named(o.Engine) == nil:
		return fmt.Errorf("no engine is called %q; the engines are %s", o.Engine, engine.Names())
	case len(o.LayerSplit) == 1 || slices.ContainsFunc(o.LayerSplit, impossible):
		return errors.New("--layer-split takes the layers of each of two or more stages, such as 16,16")
	}
	return nil
}

// Profile diagnoses one GPU profile, or those of the ranks of one run. It reads Nsight Systems reports and
// exports, and PyTorch traces, and changes none of them.
//
// Without paths, it takes the profile that is stored with the options' run. If there is a run but no GPU
// activity to go by, it warns, and explains what the run can. Without a run, that is an error that gives
// the likely cause. With neither paths nor a run, it says what the options' log shows.
func Profile(ctx context.Context, paths []string, options ProfileOptions) (*Diagnosis, error) {
	a, err := newAnalysis(options)
	if err != nil {
		return nil, err
	}
	d, err := a.diagnoseFiles(ctx, paths)
	if err != nil {
		return nil, errors.Join(err, a.close())
	}
	a.addSetup(d)
	err = a.addServingFindings(d)
	return d, errors.Join(err, a.close())
}

// IsProfile reports whether a file or a folder starts as one that [Profile] takes for a GPU profile. It reads little.
func IsProfile(path string) bool { return gpu.IsProfile(path) }

// diagnoseFiles diagnoses the profiles at some paths, or else the one that is stored with the run.
func (a *analysis) diagnoseFiles(ctx context.Context, paths []string) (*Diagnosis, error) {
	if len(paths) == 0 && a.Run == nil && a.Log != "" {
		return a.diagnoseLog()
	}
	if len(paths) == 0 && a.Run != nil {
		stored := a.findStored()
		if stored.Missing != "" || len(a.Run.Trials()) > 1 {
			return a.diagnoseRun(stored.Missing)
		}
		a.useStored(stored)
		paths = stored.Files
	}
	t, err := gpu.Read(ctx, paths, a.Nsys)
	if err != nil && a.stored && ctx.Err() == nil {
		return a.diagnoseRun("the stored profile cannot be read: " + err.Error())
	}
	if err != nil {
		return nil, err
	}
	d, err := a.diagnose(t)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	return d, ctx.Err()
}

// analysis is one call of [Profile].
type analysis struct {
	ProfileOptions
	// gpuOptions holds the options for the profile itself, with their files read.
	gpuOptions gpu.Options
	// log is the one that the user gave, or else the one that is stored with the run. It is nil if there is none.
	log *engine.Log
	// served is the model and the GPUs, by the options and the run.
	served served
	// stored is set if the profile is the one stored with the run. A user did not choose it, so a fault in it
	// is a warning and not an error.
	stored bool
	// estimated is the measured rounds, once a diagnosis without a profile has read them.
	estimated *serving.Run
	// opened has every run that was read, which must be closed.
	opened []*serving.Run
}

// readMeasured reads the measured rounds of the run.
func (a *analysis) readMeasured() (*serving.Run, error) {
	run, err := serving.Read(a.Run, summary.IsMeasured)
	if err == nil {
		a.opened = append(a.opened, run)
	}
	return run, err
}

func (a *analysis) close() (err error) {
	for _, run := range a.opened {
		err = errors.Join(err, run.Close())
	}
	return err
}

func newAnalysis(options ProfileOptions) (*analysis, error) {
	err := options.Check()
	if err != nil {
		return nil, err
	}
	own := gpu.Options{From: options.From, To: options.To, GPUs: options.GPUs, Engine: engine.Named(options.Engine)}
	if options.Rules != "" {
		own.Rules, err = gpu.ReadRules(options.Rules)
		if err != nil {
			return nil, err
		}
	}
	if options.Log != "" {
		own.Log, err = gpu.ReadLog(options.Log)
		if err != nil {
			return nil, err
		}
	}
	if options.Run != nil {
		own.Deployment = explain.DeploymentOf(options.Run)
	}
	a := &analysis{ProfileOptions: options, gpuOptions: own, log: own.Log}
	if a.log == nil {
		a.log = readStoredLog(options.Run)
	}
	return a, a.readModelAndHardware()
}

// findStored returns the run's stored profile. It counts as missing if it cannot show the wanted request.
func (a *analysis) findStored() explain.Stored {
	stored := explain.FindStored(a.Run)
	if stored.Missing == "" && a.Request != "" {
		// The next reader of the run reports any error.
		row, found, _ := a.Run.Find(a.Request)
		if found && summary.IsMeasured(&row) {
			stored.Missing = "that request is not of the profiled round"
		}
	}
	return stored
}

// useStored takes from the run what the options do not say of its profile.
func (a *analysis) useStored(stored explain.Stored) {
	a.stored = true
	a.gpuOptions.Engine = cmp.Or(a.gpuOptions.Engine, stored.Engine)
	if a.gpuOptions.Log != nil || stored.Log == "" {
		return
	}
	// Nobody asked for this log, so it is no mistake if it is gone or says nothing.
	log, err := gpu.ReadLog(stored.Log)
	if err == nil && (log.Engine != nil || len(log.Deployments) > 0) {
		a.gpuOptions.Log = log
	}
}

// mayBeProfiled reports whether a row of the run can be in the profile.
func (a *analysis) mayBeProfiled(row *traces.Row) bool {
	return !a.stored || row.Trial.Phase == traces.PhaseProfiled
}

func (a *analysis) diagnose(t *timeline.Timeline) (*Diagnosis, error) {
	if !t.Computes() {
		return a.diagnoseWithoutActivity(t)
	}
	p, err := gpu.New(t, a.gpuOptions)
	if err != nil {
		return nil, err
	}
	if a.Run == nil {
		return diagnoseGPUs(p, a.ProfileOptions)
	}
	run, joined, err := a.joinRun(p)
	if err != nil {
		return nil, err
	}
	d, err := diagnoseGPUs(p, a.ProfileOptions)
	if err != nil {
		return nil, err
	}
	return d, d.addRequests(run, joined)
}

func cannotJoin(err error) error {
	return fmt.Errorf("the run cannot be joined to the profile: %w", err)
}

// joinRun places the run's requests in the profile. If that fails for a stored profile, the GPUs' account still
// stands, so it returns the measured rounds and no join.
func (a *analysis) joinRun(p *gpu.Profile) (*serving.Run, *explain.Joined, error) {
	run, err := explain.ReadRunNear(a.Run, a.mayBeProfiled, p.Epoch, p.Window)
	if err != nil {
		return nil, nil, err
	}
	a.opened = append(a.opened, run)
	joined, err := explain.Join(p, run, a.stored)
	if err == nil {
		return run, joined, nil
	}
	if !a.stored {
		return nil, nil, cannotJoin(err)
	}
	p.Notes = append(p.Notes, cannotJoin(err).Error()+"; so the parts of each latency are estimates")
	run, err = a.readMeasured()
	return run, nil, err
}

// diagnoseWithoutActivity explains what the run can, for a profile in which no GPU worked.
func (a *analysis) diagnoseWithoutActivity(t *timeline.Timeline) (*Diagnosis, error) {
	cause := gpu.ExplainNoActivity(t)
	if a.Run == nil {
		return nil, cause
	}
	lack := cause.Error()
	if a.stored && len(t.Calls) == 0 {
		lack = "no GPU activity, as with an engine on the CPU"
	}
	d, err := a.diagnoseRun("the profile has " + lack)
	if err != nil {
		return nil, err
	}
	clock, err := explain.AlignBySends(t, a.Run, a.mayBeProfiled)
	switch {
	case clock != nil:
		d.Latency.setClock(*clock)
	case a.stored:
		// A stored profile is known to be of this run.
	case err != nil:
		return nil, cannotJoin(err)
	default:
		d.Warnings = append(d.Warnings, "nothing in the profile shows that it is of this run")
	}
	return d, nil
}

// diagnoseRun goes by the measured rounds and the engine's metrics. why says what keeps it from the GPU.
func (a *analysis) diagnoseRun(why string) (*Diagnosis, error) {
	if len(a.Run.Trials()) > 1 {
		return nil, errors.New("the run has several workloads or loads; choose one with --workload and --load")
	}
	run, err := a.readMeasured()
	if err != nil {
		return nil, err
	}
	d := newDiagnosis()
	if replay := describeReplay(a.Run); replay != nil {
		d.Engine = replay.Engine.Name
	}
	if a.gpuOptions.Engine != nil && a.Engine != "" {
		d.Engine = a.gpuOptions.Engine.Name
	}
	d.Warnings = []string{why + "; so this report has no GPU data, and the parts of each latency are estimates"}
	d.Warnings = append(d.Warnings, a.idleOptions()...)
	if run.Predicted {
		d.Warnings = append(d.Warnings, predictedTimes)
	}
	if run.Simulated {
		d.Warnings = append(d.Warnings, simulatedReplies)
	}
	roofline, warnings := a.served.rooflineOfRun(run)
	d.Roofline = roofline
	d.Warnings = slices.Concat(d.Warnings, warnings, a.Run.Warnings())
	if run.Caveat != "" {
		d.Warnings = append(d.Warnings, run.Caveat)
	} else if len(run.Streamed()) == 0 {
		d.Warnings = append(d.Warnings,
			"no request was streamed to its end, so none can be explained; `reprise inspect` shows what the trace has")
	}
	a.estimated = run
	return d, d.addRequests(run, nil)
}

// idleOptions returns a warning if there are options that only a GPU profile would heed.
func (a *analysis) idleOptions() []string {
	if a.From == nil && a.To == nil && len(a.GPUs) == 0 && len(a.LayerSplit) == 0 {
		return nil
	}
	return []string{"--from, --to, --gpu and --layer-split narrow a GPU profile, so they did nothing"}
}
