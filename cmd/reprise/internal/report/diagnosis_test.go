package report

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/testenv"
)

// times maps buckets or owners to their time.
type times = map[string]time.Duration

// profileDiagnosis has one GPU, which is busy for 600 ms of a second.
func profileDiagnosis() *analyze.Diagnosis {
	return &analyze.Diagnosis{
		Engine: "vllm", From: 2 * time.Second, To: 3 * time.Second,
		GPUs: []analyze.GPU{{
			ID: 4, Name: "A10", Window: time.Second, IdleBuckets: []string{"host_code", "jit", "alloc"},
			Ledger: analyze.Ledger{Busy: 600 * ms, Buckets: times{
				"gemm": 450 * ms, "attention": 150 * ms, "host_code": 399 * ms, "jit": ms / 2, "alloc": ms / 2,
			}},
			Phases: map[string]analyze.Ledger{
				"prefill": {Buckets: times{"gemm": 180 * ms, "host_code": 20 * ms}},
				"decode":  {Buckets: times{"gemm": 270 * ms, "attention": 150 * ms, "host_code": 80 * ms}},
			},
		}},
	}
}

func viewOfDiagnosis(d *analyze.Diagnosis, top int) view {
	return func(w io.Writer, style page.Style) error { return Diagnosis(w, "gpu", d, top, Next{}, style) }
}

func TestTheLedgerSumsInEachPhase(t *testing.T) {
	got := markdown(t, viewOfDiagnosis(profileDiagnosis(), 10))
	wantText(t, got, "Verdict: nothing significant.",
		"40.0% of the time is idle, and 39.9% is host_code.",
		"1 GPU, busy for 60.0% of the 1.00 s window that starts at 2.000000 s. "+
			"The largest parts of that work: gemm 75.0%, attention 25.0%. Engine: vllm.",
		"GPU 4 (A10): busy for 60.0% of a 1.00 s window", "No sync points")
	wantTable(t, got, "|  | time | all |  | prefill | decode |  |",
		"| busy | 600 ms | 60.0% |  | 90.0% | 84.0% |  |",
		"| gemm | 450 ms | 45.0% |  | 90.0% | 54.0% |  |",
		"| attention | 150 ms | 15.0% |  |  | 30.0% |  |",
		"| idle | 400 ms | 40.0% |  | 10.0% | 16.0% |  |",
		"| host_code | 399 ms | 39.9% |  | 10.0% | 16.0% | the launching thread ran its own code |",
		"| 2 others | 1.00 ms | 0.1% |  |  |  |  |")
}

// detailedDiagnosis adds a row to every list of profileDiagnosis.
func detailedDiagnosis() *analyze.Diagnosis {
	d := profileDiagnosis()
	d.Findings = []analyze.Finding{{
		ID: "sync", Title: "The host waits", Evidence: "many syncs", Advice: "async scheduling",
		Cost: 301 * ms, PerStep: new(3 * ms), MaxGain: 0.31, GPU: 4, At: 2500 * ms, SimulatedOnly: true,
	}}
	d.Steps = analyze.Steps{
		Count: 40, Basis: "graphs", List: []analyze.Step{{}},
		Kinds: []analyze.StepKind{{
			Phase: "decode", Mode: "full", Count: 39, Total: 700 * ms, Time: distribution(100, ms),
			Requests: distribution(10, 1), Tokens: distribution(20, 1),
			GraphLaunches: &analyze.Distribution{Min: 1, Max: 1},
		}},
		Outliers: []analyze.Step{{Phase: "decode", At: 2100 * ms, Time: 222 * ms, Usual: 111 * ms, Cause: "jit"}},
	}
	d.Parallel = &analyze.Parallel{
		MeanAtWork: 0.6, LateGPU: new(5), Overlap: 0.12,
		Stages:   []analyze.Stage{{GPUs: []int{4, 5}, Load: 401 * ms, Bubble: 402 * ms}},
		Proposal: &analyze.Proposal{Setting: "a split of 6,6", Gain: 403 * ms},
	}
	d.Splits = []analyze.Splits{{
		Kind: "graph_break", Count: 8, PerStep: 2, Cost: 160 * ms,
		Sites: []analyze.SplitSite{{GPU: 4, Before: "norm", Count: 5, Cost: 150 * ms}},
	}}
	d.Scheduler = &analyze.Scheduler{
		PrefillSplits: 31, DecodeSplits: 32, UsualSplits: 2, Offloaded: 20, Layers: 33,
		CPUOps: map[string]int{"ADD": 1, "MUL_MAT": 7}, WhyNot: "one GPU",
	}
	d.SyncSites = []analyze.SyncSite{
		{Sync: analyze.Sync{API: "cudaMemcpyAsync", Count: 9, Blocked: 501 * ms, IdleCost: 302 * ms}, Hidden: true},
	}
	d.APIs = []analyze.API{{Name: "cudaLaunchKernel", Count: 4, Total: 100 * ms, BackPressure: 70 * ms}}
	d.Kernels = []analyze.Kernel{
		{ShortName: "matmul", Category: "gemm", Count: 3, Total: 450 * ms},
		{ShortName: "flash", Category: "attention", Count: 6, Total: 150 * ms},
	}
	d.UnknownKernelShare = 0.07
	d.GraphLaunches = 38
	d.Ranges = []analyze.Range{{Name: "forward", Count: 37, GPU: 601 * ms, Host: 602 * ms}}
	return d
}

