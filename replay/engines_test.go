package replay

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

func withoutText(at time.Duration, tokens int64, hashes ...uint64) traces.Row {
	return traces.Row{
		ID:   at.String(),
		Time: traces.Timing{Clock: traces.UTCClock, Sent: 1e18 + int64(at)},
		Request: traces.Request{
			Prefix: traces.Prefix{Hashes: hashes, Unit: traces.Tokens, BlockSize: 512, Length: tokens},
		},
		Reply: traces.Reply{Usage: traces.Usage{Input: traces.Some(tokens), Output: traces.Some[int64](7)}},
	}
}

func TestEachEngineGetsTheSameWorkDespiteItsQuirks(t *testing.T) {
	rows := []traces.Row{
		chat(0, `"max_completion_tokens":32000,"store":true,"metadata":{"a":"b"},"vendor":1,"top_p":1,"stop":["live"],`,
			"Hello"),
		captured(time.Second, messagesRoute,
			`{"model":"claude","max_tokens":32000,"thinking":{},"messages":[{"role":"user","content":"`+marker+`"}]}`),
		withoutText(2*time.Second, 1000, 1, 2),
	}
	for kind, says := range map[string][]string{
		"vllm":   {"no cached tokens; start it with --enable-prompt-tokens-details"},
		"sglang": {"no cached tokens; start it with --enable-cache-report"},
		"tgi": {
			"3 of 3 requests were capped at the recorded length, not pinned",
			"3 of 3 replies did not have the recorded length (9 tokens in all, for 21)",
		},
		"tensorrt-llm": {"1 of 3 requests were sent without the field vendor"},
		"nim":          {"--enable-prompt-tokens-details"},
		"paddock":      {"without the field store"},
		"openai":       {},
	} {
		t.Run(kind, func(t *testing.T) {
			s := on(kind, Options{})
			run := s.succeed(t, rows...)
			s.says(t, append(says, "1 of 3 requests were translated from /v1/messages to /v1/chat/completions",
				"1 of 3 requests lost in translation the field thinking")...)
			checkSameWork(t, s, kind, run)
			checkEngineIsDescribed(t, s, kind)
		})
	}
}

func checkSameWork(t *testing.T, s *scenario, kind string, run []traces.Row) {
	t.Helper()
	canPin := kind != "tgi"
	for _, row := range run {
		if canPin {
			check(t, "the output tokens", row.Reply.Usage.Output.Value, 7)
		}
		check(t, "whether a row has a TTFT", row.TTFT().Valid, true)
		check(t, "whether a row has text", row.Request.Body != nil || row.Reply.Message != nil, false)
	}
	if got := run[2].Reply.Usage.Input.Value; got < 998 || got > 1002 || !run[2].Request.Synthetic {
		t.Errorf("the last prompt has %d tokens, want it made up to within 2 of 1,000", got)
	}
	sent := s.engine.measured()
	check(t, "the requests with recorded text", len(sent), 2)
	check(t, "the key", sent[0].Header.Get("Authorization"), "Bearer "+apiKey)
	check(t, "whether the stop was sent", sent[0].body.Get("stop").Exists(), !canPin)
}

func checkEngineIsDescribed(t *testing.T, s *scenario, kind string) {
	t.Helper()
	trace := testenv.Open(t, s.run())
	manifest := trace.Manifests()[0]
	want := traces.Engine{Name: kind, Version: "1.0", URL: "http://engine", Model: "served", ContextTokens: 9001}
	if kind == "openai" || kind == "tensorrt-llm" {
		want.ContextTokens = 0
	}
	if kind == "openai" {
		want.Version = ""
	}
	manifest.Engine.Setup = nil // It has tests of its own.
	check(t, "the engine", manifest.Engine, want)

	samples, err := trace.EngineSamples(manifest.Writer)
	testenv.Check(t, err)
	if kind == "openai" {
		return // It has no metrics.
	}
	if len(samples) < 3 {
		t.Fatalf("got %d samples of the metrics, want at least 3 in 2 seconds", len(samples))
	}
	check(t, "the queue", *samples[1].Queued, 3)
	if kind == "vllm" {
		check(t, "the KV use", *samples[0].KVUse, 0.5)
		check(t, "the preemptions", *samples[0].Preemptions, 4)
		check(t, "the running requests, which it does not show", samples[0].Running, nil)
	}
}

