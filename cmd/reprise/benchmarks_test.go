package main

import (
	"math"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
)

// The figures are those of each tool's own summary.
func TestThroughputWithoutSendTimesIsTheToolsOwn(t *testing.T) {
	t.Parallel()
	for want, args := range map[float64][]string{
		790.9570: {testenv.Data(t, "results/llmperf")},
		207.7420: {testenv.Data(t, "results/genai-bench-h100"), "--load", "2"},
		88.2188:  {testenv.Testdata("inputs/imports/sglang/two-runs.jsonl.gz"), "--load", "rate=5"},
	} {
		summary := succeed(t, append([]string{"inspect", "--json"}, args...)...).stdout
		if got := gjson.Get(summary, "output_tokens_per_s").Num; math.Abs(got/want-1) > 1e-5 {
			t.Errorf("%s: got %v tokens a second, want %v", args, got, want)
		}
	}
}

func TestTwoRealSweepsAreComparedAtTheLoadsThatBothHave(t *testing.T) {
	t.Parallel()
	text := succeed(t, "compare", testenv.Data(t, "results/guidellm-budget-4096"),
		testenv.Data(t, "results/guidellm-budget-64")).stdout
	if !strings.Contains(text, "guidellm-budget-4096 is faster in 2 of 2 trials") ||
		!strings.Contains(text, "unpaired") {
		t.Errorf("got %s", text)
	}
}

// vLLM's own stamps say that its requests spent 98% of their TTFT in its queue.
func TestARealOverloadIsCalledOne(t *testing.T) {
	t.Parallel()
	text := succeed(t, "analyze", testenv.Data(t, "results/vllm-overload/RTXPRO6000/Qwen3-32B")).stdout
	if !strings.Contains(text, "Verdict: no setting to change. But requests spent 98") {
		t.Errorf("got %s", text)
	}
}

func TestRequestsAtARateWithoutSendTimesAreNotExplained(t *testing.T) {
	t.Parallel()
	diagnosis := runOnStoredInputs(t, "analyze imports/sglang/two-runs.jsonl.gz --load 5 --json").stdout
	if gjson.Get(diagnosis, "requests.#").Int() != 0 || !strings.Contains(diagnosis, "no send times") {
		t.Errorf("got %s", diagnosis)
	}
}

// The real data has sessions that use two models, and its README gives their reuse by their hash ids alone.
func TestATracesOwnHashIDsDecideWhatItShares(t *testing.T) {
	t.Parallel()
	summary := succeed(t, "inspect", testenv.Data(t, "traces/weka"), "--json").stdout
	if got := gjson.Get(summary, "ideal_reuse_tokens").Int(); got != 25_364_992 {
		t.Errorf("got %d", got)
	}
}

func TestTheLoadsOfASweepAreNotReplayedAtOnce(t *testing.T) {
	t.Parallel()
	got := exitWith(t, 1, "replay", testenv.Testdata("inputs/imports/vllm/appended.json.gz"), "--dry-run")
	wantText(t, got.stderr, "convert --load")
}
