package target_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// rowWith returns a request with the members, whose prompt is "PRIVATE".
func rowWith(dialect traces.Dialect, members string) *traces.Row {
	prompt := `"messages":[{"role":"user","content":"PRIVATE"}]`
	if dialect == traces.OpenAIResponses {
		prompt = `"input":"PRIVATE"`
	}
	return &traces.Row{Request: traces.Request{Dialect: dialect, Body: []byte("{" + prompt + "," + members + "}")}}
}

func (s *scene) addSample(dialect traces.Dialect, members string) {
	s.needs.Samples.Add(rowWith(dialect, members))
}

// sentFor returns the body that a chat with the members is sent as, after a preflight.
func sentFor(t *testing.T, preflight *target.Preflight, members string) gjson.Result {
	t.Helper()
	composer := compose.Composer{Abilities: preflight.Abilities, Policy: compose.Policy{Scale: 1}}
	turn := &schedule.Turn{Source: &schedule.Source{Row: *rowWith(traces.OpenAIChat, members)}}
	request, err := composer.Compose(turn, nil)
	testenv.Check(t, err)
	return gjson.ParseBytes(request.Body)
}

// refusingIf makes an engine answer each body that a function picks with a status and a message.
func refusingIf(status int, message string, picks func(gjson.Result) bool) func(string, gjson.Result) *page {
	return func(_ string, body gjson.Result) *page {
		if !picks(body) {
			return nil
		}
		return &page{status: status, body: fmt.Sprintf(`{"error":%q}`, message)}
	}
}

func TestOnlyWhatIsRefusedIsLeftOut(t *testing.T) {
	has := func(field string) func(gjson.Result) bool {
		return func(body gjson.Result) bool { return body.Get(field).Exists() }
	}
	isLong := func(body gjson.Result) bool { return len(body.Raw) > 999 }
	hasNegativeTopK := func(body gjson.Result) bool { return body.Get("top_k").Num < 0 }
	for _, test := range []struct {
		name      string
		intercept func(string, gjson.Result) *page
		// sampled is in the surveyed rows, and later in a row beyond them.
		sampled, later string
		// want lists the later row's vendor, temperature, top_p, top_k and max_tokens, of those that are sent.
		want string
	}{
		{
			name:      "an error that lists every field",
			intercept: refusingIf(400, "unknown vendor, expected temperature, top_p or max_tokens", has("vendor")),
			sampled:   `"vendor":1`,
			later:     `"vendor":2,"max_tokens":9`,
			want:      `{"temperature":1,"top_p":1,"top_k":-1,"max_tokens":9}`,
		},
		{
			name:      "an error that names another field",
			intercept: refusingIf(422, "a bad body, whatever its temperature", has("vendor")),
			sampled:   `"vendor":1`,
			later:     `"vendor":2`,
			want:      `{"temperature":1,"top_p":1,"top_k":-1}`,
		},
		{
			name:      "a value of ours, and not the trace's",
			intercept: refusingIf(400, "top_k must be positive", hasNegativeTopK),
			sampled:   `"top_k":40`,
			later:     `"top_k":50`,
			want:      `{"temperature":1,"top_p":1,"top_k":50}`,
		},
		{
			name:      "a server that breaks on a value of ours",
			intercept: refusingIf(500, "Internal Server Error", hasNegativeTopK),
			sampled:   `"vendor":1`,
			later:     `"vendor":2`,
			want:      `{"vendor":2,"temperature":1,"top_p":1}`,
		},
		{
			name: "two fields together, without a word on which",
			intercept: refusingIf(400, "no", func(body gjson.Result) bool {
				return has("temperature")(body) && has("top_p")(body)
			}),
			sampled: `"vendor":1`,
			later:   `"top_p":0.5`,
			want:    `{"top_p":0.5,"top_k":-1}`,
		},
		{
			name:      "nothing, for a prompt that is too long",
			intercept: refusingIf(400, "max_tokens is too large", isLong),
			sampled:   `"vendor":1`,
			later:     `"vendor":2,"max_tokens":1`,
			want:      `{"vendor":2,"temperature":1,"top_p":1,"top_k":-1,"max_tokens":1}`,
		},
	} {
		run(t, test.name, func(t *testing.T) {
			s := newScene()
			s.kind = engine.Generic
			s.fake.intercept = test.intercept
			s.addSample(traces.OpenAIChat, test.sampled)
			got := sentFor(t, s.pass(t), test.later).Get("{vendor,temperature,top_p,top_k,max_tokens}").Raw
			if got != test.want {
				t.Errorf("sent %s, want %s", got, test.want)
			}
		})
	}
}

func TestProbesOfFieldsAreFewAndHaveNoPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene()
		for i := range 1000 {
			s.addSample(traces.OpenAIChat, fmt.Sprintf(`"user":"u%d","temperature":0.%03d,"max_tokens":999`, i, i))
		}
		s.addSample(traces.OpenAIChat, `"tools":[{"type":"function","function":{"name":"PRIVATE"}}],`+
			`"tool_choice":{"type":"function","function":{"name":"PRIVATE"}},"prediction":{"content":"PRIVATE"}`)
		s.pass(t)
		probes := slices.DeleteFunc(slices.Clone(s.fake.posts), func(body gjson.Result) bool {
			return !body.Get("user").Exists() && !body.Get("prediction").Exists()
		})
		if len(probes) != 5 {
			t.Errorf("got %d probes of fields, want 4 for the temperatures and 1 for the tool", len(probes))
		}
		for _, body := range probes {
			if strings.Contains(body.Raw, "PRIVATE") || body.Get("max_tokens").Int() != 1 {
				t.Errorf("sent %s, want none of the prompt, and a limit of 1", body.Raw)
			}
		}
	})
}

func TestAVerbatimReplayHearsOfWhatWillFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene()
		s.needs.Policy = compose.Policy{Verbatim: true, Scale: 1}
		s.fake.intercept = refusing("vendor", 400)
		s.addSample(traces.OpenAIChat, `"vendor":1`)
		want := []string{
			"the engine refuses fields of the trace that --verbatim sends, so those requests will fail: vendor",
		}
		if got := s.pass(t).Notes; !slices.Equal(got, want) {
			t.Errorf("the notes are %q, want %q", got, want)
		}
	})
}
