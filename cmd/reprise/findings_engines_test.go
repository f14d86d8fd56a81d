//go:build !race

// These tests plant faults in real engines. They assert on findings and counts, and on no speed.

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
)

// tinyWords returns a text of that many words, each of which is one token of the tiny model.
func tinyWords(seed, count int) string {
	words := strings.Fields("that with this from file test read write call code time data each line they will the and")
	var text []string
	for i := range count {
		text = append(text, words[(seed+i*i/3+i*seed)%len(words)])
	}
	return strings.Join(text, " ")
}

// talk is what some clients send: each has a conversation of four turns, behind one system text.
type talk struct {
	sessions, systemWords, replyTokens int
	// clock is where the time of day is: "system", "user" or nowhere.
	clock string
	// together makes the sessions run at once.
	together bool
}

// capture records the talk in front of an engine, and returns the trace.
func (c talk) capture(t *testing.T, engine string, flags ...string) string {
	t.Helper()
	trace := filepath.Join(t.TempDir(), "prod")
	proxy := launchCapture(t, engine, trace, flags...)
	var talking sync.WaitGroup
	for session := range c.sessions {
		talking.Go(func() { c.converse(t, proxy.url, session) })
		if !c.together {
			talking.Wait()
		}
	}
	talking.Wait()
	proxy.interrupt()
	return trace
}

