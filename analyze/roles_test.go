package analyze_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/testenv"
)

func withModel(t *testing.T, name string) analyze.ProfileOptions {
	t.Helper()
	return analyze.ProfileOptions{ModelConfig: testenv.Data(t, "models/"+name+".json")}
}

// shareOfRoles returns the share of all the roles' time that some of them have.
func shareOfRoles(d *analyze.Diagnosis, names ...string) float64 {
	var some, all time.Duration
	for _, role := range d.Roles {
		all += role.Owned
		if slices.Contains(names, role.Name) {
			some += role.Owned
		}
	}
	return float64(some) / float64(all)
}

func checkWithin(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if math.Abs(got-want) > share*want {
		t.Errorf("%s is %.4g, want within %.0f%% of %.4g", what, got, 100*share, want)
	}
}

func TestARealDecodeStepHasItsWorkedFloor(t *testing.T) {
	d := profile(t, withModel(t, "Qwen3-8B"), kineto(t, "sglang_decode_full_graph"))
	r := d.Roofline[0]
	if len(d.Roofline) != 1 || r.Phase != "decode" || *r.Bound != "memory" {
		t.Fatalf("got %+v, want a decode that memory binds", d.Roofline)
	}
	checkWithin(t, "the bytes", float64(*r.Bytes), 15.14e9+4.83e9, 0.01)
	checkWithin(t, "the floor", r.Floor.Seconds(), 3.77e-3, 0.01)
	checkWithin(t, "the busy time", r.Busy.Seconds(), 9.77e-3, 0.01)
	var owned, floors time.Duration
	for _, role := range d.Roles {
		owned += role.Owned
		if role.Floor != nil {
			floors += *role.Floor
		}
	}
	checkNear(t, "the roles' time", owned, d.GPUs[0].Busy, 0)
	checkNear(t, "the roles' floors", floors, *r.Floor, microsecond)
}

func TestRealProfilesHaveTheRolesThatTheirAuthorsFound(t *testing.T) {
	d := profile(t, analyze.ProfileOptions{}, kineto(t, "vllm_qwen35_gb10_10_steps"))
	checkWithin(t, "the output head", shareOfRoles(d, "output_head"), 0.130, 0.01)
	checkWithin(t, "the FP4 products", shareOfRoles(d, "attention_projections", "mlp"), 0.814, 0.01)

	// The sort, the scan and the softmax are 6.0%, and the masks between them are the sampler's too.
	d = profile(t, analyze.ProfileOptions{}, kineto(t, "vllm_gptoss_3090_17_steps"))
	if got := shareOfRoles(d, "sampler"); got < 0.060 || got >= 0.065 {
		t.Errorf("the sampler has %.4f, want 6%%", got)
	}
}

func TestAModelThatDoesNotFitTheProfileGetsNoFloor(t *testing.T) {
	for _, test := range []struct{ trace, model, hardware, want string }{
		{"sglang_decode_full_graph", "Qwen3-32B", "", "has 64 layers, but a GPU in the profile runs 36"},
		{"sglang_decode_full_graph", "Qwen3-8B", "bandwidth=600GB/s,fp16=125", "under the floor"},
		{"sglang_decode_full_graph", "gpt-oss-120b", "", "it has no kernels for experts, but the given model has experts"},
		{"vllm_decode_full_graph", "gpt-oss-20b", "", "give them with --hardware"},
		{"vllm_qwen35_gb10_10_steps", "Qwen3.5-27B", "", "on quantized weights, but the given model is not quantized"},
		{"vllm_qwen35_gb10_10_steps", "Qwen3.6-27B-NVFP4", "", "the attention_projections took"},
		{"block_eager_h100", "Qwen3-8B", "", "has no steps"},
	} {
		options := withModel(t, test.model)
		options.Hardware = test.hardware
		d := profile(t, options, kineto(t, test.trace))
		hasFloor := slices.ContainsFunc(d.Roles, func(role analyze.Role) bool { return role.Floor != nil })
		if len(d.Roofline) > 0 || hasFloor || !anyHas(d.Warnings, test.want) {
			t.Errorf("%+v: got %+v and the warnings %q, want no floor", test, d.Roofline, d.Warnings)
		}
	}
}

func TestAProfilesOwnGPUOutranksTheNameOfAnother(t *testing.T) {
	options := withModel(t, "Qwen3-8B")
	options.Hardware = "A10"
	d := profile(t, options, kineto(t, "sglang_decode_full_graph"))
	checkWithin(t, "the floor", d.Roofline[0].Floor.Seconds(), 3.77e-3, 0.01)
	if !anyHas(d.Warnings, "--hardware names the A10") {
		t.Errorf("got the warnings %q, want one of the other GPU", d.Warnings)
	}
}

func TestOneRankOfEightHasAnEighthOfTheHead(t *testing.T) {
	d := profile(t, withModel(t, "gpt-oss-120b"), kineto(t, "vllm_b200_tp8_eager_prefill"))
	i := slices.IndexFunc(d.Roles, func(role analyze.Role) bool { return role.Name == "output_head" })
	// Its recorded shape has it reach 4.32 of the B200's 7.7 TB/s.
	checkWithin(t, "its share of the limit", d.Roles[i].Floor.Seconds()/d.Roles[i].Owned.Seconds(), 4.32/7.7, 0.03)
}

func TestAJoinedRunGivesTheStepsTheirContext(t *testing.T) {
	// SmolLM2 keeps 3 keys and values of 64 elements in each of 30 layers, here at 2 bytes each.
	const bytesPerToken = 30 * 3 * 2 * 64 * 2
	path := testenv.Data(t, "vllm-cpu-run")
	var contexts int64
	for _, row := range testenv.Rows(t, path) {
		for token := int64(1); row.Trial.Phase == "profiled" && token < row.Reply.Usage.Output.Value; token++ {
			contexts += row.Reply.Usage.Input.Value + token
		}
	}
	d := profile(t, analyze.ProfileOptions{
		Run:         testenv.Open(t, path),
		ModelConfig: llamaConfig(t, 30, 576, 1536, 9, 3, 49152),
		Hardware:    "bandwidth=100GB/s",
	})
	i := slices.IndexFunc(d.Roles, func(role analyze.Role) bool {
		return role.Phase == "decode" && role.Name == "attention"
	})
	// One of the 42 decoded tokens came from a mixed step.
	checkWithin(t, "attention's floor", d.Roles[i].Floor.Seconds(), float64(contexts)*41/42*bytesPerToken/100e9, 0.01)
}

// llamaConfig returns the path of the configuration of a dense model of 16 bits.
func llamaConfig(t *testing.T, layers, hidden, intermediate, heads, kvHeads, vocabulary int) string {
	t.Helper()
	return testenv.Write(t, "config.json", fmt.Appendf(nil, `{"model_type": "llama", "torch_dtype": "bfloat16",
		"num_hidden_layers": %d, "hidden_size": %d, "intermediate_size": %d, "num_attention_heads": %d,
		"num_key_value_heads": %d, "vocab_size": %d}`, layers, hidden, intermediate, heads, kvHeads, vocabulary))
}