func TestTheManualHasEveryEngineAndItsSettings(t *testing.T) {
	manual := string(testenv.Read(t, "../docs/engines.md"))
	for _, kind := range engine.Kinds {
		for _, text := range []string{
			"`" + kind.Name + "`", kind.Ready, kind.Settings.LongerContext, kind.Profiler.Start,
		} {
			if !strings.Contains(manual, text) {
				t.Errorf("docs/engines.md lacks %s", text)
			}
		}
	}
}

func TestATargetThatCannotServeTheTraceGetsNoneOfIt(t *testing.T) {
	page := func(route, body string) func(*scenario) {
		return func(s *scenario) { s.engine.pages[route] = body }
	}
	for _, test := range []struct {
		plant func(*scenario)
		want  string
	}{
		{plant: func(s *scenario) { s.engine.dead = true }, want: "unreachable"},
		{plant: page("/v1/models", "401"), want: "valid API key"},
		{plant: page("/health", "503"), want: "not ready (HTTP 503 for /health"},
		{plant: page("/v1/models", `{"data":[{"id":"a"},{"id":"b"}]}`), want: "give --model with one of a, b"},
		{
			plant: page("/v1/models", models("vllm", `,"max_model_len":500`)),
			want: "1 of 2 requests exceed its context of 500 tokens (the longest has 1007, with its reply); " +
				"raise its --max-model-len, or give --scale 0.49",
		},
		{
			plant: func(s *scenario) { s.engine.refuses = refusing("tools") },
			want:  "unknown field tools Bearer [redacted]; start it with --enable-auto-tool-choice",
		},
		{
			plant: func(s *scenario) { s.engine.refuses = refusing("model") },
			want:  "/v1/chat/completions failed: HTTP 400",
		},
	} {
		s := on("vllm", Options{})
		s.engine.pages = maps.Clone(s.engine.pages)
		test.plant(s)
		s.play(t, chat(0, `"tools":[{"type":"function","function":{"name":"f"}}],`, "Hello"),
			withoutText(time.Second, 1000))
		if left, _ := os.ReadDir(s.dir); s.err == nil || len(left) > 0 || len(s.engine.measured()) > 0 {
			t.Errorf("%s: got %v and the files %v, want an error before anything is sent", test.want, s.err, left)
		}
		s.says(t, test.want)
	}
}

func TestAFlagOverridesDetectionAndThePreflightCorrectsTheTable(t *testing.T) {
	s := on("paddock", Options{})
	s.engine.pins = nil
	s.plan.Targets = []Target{{Name: "t", URL: "http://engine", Engine: "vLLM", Model: "mine"}}
	s.succeed(t, chat(0, "", "Hello"))
	s.says(t, "did not heed pinning on /v1/chat/completions: told to generate 24 tokens, it gave 3")
	sent := s.engine.measured()[0].body
	check(t, "the model", sent.Get("model").Str, "mine")
	check(t, "the engine", testenv.Open(t, s.run()).Manifests()[0].Engine.Name, "vllm")
}

func TestARouteThatTurnsOutNotToPinGivesWayToChat(t *testing.T) {
	s := on("vllm", Options{})
	s.engine.routes = []string{"/completion"}
	s.plan.Targets = []Target{{Name: "t", URL: "http://engine", Engine: "llama.cpp"}}
	run := s.succeed(t, captured(0, "/completion", `{"prompt":"a"}`))
	check(t, "the route", run[0].Request.Path, chatRoute)
	check(t, "the output tokens", run[0].Reply.Usage.Output.Value, 7)
}