func (c talk) converse(t *testing.T, url string, session int) {
	const format = `{"model":"tiny","messages":%s,"max_tokens":%d,"ignore_eos":true,"temperature":1,"seed":%d,` +
		`"stream":true,"stream_options":{"include_usage":true}}`
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	messages := []message{{Role: "system"}}
	for turn := range 4 {
		clocks := map[string]string{c.clock: fmt.Sprintf("It is 09:%02d:%02d. ", session, 7*turn)}
		messages[0].Content = clocks["system"] + tinyWords(0, c.systemWords)
		messages = append(messages, message{"user", tinyWords(1+session, 10+turn+session) + " " + clocks["user"]})
		encoded, err := json.Marshal(messages)
		if err != nil {
			t.Error(err)
		}
		body := fmt.Sprintf(format, encoded, c.replyTokens, session)
		stream, err := call{url: url + chatPath, body: body}.send(t.Context())
		if err != nil {
			t.Errorf("session %d: %v", session, err)
		}
		var reply strings.Builder
		for line := range strings.Lines(stream) {
			reply.WriteString(gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.delta.content").Str)
		}
		messages = append(messages, message{"assistant", reply.String()})
	}
}

// onlyFinding wants a trace to have just one finding, and returns it.
func onlyFinding(t *testing.T, id string, args ...string) gjson.Result {
	t.Helper()
	findings := gjson.Parse(succeed(t, append([]string{"analyze", "--json"}, args...)...).query("findings"))
	if ids := findings.Get("#.id").Raw; ids != `["`+id+`"]` {
		t.Fatalf("got the findings %s, want only %s", findings.Raw, id)
	}
	return findings.Get("0")
}

func wantNoFinding(t *testing.T, trace string) {
	t.Helper()
	wantEqual(t, "the findings of "+trace, succeed(t, "analyze", "--json", trace).query("findings"), "[]")
}

// proof is what became of a finding's setting, once the plan of --try has run.
type proof struct {
	// faulty and fixed are the runs of the engine as it was, and with the setting.
	faulty, fixed string
	// fix is what compare says of it.
	fix gjson.Result
}

// prove replays a trace on a launched engine, which must have just one finding, and runs the plan that tries its
// setting. That must remove the finding. args are those of replay, up to the engine's command.
func prove(t *testing.T, id string, args ...string) proof {
	t.Helper()
	runs, tried := t.TempDir(), t.TempDir()
	plan := filepath.Join(t.TempDir(), "fixes.yaml")
	succeed(t, append([]string{"replay", "-o", runs}, args...)...)
	finding := onlyFinding(t, id, filepath.Join(runs, "a"), "--try", plan)
	succeed(t, "replay", "--plan", plan, "-o", tried)

	compared := succeed(t, "compare", tried, "--json")
	p := proof{faulty: filepath.Join(tried, "a"), fixed: filepath.Join(tried, "a-fix-"+id)}
	p.fix = gjson.Parse(compared.query("fixes.0"))
	wantEqual(t, "the fixes", compared.query("fixes.#.findings|@ugly"), `[["`+id+`"]]`)
	wantEqual(t, "the predicted measure", p.fix.Get("gain_of").Str, finding.Get("gain_of").Str)
	rounding := math.Abs(p.fix.Get("max_gain").Num - finding.Get("max_gain").Num)
	if rounding > 0.001 || p.fix.Get("gain").Type != gjson.Number {
		t.Errorf("got the fix %s, want a measured gain beside that of %s", p.fix.Raw, finding.Raw)
	}
	wantNoFinding(t, p.fixed)
	return p
}

func TestEachFaultOfLlamaServerIsFoundAndItsSettingRemovesIt(t *testing.T) {
	t.Parallel()
	const sessions = "chat --sessions 3 --rate 100 --arrivals constant --turns 4 --think 10s " +
		"--system 0 --first-input 600 --input-tokens 50 --output-tokens 4"
	for _, test := range []struct {
		id, workload, concurrency, flags string
		// change is a part of what the plan changes.
		change string
		// cachesMore and failsLess say which count the fix must improve.
		cachesMore, failsLess bool
	}{
		{
			id: "batch_full", workload: "requests --requests 12 --input-tokens 100 --output-tokens 300",
			concurrency: "4", flags: "-np 1 -c 2048", change: "-np 4, -c 8192",
		},
		{
			id: "cache_off", workload: sessions, concurrency: "1",
			flags: "-c 8192 --no-cache-prompt", change: "without --no-cache-prompt", cachesMore: true,
		},
		{
			id: "cache_evicted", workload: sessions, concurrency: "1",
			flags: "-c 8192 -np 1 --cache-ram 0", change: "without --cache-ram", cachesMore: true,
		},
		{
			id: "kv_full", workload: "requests --requests 13 --input-tokens 500 --output-tokens 400",
			concurrency: "4", flags: "-c 2048", change: "-c ", failsLess: true,
		},
	} {
		t.Run(test.id, func(t *testing.T) {
			address := testenv.ReservedAddress(t)
			trace := generated(t, test.workload)
			replay := []string{trace, "--concurrency", test.concurrency, "--target", "a=http://" + address, "--"}
			command := append(testenv.LlamaCommand(t, address), strings.Fields(test.flags)...)
			p := prove(t, test.id, append(replay, command...)...)
			wantText(t, p.fix.Get("change").Str, test.change)

			before, after := inspected(t, p.faulty), inspected(t, p.fixed)
			wantEqual(t, "failures with the setting", after.Failed, 0)
			if test.failsLess {
				wantEqual(t, "the share of the failures that went", p.fix.Get("gain").Num, 1)
			}
			if test.cachesMore && after.Cached < before.Cached+after.Input/3 {
				t.Errorf("%d and then %d of %d tokens were cached, want a third more",
					before.Cached, after.Cached, after.Input)
			}
		})
	}
}

func TestAClockInTheSystemTextIsFound(t *testing.T) {
	t.Parallel()
	engine := testenv.LlamaServer(t)
	clocked := talk{sessions: 3, systemWords: 600, replyTokens: 8, clock: "system"}
	prod := clocked.capture(t, engine)
	found := onlyFinding(t, "prefix_broken", prod)
	wantText(t, found.Get("evidence").Str, "9 of 9 later turns", "byte 10 of the system text", "a clock")
	wantNoText(t, found.Raw, "09:0")
	wantEqual(t, "the setting", found.Get("setting").Raw, "null")
	wantText(t, onlyFinding(t, "prefix_broken", prod, "--show-text").Get("evidence").Str, `"It is 09:0`)

	runs := t.TempDir()
	succeed(t, "replay", prod, "--concurrency", "1", "--target", "a="+engine, "-o", runs)
	onlyHashes := clocked.capture(t, testenv.LlamaServer(t), "--content", "hashes")
	for _, hashed := range []string{onlyHashes, filepath.Join(runs, "a")} {
		evidence := onlyFinding(t, "prefix_broken", hashed).Get("evidence").Str
		wantText(t, evidence, "in the tools or the system text, within bytes 0 to 128")
	}

	clocked.clock = "user"
	fixed := clocked.capture(t, engine)
	wantNoFinding(t, fixed)
	if s := inspected(t, fixed); 10*s.Cached < 8*s.Input {
		t.Errorf("with the clock at the end, %d of %d tokens were cached, want over 80%%", s.Cached, s.Input)
	}
}

// settingAsVariable returns a finding's setting as NAME=VALUE.
func settingAsVariable(finding gjson.Result) string {
	return finding.Get("setting.name").Str + "=" + finding.Get("setting.value").Str
}

func TestOllamasOneRequestAtATimeIsFound(t *testing.T) {
	t.Parallel()
	four := talk{sessions: 4, systemWords: 50, replyTokens: 300, together: true}
	prod := four.capture(t, warmOllama(t))
	setting := settingAsVariable(onlyFinding(t, "batch_full", prod))
	wantEqual(t, "the setting", setting, "OLLAMA_NUM_PARALLEL=4")
	wantNoFinding(t, four.capture(t, warmOllama(t, setting)))
}

// warmOllama returns an Ollama that has loaded its model.
func warmOllama(t *testing.T, env ...string) string {
	t.Helper()
	engine := testenv.OllamaWith(t, env...)
	call{url: engine + "/api/generate", body: `{"model":"tiny"}`}.mustSend(t)
	return engine
}

func TestPromptsThatOllamaCutsAreFoundAndDoNotPassAsTheWork(t *testing.T) {
	t.Parallel()
	long := talk{sessions: 2, systemWords: 1100, replyTokens: 4}
	short := warmOllama(t, "OLLAMA_CONTEXT_LENGTH=512")
	prod := long.capture(t, short)
	found := onlyFinding(t, "prompt_truncated", prod)
	wantText(t, found.Get("evidence").Str, "at most 512 tokens in 8 of 8 prompts")

	stillShort := warmOllama(t, "OLLAMA_CONTEXT_LENGTH=1024")
	refused := exitWith(t, 1, "replay", prod, "--target", "a="+stillShort, "-o", t.TempDir())
	wantText(t, refused.stderr, "8 of 8 requests exceed its context of 1024 tokens", "going by the text")

	runs := t.TempDir()
	replay := []string{"replay", prod, "--concurrency", "1", "-o", runs, "--target"}
	cutAgain := succeed(t, append(replay, "short="+short, "--ignore-context")...)
	wantText(t, cutAgain.stderr, "the engine cut 8 of 8 prompts to 512 tokens")
	onlyFinding(t, "prompt_truncated", filepath.Join(runs, "short"))
	c := decode[comparisonJSON](t, "compare", prod, onTime(t, runs, "short"))
	wantEqual(t, "equal work", c.EqualWork, false)
	wantText(t, strings.Join(c.Warnings, "\n"), "short cut 8 of 8 prompts")
}

func TestTheSettingForCutPromptsIsProvedOnALaunchedOllama(t *testing.T) {
	t.Parallel()
	address := testenv.ReservedAddress(t)
	replay := []string{
		generated(t, "requests --requests 8 --input-tokens uniform:1100,1400 --output-tokens 4"),
		"--concurrency", "1", "--ignore-context", "--target", "a=http://" + address,
		"--env", "OLLAMA_CONTEXT_LENGTH=512", "--",
	}
	p := prove(t, "prompt_truncated", append(replay, testenv.OllamaCommand(t, address)...)...)
	wantEqual(t, "the change", p.fix.Get("change").Str, "OLLAMA_CONTEXT_LENGTH=2048")
	wantEqual(t, "the verdict", p.fix.Get("verdict").Str, "unequal_work")
	wantEqual(t, "the tokens that the engine counted as it was", inspected(t, p.faulty).Input, 8*512)
	if input := inspected(t, p.fixed).Input; input < 8*1100 {
		t.Errorf("with the setting, the engine counted %d tokens, want at least 1,100 in each of 8 prompts", input)
	}
}
