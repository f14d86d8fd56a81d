package compose_test

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

const (
	// usual is what every request to OpenAI's routes gets.
	usual = `"model":"m",` + sampling + `,` + streaming
	// pinned is what holds a reply to 7 tokens.
	pinned = `"max_tokens":7,"ignore_eos":true`

	constrainedChange = "have a schema or a forced tool, " +
		"so their replies were capped at the recorded length, not pinned"
)

// sendCase is a turn, and all that should be sent for it.
type sendCase struct {
	name string
	// prepare changes the usual composer or the turn. It may be nil.
	prepare func(*compose.Composer, *schedule.Turn)
	turn    *schedule.Turn
	// wantPath is that of OpenAI's chat if it is empty.
	wantPath    string
	wantMembers string
	wantOutput  int64
	wantChanges []string
}

func checkSent(t *testing.T, cases []sendCase) {
	t.Helper()
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			c := newComposer()
			if test.prepare != nil {
				test.prepare(c, test.turn)
			}
			request := mustCompose(t, c, test.turn)
			checkJSON(t, string(request.Body), "{"+test.wantMembers+"}")
			checkChanges(t, request, test.wantChanges...)
			if want := cmp.Or(test.wantPath, "/v1/chat/completions"); request.Path != want {
				t.Errorf("the path is %s, want %s", request.Path, want)
			}
			if request.WantOutput != test.wantOutput {
				t.Errorf("the reply should have %d tokens, want %d", request.WantOutput, test.wantOutput)
			}
		})
	}
}

func TestRepliesAreHeldToTheirRecordedLength(t *testing.T) {
	checkSent(t, []sendCase{
		{
			name:        "pinning drops the stops and the other limit",
			turn:        chat(hello + `,"stop":["x"],"stop_token_ids":[2],"max_completion_tokens":32000`),
			wantMembers: hello + "," + usual + "," + pinned,
			wantOutput:  7,
		},
		{
			name: "min_tokens goes only to a route that needs it",
			prepare: func(c *compose.Composer, _ *schedule.Turn) {
				c.MinTokensRoutes = []traces.Dialect{traces.OpenAIChat}
			},
			turn:        chat(hello),
			wantMembers: hello + "," + usual + "," + pinned + `,"min_tokens":7`,
			wantOutput:  7,
		},
		{
			name:        "a recorded min_tokens gives way to pinning",
			turn:        chat(hello + `,"min_tokens":99`),
			wantMembers: hello + "," + usual + `,"max_tokens":7,"ignore_eos":true`,
			wantOutput:  7,
		},
		{
			name:        "an engine that refused ignore_eos keeps the stops",
			prepare:     func(c *compose.Composer, _ *schedule.Turn) { c.Refusals = refusing("ignore_eos") },
			turn:        chat(hello + `,"stop":"x"`),
			wantMembers: hello + "," + usual + `,"max_tokens":7,"stop":"x"`,
			wantOutput:  7,
			wantChanges: []string{
				"were capped at the recorded length, not pinned, as the engine cannot pin on /v1/chat/completions",
			},
		},
		{
			name:        "a schema is only capped",
			turn:        chat(hello + `,"response_format":{"type":"json_object"},"ignore_eos":true`),
			wantMembers: hello + "," + usual + `,"max_tokens":7,"response_format":{"type":"json_object"}`,
			wantOutput:  7,
			wantChanges: []string{constrainedChange},
		},
		{
			name:        "a forced tool is only capped",
			turn:        chat(hello + `,"tool_choice":"required"`),
			wantMembers: hello + "," + usual + `,"max_tokens":7,"tool_choice":"required"`,
			wantOutput:  7,
			wantChanges: []string{constrainedChange},
		},
		{
			name:        "a grammar is only capped",
			turn:        chat(hello + `,"guided_regex":"a+"`),
			wantMembers: hello + "," + usual + `,"max_tokens":7,"guided_regex":"a+"`,
			wantOutput:  7,
			wantChanges: []string{constrainedChange},
		},
		{
			name: "a free choice of tool, an empty grammar and plain text are pinned",
			turn: chat(hello + `,"tool_choice":"auto","grammar":"","response_format":{"type":"text"}`),
			wantMembers: hello + "," + usual + "," + pinned +
				`,"tool_choice":"auto","grammar":"","response_format":{"type":"text"}`,
			wantOutput: 7,
		},
		{
			name: "several choices share the recorded tokens",
			prepare: func(_ *compose.Composer, turn *schedule.Turn) {
				turn.Reply.Choices = 3
				turn.Reply.Usage.Output.Value = 21
			},
			turn:        chat(hello + `,"n":3`),
			wantMembers: hello + "," + usual + "," + pinned + `,"n":3`,
			wantOutput:  21,
		},
		{
			name:        "an estimated length is stated",
			prepare:     func(_ *compose.Composer, turn *schedule.Turn) { turn.Reply.Usage.OutputEstimated = true },
			turn:        chat(hello),
			wantMembers: hello + "," + usual + "," + pinned,
			wantOutput:  7,
			wantChanges: []string{"were held to an output length that is an estimate"},
		},
		{
			name:        "a reply that will be cancelled gets twice its length and 256 more",
			prepare:     func(_ *compose.Composer, turn *schedule.Turn) { turn.Reply.Outcome = traces.Cancelled },
			turn:        chat(hello + `,"max_tokens":32000`),
			wantMembers: hello + "," + usual + `,"max_tokens":270,"ignore_eos":true`,
		},
		{
			name:        "a reply that will be cancelled keeps a lower limit",
			prepare:     func(_ *compose.Composer, turn *schedule.Turn) { turn.Reply.Outcome = traces.Cancelled },
			turn:        chat(hello + `,"max_tokens":50`),
			wantMembers: hello + "," + usual + `,"max_tokens":50,"ignore_eos":true`,
		},
		{
			name:        "a request that failed has no length",
			prepare:     func(_ *compose.Composer, turn *schedule.Turn) { turn.Reply.Outcome = traces.Failed },
			turn:        chat(hello),
			wantMembers: hello + "," + usual,
			wantChanges: []string{"have no recorded output length, so their replies ended by themselves"},
		},
		{
			name: "without pinning, the limit is cut to the context less 110% of the prompt and 512",
			prepare: func(c *compose.Composer, _ *schedule.Turn) {
				c.Pin = false
				c.ContextTokens = 4000
			},
			turn:        chat(hello + `,"max_completion_tokens":32000,"min_tokens":5000,"stop":"x"`),
			wantMembers: hello + "," + usual + `,"max_tokens":3378,"stop":"x"`,
		},
	})
}

