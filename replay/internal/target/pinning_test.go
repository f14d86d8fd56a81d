package target_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// endingAfter makes an engine end each reply after so many tokens despite ignore_eos, unless min_tokens holds it. All
// but the last of those tokens are reasoning.
func endingAfter(tokens int64) func(string, gjson.Result) *page {
	return func(_ string, body gjson.Result) *page {
		output := min(body.Get("max_tokens").Int(), max(tokens, body.Get("min_tokens").Int()))
		events := `data: {"choices":[{"delta":{"reasoning_content":"a"}}]}` + "\n\n"
		if output >= tokens {
			events += `data: {"choices":[{"delta":{"content":"OK"}}]}` + "\n\n"
		}
		usage := fmt.Sprintf(`{"prompt_tokens":9,"completion_tokens":%d}`, output)
		return &page{body: events + `data: {"choices":[{"finish_reason":"stop"}],"usage":` + usage + "}\n\n"}
	}
}

func TestMinTokensIsSentOnlyWhereIgnoreEOSDoesNotHold(t *testing.T) {
	for _, test := range []struct {
		name  string
		plant func(*scene)
		want  bool
	}{
		{name: "ignore_eos holds", plant: func(*scene) {}},
		{name: "ignore_eos holds, and there are no counts", plant: func(s *scene) { s.fake.hidesUsage = true }},
		{name: "neither holds", plant: func(s *scene) { s.fake.ignoresPinning = true }},
		{name: "there are no probes", plant: func(s *scene) { s.needs.NoProbes = true }},
		{name: "only min_tokens holds", plant: func(s *scene) { s.fake.intercept = endingAfter(2) }, want: true},
		{
			name:  "only min_tokens holds, and the model thinks for longer than the first probe",
			plant: func(s *scene) { s.fake.intercept = endingAfter(60) },
			want:  true,
		},
	} {
		run(t, test.name, func(t *testing.T) {
			s := newScene()
			test.plant(s)
			got := s.pass(t)
			if slices.Contains(got.MinTokensRoutes, traces.OpenAIChat) != test.want {
				t.Errorf("min_tokens goes to %v, want it on chat to be %v", got.MinTokensRoutes, test.want)
			}
		})
	}
}

func TestVLLMPinsOnResponsesThatItCanTake(t *testing.T) {
	for _, test := range []struct {
		name, members         string
		heedsPinning, wantPin bool
	}{
		{name: "a function", members: `"tools":[{"type":"function"}]`, heedsPinning: true, wantPin: true},
		{name: "an older version", members: `"store":false`},
		{name: "a built-in tool", members: `"tools":[{"type":"web_search"}]`, heedsPinning: true},
		{name: "encrypted reasoning", members: `"include":["reasoning.encrypted_content"]`, heedsPinning: true},
	} {
		run(t, test.name, func(t *testing.T) {
			s := newScene()
			s.kind = engine.Named("vllm")
			s.needs.Recorded = []traces.Dialect{traces.OpenAIResponses}
			s.addSample(traces.OpenAIResponses, test.members)
			s.fake.intercept = func(path string, body gjson.Result) *page {
				if path != "/v1/responses" {
					return nil
				}
				output := int64(1)
				if test.heedsPinning && body.Get("ignore_eos").Bool() {
					output = body.Get("max_output_tokens").Int()
				}
				usage := fmt.Sprintf(`{"input_tokens":9,"output_tokens":%d}`, output)
				return &page{body: `data: {"type":"response.completed","response":{"usage":` + usage + "}}\n\n"}
			}
			got := s.pass(t)
			if got.Pins(traces.OpenAIResponses) != test.wantPin || !got.Pins(traces.OpenAIChat) {
				t.Errorf("the unpinned routes are %v, want pinning on responses: %v", got.UnpinnedRoutes, test.wantPin)
			}
		})
	}
}
