package main

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// recordedTokens is the length of each reply in the traces of these tests.
const recordedTokens = 20

// traceWith returns the path of a trace with a request for each list of members, which may be empty.
func traceWith(t *testing.T, dialect traces.Dialect, outputTokens int64, members ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	recorder, err := traces.NewRecorder(path, traces.Manifest{Command: "capture"}, traces.RecorderOptions{})
	testenv.Check(t, err)
	for i, more := range members {
		prompt := fmt.Sprintf(`"messages":[{"role":"user","content":"%s %d"}]`, fromTrace, i)
		if dialect == traces.OpenAIResponses {
			prompt = fmt.Sprintf(`"input":"%s %d"`, fromTrace, i)
		}
		row := chatRow(1e18 + int64(i)*int64(time.Millisecond))
		row.Request.Dialect = dialect
		row.Request.Body = []byte("{" + strings.TrimSuffix(prompt+","+more, ",") + "}")
		row.Request.Model = cmp.Or(gjson.GetBytes(row.Request.Body, "model").Str, "recorded")
		row.Reply = traces.Reply{Outcome: traces.OK, Usage: traces.Usage{Output: traces.Some(outputTokens)}}
		testenv.Check(t, recorder.Append(&row))
	}
	testenv.Check(t, recorder.Close(traces.Complete))
	return path
}

func chatsWith(t *testing.T, members ...string) string {
	t.Helper()
	return traceWith(t, traces.OpenAIChat, recordedTokens, members...)
}

// replayArguments returns the command that replays a trace in order against one target, "t".
func replayArguments(trace, url, runs string, flags ...string) []string {
	command := []string{"replay", trace, "--target", "t=" + url, "--api-key", hostedKey, "--concurrency", "1"}
	return slices.Concat(command, []string{"-o", runs}, flags)
}

// replayAll replays a trace, of which no request may fail. It returns what the replay said, and the run.
func replayAll(t *testing.T, trace, url string, flags ...string) (said, run string) {
	t.Helper()
	runs := t.TempDir()
	said = succeed(t, replayArguments(trace, url, runs, flags...)...).stderr
	run = filepath.Join(runs, "t")
	if failed := inspected(t, run).Failed; failed > 0 {
		t.Fatalf("%d requests failed:\n%s", failed, said)
	}
	return said, run
}

// wantSent compares what the requests of the trace had for a field. An absent one is "".
func wantSent(t *testing.T, api *hostedAPI, field string, want ...string) {
	t.Helper()
	var got []string
	for _, call := range api.fromTrace() {
		got = append(got, call.body.Get(field).Raw)
	}
	wantEqual(t, field, got, want)
}

func TestAReasoningModelOfOpenAIsIsABaseline(t *testing.T) {
	t.Parallel()
	api := newOpenAI()
	said, run := replayAll(t, chatsWith(t,
		`"max_tokens":500,"temperature":0.2,"top_p":0.9,"stop":"x"`,
		`"max_completion_tokens":500,"reasoning_effort":"minimal"`,
		`"reasoning_effort":"high","temperature":0.3,"top_k":5`,
	), api.start(t))
	wantSent(t, api, "max_completion_tokens", "20", "20", "20")
	wantSent(t, api, "reasoning_effort", "", "", `"high"`)
	wantText(t, said,
		"2 of 3 requests were sent without the field temperature",
		"1 of 3 requests were sent without the field reasoning_effort",
		"3 of 3 requests were capped at the recorded length, not pinned")
	summary := inspected(t, run)
	wantEqual(t, "the output, with the hidden reasoning", summary.Output, 3*recordedTokens)
	wantEqual(t, "the TPOT", summary.TPOT, nil)
	t.Logf("%d probes cost %d tokens", api.probes, api.probeTokens)
	if api.probeTokens > 1000 {
		t.Errorf("the preflight and the quiz were billed %d tokens, want at most 1,000", api.probeTokens)
	}
}

func TestTheResponsesAPIKeepsItsRouteAndItsLowestLimit(t *testing.T) {
	t.Parallel()
	api := newOpenAI()
	trace := traceWith(t, traces.OpenAIResponses, 5, `"reasoning":{"effort":"low"}`, "")
	said, _ := replayAll(t, trace, api.start(t)+"/v1")
	wantSent(t, api, "max_output_tokens", "16", "16")
	wantSent(t, api, "reasoning.effort", `"low"`, "")
	wantText(t, said, "2 of 2 requests had their limit raised to 16 tokens")
}

func TestEachModelOfAHostedAPIIsTried(t *testing.T) {
	t.Parallel()
	api := newOpenAI()
	api.validate = func(c apiCall) rejection {
		if c.body.Get("model").Str == "other" {
			return validateAsReasoningModel(c)
		}
		return newDynamo(openAIChatFields).validate(c)
	}
	replayAll(t, chatsWith(t, "", "", `"model":"other"`), api.start(t))
	wantSent(t, api, "model", `"recorded"`, `"recorded"`, `"other"`)
}

