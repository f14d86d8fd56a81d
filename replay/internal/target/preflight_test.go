package target_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// scene is a preflight to run. newScene gives one in which all is well.
type scene struct {
	fake  *fakeEngine
	kind  *engine.Kind
	needs target.Needs
}

func newScene() *scene {
	return &scene{
		fake: &fakeEngine{pages: listing("served")},
		kind: &engine.Kind{
			Pins:      []traces.Dialect{traces.OpenAIChat, traces.OpenAICompletions},
			MinTokens: true,
			SaltField: "cache_salt",
		},
		needs: target.Needs{
			Policy:   compose.Policy{Pin: true, Salted: true, Scale: 1},
			Recorded: []traces.Dialect{traces.OpenAIChat},
			Model:    "recorded",
		},
	}
}

func (s *scene) check(t *testing.T) (*target.Preflight, error) {
	t.Helper()
	server := newServer(s.kind, s.fake)
	testenv.Check(t, server.Detect(t.Context()))
	return server.Check(t.Context(), s.needs)
}

func (s *scene) pass(t *testing.T) *target.Preflight {
	t.Helper()
	preflight, err := s.check(t)
	testenv.Check(t, err)
	return preflight
}

func TestThePreflightRefuses(t *testing.T) {
	for _, test := range []struct {
		name  string
		plant func(*scene)
		want  string
	}{
		{
			name:  "several models, and none the trace's",
			plant: func(s *scene) { s.fake.pages = listing("a", "b") },
			want:  "it serves 2 models, and the trace names none of them; give --model with one of a, b",
		},
		{
			name:  "a key that may list but not generate",
			plant: func(s *scene) { s.fake.intercept = refusing("model", 403) },
			want:  "HTTP 403: it wants a valid API key",
		},
		{
			name:  "a route that fails",
			plant: func(s *scene) { s.fake.intercept = refusing("model", 400) },
			want:  "a trial request to /v1/chat/completions failed: HTTP 400: no model for [redacted]",
		},
		{
			name: "a verbatim trace on a route that the engine lacks",
			plant: func(s *scene) {
				s.needs.Verbatim = true
				s.needs.Recorded = []traces.Dialect{traces.OllamaChat}
			},
			want: "a trial request to /api/chat failed: this kind of engine has no such route",
		},
		{
			name: "tools",
			plant: func(s *scene) {
				s.needs.Tools = true
				s.kind.Settings.Tools = "--jinja"
				s.fake.intercept = refusing("tools", 400)
			},
			want: "the trace offers tools, and a trial request to /v1/chat/completions failed: " +
				"HTTP 400: no tools for [redacted]; start it with --jinja",
		},
		{
			name: "token ids",
			plant: func(s *scene) {
				s.needs.TokenIDs = true
				s.fake.intercept = refusing("prompt.0", 400)
			},
			want: "the trace has prompts of token ids, and a trial request to /v1/completions failed: " +
				"HTTP 400: no prompt.0 for [redacted]",
		},
		{
			name:  "an engine that breaks when it is pinned",
			plant: func(s *scene) { s.fake.intercept = refusing("ignore_eos", 500) },
			want:  "a trial request to /v1/chat/completions failed: HTTP 500: no ignore_eos for [redacted]",
		},
	} {
		run(t, test.name, func(t *testing.T) {
			s := newScene()
			test.plant(s)
			_, err := s.check(t)
			checkError(t, err, test.want)
		})
	}
}

