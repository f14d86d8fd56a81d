package findings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/sim"
	"github.com/reprise/reprise/internal/testenv"
)

func TestEveryFindingHasItsFileAndIsInTheManual(t *testing.T) {
	manual := string(testenv.Read(t, filepath.Join(testenv.Root(), "docs", "findings.md")))
	for _, r := range rules {
		if _, err := os.Stat(string(r.id) + ".go"); err != nil {
			t.Errorf("%s has no file of its name", r.id)
		}
		if !strings.Contains(manual, "| `"+string(r.id)+"` |") {
			t.Errorf("%s is not in docs/findings.md", r.id)
		}
		if r.title == "" || r.adviceFor(engine.Unknown, engine.Deployment{}) == "" ||
			(r.price == nil) == (r.host == nil) {
			t.Errorf("%s needs a title, advice, and one of price and host", r.id)
		}
	}
}

// The simulator's tests check the price of every fault that it can plant.
func TestEveryFindingCanBePlanted(t *testing.T) {
	for _, r := range rules {
		if r.busy {
			continue
		}
		config := sim.DefaultConfig()
		config.Fault = sim.Fault(r.id)
		if _, err := sim.New(config); err != nil {
			t.Errorf("%s: %v", r.id, err)
		}
	}
}

func TestEveryKindOfLossHasOneUsualOwner(t *testing.T) {
	var owners [account.Losses][]engine.FindingID
	for _, r := range rules {
		if r.host == nil {
			continue
		}
		for _, kind := range r.host.kinds {
			owners[kind] = append(owners[kind], r.id)
		}
	}
	for kind, ids := range owners {
		if len(ids) != 1 {
			t.Errorf("loss %d is owned by %v", kind, ids)
		}
	}
}

func findRule(id engine.FindingID) *rule {
	for _, r := range rules {
		if r.id == id {
			return r
		}
	}
	return nil
}

func TestEnginesAdviseOnlyOnFindingsThatExist(t *testing.T) {
	ofTraffic := string(testenv.Read(t, filepath.Join(testenv.Root(), "docs", "findings.md")))
	for _, kind := range engine.Kinds {
		for id := range kind.Advice {
			if findRule(id) == nil && !strings.Contains(ofTraffic, "| `"+string(id)+"` |") {
				t.Errorf("%s has advice for %s, which is no finding", kind.Name, id)
			}
		}
	}
}

func TestAdviceIsTheEnginesOwnWhereItHasAny(t *testing.T) {
	for _, test := range []struct {
		id           engine.FindingID
		engine, want string
	}{
		{"eager_launches", "vllm", "--enforce-eager"},
		{"eager_launches", "sglang", "--disable-decode-cuda-graph"},
		{"eager_launches", "llama.cpp", "GGML_CUDA_DISABLE_GRAPHS"},
		{"eager_launches", "paddock", "Use CUDA graphs"},
		{"cpu_split", "ollama", "-ngl 999"},
		{"cpu_split", "ollama", "Ollama has num_gpu"},
		{"late_rank", "vllm", "numactl"},
		{"slow_collectives", "sglang", "--pp-size"},
		{"slow_collectives", "llama.cpp", "--split-mode layer"},
	} {
		got := findRule(test.id).adviceFor(engine.Named(test.engine), engine.Deployment{})
		if !strings.Contains(got, test.want) {
			t.Errorf("%s on %s: got %q, want it to name %s", test.id, test.engine, got, test.want)
		}
	}
}

func TestDrained(t *testing.T) {
	// Two GPUs compute for 400 each, in four micro-batches. Overlapped, that takes 400 + 400/4 = 500.
	for _, test := range []struct {
		name   string
		kind   *engine.Kind
		passes int32
		length int64
		want   int64
	}{
		{"one at a time", engine.LlamaCpp, 4, 820, 320},
		{"just under a quarter saved", engine.LlamaCpp, 4, 725, 225},
		{"over a quarter saved", engine.LlamaCpp, 4, 724, 0},
		{"one micro-batch", engine.LlamaCpp, 1, 820, 0},
		{"another engine", engine.Named("vllm"), 4, 820, 0},
	} {
		step := &steps.Step{Interval: timeline.Interval{End: test.length}, Passes: test.passes}
		if got := Drained(test.kind, step, 800, 400); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}

func TestFormatDuration(t *testing.T) {
	for ns, want := range map[int64]string{999: "999ns", 1_234_567: "1.23ms", 98_765_432_100: "1m38.8s"} {
		if got := formatDuration(ns); got != want {
			t.Errorf("%d ns is %s, want %s", ns, got, want)
		}
	}
}