func TestRepliesThatEndInHiddenReasoningWinNothing(t *testing.T) {
	t.Parallel()
	trace := chatsWith(t, "", "", "")
	thinking := newOpenAI()
	thinking.reasoningTokens = 100
	runs := t.TempDir()
	succeed(t, replayArguments(trace, thinking.start(t), runs, "--target", "base="+newOpenAI().start(t))...)
	wantText(t, succeed(t, "inspect", filepath.Join(runs, "t")).stderr, "reached their limit during hidden reasoning")
	compared := decode[comparisonJSON](t, "compare", onTime(t, runs, "base", "t"))
	wantEqual(t, "equal work", compared.EqualWork, false)
	wantText(t, strings.Join(compared.Warnings, "\n"), "t spent 3 of 3 replies entirely on hidden reasoning")
}

func TestAnthropicIsABaselineOnBothItsRoutes(t *testing.T) {
	t.Parallel()
	sampling := []string{"", `"temperature":0.5`, `"top_p":0.9`, `"temperature":0.5,"top_p":0.9`}
	for _, dialect := range []traces.Dialect{traces.AnthropicMessages, traces.OpenAIChat} {
		for _, hasList := range []bool{true, false} {
			api := newAnthropic()
			if !hasList {
				api.models = ""
			}
			said, run := replayAll(t, traceWith(t, dialect, recordedTokens, sampling...), api.start(t))
			wantSent(t, api, "temperature", "", "0.5", "", "0.5")
			wantSent(t, api, "top_p", "", "", "0.9", "")
			wantText(t, said, "1 of 4 requests were sent without the field top_p, which the engine refuses beside temp")
			wantEqual(t, "the dialect", testenv.Rows(t, run)[0].Request.Dialect, dialect)
			wantEqual(t, "the engine", testenv.Open(t, run).Manifests()[0].Engine.Name, "anthropic")
		}
	}
}

func TestAnthropicGetsALimitAboveTheBudgetForThinking(t *testing.T) {
	t.Parallel()
	const thinking = `"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":10000}`
	trace := traceWith(t, traces.AnthropicMessages, recordedTokens, thinking, "")
	pinned := newAnthropic()
	replayAll(t, trace, pinned.start(t))
	wantSent(t, pinned, "thinking.budget_tokens", "1024", "")
	wantSent(t, pinned, "max_tokens", "1025", "20")

	free := newAnthropic()
	replayAll(t, trace, free.start(t), "--no-pin")
	wantSent(t, free, "thinking.budget_tokens", "10000", "")
	wantSent(t, free, "max_tokens", "32000", "4096")
}

func TestAzureIsABaselineAtEachFormOfItsURL(t *testing.T) {
	t.Parallel()
	const (
		version    = "?api-version=2025-04-01-preview"
		deployment = "/openai/deployments/prod/chat/completions"
		v1         = "/openai/v1/chat/completions"
	)
	trace := chatsWith(t, `"temperature":0`)
	for _, test := range []struct{ given, model, want string }{
		{given: "/openai/deployments/prod" + version, want: deployment + version},
		{given: deployment + version, want: deployment + version},
		{given: "/openai/deployments/prod/", want: deployment + "?api-version=2024-10-21"},
		{given: "/openai/responses" + version, model: "prod", want: deployment + version},
		{given: version, model: "prod", want: deployment + version},
		{given: "/openai/v1/", model: "prod", want: v1},
		{given: "", model: "prod", want: v1},
	} {
		api := newAzure()
		var flags []string
		if test.model != "" {
			flags = []string{"--model", test.model}
		}
		_, run := replayAll(t, trace, api.start(t)+test.given, flags...)
		wantEqual(t, "the URL for "+test.given, api.fromTrace()[0].URL.String(), test.want)
		found := testenv.Open(t, run).Manifests()[0].Engine
		wantEqual(t, "the engine and the model", found.Name+" "+found.Model, "azure prod")
		wantEqual(t, "the chunks, without the empty one", len(testenv.Rows(t, run)[0].Time.Chunks), recordedTokens)
	}
}

func TestMadeUpPromptsReachEachHostedAPI(t *testing.T) {
	t.Parallel()
	trace := smallWorkload(t)
	for path, api := range map[string]*hostedAPI{
		"/v1": newOpenAI(), "": newAnthropic(), "/openai/deployments/prod": newAzure(),
	} {
		_, run := replayAll(t, trace, api.start(t)+path, "--model", "recorded")
		wantEqual(t, "the output tokens at "+path, inspected(t, run).Output, 12*24)
	}
}

func TestAMistakeWithAHostedAPIIsNamed(t *testing.T) {
	t.Parallel()
	trace := chatsWith(t, "")
	refused := func(url string, flags ...string) string {
		command := []string{"replay", trace, "--target", "t=" + url, "-o", t.TempDir()}
		return exitWith(t, exitFailed, append(command, flags...)...).stderr
	}
	for _, url := range []string{
		newOpenAI().start(t), newAnthropic().start(t), newAzure().start(t) + "/openai/deployments/prod?api-version=1",
		newAzure().start(t) + "/openai/v1", newAzure().start(t),
	} {
		wantText(t, refused(url, "--api-key", "sk-wrong-0123456789"), "valid API key")
	}
	wantText(t, refused(newAzure().start(t)+"/openai/v1", "--api-key", hostedKey),
		"deployment for this resource does not exist", "the URL or --model")
}

