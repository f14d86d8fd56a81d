package analyze_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/testenv"
)

const microsecond, millisecond = time.Microsecond, time.Millisecond

// conclusion is what the README beside a real profile says of it.
type conclusion struct {
	file   string
	engine string
	// findings lists all the findings that the profile gets, the costliest first.
	findings []string
	// steps has the count, phase and mode of each kind of step.
	steps    []string
	tooShort bool
	// check, unless nil, holds the profile to the README's figures.
	check func(*testing.T, *analyze.Diagnosis)
}

var conclusions = []conclusion{
	{file: "kineto/vllm_decode_full_graph.json.gz", engine: "vllm", steps: []string{"1 decode full"}, tooShort: true},
	{file: "kineto/vllm_mixed_piecewise.json.gz", engine: "vllm", steps: []string{"1 mixed piecewise"}, tooShort: true},
	{
		file: "kineto/sglang_decode_full_graph.json.gz", engine: "sglang",
		steps: []string{"1 decode full"}, tooShort: true,
	},
	{
		file: "kineto/sglang_first_decode_b300.json.gz", engine: "sglang",
		steps: []string{"1 decode full"}, tooShort: true,
	},
	{
		file: "kineto/vllm_b200_tp8_eager_prefill.json.gz", engine: "vllm",
		findings: []string{"eager_launches", "serial_steps"}, steps: []string{"1 prefill eager"}, tooShort: true,
		check: checkHostCodeIsNamed,
	},
	{
		file: "kineto/vllm_gptoss_3090_17_steps.json.gz", engine: "vllm",
		findings: []string{"serial_steps", "heavy_head", "heavy_sampler"},
		steps:    []string{"1 mixed piecewise", "1 prefill piecewise", "15 decode full"},
		check:    checkSynchronousScheduling,
	},
	{
		file: "kineto/vllm_qwen35_gb10_10_steps.json.gz", engine: "vllm", steps: []string{"10 decode piecewise"},
		findings: []string{"heavy_head"}, check: checkBoundByProducts,
	},
	{file: "kineto/block_eager_h100.json.gz", findings: []string{"eager_launches"}, check: checkGainOfGraphs},
	{file: "kineto/block_graph_h100.json.gz", steps: []string{"5 unknown full"}},
	{file: "kineto/hta_alexnet_a100_syncs.json.gz", check: checkWarmUpIsOneOff},
	{
		file: "engine-nsys/vllm-mla-2gpu-20k.sqlite", engine: "vllm",
		findings: []string{"serial_steps"}, steps: []string{"1 prefill eager"}, tooShort: true,
		check: checkPreparation,
	},
	{
		file: "engine-nsys/vllm-mla-2gpu-20k-rerun1.sqlite", engine: "vllm",
		findings: []string{"serial_steps"}, steps: []string{"1 prefill eager"}, tooShort: true,
	},
	{
		file: "engine-nsys/vllm-mla-2gpu-80k.sqlite", engine: "vllm",
		findings: []string{"serial_steps"}, steps: []string{"1 prefill eager"}, tooShort: true,
	},
	{
		file:  "nsys/mamba-decode-graph/profile.sqlite",
		steps: []string{"1 unknown eager", "3 prefill eager", "394 decode full"},
	},
	{file: "nsys/lm-compile-graph/profile.sqlite", steps: []string{"10 unknown full"}},
	{file: "nsys/gb200-pdl-graph/profile.sqlite", steps: []string{"1000 unknown full"}},
	{file: "nsys/gb200-pdl-node/profile.sqlite"},
	{file: "nsys/saxpy-mpi-schema2/profile.sqlite"},
	// These two train eagerly, and sync many times in a pass. Their README gives no conclusion.
	{file: "nsys/lm-train-nvtx/profile.sqlite", findings: []string{"blocking_sync", "eager_launches"}},
	{file: "nsys/torch-2rank-trimmed/profile.sqlite", findings: []string{"blocking_upload", "eager_launches"}},
}

