package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/kernels"
	"github.com/reprise/reprise/analyze/internal/ledger"
	"github.com/reprise/reprise/analyze/internal/nsys"
	"github.com/reprise/reprise/analyze/internal/timeline"
)

// Diagnosis is where the GPUs' time went.
type Diagnosis struct {
	// Simulated is set if the profile is of the simulated engine.
	Simulated bool  `json:"simulated"`
	GPUs      []GPU `json:"gpus"`
	// Kernels has every kernel, the longest total first.
	Kernels []Kernel `json:"kernels"`
	// GraphLaunches counts launches of CUDA graphs, whether or not they left GPU records.
	GraphLaunches int64 `json:"graph_launches"`
	// Syncs has the calls that block a thread, the most costly first.
	Syncs    []Sync   `json:"syncs"`
	Warnings []string `json:"warnings"`
}

// GPU is the ledger of one device.
type GPU struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Window runs from the first GPU operation in the profile to the last.
	Window time.Duration `json:"window_ns"`
	// Busy is the time in which any kernel, graph, copy or memset ran.
	Busy time.Duration `json:"busy_ns"`
	// Buckets sum to Window exactly.
	Buckets map[string]time.Duration `json:"buckets"`
	// IdleBuckets names those of them that are idle time.
	IdleBuckets []string `json:"idle_buckets"`
	// Owners divides the buckets of kernel categories by kernel.
	Owners []Owner `json:"-"`
}

// Owner is one kernel's part of a bucket.
type Owner struct {
	Bucket string
	// Kernel indexes [Diagnosis.Kernels].
	Kernel int
	Owned  time.Duration
}

// Kernel is all the runs of one kernel.
type Kernel struct {
	// Name is in full, as the profile has it.
	Name      string `json:"name"`
	ShortName string `json:"short_name"`
	Category  string `json:"category"`
	Count     int64  `json:"count"`
	// Total is the plain sum of durations. Owned is its time in the ledger, which
	// is less where it overlapped other work.
	Total time.Duration `json:"total_ns"`
	Owned time.Duration `json:"owned_ns"`
}

// Sync is all the blocking calls to one API.
type Sync struct {
	API   string `json:"api"`
	Count int64  `json:"count"`
	// Blocked is how long threads waited, which costs nothing in itself. IdleCost
	// is an upper bound on the GPU idle time that the waiting caused.
	Blocked  time.Duration `json:"blocked_ns"`
	IdleCost time.Duration `json:"idle_cost_ns"`
}

// Profile reads an Nsight Systems SQLite export. One without GPU activity is an
// error that gives the likely cause.
func Profile(path string) (*Diagnosis, error) {
	t, err := nsys.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	window, ok := t.Window()
	if !ok {
		return nil, fmt.Errorf("%s: %w", path, explainNoGPURows(t))
	}
	d := &Diagnosis{Simulated: t.Simulated, GraphLaunches: countGraphLaunches(t), Syncs: []Sync{}}
	kernelOf := d.sumKernels(t)
	account := ledger.New(t, window, func(name int32) bool { return d.Kernels[kernelOf[name]].Category == kernels.Comm })
	for i, gpu := range t.GPUs {
		d.addGPU(GPU{ID: gpu.ID, Name: gpu.Name, Window: time.Duration(window.Length())}, account.GPUs[i], kernelOf)
	}
	for _, s := range account.Syncs {
		d.Syncs = append(d.Syncs, Sync{API: s.API, Count: s.Count, Blocked: time.Duration(s.Blocked), IdleCost: time.Duration(s.IdleCost)})
	}
	d.Warnings = checkCapture(t, len(account.LostLaunches))
	return d, nil
}

// sumKernels fills d.Kernels, and returns where each of the timeline's names went.
func (d *Diagnosis) sumKernels(t *timeline.Timeline) (kernelOf []int) {
	byName := map[string]*Kernel{}
	byIndex := make([]*Kernel, len(t.Names))
	for _, gpu := range t.GPUs {
		for _, op := range gpu.Ops {
			if op.Kind != timeline.Kernel {
				continue
			}
			if name := t.Names[op.Name]; byIndex[op.Name] == nil {
				if byName[name] == nil {
					category, short := kernels.Describe(name)
					byName[name] = &Kernel{Name: name, ShortName: short, Category: category}
				}
				byIndex[op.Name] = byName[name]
			}
			byIndex[op.Name].Count++
			byIndex[op.Name].Total += time.Duration(op.Length())
		}
	}
	d.Kernels = []Kernel{}
	for _, kernel := range byName {
		d.Kernels = append(d.Kernels, *kernel)
	}
	order := func(a, b Kernel) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(d.Kernels, order)

	kernelOf = make([]int, len(t.Names))
	for name, kernel := range byIndex {
		if kernel != nil {
			kernelOf[name], _ = slices.BinarySearchFunc(d.Kernels, *kernel, order)
		}
	}
	return kernelOf
}

func (d *Diagnosis) addGPU(gpu GPU, account *ledger.GPU, kernelOf []int) {
	gpu.Busy, gpu.Buckets, gpu.IdleBuckets = time.Duration(account.Busy()), map[string]time.Duration{}, []string{}
	book := func(bucket string, ns int64) {
		if ns != 0 {
			gpu.Buckets[bucket] += time.Duration(ns)
		}
	}
	for name, ns := range account.Owned {
		kernel := &d.Kernels[kernelOf[name]]
		kernel.Owned += time.Duration(ns)
		bucket := kernel.Category
		if bucket == kernels.Unknown { // that name belongs to idle time
			bucket = "unknown_kernel"
		}
		book(bucket, ns)
		gpu.Owners = append(gpu.Owners, Owner{Bucket: bucket, Kernel: kernelOf[name], Owned: time.Duration(ns)})
	}
	slices.SortFunc(gpu.Owners, func(a, b Owner) int { return cmp.Or(cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.Owned, b.Owned)) })
	book("graph_opaque", account.Graphs)
	book("copy", account.Copies)
	book("memset", account.Memsets)
	for cause, ns := range account.Idle {
		if book(string(cause), ns); ns != 0 {
			gpu.IdleBuckets = append(gpu.IdleBuckets, string(cause))
		}
	}
	slices.Sort(gpu.IdleBuckets)
	d.GPUs = append(d.GPUs, gpu)
}

func countGraphLaunches(t *timeline.Timeline) int64 {
	type launch struct {
		process     timeline.Process
		correlation uint32
	}
	uncalled := map[launch]bool{}
	for _, gpu := range t.GPUs {
		for _, op := range gpu.Ops {
			if op.Launch == timeline.NoCall && (op.InGraph || op.Kind == timeline.Graph) {
				uncalled[launch{op.Process, op.Correlation}] = true
			}
		}
	}
	count := int64(len(uncalled))
	for _, call := range t.Calls {
		if call.Class == timeline.GraphLaunch && !call.Nested && !call.Failed {
			count++
		}
	}
	return count
}
