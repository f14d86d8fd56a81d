package analyze

import (
	"sync"
	"time"

	"github.com/reprise/reprise/analyze/internal/explain"
	"github.com/reprise/reprise/analyze/internal/gpu"
	"github.com/reprise/reprise/analyze/internal/gpu/findings"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// Diagnosis says where the GPUs' time went, what the requests waited for, and what to change.
//
// Its times of day are on the profile's own clock: as Nsight Systems shows them, or from the first event of
// a PyTorch trace. Without a GPU profile, its lists of the GPUs' work are empty.
type Diagnosis struct {
	// Simulated is set if the profile or the run is of the simulated engine.
	Simulated bool `json:"simulated"`
	// Predicted is set if the run is a prediction.
	Predicted bool `json:"predicted"`
	// Engine names the engine that the advice is for. It is empty if the engine is not known.
	Engine string `json:"engine"`
	// OnCPU is set if the engine ran on a CPU. Its processes then stand for GPUs, and its operators for kernels.
	OnCPU bool `json:"on_cpu"`
	// From and To are the ends of the window that is reported.
	From time.Duration `json:"from_ns"`
	To   time.Duration `json:"to_ns"`

	// Findings lists what to change, the costliest first. It is empty if nothing is significant.
	Findings []Finding `json:"findings"`
	// Setup is how the engine was set up, by the run and the log.
	Setup traces.Setup `json:"setup"`
	// CrashAdvice says what to try against the crash in Setup. It is empty if there is nothing to say.
	CrashAdvice string `json:"crash_advice,omitempty"`
	// Slowdowns lists what the engine's log shows to cost speed, by an amount that it does not show.
	Slowdowns []Slowdown `json:"slowdowns"`
	// Speculation is nil unless there is a run whose engine drafted tokens.
	Speculation *Speculation `json:"speculation"`
	// TooShort is set if the profile has too few steps to show what repeats across them.
	TooShort bool `json:"too_short"`
	// OneOffs lists up to 20 costs that did not repeat, the costliest first.
	OneOffs []OneOff `json:"one_offs"`
	// Gaps lists the 20 longest idle gaps, the longest first, apart from those in which a run had no request.
	Gaps []Gap `json:"gaps"`
	// HostFunctions lists up to 200 functions for which the GPUs waited, by their own time.
	HostFunctions []HostFunction `json:"host_functions"`
	// GPUs holds the ledger of each GPU, in the order of their ids.
	GPUs []GPU `json:"gpus"`
	// Latency is what the requests waited for as a whole. It is nil without a run.
	Latency *Latencies `json:"latency"`
	// Requests explains each request, in the order of arrival. It is nil without a run.
	Requests []RequestLatency `json:"requests"`
	// Difference is nil until [Diagnosis.Against] is called.
	Difference *Difference `json:"difference"`
	// Parallel is how the GPUs worked together. It is nil for one GPU with one replica.
	Parallel *Parallel `json:"parallel"`
	// Steps is the engine's forward passes.
	Steps Steps `json:"steps"`
	// Roofline says how near each phase is to the hardware's limit. It is empty unless the model is known.
	Roofline []Roofline `json:"roofline"`
	// Roles divides each phase's busy time among the parts of the model, those with most above their floors first.
	Roles []Role `json:"roles"`
	// Splits has an entry for each kind of split that the steps have.
	Splits []Splits `json:"splits"`
	// Scheduler is what ggml logged of its graphs. It is nil without such a log.
	Scheduler *Scheduler `json:"scheduler"`

	// Kernels lists every kernel, the longest total first.
	Kernels []Kernel `json:"kernels"`
	// UnknownKernelShare is the share of the kernels' time to which no rule gives a category.
	UnknownKernelShare float64 `json:"unknown_kernel_share"`
	// Products lists the matrix products whose shapes were recorded, the longest total first.
	Products []Product `json:"products"`
	// Collectives lists the collectives by kind and size, the longest total first.
	Collectives []Collective `json:"collectives"`
	// GraphLaunches counts launches of CUDA graphs, whether or not they left GPU records.
	GraphLaunches int64 `json:"graph_launches"`
	// Syncs sums the calls that block a thread by API, the costliest first.
	Syncs []Sync `json:"syncs"`
	// SyncSites sums the same calls by their place in the code, the costliest first.
	SyncSites []SyncSite `json:"sync_sites"`
	// Ranges lists the NVTX ranges that launched GPU work, the most work first.
	Ranges []Range `json:"ranges"`
	// APIs lists every CUDA or HIP function that was called, the longest total first.
	APIs []API `json:"apis"`
	// Copies lists the copies of each direction, the longest total first.
	Copies []Copies `json:"copies"`
	// Warnings says what limits the profile or the conclusions.
	Warnings []string `json:"warnings"`

	// record is the compact ledger that Slices and Against read. It is nil without GPU activity.
	record *gpu.Record
	// profile is what HostSlices reads. It is nil unless the options asked to keep it.
	profile *gpu.Profile
	// run is the run that Against reads again. It is nil without one.
	run *traces.Trace
	// joined places the run's requests in the record's steps. It is nil unless the two were joined.
	joined *explain.Joined
}

// Finding is something to change.
type Finding struct {
	// ID names the rule, such as "serial_steps". docs/findings.md lists them.
	ID string `json:"id"`
	// Title says what is wrong, in one line.
	Title string `json:"title"`
	// Evidence says what the profile or the run shows of it.
	Evidence string `json:"evidence"`
	// Advice says what to try on this engine.
	Advice string `json:"advice"`
	// Setting is the change that the advice comes to. It is nil if the advice names no one setting.
	Setting *Setting `json:"setting"`
	// Basis says whether a profile shows it, or the run and the engine's setup. PerStep, GPU, At and Host mean
	// something only for a profile.
	Basis LatencyBasis `json:"basis"`
	// Cost is the time that one GPU lost or, without a profile, that all the requests lost together.
	Cost time.Duration `json:"cost_ns"`
	// PerStep is Cost over all of that GPU's steps. It is nil for a profile without steps.
	PerStep *time.Duration `json:"per_step_ns"`
	// MaxGain is the largest share of GainOf that a fix could save. For a profile, that is Cost over the working
	// time without one-offs.
	MaxGain float64 `json:"max_gain"`
	// PredictedGain is the share of GainOf that the advice saves in a model that was fitted to the run. It is nil for a
	// finding from a profile, and where no such model applies.
	PredictedGain *float64 `json:"predicted_gain"`
	// GainOf names the measure that a fix would lower.
	GainOf GainMeasure `json:"gain_of"`
	// GPU is the id of the GPU that bore the cost.
	GPU int `json:"gpu"`
	// At is where to look on that GPU: in the step in which it cost most.
	At time.Duration `json:"at_ns"`
	// Host names what the host was doing for most of the cost, as in [Gap].
	Host []string `json:"host"`
	// SimulatedOnly is set unless the rule has found its fault in a real profile.
	SimulatedOnly bool `json:"checked_on_simulated_only"`
}

// newDiagnosis returns a diagnosis whose lists of the GPUs' work are empty, so that they encode as [] and not null.
func newDiagnosis() *Diagnosis {
	return &Diagnosis{
		Findings:      []Finding{},
		Slowdowns:     []Slowdown{},
		OneOffs:       []OneOff{},
		Gaps:          []Gap{},
		HostFunctions: []HostFunction{},
		GPUs:          []GPU{},
		Steps:         describeSteps(nil),
		Roofline:      []Roofline{},
		Roles:         []Role{},
		Splits:        []Splits{},
		Kernels:       []Kernel{},
		Products:      []Product{},
		Collectives:   []Collective{},
		Syncs:         []Sync{},
		SyncSites:     []SyncSite{},
		Ranges:        []Range{},
		APIs:          []API{},
		Copies:        []Copies{},
	}
}

// diagnoseGPUs sums a profile, and judges it.
func diagnoseGPUs(p *gpu.Profile, options ProfileOptions) (*Diagnosis, error) {
	d := newDiagnosis()
	if options.KeepHost {
		d.profile = p
	}
	d.Simulated = p.Simulated
	d.Engine = p.Layout.Engine.Name
	d.OnCPU = p.OnCPU
	d.From = time.Duration(p.Reported.Start)
	d.To = time.Duration(p.Reported.End)

	// The plain totals need no ledger, so they are taken while it is walked.
	var walking sync.WaitGroup
	walking.Go(p.Sum)
	kernels := sumKernels(p)
	d.Copies = sumCopies(p)
	if !p.OnCPU {
		d.APIs = sumAPIs(p)
	}
	d.GraphLaunches = countGraphLaunches(p)
	d.Ranges = sumRanges(p)
	d.Products = sumProducts(p)
	collectives := listCollectives(p)
	d.Collectives = sumCollectives(collectives)
	d.Warnings = p.RecordingWarnings()
	walking.Wait()

	d.Kernels, d.UnknownKernelShare = rankKernels(p, kernels)
	sites := describeSites(p)
	siteNames := mapSites(sites, SyncSite.name)
	d.Syncs, d.SyncSites = groupSyncs(sites)
	for _, summed := range p.Accounts {
		d.GPUs = append(d.GPUs, describeGPU(p, summed, siteNames))
	}
	d.Steps = describeSteps(p.LeadSteps())
	d.TooShort = p.TooShort()
	d.Gaps = longestGaps(p)
	d.HostFunctions = sumHostFunctions(p)
	d.Splits = describeSplits(p)
	d.Scheduler = describeScheduler(p.Log, len(p.GPUs))
	phases, whyNoFloor := p.Roofline()
	d.Roles = describeRoles(phases)
	d.Roofline = describeRooflines(phases, p.Limits)
	if whyNoFloor != "" {
		d.Warnings = append(d.Warnings, whyNoFloor)
	}

	var launched *engine.Kind
	if p.Simulated {
		launched = engine.Simulated
	}
	judged, err := findings.Find(findings.Input{
		Launched:    launched,
		Ledger:      p.Ledger,
		Stacks:      p.Stacks,
		Deployment:  p.Deployment,
		Window:      p.Reported,
		Counted:     p.Counted,
		GPUs:        p.Accounts,
		Sites:       mapSites(sites, SyncSite.String),
		Log:         p.Log,
		LayerSplit:  options.LayerSplit,
		Peaks:       p.Peaks,
		Limits:      p.Limits,
		Collectives: collectives,
	})
	if err != nil {
		return nil, err
	}
	for _, f := range judged.Findings {
		d.Findings = append(d.Findings, describeFinding(p, f))
	}
	for _, o := range judged.OneOffs {
		d.OneOffs = append(d.OneOffs, describeOneOff(p, o))
	}
	d.Parallel = describeParallel(p, judged)
	d.Warnings = append(d.Warnings, p.ConclusionWarnings(d.UnknownKernelShare)...)
	d.record = p.Record(siteNames, judged.Pipeline)
	return d, nil
}

func describeFinding(p *gpu.Profile, f findings.Finding) Finding {
	described := Finding{
		ID:            string(f.ID),
		Title:         f.Title,
		Evidence:      f.Evidence,
		Advice:        f.Advice,
		Setting:       describeSetting(f.Changes),
		Basis:         FromProfile,
		GainOf:        GainOfWorkingTime,
		Cost:          time.Duration(f.Cost),
		MaxGain:       min(1, f.Share),
		GPU:           p.GPUs[f.GPU.Index].ID,
		At:            time.Duration(f.At),
		Host:          f.Host,
		SimulatedOnly: f.SimulatedOnly,
	}
	if f.Steps > 0 {
		described.PerStep = new(described.Cost / time.Duration(f.Steps))
	}
	return described
}
