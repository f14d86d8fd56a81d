package analyze

import "time"

// Diagnosis is where the GPUs' time went, and what to change. Times of day are on the
// profile's own clock: as Nsight Systems shows them, or from a PyTorch trace's first event.
type Diagnosis struct {
	// Simulated is set if the profile is of the simulated engine.
	Simulated bool `json:"simulated"`
	// Engine is the one that the advice is for, or empty if it is not known.
	Engine string `json:"engine"`
	// The window runs from From to To.
	From time.Duration `json:"from_ns"`
	To   time.Duration `json:"to_ns"`

	// Findings has the costliest first, and is empty if nothing is significant.
	Findings []Finding `json:"findings"`
	GPUs     []GPU     `json:"gpus"`
	// Latency and Requests are nil without a run. Requests is in the order of arrival.
	Latency  *Latencies       `json:"latency"`
	Requests []RequestLatency `json:"requests"`
	// Difference is nil until [Diagnosis.Against] is called.
	Difference *Difference `json:"difference"`
	// Parallel is nil for one GPU.
	Parallel *Parallel `json:"parallel"`
	Steps    Steps     `json:"steps"`
	Splits   []Splits  `json:"splits"`
	// Scheduler is nil without an engine's log.
	Scheduler *Scheduler `json:"scheduler"`

	// Kernels has every kernel, the longest total first.
	Kernels []Kernel `json:"kernels"`
	// UnknownKernelShare is the part of their time that no rule gives a category.
	UnknownKernelShare float64 `json:"unknown_kernel_share"`
	// GraphLaunches counts launches of CUDA graphs, whether or not they left GPU records.
	GraphLaunches int64 `json:"graph_launches"`
	// Syncs has the calls that block a thread by API, and SyncSites by their place in the
	// code. Both have the costliest first.
	Syncs     []Sync     `json:"syncs"`
	SyncSites []SyncSite `json:"sync_sites"`
	Ranges    []Range    `json:"ranges"`
	APIs      []API      `json:"apis"`
	Copies    []Copies   `json:"copies"`
	Warnings  []string   `json:"warnings"`

	// source is nil without GPU activity, run without a run, and joined unless the two are.
	source *profile
	run    *servedRun
	joined *joinedRun
}