func TestDiagnosisPutsEachFigureUnderItsLabel(t *testing.T) {
	got := markdown(t, viewOfDiagnosis(detailedDiagnosis(), 1))
	wantText(t, got,
		"Verdict: The host waits. Fixing it would cut the working time by up to 31.0%.",
		"### 1. The host waits  [sync]\n\n- **Cost** 301 ms, or 3.00 ms a step; the gain is at most 31.0%\n"+
			"- **Seen** many syncs\n- **Worst** at 2.500000 s on GPU 4\n- **Try** async scheduling\n- **Note** This rule has been checked only",
		"40 steps wholly in the window, found by graphs; their phases are inferred",
		"the decode step at 2.100000 s took 222 ms, not the usual 111 ms; most of that is jit.",
		"waited most for GPU 5.", "The stages reach 12.0%",
		"a split of 6,6 would save about 403 ms. Whether it fits in each card's memory was not checked.",
		"31 splits in prefill and 32 in decode, where 2 are usual. 20 of 33 layers are on a GPU. "+
			"On the CPU: MUL_MAT ×7, ADD ×1. Pipelining is off: one GPU.",
		"cudaLaunchKernel averages 25.0 ms, but 70.0% of that is back-pressure",
		"Top kernels (1 of 2; 7.0% of kernel time has no category; graph launches: 38)")
	wantTable(t, got, "| phase | graph mode | steps | batch | tokens | graphs | median | longest | total |",
		"| decode | full | 39 | 10 to 14 | 20 to 24 | 1 | 101 ms | 104 ms | 700 ms |")
	wantTable(t, got, "| stage | GPUs | load | bubble |", "| 1 | 4 5 | 401 ms | 402 ms |")
	wantTable(t, got, "|  | a step | splits | cost | each | between |",
		"| graph_break | 2.00 | 8 | 160 ms | 20.0 ms |  |",
		"| GPU 4 |  | 5 | 150 ms | 30.0 ms | norm → … |")
	wantTable(t, got, "| calls | blocked | idle caused | site |", "| 9 | 501 ms | 302 ms | (hidden) cudaMemcpyAsync |")
	wantTable(t, got, "| total | of kernels | runs | mean | category | kernel |",
		"| 450 ms | 75.0% | 3 | 150 ms | gemm | matmul |")
	wantTable(t, got, "| GPU | host | count | range |", "| 601 ms | 602 ms | 37 | forward |")
}

// TestGoldenTerminal holds the bold text and the bars that only a terminal gets.
func TestGoldenTerminal(t *testing.T) {
	got := render(t, page.Style{Terminal: true}, viewOfDiagnosis(detailedDiagnosis(), 10))
	testenv.Golden(t, "report/terminal.txt", strings.ReplaceAll(got, "\x1b", "␛"))
}

