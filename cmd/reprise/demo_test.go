package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
)

const (
	// In the demo 8 agents take 5 turns, and 3 of them start a sub-agent that takes 2.
	demoSessions = 8
	demoRequests = 8*5 + 3*2
	// demoProfiledRequests is the length of its profiled round.
	demoProfiledRequests = 16
	// demoFaultCost is what its fault adds to each step.
	demoFaultCost = 2 * time.Millisecond
)

func TestDemo(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "it's here")
	// It gets a process of its own, since in this one a test that forks could hold the demo's ports for a moment.
	printed := runProgram(t, "reprise", "demo", "-o", dir)
	wantText(t, printed, "$ reprise capture --upstream", `it'\''s here'`, "[serial_steps]", "cudaStreamSynchronize",
		"prod  [simulated]", "runs/sim  [simulated]", "$ reprise replay --plan fixes.yaml")
	_, ending, _ := strings.Cut(printed, "$ reprise compare tried")
	wantText(t, ending, "[simulated]", "serial_steps", "without --fault")
	if lines := strings.Count(printed, "\n"); lines > 80 {
		t.Errorf("the demo printed %d lines, want at most 80", lines)
	}

	t.Run("capture", func(t *testing.T) { checkDemoCapture(t, filepath.Join(dir, "prod")) })
	t.Run("fix", func(t *testing.T) { checkDemoFix(t, filepath.Join(dir, "tried")) })
	t.Run("profile", func(t *testing.T) { checkDemoProfile(t, dir) })
}

// checkDemoCapture checks the capture, and that each way of exporting it keeps the mark of a simulation.
func checkDemoCapture(t *testing.T, prod string) {
	s := inspected(t, prod)
	wantEqual(t, "failed requests", s.Failed, 0)
	if s.IdealReuse <= s.Input/2 || s.Cached <= s.Input/2 {
		t.Errorf("got %+v, want most of the input to be reusable and cached", s)
	}
	if s.Span <= 0 || s.TTFT.P50 <= 0 || s.EndToEnd.P99 <= 0 || s.Lateness != nil {
		t.Errorf("got %+v, want times but no lateness", s)
	}
	csv := testenv.Write(t, "requests.csv", []byte(succeed(t, "inspect", prod, "--csv").stdout))
	for _, path := range []string{prod, csv, converted(t, ".jsonl", prod), converted(t, ".parquet", prod)} {
		s := inspected(t, path)
		wantEqual(t, path+" is simulated", s.Simulated, true)
		wantEqual(t, "requests in "+path, s.Requests, demoRequests)
		wantEqual(t, "sessions in "+path, s.Sessions, demoSessions)
	}
}

func checkDemoFix(t *testing.T, tried string) {
	const fixed = "sim-fix-serial_steps"
	compared := succeed(t, "compare", tried, "--json")
	wantEqual(t, "the runs", compared.query("runs.#.name"), `["sim","`+fixed+`"]`)
	wantEqual(t, "the fix", compared.query("fixes.0.[name,change]"), `["`+fixed+`","without --fault"]`)
	wantNoText(t, compared.query("fixes.0.gain"), "null")
	c := decode[comparisonJSON](t, "compare", onTime(t, tried, "sim", fixed))
	if !c.Simulated || !c.EqualWork {
		t.Errorf("got %+v, want simulated and equal work", c)
	}
	if c.Runs[1].TPOT == nil || c.Runs[1].Lateness == nil {
		t.Errorf("got %+v, want a time per token and a lateness", c.Runs[1])
	}
}

func checkDemoProfile(t *testing.T, dir string) {
	wantEqual(t, "profiled requests", len(profiledRows(t, filepath.Join(dir, "runs", "sim"))), demoProfiledRequests)
	d := decode[diagnosisJSON](t, "analyze", filepath.Join(dir, "runs", "sim"))
	wantEqual(t, "simulated", d.Simulated, true)
	wantEqual(t, "the costliest sync", d.Syncs[0].API, "cudaStreamSynchronize")
	// A step that follows a wait for a request loses nothing to the sync.
	planted := (d.GraphLaunches - demoProfiledRequests) * int64(demoFaultCost)
	if d.Syncs[0].IdleCost < planted*9/10 {
		t.Errorf("the sync cost %d ns, want the %d that were planted", d.Syncs[0].IdleCost, planted)
	}
	top := runProgram(t, "go", "tool", "pprof", "-top", "-unit", "ns", filepath.Join(dir, "gpu.pb.gz"))
	wantText(t, top, "simulated", fmt.Sprintf("of %dns total", d.GPUs[0].Window), "host_code", "gemm_mlp")
}
