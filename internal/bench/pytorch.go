package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// kinetoData is the folder of the real traces that are repeated.
const kinetoData = "../shared/data/kineto"

// realTrace is a trace in kinetoData.
type realTrace struct {
	name, file string
	// kernels is the number of its kernel events.
	kernels int64
}

// realTraces has a trace whose events are mostly Python's frames, and one with a larger share of kernels.
var realTraces = []realTrace{
	{name: "vLLM", file: "vllm_qwen35_gb10_10_steps.json.gz", kernels: 13_530},
	{name: "SGLang", file: "sglang_first_decode_b300.json.gz", kernels: 713},
}

// pytorchSpeed measures analyze on PyTorch traces of a gigabyte, and then beside HolisticTraceAnalysis.
func (b *bench) pytorchSpeed() error {
	const size, target = 1e9, 250
	if _, err := os.Stat(kinetoData); err != nil {
		fmt.Println("  skipped: it needs " + kinetoData)
		return nil //nolint:nilerr // The other benchmarks can still run.
	}
	for _, trace := range realTraces {
		for _, name := range []string{"trace.json", "trace.json.gz"} {
			path := filepath.Join(b.dir, name)
			own, megabytes, err := b.analyzeRepeated(trace, path, size)
			if err != nil {
				return err
			}
			speed := megabytes / own.wall.Seconds()
			fmt.Printf("  %s, %.0f MB as %s: %.0f MB/s (target %d: %s), %.1f s of CPU, %.0f MB of memory\n",
				trace.name, megabytes, name, speed, target, verdict(speed >= target), own.cpu.Seconds(), own.megabytes)
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return b.besideHTA(realTraces[0])
}

// analyzeRepeated repeats a trace until its JSON has size bytes, and leaves it at path. It returns the cost of the
// fastest of three analyses, and the JSON's size.
func (b *bench) analyzeRepeated(trace realTrace, path string, size int) (own cost, megabytes float64, err error) {
	r, err := newRepeater(filepath.Join(kinetoData, trace.file))
	if err != nil {
		return own, 0, err
	}
	copies := int64(size/r.size + 1)
	if err := r.save(path, copies); err != nil {
		return own, 0, err
	}
	own, err = b.analyzeBest(path, copies*trace.kernels)
	return own, float64(copies) * float64(r.size) / 1e6, err
}

// htaScript has HolisticTraceAnalysis load a folder's traces and sum their kernels. It prints the seconds that this
// took, which leave out the start of Python and its imports.
const htaScript = `
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.monotonic()
TraceAnalysis(trace_dir=sys.argv[1]).get_gpu_kernel_breakdown(visualize=False)
print(time.monotonic() - start)
`

// besideHTA measures both tools on one trace. It is smaller than the others, since HTA holds all of it in memory.
func (b *bench) besideHTA(trace realTrace) (err error) {
	const size = 200e6
	if exec.CommandContext(b.ctx, "python3", "-c", "import hta").Run() != nil {
		fmt.Println("  HolisticTraceAnalysis is skipped: install it with `pip install HolisticTraceAnalysis`")
		return nil //nolint:nilerr // The other benchmarks can still run.
	}
	dir, err := os.MkdirTemp(b.dir, "hta-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	own, megabytes, err := b.analyzeRepeated(trace, filepath.Join(dir, "trace.json"), size)
	if err != nil {
		return err
	}
	peer, err := b.measure("python3", "-c", htaScript, dir)
	if err != nil {
		return fmt.Errorf("HolisticTraceAnalysis: %w", err)
	}
	output := strings.TrimSpace(string(peer.output))
	seconds, err := strconv.ParseFloat(output[strings.LastIndexByte(output, '\n')+1:], 64)
	if err != nil {
		return fmt.Errorf("HolisticTraceAnalysis: %w", err)
	}
	fmt.Printf("  %s, %.0f MB: reprise %.2f s and %.0f MB; HolisticTraceAnalysis %.1f s and %.0f MB, "+
		"%.0f and %.0f times as much\n", trace.name, megabytes, own.wall.Seconds(), own.megabytes,
		seconds, peer.megabytes, seconds/own.wall.Seconds(), peer.megabytes/own.megabytes)
	return nil
}
