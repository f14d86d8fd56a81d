package analyze_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// wordsOn returns a text of so many distinct words, which begins unlike that on any other topic.
func wordsOn(topic string, count int) string {
	var words []string
	for i := range count {
		words = append(words, fmt.Sprintf("%s %c%c", topic, 'a'+i%26, 'a'+i/26%26))
	}
	return strings.Join(words, " ")
}

// prompt is a chat request. Its messages are the user's and the assistant's in turn.
type prompt struct {
	tools    []string
	system   string
	messages []string
	salt     string
	// attribution, unless empty, makes it a request of Anthropic's API that opens with Claude Code's block.
	attribution string
}

func (p prompt) dialect() traces.Dialect {
	if p.attribution != "" {
		return traces.AnthropicMessages
	}
	return traces.OpenAIChat
}

func (p prompt) body() []byte {
	if p.attribution != "" {
		p.system = "x-anthropic-billing-header: cch=" + p.attribution + ";\n" + p.system
	}
	var tools []string
	for _, name := range p.tools {
		const format = `{"type":"function","function":{"name":%q,"description":%q}}`
		tools = append(tools, fmt.Sprintf(format, name, wordsOn(name, 50)))
	}
	messages := []string{fmt.Sprintf(`{"role":"system","content":%q}`, p.system)}
	for i, text := range p.messages {
		messages = append(messages, fmt.Sprintf(`{"role":%q,"content":%q}`, []string{"user", "assistant"}[i%2], text))
	}
	return fmt.Appendf(nil, `{"model":"m","cache_salt":%q,"tools":[%s],"messages":[%s]}`,
		p.salt, strings.Join(tools, ","), strings.Join(messages, ","))
}

// traffic is three conversations, whose turns alternate.
type traffic struct {
	turns int
	// change, unless nil, edits the nth prompt of all.
	change func(n int, p *prompt)
	// cached, unless nil, returns the engine's count for the nth prompt.
	cached     func(n int, input int64) int64
	hashesOnly bool
}

// diagnose analyzes the traffic as an engine served it that takes 1 ms for each token of four bytes.
func (c traffic) diagnose(t *testing.T, options analyze.ProfileOptions) *analyze.Diagnosis {
	t.Helper()
	policy := describe.Policy{BlockBytes: 128, KeepText: !c.hashesOnly}
	var rows []traces.Row
	for n := range 3 * c.turns {
		session := []string{"cats", "dogs", "owls"}[n%3]
		p := prompt{tools: []string{"read", "write"}, system: wordsOn("rule", 400)}
		for i := range 2*(n/3) + 1 {
			p.messages = append(p.messages, wordsOn(fmt.Sprint(session, i), 300))
		}
		if c.change != nil {
			c.change(n, &p)
		}
		row := policy.Parse(describe.Request{
			Dialect: p.dialect(),
			URL:     &url.URL{Path: "/v1/chat/completions"},
			Header:  http.Header{"X-Session-Id": {session}},
			Body:    p.body(),
		}).RowWithoutResponse(nil)
		input := row.Request.Prefix.Length / 4
		row.ID = fmt.Sprint(n)
		row.Reply.Outcome = traces.OK
		row.Reply.Usage = traces.Usage{Input: traces.Some(input), Output: traces.Some[int64](2)}
		if c.cached != nil {
			row.Reply.Usage.Cached = traces.Some(c.cached(n, input))
		}
		ttft := time.Duration(input-row.Reply.Usage.Cached.Value) * millisecond
		row.Time = traces.Timing{
			Clock:  traces.UTCClock,
			Sent:   time.Date(2026, 1, 1, 0, n, 0, 0, time.UTC).UnixNano(),
			Chunks: []time.Duration{ttft, ttft + millisecond},
			End:    traces.Some(ttft + millisecond),
		}
		rows = append(rows, *row)
	}
	options.Run = testenv.Open(t, testenv.Record(t, rows...))
	return profile(t, options)
}