func TestThePreflightLearnsWhatAnEngineCannotDo(t *testing.T) {
	for _, test := range []struct {
		name                   string
		plant                  func(*scene)
		wantRefused, wantNotes []string
	}{
		{name: "nothing", plant: func(*scene) {}},
		{
			name: "nothing, if it takes tools and only fails to parse the one token",
			plant: func(s *scene) {
				s.needs.Tools = true
				s.fake.intercept = refusing("tools", 200)
			},
		},
		{
			name:        "stream_options",
			plant:       func(s *scene) { s.fake.intercept = refusing("stream_options", 422) },
			wantRefused: []string{"stream_options"},
		},
		{
			name:  "nothing of min_tokens, which it does not need",
			plant: func(s *scene) { s.fake.intercept = refusing("min_tokens", 400) },
		},
		{
			name:        "ignore_eos",
			plant:       func(s *scene) { s.fake.intercept = refusing("ignore_eos", 400) },
			wantRefused: []string{"ignore_eos"},
		},
		{
			name:        "the salt field",
			plant:       func(s *scene) { s.fake.intercept = refusing("cache_salt", 400) },
			wantRefused: []string{"cache_salt"},
		},
		{
			name:  "pinning",
			plant: func(s *scene) { s.fake.ignoresPinning = true },
			wantNotes: []string{
				"the engine did not heed pinning on /v1/chat/completions: told to generate 24 tokens, it gave 2",
			},
		},
		{
			name:      "caching",
			plant:     func(s *scene) { s.fake.neverCaches = true },
			wantNotes: []string{"the engine served none of a repeated prompt of 300 tokens from its cache"},
		},
		{
			name: "caching that the replay does not want",
			plant: func(s *scene) {
				s.fake.neverCaches = true
				s.needs.Unique = true
			},
		},
		{
			name: "counting cached tokens",
			plant: func(s *scene) {
				s.fake.hidesCached = true
				s.kind.Settings.CachedTokens = "--details"
			},
			wantNotes: []string{"the engine reports no cached tokens; start it with --details"},
		},
		{
			name: "counting any tokens",
			plant: func(s *scene) {
				s.fake.hidesUsage = true
				s.needs.MadeUp = []traces.Dialect{""}
			},
			wantNotes: []string{
				"the engine reports no token counts on /v1/chat/completions, so they are estimated",
				"made-up prompts could not be measured on the engine's tokenizer, " +
					"so each word was assumed to be one token",
				"the engine reports no cached tokens, so its cache hits are unknown",
			},
		},
		{
			name: "showing metrics",
			plant: func(s *scene) {
				s.kind.Metrics.Routes = []string{"/metrics"}
				s.kind.Settings.Metrics = "--metrics"
			},
			wantNotes: []string{
				"the engine shows no metrics, so the run has no queue or KV figures; start it with --metrics",
			},
		},
	} {
		run(t, test.name, func(t *testing.T) {
			s := newScene()
			test.plant(s)
			got := s.pass(t)
			var refused []string
			for _, refusal := range got.Refusals {
				refused = append(refused, refusal.Field)
			}
			if !slices.Equal(refused, test.wantRefused) {
				t.Errorf("the refused fields are %q, want %q", refused, test.wantRefused)
			}
			if !slices.Equal(got.Notes, test.wantNotes) {
				t.Errorf("the notes are %q, want %q", got.Notes, test.wantNotes)
			}
		})
	}
}

func TestTheModelThatIsAskedFor(t *testing.T) {
	for _, test := range []struct {
		name                 string
		listed               []string
		chosen, fixedName    string
		wantSent, wantStored string
	}{
		{name: "the only one", listed: []string{"a"}, wantSent: "a", wantStored: "a"},
		{name: "the engine's name for it", listed: []string{"a"}, fixedName: "tgi", wantSent: "tgi", wantStored: "a"},
		{name: "the user's", listed: []string{"a", "b:latest"}, chosen: "b", wantSent: "b", wantStored: "b:latest"},
		{name: "without a list", wantSent: "recorded", wantStored: "recorded"},
		{
			name:       "the trace's",
			listed:     []string{"a", "recorded:latest"},
			wantSent:   "recorded",
			wantStored: "recorded:latest",
		},
	} {
		run(t, test.name, func(t *testing.T) {
			s := newScene()
			s.fake.pages = listing(test.listed...)
			s.kind.Model = test.fixedName
			s.needs.ChosenModel = test.chosen
			stored := s.pass(t).Engine.Model
			sent := s.fake.posts[0].Get("model").Str
			if sent != test.wantSent || stored != test.wantStored {
				t.Errorf("sent %q and stored %q, want %q and %q", sent, stored, test.wantSent, test.wantStored)
			}
		})
	}
}

func TestRoutesGiveWayToOthers(t *testing.T) {
	run(t, "a route that the engine turns out to lack", func(t *testing.T) {
		s := newScene()
		s.kind.Routes = []traces.Dialect{traces.AnthropicMessages}
		s.needs.Pin = false
		s.needs.Recorded = s.kind.Routes
		got := s.pass(t)
		if got.Serves(traces.AnthropicMessages) || !got.Serves(traces.OpenAIChat) {
			t.Errorf("the missing routes are %v, want messages and not chat", got.MissingRoutes)
		}
	})
	run(t, "a route that turns out not to pin", func(t *testing.T) {
		s := newScene()
		s.kind.Routes = []traces.Dialect{traces.LlamaCppCompletion}
		s.kind.Pins = append(s.kind.Pins, traces.LlamaCppCompletion)
		s.needs.Recorded = s.kind.Routes
		s.fake.intercept = func(path string, _ gjson.Result) *page {
			if path != "/completion" {
				return nil
			}
			return &page{body: `data: {"content":"a","stop":true,"tokens_evaluated":3,"tokens_predicted":1}` + "\n\n"}
		}
		got := s.pass(t)
		if got.Pins(traces.LlamaCppCompletion) || !got.Pins(traces.OpenAIChat) {
			t.Errorf("the unpinned routes are %v, want only the engine's own", got.UnpinnedRoutes)
		}
	})
	run(t, "a model without a chat template", func(t *testing.T) {
		s := newScene()
		s.fake.intercept = refusing("messages", 400)
		s.needs.Recorded = nil
		s.needs.MadeUp = []traces.Dialect{traces.OpenAIChat}
		if got := s.pass(t).SyntheticDialect(traces.OpenAIChat); got != traces.OpenAICompletions {
			t.Errorf("made-up prompts go to %s, want completions", got)
		}
	})
}

func TestABrokenReplyIsTriedThreeTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene()
		s.fake.intercept = func(string, gjson.Result) *page { return &page{body: `data: {"error":"bad"}` + "\n\n"} }
		_, err := s.check(t)
		if err == nil || len(s.fake.posts) != 3 {
			t.Errorf("got %v after %d requests, want an error after 3", err, len(s.fake.posts))
		}
	})
}

func TestCalibration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene()
		s.needs.MadeUp = []traces.Dialect{""}
		got := s.pass(t)
		// A mark is "#" and five words. An empty prompt is "#" and the 3 tokens of a message. A turn adds two messages
		// and another "#".
		template := got.TemplateTokens[traces.OpenAIChat]
		if got.MarkTokens != 6 || template != 4 || got.TurnTokens != 7 || len(got.Notes) > 0 {
			t.Errorf("a mark, the template and a turn have %d, %d and %d tokens, want 6, 4 and 7; the notes are %q",
				got.MarkTokens, template, got.TurnTokens, got.Notes)
		}
	})
}

func TestWithoutProbesOnlyPagesAreRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene()
		s.needs.NoProbes = true
		s.kind.Context = []engine.Fact{{Route: "/none", Path: "n"}, {Route: "/loaded", Path: "#(name==MODEL).n"}}
		s.kind.Quantization = []engine.Fact{{Route: "/loaded", Path: "#(name==MODEL).q"}}
		s.kind.Metrics = engine.Metrics{Routes: []string{"/empty", "/metrics"}, Queued: []string{"queued"}}
		s.fake.pages["/loaded"] = page{body: `[{"name":"other","n":1},{"name":"served","n":4096,"q":"Q4"}]`}
		s.fake.pages["/empty"] = page{}
		s.fake.pages["/metrics"] = page{body: "queued 0\n"}
		got := s.pass(t)
		testenv.Check(t, got.Wake(t.Context()))
		testenv.Check(t, got.Warm(t.Context(), 100))
		if len(s.fake.posts) > 0 || !strings.HasPrefix(got.Notes[0], "the preflight was skipped") {
			t.Errorf("posted %v, with the notes %q; want nothing, and a note that says so", s.fake.posts, got.Notes)
		}
		if got.ContextTokens != 4096 || got.Engine.Quantization != "Q4" || got.MetricsRoute != "/metrics" {
			t.Errorf("got %+v, want a context of 4096, Q4 and /metrics", got)
		}
	})
}

func TestWarmingSendsALongPromptAndABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene()
		preflight := s.pass(t)
		s.fake.posts = nil
		testenv.Check(t, preflight.Warm(t.Context(), 500))
		var lengths []int
		for _, post := range s.fake.posts {
			text := post.Get("messages.0.content").Str
			lengths = append(lengths, strings.Count(text, " ")+strings.Count(text, ".")+strings.Count(text, ","))
		}
		if want := []int{500, 64, 64, 64, 64}; !slices.Equal(lengths, want) {
			t.Errorf("the prompts have %v tokens, want %v", lengths, want)
		}
	})
}

func TestACountOfNoCachedTokensIsBelievedOnceTheEngineHasShownAHit(t *testing.T) {
	for _, countsHits := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newScene()
			s.kind.ReportsZeroCached = true
			s.fake.neverCaches = !countsHits
			server := newServer(s.kind, s.fake)
			_, err := server.Check(t.Context(), s.needs)
			testenv.Check(t, err)
			row := rowWith(traces.OpenAIChat, `"max_tokens":1`)
			row.Request.Path = chatPath
			request, err := server.NewRequest(&row.Request)
			testenv.Check(t, err)
			testenv.Check(t, server.Exchange(t.Context(), request, row, false, time.Now(), target.Limits{}))
			if cached := row.Reply.Usage.Cached; cached.Value != 0 || cached.Valid != countsHits {
				t.Errorf("a new prompt has %+v cached tokens, want 0 that is known: %v", cached, countsHits)
			}
		})
	}
}