func TestRequestsAreFittedToTheEngine(t *testing.T) {
	serving := func(dialect traces.Dialect) func(*compose.Composer, *schedule.Turn) {
		return func(c *compose.Composer, _ *schedule.Turn) {
			c.Kind.Routes = []traces.Dialect{dialect}
			c.Kind.Pins = []traces.Dialect{dialect}
		}
	}
	checkSent(t, []sendCase{
		{
			name: "a model that the engine lists, and the recorded sampling, stay",
			prepare: func(c *compose.Composer, _ *schedule.Turn) {
				c.Models = []string{"m", "old"}
			},
			turn:        chat(hello + `,"temperature":0,"top_p":0.5,"stream":false`),
			wantMembers: hello + "," + pinned + "," + streaming + `,"model":"old","temperature":0,"top_p":0.5`,
			wantOutput:  7,
		},
		{
			name: "fields of ours that the engine refused are dropped silently",
			prepare: func(c *compose.Composer, _ *schedule.Turn) {
				c.Refusals = refusing("stream_options")
				c.Kind.RefusesFullTopP = true
			},
			turn:        chat(hello),
			wantMembers: hello + `,"model":"m","temperature":1,"stream":true,"max_tokens":7,"ignore_eos":true`,
			wantOutput:  7,
		},
		{
			name: "recorded fields that the engine refuses are dropped and stated",
			prepare: func(c *compose.Composer, _ *schedule.Turn) {
				c.Kind.Accepts = strings.Fields(
					"model messages temperature top_p stream stream_options max_tokens min_tokens ignore_eos")
			},
			turn:        chat(hello + `,"store":true,"private text":1`),
			wantMembers: hello + "," + usual + "," + pinned,
			wantOutput:  7,
			wantChanges: []string{
				"were sent without the field store, which the engine refuses",
				"were sent without the field (unnamed), which the engine refuses",
			},
		},
		{
			name:        "a route that the engine lacks is translated",
			turn:        recorded(traces.AnthropicMessages, `{`+hello+`,"max_tokens":9,"thinking":{}}`),
			wantMembers: hello + "," + usual + "," + pinned,
			wantOutput:  7,
			wantChanges: []string{
				"were translated from /v1/messages to /v1/chat/completions",
				"lost in translation the field thinking",
			},
		},
		{
			name: "a route that cannot pin is translated",
			prepare: func(c *compose.Composer, _ *schedule.Turn) {
				c.Kind.Routes = []traces.Dialect{traces.AnthropicMessages}
			},
			turn:        recorded(traces.AnthropicMessages, `{`+hello+`}`),
			wantMembers: hello + "," + usual + "," + pinned,
			wantOutput:  7,
			wantChanges: []string{"were translated from /v1/messages to /v1/chat/completions"},
		},
		{
			name:        "a translation keeps the limit",
			prepare:     func(c *compose.Composer, _ *schedule.Turn) { c.Pin = false },
			turn:        recorded(traces.OllamaChat, `{`+hello+`,"options":{"num_predict":9}}`),
			wantMembers: hello + "," + usual + `,"max_tokens":9`,
			wantChanges: []string{"were translated from /api/chat to /v1/chat/completions"},
		},
		{
			name:     "nested settings stay nested",
			prepare:  serving(traces.TGIGenerate),
			turn:     recorded(traces.TGIGenerate, `{"inputs":"a","parameters":{"decoder_input_details":true}}`),
			wantPath: "/generate_stream",
			wantMembers: `"inputs":"a","stream":true,` +
				`"parameters":{"max_new_tokens":7,"ignore_eos":true,"details":true,` + sampling + `}`,
			wantOutput: 7,
		},
		{
			name:        "a response that is not in the trace is not referred to",
			prepare:     serving(traces.OpenAIResponses),
			turn:        recorded(traces.OpenAIResponses, `{"input":"a","previous_response_id":"gone"}`),
			wantPath:    "/v1/responses",
			wantMembers: `"input":"a","model":"m","stream":true,"max_output_tokens":7,"ignore_eos":true,` + sampling,
			wantOutput:  7,
			wantChanges: []string{
				"were sent without their history, as the response that they continue is not in the trace",
			},
		},
		{
			name:        "an embedding gets only the model",
			prepare:     serving(traces.OllamaEmbed),
			turn:        recorded(traces.OllamaEmbed, `{"prompt":"a"}`),
			wantPath:    "/api/embed",
			wantMembers: `"input":"a","model":"m"`,
		},
	})
}

