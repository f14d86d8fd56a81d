package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"
)

// These are the public files that the benchmark of predict reads.
const (
	mooncakeHour = "../shared/data/traces/mooncake/conversation_trace.jsonl"
	publicSweep  = "../shared/data/results/guidellm-budget-4096"
	overloadRun  = "../shared/data/results/vllm-overload/RTX4090/Llama-3.1-8B/requests.jsonl"
)

// predictSpeed measures a fit by predicting one request, and a playing by what a long trace adds to that.
func (b *bench) predictSpeed() error {
	one := filepath.Join(b.dir, "one.parquet")
	if _, err := b.measure(b.reprise, "generate", "requests", "--requests", "1", "-o", one); err != nil {
		return err
	}
	var fit cost
	for _, measured := range []string{overloadRun, publicSweep} {
		var err error
		fit, err = b.measure(b.reprise, "predict", one, "--measured", measured)
		if err != nil {
			return err
		}
		fmt.Printf("  a fit to %s, with its checks: %.1f s (target 10: %s)\n",
			filepath.Base(measured), fit.wall.Seconds(), verdict(fit.wall < 10*time.Second))
	}
	var playing []time.Duration
	for _, repeats := range []int{1, 10} {
		whole, err := b.measure(b.reprise, "predict", mooncakeHour, "--measured", publicSweep,
			"--replicas", "8", "--repeat", strconv.Itoa(repeats))
		if err != nil {
			return err
		}
		playing = append(playing, whole.wall-fit.wall)
		fmt.Printf("  %d h of Mooncake on 8 replicas: %.1f s and %.0f MB, of which %.1f s are beyond the fit\n",
			repeats, whole.wall.Seconds(), whole.megabytes, (whole.wall - fit.wall).Seconds())
	}
	fmt.Printf("  the hour (target 5 s: %s); ten times the requests take %.1f times as long\n",
		verdict(playing[0] < 5*time.Second), float64(playing[1])/float64(playing[0]))
	return nil
}
