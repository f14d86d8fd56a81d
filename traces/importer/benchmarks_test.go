package importer_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// loadsOf imports a benchmark, and returns the rows of each load.
func loadsOf(t *testing.T, path string) map[string][]traces.Row {
	t.Helper()
	rows, _ := opened(t, path)
	loads := map[string][]traces.Row{}
	for _, row := range rows {
		loads[row.Trial.Load] = append(loads[row.Trial.Load], row)
	}
	return loads
}

// checkLatencies wants a statistic of TTFT, TPOT and the end-to-end time within a share of some milliseconds. A zero
// stands for a figure that the reference lacks.
func checkLatencies(t *testing.T, rows []traces.Row, of func([]float64) float64, tolerance float64, want [3]float64) {
	t.Helper()
	for i, name := range []string{"TTFT", "TPOT", "the end-to-end time"} {
		values := milliseconds(rows, latencies[i])
		if want[i] != 0 && (len(values) == 0 || math.Abs(of(values)/want[i]-1) > tolerance) {
			t.Errorf("%s: got %v, want %v ms", name, values, want[i])
		}
	}
}

// The medians are those of the data's README.
func TestPublicBenchmarksGiveTheirMedians(t *testing.T) {
	for folder, want := range map[string]map[string][3]float64{
		"guidellm-budget-4096": {
			"concurrency=1": {228.5, 26.00, 992.9}, "rate=1.95": {953.9, 54.06, 3589.0},
			"rate=2.9":  {251.2, 53.34, 1898.2},
			"rate=3.84": {256.8, 86.39, 2462.5}, "burst=40": {4749.8, 117.15, 9315.1},
		},
		"guidellm-budget-64": {
			"concurrency=1": {930.9, 26.05, 1636.3}, "rate=0.759": {968.5, 27.09, 1857.3},
			"rate=0.923": {1047.2, 27.77, 1848.1}, "rate=1.09": {1512.9, 28.09, 2393.0},
			"burst=40": {18570.2, 28.06, 19453.3},
		},
		"genai-bench-h100": {
			"concurrency=2": {189.8, 8.44, 1898.2}, "concurrency=4": {199.1, 9.75, 2115.1},
			"concurrency=8": {201.1, 11.93, 2632.8}, "concurrency=16": {307.3, 14.74, 3345.2},
			"concurrency=32": {881.9, 20.07, 4832.3}, "concurrency=64": {4479.5, 22.30, 9390.2},
		},
		"llmperf": {"concurrency=20": {455.7}},
		"aiperf":  {"rate=20": {101.481, 0, 4081.866}},
	} {
		loads := loadsOf(t, testenv.Data(t, "results/"+folder))
		if len(loads) != len(want) {
			t.Errorf("%s has %d loads, want %d", folder, len(loads), len(want))
		}
		for load, medians := range want {
			t.Run(folder+" at "+load, func(t *testing.T) { checkLatencies(t, loads[load], median, 0.001, medians) })
		}
	}
}

func TestGuideLLMsOlderLayoutGivesItsOwnSummary(t *testing.T) {
	const name = "results/guidellm-older-layout/benchmarks.json"
	own := gjson.GetBytes(testenv.Read(t, testenv.Unpacked(t, name)), "benchmarks.0.metrics")
	rows := loadsOf(t, testenv.Data(t, name+".xz"))["rate=10"]
	checkLatencies(t, rows, mean, 0.001, [3]float64{
		own.Get("time_to_first_token_ms.successful.mean").Num,
		own.Get("inter_token_latency_ms.successful.mean").Num,
		own.Get("request_latency.successful.mean").Num * 1000,
	})
	if got := totalsOf(rows); got.requests != 609 || got.failed != 0 || got.output != 586*128 {
		t.Errorf("got %+v, want 586 replies of 128 tokens, and 23 that were cancelled", got)
	}
}

// The first request arrived at 1777142984.5786855 and was queued at once, at 479894.5810496. Its first token came at
// 479895.090848487, and its last at 479942.844225393.
func TestAnEnginesOwnStampsAreSetAgainstItsArrivals(t *testing.T) {
	rows, _ := opened(t, testenv.Data(t, "results/vllm-overload/RTXPRO6000/Qwen3-32B"))
	checkLatencies(t, rows[:1], mean, 0.01, [3]float64{509.8, 89.93, 48263.2})
	if len(rows) != 300 || rows[0].Request.Model != "Qwen/Qwen3-32B" {
		t.Errorf("got %d rows, the first %+v", len(rows), rows[0])
	}
}