func TestWhatIsSent(t *testing.T) {
	const usage = `"stream":true,"stream_options":{"include_usage":true},` +
		`"top_k":-1,"min_p":0,"repetition_penalty":1,"presence_penalty":0,"frequency_penalty":0`
	asIs := Options{Cache: CacheAsIs}
	failed := chat(0, `"max_tokens":32000,`, "a")
	failed.Reply.Outcome = traces.Failed
	failed.Reply.Usage.Input = traces.Some[int64](1000) // 9,001 less 1,100 and a margin of 512
	for name, test := range map[string]struct {
		options    Options
		row        traces.Row
		path, want string
	}{
		"pinned": {
			asIs, chat(0, `"temperature":0,`, "a"), chatRoute,
			`{"model":"served","temperature":0,"ignore_eos":true,"max_tokens":7,"top_p":1,` +
				usage + `}`,
		},
		"schema": {
			asIs, chat(0, `"response_format":{"type":"json_object"},"ignore_eos":true,`, "a"), chatRoute,
			`{"model":"served","response_format":{"type":"json_object"},"max_tokens":7,"temperature":1,"top_p":1,` +
				usage + `}`,
		},
		"forced tool": {
			asIs, chat(0, `"tool_choice":{"type":"function"},`, "a"), chatRoute,
			`{"model":"served","tool_choice":{"type":"function"},"max_tokens":7,"temperature":1,"top_p":1,` +
				usage + `}`,
		},
		"not pinned": {
			Options{Cache: CacheAsIs, NoPin: true}, chat(0, `"max_completion_tokens":50,"stop":"x",`, "a"),
			chatRoute, `{"model":"served","stop":"x","max_tokens":50,"temperature":1,"top_p":1,` + usage + `}`,
		},
		"no length": {
			asIs, failed, chatRoute, `{"model":"served","max_tokens":7389,"temperature":1,"top_p":1,` + usage + `}`,
		},
		"own route": {Options{Cache: CacheAsIs, NoPin: true},
			captured(0, messagesRoute, `{"max_tokens":9,"messages":[{"role":"user","content":"`+marker+`"}]}`),
			messagesRoute, `{"max_tokens":9,"temperature":1,"top_p":1,"top_k":-1,"model":"served","stream":true}`},
	} {
		s := on("vllm", test.options)
		s.succeed(t, test.row)
		sent := s.engine.measured()[0]
		got := sent.body.Map()
		want := gjson.Parse(test.want).Map()
		delete(got, "messages")
		if sent.URL.Path != test.path || !maps.EqualFunc(got, want, func(a, b gjson.Result) bool {
			return a.Raw == b.Raw
		}) {
			t.Errorf("%s: sent %s to %s, want %s to %s", name, sent.body, sent.URL, test.want, test.path)
		}
	}
}

func TestVerbatimChangesNoByte(t *testing.T) {
	s := on("vllm", Options{Verbatim: true, KeepText: true})
	row := chat(0, ` "max_completion_tokens" : 5 ,`, "é\n")
	row.Request.Path = chatRoute + "?beta=true"
	row.Request.Headers = []string{"anthropic-beta: b", "cookie: c"}
	run := s.succeed(t, row)
	sent := s.engine.measured()[0]
	check(t, "the body", sent.body.Raw, string(row.Request.Body))
	check(t, "the URL", sent.URL.String(), "http://engine"+row.Request.Path)
	check(t, "the header of the protocol", sent.Header["Anthropic-Beta"], []string{"b"})
	check(t, "the cookie", sent.Header["Cookie"], nil)
	check(t, "the stored body", string(run[0].Request.Body), sent.body.Raw)
	check(t, "the stored cache policy", testenv.Open(t, s.run()).Manifests()[0].Settings.Cache, "as-is")

	s.play(t, withoutText(0, 10))
	s.says(t, "rows without a body")
}
