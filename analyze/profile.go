package analyze

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/analyze/internal/account"
	"github.com/reprise/reprise/analyze/internal/enginelog"
	"github.com/reprise/reprise/analyze/internal/findings"
	"github.com/reprise/reprise/analyze/internal/kernels"
	"github.com/reprise/reprise/analyze/internal/ledger"
	"github.com/reprise/reprise/analyze/internal/steps"
	"github.com/reprise/reprise/analyze/internal/timeline"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// ProfileOptions tunes [Profile]. The zero value takes all of a profile. Errors name an
// option by its flag.
type ProfileOptions struct {
	// From and To, unless nil, narrow the window, on the profile's clock.
	From, To *time.Duration
	// GPUs, unless empty, are the ids of those to report.
	GPUs []int
	// Engine, unless empty, is the kind, such as "vllm", in place of recognising it.
	Engine string
	// Log and Rules, unless empty, are the paths of llama.cpp's log and of more rules for kernels.
	Log, Rules string
	// LayerSplit, unless empty, has the layers of each stage of a pipeline.
	LayerSplit []int
	// Nsys, unless empty, is the program that exports a report.
	Nsys string
	// Run, unless nil, is the run or capture of the requests that the engine served meanwhile.
	Run *traces.Trace
}

// profile is a diagnosis in the making.
type profile struct {
	*ledger.Ledger
	kernels []kernels.Kernel
	log     *enginelog.Log
	// window is the one reported. counted has the starts of the rows that totals take in,
	// which is all of them unless the user set a bound.
	window, counted timeline.Interval
	gpus            []*account.GPU
}