// Finding is something to change.
type Finding struct {
	ID       string `json:"id"`
	Title    string `json:"title"`
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`
	// Cost is the time that one GPU lost, and PerStep that over all of its steps, or nil
	// without any. MaxGain is its share of the working time: the most that a cure could save.
	Cost    time.Duration  `json:"cost_ns"`
	PerStep *time.Duration `json:"per_step_ns"`
	MaxGain float64        `json:"max_gain"`
	// At is where to look on that GPU: in the step in which it cost most.
	GPU int           `json:"gpu"`
	At  time.Duration `json:"at_ns"`
	// SimulatedOnly is set if the rule's price has been checked only on simulated profiles.
	SimulatedOnly bool `json:"checked_on_simulated_only"`
}

// Ledger is the owners of some time.
type Ledger struct {
	// Busy is the time in which any kernel, graph, copy or memset ran.
	Busy    time.Duration            `json:"busy_ns"`
	Buckets map[string]time.Duration `json:"buckets"`
}

// GPU is the ledger of one device. Its buckets sum to Window exactly, and so do those of its phases.
type GPU struct {
	ID     int           `json:"id"`
	Name   string        `json:"name"`
	Window time.Duration `json:"window_ns"`
	Ledger
	// IdleBuckets names the buckets that are idle time.
	IdleBuckets []string `json:"idle_buckets"`
	// Phases is by prefill, decode, mixed, unknown and outside_steps.
	Phases map[string]Ledger `json:"phases"`
	// Stacks divides the ledger as finely as it goes.
	Stacks []Stack `json:"-"`
}

// Stack is one leaf of a ledger.
type Stack struct {
	// Owner is a kernel's short name, a sync site or a range. It may be empty.
	Phase, Bucket, Owner string
	Time                 time.Duration
}

// Kernel is all the runs of one kernel that start in the window.
type Kernel struct {
	// Name is demangled in full.
	Name      string `json:"name"`
	ShortName string `json:"short_name"`
	Category  string `json:"category"`
	Count     int64  `json:"count"`
	// Total is the plain sum of durations. Owned is its time in the ledger, which
	// is less where it overlapped other work.
	Total time.Duration `json:"total_ns"`
	Owned time.Duration `json:"owned_ns"`
}

// Sync is some blocking calls.
type Sync struct {
	API   string `json:"api"`
	Count int64  `json:"count"`
	// Blocked is how long threads waited, which costs nothing in itself. IdleCost
	// is an upper bound on the GPU idle time that the waiting caused.
	Blocked  time.Duration `json:"blocked_ns"`
	IdleCost time.Duration `json:"idle_cost_ns"`
}

// SyncSite is the blocking calls from one place in the code. What is not known is empty.
type SyncSite struct {
	Sync
	// Hidden marks a copy that is asynchronous only in name.
	Hidden bool `json:"hidden"`
	// These describe the copy that it waits for.
	Direction string `json:"direction"`
	MinBytes  int64  `json:"min_bytes"`
	MaxBytes  int64  `json:"max_bytes"`
	Range     string `json:"range"`
	// After is the short name of the last kernel launched before it.
	After string `json:"after"`
	// Stack has the innermost function first.
	Stack []string      `json:"stack"`
	First time.Duration `json:"first_ns"`
}

// Range is the NVTX ranges of one name, with the ranges inside them.
type Range struct {
	Name  string        `json:"name"`
	Count int64         `json:"count"`
	Host  time.Duration `json:"host_ns"`
	// GPU sums the operations that the range's thread launched in it. Projected runs
	// from the first of them to the last, as nsys reports it.
	GPU       time.Duration `json:"gpu_ns"`
	Projected time.Duration `json:"projected_ns"`
}

// API is all the calls to one function.
type API struct {
	Name  string        `json:"name"`
	Count int64         `json:"count"`
	Total time.Duration `json:"total_ns"`
	// BackPressure is the part in which the GPU's queue of commands was full. It shows
	// that the host was ahead, and is no overhead.
	BackPressure time.Duration `json:"back_pressure_ns"`
}

// Copies is all the copies in one direction, or the memsets.
type Copies struct {
	Direction string        `json:"direction"`
	Count     int64         `json:"count"`
	Bytes     int64         `json:"bytes"`
	Total     time.Duration `json:"total_ns"`
}

// Steps are those of one process that lie wholly in the window.
type Steps struct {
	Count int64 `json:"count"`
	// Basis says how they were found, or is empty if none were.
	Basis string `json:"basis"`
	// Kinds has the most time first.
	Kinds []StepKind `json:"kinds"`
	// Outliers are those that took over twice the median of their like, the worst first.
	Outliers []Step `json:"outliers"`
	List     []Step `json:"list"`
}

// StepKind is the steps of one phase and graph mode.
type StepKind struct {
	Phase string `json:"phase"`
	// Mode is full, piecewise or eager.
	Mode  string        `json:"graph_mode"`
	Count int64         `json:"count"`
	Total time.Duration `json:"total_ns"`
	// These are nil where the profile does not tell.
	Time          *Distribution `json:"time_ns"`
	Requests      *Distribution `json:"batch_size"`
	Tokens        *Distribution `json:"tokens"`
	GraphLaunches *Distribution `json:"graph_launches"`
}

// Step is one forward pass, with its sampling and the idle time before it.
type Step struct {
	At   time.Duration `json:"at_ns"`
	Time time.Duration `json:"time_ns"`
	// Span runs from At, its first operation, to the end of its last.
	Span  time.Duration `json:"span_ns"`
	Phase string        `json:"phase"`
	// Labelled is set if the engine gave the phase and the counts, and not if they are inferred.
	Labelled      bool   `json:"labelled"`
	Mode          string `json:"graph_mode"`
	Requests      *int64 `json:"batch_size"`
	Tokens        *int64 `json:"tokens"`
	GraphLaunches int64  `json:"graph_launches"`
	// For an outlier, Usual is the median of its like, and Cause the bucket that exceeds
	// theirs most, where "kernels" stands for every category.
	Usual time.Duration `json:"usual_ns,omitzero"`
	Cause string        `json:"cause,omitempty"`
}

// Splits is the splits of one kind. Their cost is the idle and copy time at them.
type Splits struct {
	// Kind is backend_split, graph_break or stage_boundary.
	Kind  string `json:"kind"`
	Count int64  `json:"count"`
	// PerStep is the mean over the steps that have any.
	PerStep float64       `json:"per_step"`
	Cost    time.Duration `json:"cost_ns"`
	// Sites has the costliest first.
	Sites []SplitSite `json:"sites"`
}

// SplitSite is the splits between two kernels on one GPU. A side that is not known is empty.
type SplitSite struct {
	GPU    int           `json:"gpu"`
	Before string        `json:"before"`
	After  string        `json:"after"`
	Count  int64         `json:"count"`
	Cost   time.Duration `json:"cost_ns"`
	First  time.Duration `json:"first_ns"`
}

// Scheduler is what llama.cpp logged of its graphs. A count that it did not give is 0.
type Scheduler struct {
	PrefillSplits int `json:"prefill_splits"`
	DecodeSplits  int `json:"decode_splits"`
	// UsualSplits is one for each GPU, and one for the CPU's lookup of the input tokens.
	UsualSplits int `json:"usual_splits"`
	Offloaded   int `json:"offloaded_layers"`
	Layers      int `json:"layers"`
	// CPUOps counts, by operation, what else a graph ran on the CPU. It is nil unless the nodes were logged.
	CPUOps     map[string]int `json:"cpu_ops"`
	Pipelining bool           `json:"pipelining"`
	WhyNot     string         `json:"why_not,omitempty"`
}

// Parallel is how several GPUs worked together.
type Parallel struct {
	// MeanAtWork is how many computed at once, over the window.
	MeanAtWork float64 `json:"mean_gpus_at_work"`
	// LateGPU is the one that others waited for most in collectives, or nil.
	LateGPU *int `json:"late_gpu"`
	// Stages is empty unless the GPUs form a pipeline. Overlap is then 0 if they work one
	// at a time, and 1 if all work within the time of the slowest.
	Stages  []Stage `json:"stages"`
	Overlap float64 `json:"overlap"`
	// Proposal is nil unless the layer split is known, and a better one exists.
	Proposal *Proposal `json:"proposal"`
}

// Stage is GPUs that hold the same layers.
type Stage struct {
	GPUs []int `json:"gpus"`
	// Load is the time that it computed in steps, and Bubble that it waited for other stages.
	Load   time.Duration `json:"load_ns"`
	Bubble time.Duration `json:"bubble_ns"`
}

// Proposal is a better layer split.
type Proposal struct {
	Layers  []int         `json:"layers"`
	Setting string        `json:"setting"`
	Gain    time.Duration `json:"gain_ns"`
	// FitChecked is set if the engine's log showed that it fits each card's memory.
	FitChecked bool `json:"fit_checked"`
}
