package main

import (
	"math"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestPredictionsOfStoredRunsOnACPU(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		asked, truth string
		tolerance    float64
	}{
		{
			asked:     "requests.parquet --measured measured/vllm-fit --batch-tokens 256 --concurrency 6 --max-batch 2",
			truth:     "vllm-cap2",
			tolerance: 0.1,
		},
		// Here nearly all of a step's time is its context's, and each slot computes the system prompt for itself.
		{asked: "agents.parquet --measured measured/llama-fit --timing causal", truth: "llama-agent", tolerance: 0.25},
	} {
		predicted := runOnStoredInputs(t, "predict measured/"+test.asked, "--json").stdout
		measured := runOnStoredInputs(t, "inspect measured/"+test.truth, "--json").stdout
		for _, key := range strings.Fields("ttft_ns.p50 tpot_ns.p50 e2e_ns.p50 e2e_ns.p90 output_tokens_per_s") {
			got, want := gjson.Get(predicted, key).Num, gjson.Get(measured, key).Num
			if want == 0 || math.Abs(got/want-1) > test.tolerance {
				t.Errorf("%s: %s is predicted as %v, and was %v", test.truth, key, got, want)
			}
		}
		missed := gjson.Get(predicted, "cached_tokens").Num - gjson.Get(measured, "cached_tokens").Num
		if math.Abs(missed) > 0.03*gjson.Get(measured, "input_tokens").Num {
			t.Errorf("%s: the cached tokens are off by %v", test.truth, missed)
		}
	}
}

// At load=3 this engine was overloaded, which a fit to its short closed loops does not show.
func TestAFitThatFailsItsOwnChecksIsNotToBeReliedOn(t *testing.T) {
	t.Parallel()
	got := runOnStoredInputs(t, "predict walkthrough/prod --measured walkthrough/closed/llama --load 3")
	wantText(t, got.stdout, "Do not rely on this yet")
	wantText(t, got.stderr, "the fit is poor", "at concurrency=4, on the half of the requests that it had not seen")
}