// checkOnlyFinding wants no finding if id is empty, and otherwise that one with some words in its evidence.
func checkOnlyFinding(t *testing.T, d *analyze.Diagnosis, id string, evidence ...string) {
	t.Helper()
	if got := strings.Join(findingIDs(d), " "); got != id {
		t.Fatalf("got the findings %+v, want %q", d.Findings, id)
	}
	for _, words := range evidence {
		if !strings.Contains(d.Findings[0].Evidence, words) {
			t.Errorf("the evidence is %q, want %q in it", d.Findings[0].Evidence, words)
		}
	}
}

func tellTheTime(n int, p *prompt) { p.system = fmt.Sprintf("It is 09:%02d. %s", 10+n, p.system) }

func TestABrokenPrefixIsLocatedAndNamed(t *testing.T) {
	for _, test := range []struct {
		name     string
		traffic  traffic
		evidence []string
	}{
		{"steady turns", traffic{turns: 4}, nil},
		{
			"a clock", traffic{turns: 4, change: tellTheTime},
			[]string{"9 of 9 later turns", "byte 9 of the system text", "a clock"},
		},
		{
			"a clock in hashes", traffic{turns: 4, change: tellTheTime, hashesOnly: true},
			[]string{"9 of 9 later turns", "in the tools or the system text", "only hashes"},
		},
		{
			"a clock at the very end", traffic{turns: 4, change: func(n int, p *prompt) {
				p.messages[len(p.messages)-1] += fmt.Sprintf(" It is 09:%02d.", n)
			}},
			nil,
		},
		{
			"an id", traffic{turns: 4, change: func(n int, p *prompt) {
				p.system = fmt.Sprintf("Trace %x. %s", 0xa1b2c3d4+n*0x1234567, p.system)
			}},
			[]string{"of the system text", "an id"},
		},
		{
			"reordered tools", traffic{turns: 4, change: func(n int, p *prompt) {
				p.tools = []string{"a", "b", "c", "d", "e"}
				p.tools = slices.Concat(p.tools[n/3:], p.tools[:n/3])
			}},
			[]string{"of tool 1", "the order of the tools"},
		},
		{
			"an edited history", traffic{turns: 5, change: func(n int, p *prompt) {
				p.messages[0] = []string{"so", "well", "now", "then", "next"}[n/3] + " " + p.messages[0]
			}},
			[]string{"byte 0 of message 1", "the history, which is edited"},
		},
		{
			"old messages masked one by one", traffic{turns: 8, change: func(_ int, p *prompt) {
				for i := 2; i < len(p.messages)-6; i += 2 {
					p.messages[i] = "[removed]"
				}
			}},
			[]string{"12 of 21 later turns", "the history, which is edited"},
		},
		{
			"single questions behind a clock", traffic{turns: 4, change: func(n int, p *prompt) {
				tellTheTime(n, p)
				p.messages = []string{wordsOn(fmt.Sprint("question", n), 20)}
			}},
			[]string{"11 requests have nearly, but not exactly, the same system text", "a clock"},
		},
		{
			"single questions behind unlike texts", traffic{turns: 4, change: func(n int, p *prompt) {
				p.system = wordsOn(fmt.Sprint("topic", n), 400)
				p.messages = []string{wordsOn(fmt.Sprint("question", n), 20)}
			}},
			nil,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			id := "prefix_broken"
			if test.evidence == nil {
				id = ""
			}
			checkOnlyFinding(t, test.traffic.diagnose(t, analyze.ProfileOptions{}), id, test.evidence...)
		})
	}
}

func TestTheTextThatVariesIsQuotedOnlyOnRequest(t *testing.T) {
	for _, show := range []bool{false, true} {
		d := traffic{turns: 4, change: tellTheTime}.diagnose(t, analyze.ProfileOptions{ShowText: show})
		if got := strings.Contains(asJSON(t, d), "It is 09:1"); got != show {
			t.Errorf("with ShowText %v, the diagnosis quotes the prompt: %v", show, got)
		}
	}
}

