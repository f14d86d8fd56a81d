// Command bench measures reprise beside its peers, in one run on one machine.
// It needs Linux, and sends load only to loopback.
//
//	go run ./internal/bench [--soak 10m] [NAME...]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/pflag"
)

// bench is what the benchmarks share.
type bench struct {
	ctx context.Context
	// dir is a temporary folder, and reprise the path of the binary that was built in it.
	dir     string
	reprise string
	// engine answers every request at the pace that the request asks for.
	engine *server
	// soak is how long the soak lasts. Zero skips it.
	soak time.Duration
	// tokenizer is the name or path of the peers' tokenizer.
	tokenizer string
	// gguf is the path of a model for llama-server. Empty skips the benchmark that needs it.
	gguf string
	// baseline is the path of another build of reprise, to measure as a further proxy. Empty means none.
	baseline string
}

// benchmarks lists every benchmark, in the order in which they run.
var benchmarks = []struct {
	name string
	run  func(*bench) error
}{
	{"latency", (*bench).addedLatency},
	{"cpu", (*bench).cpuPerChunk},
	{"request-cpu", (*bench).requestCPU},
	{"streams", (*bench).openStreams},
	{"large-body", (*bench).largeBody},
	{"budget", (*bench).memoryBudget},
	{"burst", (*bench).afterBurst},
	{"storage", (*bench).storage},
	{"import", (*bench).importScale},
	{"import-logs", (*bench).importLogs},
	{"import-limits", (*bench).importLimits},
	{"replay-lateness", (*bench).replayLateness},
	{"replay-cpu", (*bench).replayCPU},
	{"replay-streams", (*bench).replayStreams},
	{"replay-large", (*bench).replayLargeCapture},
	{"peers", (*bench).peers},
	{"peer-rates", (*bench).peakRates},
	{"agreement", (*bench).agreement},
	{"reports", (*bench).reports},
	{"production", (*bench).productionSize},
	{"analyze", (*bench).analyzeScale},
	{"pytorch", (*bench).pytorchSpeed},
	{"predict", (*bench).predictSpeed},
	{"soak", (*bench).soakMemory},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	soak := pflag.Duration("soak", 0, "how long the soak lasts; it is skipped without this")
	tokenizer := pflag.String("tokenizer", "HuggingFaceTB/SmolLM2-135M-Instruct",
		"the name or absolute path of the tokenizer that the peers need")
	gguf := pflag.String("gguf", "", "a small model for llama-server; agreement is skipped without it")
	baseline := pflag.String("baseline", "", "another build of reprise, for the benchmarks of capture to measure too")
	engineAddress := pflag.String("engine", "", "serve as the benchmarks' engine at this address")
	readAddress := pflag.String("read", "", "be the bare client of the engine at this address")
	pflag.Parse()
	if *readAddress != "" {
		return (&bench{ctx: context.Background()}).readStreams(*readAddress)
	}
	if *engineAddress != "" {
		return serveEngine(*engineAddress)
	}
	if runtime.GOOS != "linux" {
		return errors.New("the benchmarks read /proc, so they need Linux")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b := &bench{ctx: ctx, soak: *soak, tokenizer: *tokenizer, gguf: *gguf, baseline: *baseline}
	b.dir, err = os.MkdirTemp("", "reprise-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()

	if err := b.buildReprise(); err != nil {
		return err
	}
	b.engine, err = b.startEngine()
	if err != nil {
		return err
	}
	defer b.engine.stop()
	return b.runBenchmarks(pflag.Args())
}

func (b *bench) buildReprise() error {
	b.reprise = filepath.Join(b.dir, "reprise")
	build := exec.CommandContext(b.ctx, "go", "build", "-o", b.reprise, "github.com/reprise/reprise/cmd/reprise")
	output, err := build.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// runBenchmarks runs the named benchmarks, or all if there are no names.
func (b *bench) runBenchmarks(names []string) error {
	fmt.Printf("%s, %d cores\n", runtime.Version(), runtime.NumCPU())
	for _, benchmark := range benchmarks {
		if len(names) > 0 && !slices.Contains(names, benchmark.name) {
			continue
		}
		fmt.Println("\n" + benchmark.name)
		if err := benchmark.run(b); err != nil {
			return fmt.Errorf("%s: %w", benchmark.name, err)
		}
	}
	return nil
}

// verdict says whether a target was met.
func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