func TestAStrictServerIsFoundOutBeforeTheRun(t *testing.T) {
	t.Parallel()
	members := make([]string, 100)
	members[0] = `"add_special_tokens":true,"top_k":5`
	members[99] = `"documents":[{"text":"` + fromTrace + `"}],"vendor_hint":1`
	naming := newDynamo(dynamoFields)
	silent := newDynamo(dynamoFields)
	silent.validate = func(c apiCall) rejection {
		rejected := naming.validate(c)
		rejected.message = "Bad Request"
		return rejected
	}
	for _, api := range []*hostedAPI{naming, silent} {
		said, _ := replayAll(t, chatsWith(t, members...), api.start(t))
		for _, field := range []string{"add_special_tokens", "documents", "vendor_hint"} {
			wantText(t, said, "1 of 100 requests were sent without the field "+field+", which the engine refuses")
		}
		sent := api.fromTrace()
		wantEqual(t, "the requests with text of the trace", len(sent), 100)
		wantEqual(t, "the recorded top_k", sent[0].body.Get("top_k").Raw, "5")
		wantEqual(t, "the top_k of ours", sent[1].body.Get("top_k").Raw, "-1")
		wantEqual(t, "ignore_eos", sent[1].has("ignore_eos"), true)
		wantEqual(t, "min_tokens", sent[1].has("min_tokens"), false)
	}
}

func TestARefusedSchemaIsUnequalWork(t *testing.T) {
	t.Parallel()
	lenient := newDynamo(append(slices.Clone(dynamoFields), "guided_regex", "label"))
	for members, wantEqualWork := range map[string]bool{`"guided_regex":"a+"`: false, `"label":"a"`: true} {
		runs := t.TempDir()
		strict := newDynamo(dynamoFields).start(t)
		succeed(t, replayArguments(chatsWith(t, members), strict, runs, "--target", "base="+lenient.start(t))...)
		compared := decode[comparisonJSON](t, "compare", onTime(t, runs, "base", "t"))
		wantEqual(t, "equal work with "+members, compared.EqualWork, wantEqualWork)
		if !wantEqualWork {
			wantText(t, strings.Join(compared.Warnings, "\n"), "t refused the field guided_regex")
		}
	}
}

// rateLimited returns a server that answers 429 to the calls that a function picks.
func rateLimited(picks func(apiCall) bool) *hostedAPI {
	api := newDynamo(dynamoFields)
	api.admit = func(c apiCall) rejection {
		if picks(c) {
			return rejection{status: http.StatusTooManyRequests, message: "Rate limit reached for requests per min"}
		}
		return admitBearer(c)
	}
	return api
}

func TestRateLimitingIsCalledByItsName(t *testing.T) {
	t.Parallel()
	// Both targets turn away every other probe, and the same two requests of the trace.
	start := func() string {
		calls := 0
		return rateLimited(func(c apiCall) bool {
			calls++
			if strings.Contains(c.body.Raw, fromTrace) {
				return c.has("seed")
			}
			return calls%2 == 1
		}).start(t)
	}
	runs := t.TempDir()
	trace := chatsWith(t, "", `"seed":1`, "", `"seed":2`, "")
	said := succeed(t, replayArguments(trace, start(), runs, "--target", "base="+start())...).stderr
	wantText(t, said, "the preflight was rate limited", "3 ok, 2 rate limited, 0 failed",
		"2 of 5 requests were rate limited (HTTP 429)")
	wantNoText(t, said, "the first failure", "without the field")

	run := filepath.Join(runs, "t")
	shown := succeed(t, "inspect", run)
	wantText(t, shown.stdout, "2 rate limited, 0 failed")
	wantText(t, shown.stderr, "2 of 5 requests were rate limited")
	wantEqual(t, "rate_limited", succeed(t, "inspect", run, "--json").query("rate_limited"), "2")
	compared := decode[comparisonJSON](t, "compare", onTime(t, runs, "base", "t"))
	wantEqual(t, "equal work", compared.EqualWork, false)
	wantText(t, strings.Join(compared.Warnings, "\n"), "t was rate limited on 2 of 5 requests")
}

func TestALimitThatNeverLiftsEndsTheReplay(t *testing.T) {
	t.Parallel()
	isPost := func(c apiCall) bool { return c.Method == http.MethodPost }
	isFromTrace := func(c apiCall) bool { return strings.Contains(c.body.Raw, fromTrace) }
	for want, picks := range map[string]func(apiCall) bool{
		"it is rate limiting this key (HTTP 429: Rate limit": isPost,
		"every request was rate limited":                     isFromTrace,
	} {
		command := replayArguments(chatsWith(t, ""), rateLimited(picks).start(t), t.TempDir())
		wantText(t, exitWith(t, exitFailed, command...).stderr, want)
	}
}