func TestCachedCountsTellACacheThatIsOffFromOneThatWorks(t *testing.T) {
	llama := analyze.ProfileOptions{Engine: "llama.cpp"}
	never := func(int, int64) int64 { return 0 }
	checkOnlyFinding(t, traffic{turns: 4, cached: never}.diagnose(t, llama), "cache_off", "reported no cached token")

	// A new turn has two messages of 2,700 bytes.
	allButTheNew := func(_ int, input int64) int64 { return max(0, input-1350) }
	checkOnlyFinding(t, traffic{turns: 4, cached: allButTheNew}.diagnose(t, llama), "")

	// Requests of different salts have nothing to share.
	salted := traffic{turns: 4, cached: never, change: func(n int, p *prompt) { p.salt = fmt.Sprint(n) }}
	checkOnlyFinding(t, salted.diagnose(t, llama), "")

	// Ollama reports 0 whatever it had.
	checkOnlyFinding(t, traffic{turns: 4, cached: never}.diagnose(t, analyze.ProfileOptions{Engine: "ollama"}), "")
}

func TestTheAttributionBlockIsBlamedOnlyIfTheEngineKeptIt(t *testing.T) {
	var options analyze.ProfileOptions
	varies := func(n int, p *prompt) { p.attribution = fmt.Sprint(n) }
	steady := func(_ int, p *prompt) { p.attribution = "0" }
	never := func(int, int64) int64 { return 0 }
	onlyTheTools := func(int, int64) int64 { return 200 }
	allButTheNew := func(_ int, input int64) int64 { return max(0, input-1350) }

	for _, cached := range []func(int, int64) int64{never, onlyTheTools} {
		d := traffic{turns: 6, change: varies, cached: cached}.diagnose(t, options)
		checkOnlyFinding(t, d, "prefix_broken", "attribution block")
	}
	checkOnlyFinding(t, traffic{turns: 6, change: varies, cached: allButTheNew}.diagnose(t, options), "")
	checkOnlyFinding(t, traffic{turns: 6, change: steady, cached: never}.diagnose(t, options), "cache_off")

	hashes := traffic{turns: 6, change: varies, cached: never, hashesOnly: true}
	checkOnlyFinding(t, hashes.diagnose(t, options), "cache_off", "attribution block would look the same")
}

func TestOpeningsOfDifferentSaltsAreNoBrokenPrefix(t *testing.T) {
	d := traffic{turns: 4, change: func(n int, p *prompt) {
		tellTheTime(n, p)
		p.salt = fmt.Sprint(n)
		p.messages = []string{wordsOn(fmt.Sprint("question", n), 20)}
	}}.diagnose(t, analyze.ProfileOptions{})
	checkOnlyFinding(t, d, "")
}

func TestOldPromptsThatMissShowEviction(t *testing.T) {
	// Later turns are longer, and from the fourth on the cache no longer holds all three conversations.
	d := traffic{turns: 6, cached: func(n int, input int64) int64 {
		if n >= 9 {
			return 1000
		}
		return max(0, input-1350)
	}}.diagnose(t, analyze.ProfileOptions{})
	checkOnlyFinding(t, d, "cache_evicted", "9 requests recomputed", "little that was older", "tokens would be enough")

	onlyTheSystemText := func(int, int64) int64 { return 1000 }
	d = traffic{turns: 6, cached: onlyTheSystemText}.diagnose(t, analyze.ProfileOptions{})
	checkOnlyFinding(t, d, "cache_evicted", "15 requests recomputed", "Almost no prompt was still cached")
}

func TestACacheThatNeverHitsIsNotCalledOffUnlessItCouldHave(t *testing.T) {
	// Each conversation has its own system text, and two others come between its turns.
	d := traffic{
		turns:  4,
		change: func(n int, p *prompt) { p.tools = []string{fmt.Sprint("tool", n%3)} },
		cached: func(int, int64) int64 { return 0 },
	}.diagnose(t, analyze.ProfileOptions{Engine: "vllm"})
	checkOnlyFinding(t, d, "cache_off")
	if f := d.Findings[0]; f.Setting != nil || !strings.Contains(f.Title, "or too small") {
		t.Errorf("got %+v, want both causes and no setting", f)
	}
}
