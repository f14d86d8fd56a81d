package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// scaleProfile is a script that makes a large export by repeating a real profile.
	scaleProfile = "../shared/tools/scale-profile.py"
	// kernelsPerCopy is the number of kernels in that profile.
	kernelsPerCopy = 62_195
)

// analyzeCopies writes an export of so many copies to path, and leaves it there. It returns the cost of the fastest
// of three analyses.
func (b *bench) analyzeCopies(path string, copies int64) (best cost, err error) {
	if _, err := b.measure("python3", scaleProfile, path, strconv.FormatInt(copies, 10)); err != nil {
		return best, err
	}
	return b.analyzeBest(path, copies*kernelsPerCopy)
}

// analyzeBest returns the cost of the fastest of three analyses of a profile, which must find so many kernels.
func (b *bench) analyzeBest(path string, wantKernels int64) (best cost, err error) {
	for range 3 {
		c, err := b.measure(b.reprise, "analyze", path, "--json")
		if err != nil {
			return best, err
		}
		if best.output == nil || c.wall < best.wall {
			best = c
		}
	}
	var kernels int64
	for _, count := range gjson.GetBytes(best.output, "kernels.#.count").Array() {
		kernels += count.Int()
	}
	if kernels != wantKernels {
		return best, errors.New("kernels were lost")
	}
	return best, nil
}

// analyzeScale measures analyze on a large profile beside its peers, and then on one ten times as large.
func (b *bench) analyzeScale() error {
	const copies = 30
	if _, err := os.Stat(scaleProfile); err != nil {
		fmt.Println("  skipped: it needs " + scaleProfile)
		return nil //nolint:nilerr // The other benchmarks can still run.
	}
	path := filepath.Join(b.dir, "profile.sqlite")
	own, err := b.analyzeCopies(path, copies)
	if err != nil {
		return err
	}
	fmt.Printf("  %d kernels: %.2f s and %.0f MB (target 500: %s)\n",
		copies*kernelsPerCopy, own.wall.Seconds(), own.megabytes, verdict(own.megabytes < 500))
	if err := b.analyzePeers(path, own); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	large, err := b.analyzeCopies(path, 10*copies)
	if err != nil {
		return err
	}
	fmt.Printf("  ten times as many: %.1f s and %.0f MB, %.1f and %.1f times as much (target about 10)\n",
		large.wall.Seconds(), large.megabytes, float64(large.wall)/float64(own.wall), large.megabytes/own.megabytes)
	return os.Remove(path)
}

// analyzePeers measures each installed peer on the export at path, beside reprise's own cost.
func (b *bench) analyzePeers(path string, own cost) error {
	if installed("nsys", "install Nsight Systems, or conda-forge's nsight-compute") {
		var peer time.Duration
		for _, args := range [][]string{
			{"stats", "--report=cuda_gpu_kern_sum,cuda_api_sum,cuda_kern_exec_sum", "--format=csv", path},
			{"analyze", "--rule=gpu_gaps", "--format=csv", path},
		} {
			c, err := b.measure("nsys", args...)
			if err != nil {
				return err
			}
			peer += c.wall
		}
		ratio := float64(peer) / float64(own.wall)
		fmt.Printf("  nsys's four reports: %.1f s, %.1f times as long (target 50: %s)\n",
			peer.Seconds(), ratio, verdict(ratio >= 50))
	}
	if !installed("nsys-ai", "install it with `uv tool install nsys-ai`") {
		return nil
	}
	samples, err := b.runTree(b.dir, 10*time.Minute, []string{"nsys-ai", "diagnose", path, "--format", "json"})
	if err != nil {
		return fmt.Errorf("nsys-ai: %w", err)
	}
	took := samples[len(samples)-1].at.Sub(samples[0].at)
	peak := peakMegabytes(samples)
	fmt.Printf("  nsys-ai diagnose: %.1f s and %.0f MB, %.1f and %.1f times as much\n",
		took.Seconds(), peak, float64(took)/float64(own.wall), peak/own.megabytes)
	return nil
}