// Profile reads one GPU profile, or those of the ranks of one run: Nsight Systems reports
// or exports, or PyTorch traces. It changes none of them. One without GPU activity is an
// error that gives the likely cause.
func Profile(ctx context.Context, paths []string, options ProfileOptions) (*Diagnosis, error) {
	rules, log, err := options.read()
	if err != nil {
		return nil, err
	}
	t, err := readProfiles(ctx, paths, options.Nsys)
	if err != nil {
		return nil, err
	}
	t.Link()
	name := strings.Join(paths, ", ")
	if _, ok := t.Window(); !ok {
		return nil, fmt.Errorf("%s: %w", name, explainNoGPURows(t))
	}
	p := &profile{log: log}
	var traits []kernels.Traits
	all := slices.Concat(rules, kernels.Builtin())
	for _, kernel := range t.Kernels {
		described := all.Describe(kernel)
		p.kernels, traits = append(p.kernels, described), append(traits, described.Traits)
	}
	if unused := rules.Unused(p.kernels); unused != nil {
		t.Notes = append(t.Notes, fmt.Sprintf("no kernel got the category %s of --rules; each line is a category, then a regular expression", strings.Join(unused, " or ")))
	}
	kind := ""
	if named := engine.Named(options.Engine); named != nil {
		kind = named.Name
	} else if log != nil && log.Recognised && !strings.HasPrefix(t.Program, "ollama") {
		kind = "llama.cpp"
	}
	p.Ledger = ledger.New(t, steps.Find(t, traits, kind))
	if err := p.choose(options); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var run *joinedRun
	if options.Run != nil {
		if run, err = p.joinRun(options.Run); err != nil {
			return nil, fmt.Errorf("%s: the run cannot be joined to it: %w", name, err)
		}
	}
	d, err := p.diagnose(options.LayerSplit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if run != nil {
		d.Requests, d.Simulated = p.describeLatencies(run), d.Simulated || run.simulated
		if d.Parallel != nil && len(d.Parallel.Stages) > 0 {
			d.Warnings = append(d.Warnings, "requests are explained by the pipeline's last stage, so the other stages show as waiting, and a micro-batch may be taken for another")
		}
	}
	return d, ctx.Err()
}

// choose sets the window and the GPUs.
func (p *profile) choose(options ProfileOptions) error {
	p.counted = timeline.Interval{Start: -timeline.MaxTime, End: timeline.MaxTime}
	if options.From != nil {
		p.counted.Start = int64(*options.From)
	}
	if options.To != nil {
		p.counted.End = int64(*options.To)
	}
	if p.window = p.Window.Clip(p.counted); p.window.Length() == 0 && (options.From != nil || options.To != nil) {
		return fmt.Errorf("--from and --to leave nothing of its GPU activity, which runs from %v to %v", time.Duration(p.Window.Start), time.Duration(p.Window.End))
	}
	var ids []int
	for g, gpu := range p.GPUs {
		if ids = append(ids, gpu.ID); len(options.GPUs) == 0 || slices.Contains(options.GPUs, gpu.ID) {
			p.gpus = append(p.gpus, &account.GPU{Index: g})
		}
	}
	for _, id := range options.GPUs {
		if !slices.Contains(ids, id) {
			return fmt.Errorf("it has no GPU %d for --gpu; those at work are %v", id, ids)
		}
	}
	return nil
}

func (p *profile) diagnose(layerSplit []int) (*Diagnosis, error) {
	d := &Diagnosis{Simulated: p.Simulated, Engine: p.Layout.Engine, From: time.Duration(p.window.Start), To: time.Duration(p.window.End), source: p}
	var summing sync.WaitGroup
	chosen := make([]int, len(p.gpus))
	for i := range p.gpus {
		chosen[i] = p.gpus[i].Index
		summing.Go(func() { p.gpus[i] = account.Sum(p.Ledger, chosen[i], p.window) })
	}
	kernelTotals := p.sumOps(d, chosen)
	p.sumCalls(d)
	d.Ranges = p.sumRanges(chosen)
	d.Warnings = p.checkCapture()
	summing.Wait()

	sites := p.describeSites()
	p.describeKernels(d, kernelTotals)
	for _, gpu := range p.gpus {
		d.GPUs = append(d.GPUs, p.describeGPU(gpu, sites))
	}
	d.Syncs, d.SyncSites = groupSyncs(sites)
	d.Steps, d.Splits, d.Scheduler = p.describeSteps(), p.describeSplits(), p.describeScheduler()
	found, err := (&findings.Input{
		Ledger: p.Ledger, Window: p.window, GPUs: p.gpus, Log: p.log, LayerSplit: layerSplit,
		DescribeSite: func(site int32) string { return sites[site].String() }, DescribeSplit: p.describeCostliestSplit,
	}).Find()
	if err != nil {
		return nil, err
	}
	d.Findings, d.Parallel = p.describeFindings(found.Findings), p.describeParallel(found)
	d.Warnings = append(d.Warnings, p.checkResults(d)...)
	return d, nil
}

func (p *profile) describeFindings(found []findings.Finding) []Finding {
	list := []Finding{}
	for _, f := range found {
		described := Finding{
			ID: f.ID, Title: f.Title, Evidence: f.Evidence, Advice: f.Advice, Cost: time.Duration(f.Cost), MaxGain: min(1, f.Share),
			GPU: p.GPUs[f.GPU].ID, At: time.Duration(f.At), SimulatedOnly: true,
		}
		if f.Steps > 0 {
			described.PerStep = new(described.Cost / time.Duration(f.Steps))
		}
		list = append(list, described)
	}
	return list
}

func (p *profile) describeParallel(found findings.Result) *Parallel {
	if len(p.gpus) < 2 {
		return nil
	}
	parallel := &Parallel{Stages: []Stage{}}
	for _, gpu := range p.gpus {
		parallel.MeanAtWork += float64(timeline.Covered(p.Computing(gpu.Index), p.window)) / float64(max(1, p.window.Length()))
	}
	if found.Late != timeline.None {
		parallel.LateGPU = new(p.GPUs[found.Late].ID)
	}
	pipeline := found.Pipeline
	if pipeline == nil {
		return parallel
	}
	parallel.Overlap = pipeline.Overlap
	for _, s := range pipeline.Stages {
		stage := Stage{Load: time.Duration(s.Load), Bubble: time.Duration(s.Bubble)}
		for _, gpu := range s.GPUs {
			stage.GPUs = append(stage.GPUs, p.GPUs[gpu.Index].ID)
		}
		parallel.Stages = append(parallel.Stages, stage)
	}
	if better := pipeline.Proposal; better != nil {
		parallel.Proposal = &Proposal{Layers: better.Layers, Setting: better.Setting, Gain: time.Duration(better.Gain), FitChecked: better.FitChecked}
	}
	return parallel
}

func (p *profile) describeScheduler() *Scheduler {
	l := p.log
	if l == nil || !l.Recognised {
		return nil
	}
	s := &Scheduler{
		PrefillSplits: l.PrefillSplits, DecodeSplits: l.DecodeSplits, UsualSplits: max(len(l.Devices), len(p.GPUs)) + 1,
		Offloaded: l.Offloaded, Layers: l.Layers, CPUOps: l.CPUOps,
	}
	s.Pipelining, s.WhyNot = l.Pipelining()
	return s
}