// withoutKernels lists the real profiles that support no verdict, with the reason that each is given.
var withoutKernels = map[string]string{
	"engine-nsys/vllm-no-kernels.sqlite":     "copies but no kernels, so there is no verdict",
	"nsys/trt-api-no-kernels/profile.sqlite": "530 launches but no GPU records",
}

func realProfile(t *testing.T, file string) string {
	t.Helper()
	if strings.HasSuffix(file, ".gz") {
		return testenv.Data(t, file)
	}
	return testenv.Unpacked(t, file)
}

func findingIDs(d *analyze.Diagnosis) (ids []string) {
	for _, f := range d.Findings {
		ids = append(ids, f.ID)
	}
	return ids
}

func stepKinds(d *analyze.Diagnosis) (kinds []string) {
	for _, kind := range d.Steps.Kinds {
		kinds = append(kinds, fmt.Sprintf("%d %s %s", kind.Count, kind.Phase, kind.Mode))
	}
	slices.Sort(kinds)
	return kinds
}

func TestRealProfilesGetTheirConclusions(t *testing.T) {
	for _, want := range conclusions {
		t.Run(want.file, func(t *testing.T) {
			t.Parallel()
			d := profile(t, analyze.ProfileOptions{}, realProfile(t, want.file))
			if got := findingIDs(d); !slices.Equal(got, want.findings) {
				t.Fatalf("the findings are %v, want %v", got, want.findings)
			}
			if got := stepKinds(d); !slices.Equal(got, want.steps) {
				t.Fatalf("the steps are %q, want %q", got, want.steps)
			}
			if d.Engine != want.engine || d.TooShort != want.tooShort {
				t.Errorf("the engine is %q and too_short is %t, want %q and %t",
					d.Engine, d.TooShort, want.engine, want.tooShort)
			}
			if want.check != nil {
				want.check(t, d)
			}
		})
	}
	for file, reason := range withoutKernels {
		t.Run(file, func(t *testing.T) { checkRefused(t, reason, analyze.ProfileOptions{}, realProfile(t, file)) })
	}
}

func TestEveryRealProfileHasAConclusion(t *testing.T) {
	data := filepath.Dir(testenv.Data(t, "kineto"))
	for _, pattern := range []string{"kineto/*.json.gz", "engine-nsys/*.sqlite.xz", "nsys/*/profile.sqlite.xz"} {
		paths, err := filepath.Glob(filepath.Join(data, pattern))
		testenv.Check(t, err)
		for _, path := range paths {
			file := strings.TrimSuffix(filepath.ToSlash(path[len(data)+1:]), ".xz")
			isListed := slices.ContainsFunc(conclusions, func(c conclusion) bool { return c.file == file })
			if !isListed && withoutKernels[file] == "" {
				t.Errorf("%s is held to no conclusion", file)
			}
		}
	}
}

func anyHas(names []string, part string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, part) })
}

// checkHostCodeIsNamed checks that the listed functions account for 95% of the 63.4 ms of the host's own code.
func checkHostCodeIsNamed(t *testing.T, d *analyze.Diagnosis) {
	var named time.Duration
	for _, function := range d.HostFunctions {
		named += function.Self
	}
	checkNear(t, "the time of the listed functions", named, 63_435_370, 63_435_370/20)
	for _, gap := range d.Gaps {
		if !anyHas(gap.Host, ".py(") {
			t.Errorf("the gap at %v names %q, want a Python function", gap.At, gap.Host)
		}
	}
}