func runDiagnosis() *analyze.Diagnosis {
	typical := analyze.Breakdown{
		Total: 515 * ms,
		Parts: analyze.Parts{
			BeforeFirstStep: 101 * ms, BehindPrefill: 102 * ms, OwnPrefill: 103 * ms,
			DecodeSteps: 104 * ms, Delivery: 105 * ms,
		},
		Owners: times{"gemm": 315 * ms, "host_code": 200 * ms},
	}
	tail := analyze.Breakdown{
		Total:  900 * ms,
		Parts:  analyze.Parts{BeforeFirstStep: 200 * ms, BehindPrefill: 700 * ms},
		Owners: times{"gemm": 650 * ms, "host_code": 250 * ms},
	}
	return &analyze.Diagnosis{
		Latency: &analyze.Latencies{
			Basis: analyze.FromProfile, ClockSkew: new(-7 * ms), ClockError: new(2 * ms), Unexplained: 6,
			TTFT:         &analyze.Contrast{Typical: typical, Tail: tail},
			Overhead:     &analyze.Overhead{Requests: 8, TTFT: new(1.25), TPOT: new(0.9)},
			Observations: []analyze.Observation{{ID: "cache_misses", Text: "Many."}},
		},
		Requests: []analyze.RequestLatency{
			{ID: "quick", Membership: "exact", TTFT: typical, EndToEnd: 600 * ms},
			{
				ID: "slow", Membership: "exact", At: time.Second, TTFT: tail, Decode: typical, EndToEnd: 1500 * ms,
				OutputTokens: 9, GPUShare: new(44 * ms),
			},
			{ID: "vague", Membership: "inferred", EndToEnd: 300 * ms},
		},
	}
}

func TestLatenciesSetTheTypicalAgainstTheTail(t *testing.T) {
	got := markdown(t, viewOfDiagnosis(runDiagnosis(), 10))
	wantText(t, got, "3 requests explained", "The other 6 failed,",
		"The run's clock is 7.00 ms behind, give or take 2.00 ms.",
		"exact for 2, inferred for 1 and unknown for 0.",
		"The profiler's overhead, against the same 8 requests without it, "+
			"is +25.0% of TTFT and -10.0% of time per token.",
		"TTFT is typically 515 ms, and 900 ms in the tail, where a request spends 598 ms more behind others' prefill",
		"the largest difference is 335 ms of gemm.",
		"- **cache misses** Many.")
	wantTable(t, got, "|  | typical | tail |",
		"| queued or in transit | 101 ms | 200 ms |",
		"| behind others' prefill | 102 ms | 700 ms |",
		"| in its own prefill | 103 ms |  |",
		"| in decode steps | 104 ms |  |",
		"| in delivery | 105 ms |  |",
		"| in all | 515 ms | 900 ms |",
		"| of that, gemm | 315 ms | 650 ms |",
		"| of that, host_code | 200 ms | 250 ms |")
	wantTable(t, got, "| id | TTFT | end-to-end | mostly |",
		"| slow | 900 ms | 1.50 s | behind others' prefill |",
		"| quick | 515 ms | 600 ms | in delivery |",
		"| vague | 0 ns | 300 ms | queued or in transit |")
}

func TestRequestLatency(t *testing.T) {
	d := runDiagnosis()
	got := markdown(t, func(w io.Writer, style page.Style) error { return RequestLatency(w, d, d.Requests[1], style) })
	wantText(t, got, "## Request slow", "It was sent at 1.000000 s, and got 9 tokens. Its batch membership is exact.",
		"|  | to the first token | from then on |",
		"| in all | 900 ms | 515 ms |", "its own share is 44.0 ms.")
}

func TestIdleTimeWithoutACauseIsNotCalledInsignificant(t *testing.T) {
	idle := analyze.Ledger{Buckets: map[string]time.Duration{"gemm": 200 * ms, "unknown": 800 * ms}}
	d := &analyze.Diagnosis{To: time.Second, GPUs: []analyze.GPU{{Ledger: idle, IdleBuckets: []string{"unknown"}}}}
	wantText(t, verdictText(d), "does not show why the GPU idles for 80.0% of the time")
}