// The figures are the means in each tool's own summary.
func TestRealResultsGiveTheirToolsOwnFigures(t *testing.T) {
	for _, test := range []struct {
		name, load       string
		requests, failed int64
		means            [3]float64
	}{
		{"vllm/rate5.json.gz", "rate=5", 24, 0, [3]float64{18.9648, 10.3803, 175.9095}},
		{"vllm/conc4.json.gz", "concurrency=4", 24, 0, [3]float64{31.7318, 11.5334, 211.8512}},
		{"vllm/failures.json.gz", "rate=5", 24, 7, [3]float64{14.4987, 10.1478, 187.0853}},
		{"sglang/two-runs.jsonl.gz", "rate=5", 24, 0, [3]float64{20.0935, 10.7186, 218.0729}},
		{"inference-perf", "rate=6", 18, 6, [3]float64{9.7462, 10.1824, 101.7343}},
	} {
		t.Run(test.name, func(t *testing.T) {
			rows := loadsOf(t, stored(test.name))[test.load]
			if got := totalsOf(rows); got.requests != test.requests || got.failed != test.failed {
				t.Errorf("got %+v", got)
			}
			checkLatencies(t, rows, mean, 0.003, test.means)
		})
	}
}

func TestAIPerfsWarmUpIsNotMeasured(t *testing.T) {
	own := gjson.ParseBytes(testenv.Read(t, stored("aiperf/profile_export_aiperf.json")))
	rows := loadsOf(t, stored("aiperf"))["rate=5"]
	checkLatencies(t, rows, mean, 0.0001, [3]float64{
		own.Get("time_to_first_token.avg").Num,
		own.Get("inter_token_latency.avg").Num,
		own.Get("request_latency.avg").Num,
	})
	if len(rows) != 27 || rows[2].Trial.Phase != traces.PhaseWarmup || rows[3].Trial.Phase != traces.PhaseMeasured {
		t.Errorf("got %d rows, want 3 of warm-up and 24 more", len(rows))
	}
}

// Of every ten requests, a proxy gave one a 500 and one a 429, and cut one short.
func TestFailuresKeepTheirStatuses(t *testing.T) {
	for _, name := range []string{
		"vllm/failures.json.gz", "sglang/failures.jsonl.gz", "guidellm", "aiperf", "inference-perf",
	} {
		rows, _ := opened(t, stored(name))
		var statuses []int
		for _, row := range rows {
			if row.Reply.Outcome == traces.Failed && !row.Reply.Usage.Output.Valid {
				statuses = append(statuses, row.Reply.Status)
			}
		}
		slices.Sort(statuses)
		if got := slices.Compact(statuses); !slices.Equal(got, []int{0, 429, 500}) {
			t.Errorf("%s: got the statuses %d", name, got)
		}
	}
}

func TestASummaryIsRefusedWithWhatToGiveInstead(t *testing.T) {
	for name, want := range map[string]string{
		"vllm/summary.json":                             "--save-detailed",
		"aiperf/profile_export_aiperf.json":             "profile_export.jsonl",
		"inference-perf/stage_0_lifecycle_metrics.json": "per_request_lifecycle_metrics.json",
	} {
		_, err := importer.Open(stored(name), importer.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestResultsAtOneLoadAreNotPooled(t *testing.T) {
	dir := t.TempDir()
	for name, source := range map[string]string{"a.json": "rate5.json.gz", "b.json": "failures.json.gz"} {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), testenv.Read(t, stored("vllm/"+source)), 0o600))
	}
	run, err := importer.Open(dir, importer.Options{})
	testenv.Check(t, err)
	var names []string
	for _, trial := range run.Trials() {
		settings := trial.Manifests()[0].Settings
		names = append(names, settings.Workload+" at "+settings.Load)
	}
	if want := []string{"a at rate=5", "b at rate=5"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
	testenv.Check(t, run.Close())
}

func TestSGLangsServerInfoIsTheSetup(t *testing.T) {
	path := testenv.Write(t, "data", []byte(`{"request_rate":Infinity,"duration":2,"input_lens":[5],"output_lens":[2],`+
		`"ttfts":[0.5],"itls":[[0.25]],"server_info":{"max_total_num_tokens":9000,"chunked_prefill_size":-1}}`))
	run, err := importer.Open(path, importer.Options{})
	testenv.Check(t, err)
	m := run.Manifests()[0]
	if m.Settings.Load != "burst=1" || m.Duration.Seconds() != 2 || *m.Engine.Setup.KVTokens != 9000 ||
		m.Engine.Setup.BatchTokens != nil {
		t.Errorf("got %+v", m)
	}
	testenv.Check(t, run.Close())
}