func checkSynchronousScheduling(t *testing.T, d *analyze.Diagnosis) {
	f := d.Findings[0]
	checkNear(t, "the host's time in each step", *f.PerStep, 1200*microsecond, 100*microsecond)
	if !strings.Contains(f.Advice, "Turn on --async-scheduling") || f.SimulatedOnly {
		t.Errorf("got %+v, want the advice to overlap steps, from a rule that has met real profiles", f)
	}
	if len(d.OneOffs) != 2 {
		t.Fatalf("the one-offs are %+v, want the two compilations", d.OneOffs)
	}
	for i, want := range []time.Duration{2400 * microsecond, 1250 * microsecond} {
		checkNear(t, "the gap", d.Gaps[i].Duration, want, 5*microsecond)
		checkNear(t, "the one-off", d.OneOffs[i].Cost, want, 20*microsecond)
		if o := d.OneOffs[i]; o.Cause != "jit" || !anyHas(o.Host, "compile") {
			t.Errorf("got %+v, want a compilation", o)
		}
	}
	checkNear(t, "the median decode step", time.Duration(d.Steps.Kinds[0].Time.P50), 12_107*microsecond, 50*microsecond)
	if last := d.Steps.List[len(d.Steps.List)-1]; *last.Requests != 3 || *last.Tokens != 3 {
		t.Errorf("the last step has %d requests and %d tokens, want 3 without the padding", *last.Requests,
			*last.Tokens)
	}
}

func checkBoundByProducts(t *testing.T, d *analyze.Diagnosis) {
	checkNear(t, "the median step", time.Duration(d.Steps.Kinds[0].Time.P50), 77_038*microsecond, 400*microsecond)
	if batch := d.Steps.Kinds[0].Requests; batch.Min != 4 || batch.Max != 4 {
		t.Errorf("the batch sizes are %+v, want 4", batch)
	}
}

// checkGainOfGraphs checks the most that graphs are said to gain against the 73.6% that they really did.
func checkGainOfGraphs(t *testing.T, d *analyze.Diagnosis) {
	if gain := d.Findings[0].MaxGain; gain < 0.736 || gain > 0.836 {
		t.Errorf("the gain is at most %.3f, want a bound within ten points above 0.736", gain)
	}
}

// checkWarmUpIsOneOff checks that most of the 12.92 s, which is a first pass's warm-up, is listed as that.
func checkWarmUpIsOneOff(t *testing.T, d *analyze.Diagnosis) {
	var inWarmUp time.Duration
	for _, o := range d.OneOffs {
		if anyHas(o.Host, "warmup") {
			inWarmUp += o.Cost
		}
	}
	checkNear(t, "the cost of the warm-up", inWarmUp, 12_920*millisecond, 500*millisecond)
}

// checkPreparation checks the price of the 4.93 ms for which both GPUs idle before the first product.
func checkPreparation(t *testing.T, d *analyze.Diagnosis) {
	checkNear(t, "the cost", d.Findings[0].Cost, 4930*microsecond, 500*microsecond)
	for _, gpu := range d.GPUs {
		if ns := gpu.Buckets["stall_or_no_load"]; ns != 0 {
			t.Errorf("GPU %d has %v that may be no load, want none inside a step's label", gpu.ID, ns)
		}
	}
	if late := d.Parallel.LateGPU; late != nil {
		t.Errorf("GPU %d is called late, want none on the evidence of one step", *late)
	}
}

func TestOperatorsAreTheWorkOfAnEngineOnACPU(t *testing.T) {
	d := profile(t, analyze.ProfileOptions{Run: testenv.Open(t, testenv.Data(t, "vllm-cpu-run"))})
	want := []string{"1 mixed eager", "35 decode eager", "5 prefill eager"}
	if got := stepKinds(d); !d.OnCPU || !slices.Equal(got, want) {
		t.Errorf("the steps are %q and on_cpu is %t, want %q on a CPU", got, d.OnCPU, want)
	}
	// These are the figures of PyTorch's own table.
	top := d.Kernels[0]
	if top.Name != "_C::onednn_mm" || top.Count != 4961 || top.Category != "gemm" {
		t.Errorf("the top operator is %+v, want 4,961 products by _C::onednn_mm", top)
	}
	checkNear(t, "its time", top.Total, 2991*millisecond, millisecond)
	checkBucketsSum(t, d)
	for _, request := range d.Requests {
		if request.Membership != "exact" {
			t.Errorf("the steps of %s are %s, want exact", request.ID, request.Membership)
		}
	}
	if len(d.Requests) != 6 {
		t.Errorf("%d requests are explained, want 6", len(d.Requests))
	}
}