func TestVerbatimKeepsEveryByte(t *testing.T) {
	const body = `{ "model" : "old", "max_tokens":5, "tools":[{"type":"function","function":{"name":"f"}}] }`
	c := newComposer()
	c.Verbatim = true
	turn := recorded(traces.OpenAIChat, body)
	turn.Request.Path = "/v1/chat/completions?beta=true"
	request := mustCompose(t, c, turn)
	if string(request.Body) != body || request.Path != turn.Request.Path {
		t.Errorf("sent %s to %s, want the recorded body and path", request.Body, request.Path)
	}
	if request.Model != "old" || request.MaxTokens.Value != 5 || !request.OffersTools || request.Bytes.Value != 90 {
		t.Errorf("got %+v, want the model old, a limit of 5, tools and 90 bytes", request)
	}
}

func TestRowsThatCannotBeSent(t *testing.T) {
	verbatim := newComposer()
	verbatim.Verbatim = true
	withoutChat := newComposer()
	withoutChat.MissingRoutes = []traces.Dialect{traces.OpenAIChat}
	for _, test := range []struct {
		composer *compose.Composer
		turn     *schedule.Turn
		want     string
	}{
		{composer: verbatim, turn: withoutText(10), want: "it has no body to send verbatim"},
		{composer: newComposer(), turn: recorded("future", "{}"), want: `its API, "future", is not one`},
		{composer: newComposer(), turn: recorded(traces.OpenAIChat, "[]"), want: "not a JSON object"},
		{composer: newComposer(), turn: withoutText(16_777_217), want: "the limit is 16777216"},
		{composer: withoutChat, turn: chat(hello), want: "the target does not serve /v1/chat/completions"},
	} {
		_, err := test.composer.Compose(test.turn, nil)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want an error with %q", err, test.want)
		}
	}
	_, err := newComposer().Compose(withoutText(0), nil)
	if !errors.Is(err, compose.ErrNothingToSend) {
		t.Errorf("an empty row gave %v, want ErrNothingToSend", err)
	}
}

func BenchmarkCompose(b *testing.B) {
	message := `{"role":"user","content":"` + strings.Repeat("word ", 400) + `"}`
	for name, turn := range map[string]*schedule.Turn{
		"recorded": chat(`"messages":[` + strings.Repeat(message+",", 19) + message + `]`),
		"made up":  withoutText(8000, 1, 2, 3, 4),
	} {
		b.Run(name, func(b *testing.B) {
			c := newComposer()
			c.Salted = true
			b.ReportAllocs()
			for b.Loop() {
				if _, err := c.Compose(turn, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
