package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
)

// bucketMeanings explains the buckets whose names do not explain themselves.
var bucketMeanings = map[string]string{
	"graph_opaque":       "CUDA graphs whose contents were not traced",
	"unknown_kernel":     "kernels that match no category",
	"comm":               "communication, including waits for other ranks",
	"host_code":          "the launching thread ran its own code, or had no request",
	"stall_or_no_load":   "no CUDA call for 100 ms or more",
	"sync_return":        "the thread was returning from a sync",
	"peer_wait":          "the thread waited for another GPU",
	"launch_call":        "the thread was launching kernels",
	"graph_launch_call":  "the thread was launching a graph",
	"copy_call":          "the thread was in a copy or memset call",
	"alloc":              "the thread was allocating or freeing memory",
	"module_load":        "the thread was loading GPU code",
	"graph_build":        "the thread was building a graph",
	"other_api":          "the thread was in another CUDA call",
	"profiler":           "the profiler's own overhead",
	"graph_internal":     "between the nodes of a graph",
	"launch_latency":     "launched work was on its way to the GPU",
	"queued_unexplained": "work was launched but had not started",
	"unobserved":         "launched work left no record",
	"unknown":            "the profile does not say",
}

// Diagnosis writes a profile's ledger, its top kernels and its sync points as text.
func Diagnosis(w io.Writer, name string, d *analyze.Diagnosis, topKernels int, style Style) error {
	p := &page{Style: style}
	p.title(name, d.Simulated)
	var launched int64
	for _, kernel := range d.Kernels {
		launched += kernel.Count
	}
	p.line(fmt.Sprintf("  %s; %s; CUDA graph launches: %s", Counted(int64(len(d.GPUs)), "GPU"), Counted(launched, "kernel run"), Count(d.GraphLaunches)))
	for _, gpu := range d.GPUs {
		p.ledger(gpu)
	}
	p.kernels(d.Kernels, topKernels)
	p.syncs(d.Syncs)
	return p.writeTo(w)
}

func gpuName(gpu analyze.GPU) string {
	if gpu.Name == "" {
		return fmt.Sprintf("GPU %d", gpu.ID)
	}
	return fmt.Sprintf("GPU %d (%s)", gpu.ID, gpu.Name)
}

// bucketsOf returns the idle buckets, or the others, the largest first.
func bucketsOf(gpu analyze.GPU, idle bool) []string {
	names := slices.SortedFunc(maps.Keys(gpu.Buckets), func(a, b string) int {
		return cmp.Or(cmp.Compare(gpu.Buckets[b], gpu.Buckets[a]), cmp.Compare(a, b))
	})
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(gpu.IdleBuckets, name) != idle })
}

func (p *page) ledger(gpu analyze.GPU) {
	p.heading(fmt.Sprintf("%s: busy for %s of a %s window", gpuName(gpu), percent(share(gpu.Busy, gpu.Window)), Duration(gpu.Window)))
	var rows [][]string
	add := func(name string, owned time.Duration, meaning string) {
		part := share(owned, gpu.Window)
		rows = append(rows, []string{name, Duration(owned), percent(part), p.bar(part), meaning})
	}
	add("busy", gpu.Busy, "")
	for _, name := range bucketsOf(gpu, false) {
		add("  "+name, gpu.Buckets[name], bucketMeanings[name])
	}
	add("idle", gpu.Window-gpu.Busy, "")
	for _, name := range bucketsOf(gpu, true) {
		add("  "+name, gpu.Buckets[name], bucketMeanings[name])
	}
	p.table("lrrll", nil, rows)
}

func (p *page) kernels(kernels []analyze.Kernel, top int) {
	shown := kernels[:min(top, len(kernels))]
	if len(shown) == 0 {
		return
	}
	var total time.Duration
	for _, kernel := range kernels {
		total += kernel.Total
	}
	var rows [][]string
	for _, k := range shown {
		rows = append(rows, []string{
			Duration(k.Total), percent(share(k.Total, total)), Count(k.Count), Duration(k.Total / time.Duration(k.Count)), k.Category, shorten(k.ShortName, 64),
		})
	}
	p.heading(fmt.Sprintf("Top kernels (%d of %d)", len(shown), len(kernels)))
	p.table("rrrrll", []string{"total", "of kernels", "runs", "mean", "category", "kernel"}, rows)
}

func (p *page) syncs(syncs []analyze.Sync) {
	p.heading("Sync points")
	if len(syncs) == 0 {
		p.line("  none")
		return
	}
	var rows [][]string
	for _, s := range syncs {
		rows = append(rows, []string{s.API, Count(s.Count), Duration(s.Blocked), Duration(s.IdleCost)})
	}
	p.table("lrrr", []string{"call", "calls", "thread blocked", "GPU idle caused"}, rows)
	p.line("  Blocked time is not lost time. The cost of a sync is the idle time that it caused, at most.")
}
