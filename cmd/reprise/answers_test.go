package main

import (
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// scriptedModel returns the members of the message with which it replies to a prompt.
type scriptedModel func(prompt string) string

func saying(text string) string { return fmt.Sprintf(`"content":%q`, text) }

// wordsFrom returns twenty words that depend on nothing but a seed.
func wordsFrom(seed string) string {
	hash := fnv.New64a()
	hash.Write([]byte(seed))
	random := rand.New(rand.NewPCG(hash.Sum64(), 0))
	var words []string
	for range 20 {
		words = append(words, fmt.Sprint("word", random.IntN(10_000)))
	}
	return strings.Join(words, " ")
}

var errandNumber = regexp.MustCompile(`errand \d+`)

// knowledgeable answers the quiz rightly, and gives each of the trace's errands to another model.
func knowledgeable(onErrand scriptedModel) scriptedModel {
	return func(prompt string) string {
		if errand := errandNumber.FindString(prompt); errand != "" {
			return onErrand(errand)
		}
		return saying("Paris, cold, Tokyo, Shakespeare, Jupiter, Spanish, the Pacific and Rome.")
	}
}

func banana(string) string { return saying(strings.Repeat("banana ", 20)) }

// babbling knows nothing, and gives the same words to the same prompt, as a model of random weights does.
func babbling(weights string) scriptedModel {
	return func(prompt string) string { return saying(wordsFrom(weights + prompt)) }
}

// sampling never gives the same words twice.
func sampling(weights string) scriptedModel {
	var draws atomic.Int64
	return func(string) string { return saying(wordsFrom(fmt.Sprint(weights, draws.Add(1)))) }
}

// calling calls a tool with the prompt and a city.
func calling(tool, city string) scriptedModel {
	return func(prompt string) string {
		arguments := fmt.Sprintf(`{"task":%q,"city":%q}`, prompt, city)
		return fmt.Sprintf(`"tool_calls":[{"index":0,"function":{"name":%q,"arguments":%q}}]`, tool, arguments)
	}
}

// serveScripted serves a model under a name, with the same token counts for every reply.
func serveScripted(t *testing.T, name string, model scriptedModel) string {
	t.Helper()
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/v1/models":
			_, _ = fmt.Fprintf(w, `{"data":[{"id":%q}]}`, name)
		case chatPath:
			message := model(gjson.GetBytes(body, "messages.0.content").Str)
			_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{%s},"finish_reason":"stop"}],`+
				`"usage":{"prompt_tokens":30,"completion_tokens":24}}`+"\n\ndata: [DONE]\n\n", message)
		default:
			http.NotFound(w, r)
		}
	})
}

func errandBody(number int, temperature float64) string {
	return fmt.Sprintf(`{"model":"m","stream":true,"messages":[{"role":"user","content":"Do errand %d."}],`+
		`"temperature":%v}`, number, temperature)
}

// errands returns a trace of twelve prompts, with the replies of a model unless that is nil.
func errands(t *testing.T, temperature float64, recorded scriptedModel) string {
	t.Helper()
	var rows []traces.Row
	for i := range 12 {
		row := chatRow(int64(i + 1))
		row.Request.Model = "m"
		row.Request.Body = []byte(errandBody(i, temperature))
		row.Reply.Outcome = traces.OK
		row.Reply.Usage = traces.Usage{Input: traces.Some[int64](30), Output: traces.Some[int64](24)}
		if recorded != nil {
			row.Reply.Message = []byte("{" + recorded(fmt.Sprintf("Do errand %d.", i)) + "}")
		}
		rows = append(rows, row)
	}
	return testenv.Record(t, rows...)
}

// replayTimed replays a trace by a command of its own, and returns the run with the latency in place of each real one.
func replayTimed(t *testing.T, trace, name, url string, latency time.Duration, flags ...string) string {
	t.Helper()
	runs := t.TempDir()
	replay := []string{"replay", trace, "--target", name + "=" + url, "--concurrency", "1", "-o", runs}
	succeed(t, append(replay, flags...)...)
	run := filepath.Join(t.TempDir(), name)
	copyOnTime(t, filepath.Join(runs, name), run, func(i int, row *traces.Row) {
		sent := int64(i+1) * int64(time.Minute)
		row.Time = traces.Timing{Clock: traces.UTCClock, Sent: sent, End: traces.Some(latency)}
	})
	return run
}

// slowAndFast replays a trace on two models of one name. The second takes half the time.
func slowAndFast(t *testing.T, trace string, slow, fast scriptedModel, flags ...string) (slowRun, fastRun string) {
	t.Helper()
	return replayTimed(t, trace, "slow", serveScripted(t, "m", slow), 2*time.Second, flags...),
		replayTimed(t, trace, "fast", serveScripted(t, "m", fast), time.Second, flags...)
}

// anyRunPasses is a gate that only unsound answers or unequal work can fail.
const anyRunPasses = "--gate=e2e.p50<=1h"

// wantUnsound wants the fast run to win nothing and to fail the gate, with the reason.
func wantUnsound(t *testing.T, reason string, runs ...string) outcome {
	t.Helper()
	got := exitWith(t, exitGate, append([]string{"compare", "--json", anyRunPasses}, runs...)...)
	wantEqual(t, "that it won", got.query(`runs.#(name=="fast").winner`), "false")
	wantText(t, got.query(`runs.#(name=="fast").unsound_answers`), reason)
	wantText(t, got.query(`gate.failures.#.reason`), "unsound_answers")
	return got
}

// wantSound wants the fast run, which is the second, to win and to pass the gate.
func wantSound(t *testing.T, runs ...string) outcome {
	t.Helper()
	got := succeed(t, append([]string{"compare", "--json", anyRunPasses}, runs...)...)
	wantEqual(t, "who won", got.query("runs.#.winner"), "[false,true]")
	return got
}

func wantAgreement(t *testing.T, got outcome, agreed, compared int) {
	t.Helper()
	want := fmt.Sprintf("[%d,%d]", agreed, compared)
	wantEqual(t, "the agreement", got.query("runs.1.agreement.[agreed,compared]"), want)
}

func TestNonsenseLosesWhicheverRunIsTheBaseline(t *testing.T) {
	t.Parallel()
	sound := knowledgeable(babbling("a"))
	stock := func(string) string { return saying("I am sorry, but something went wrong.") }
	for _, test := range []struct {
		slow, fast scriptedModel
		reason     string
	}{
		{sound, banana, "fast got 0 of 8 simple questions right, while slow got 8 of 8"},
		{sound, babbling("b"), "fast got 0 of 8 simple questions right, while slow got 8 of 8"},
		{sound, func(string) string { return saying("") }, "fast got 0 of 8"},
		{babbling("a"), banana, "fast said a few words over and over in reply to 8 simple questions, unlike slow"},
		{stock, banana, "said a few words over and over"},
		{babbling("a"), stock, "fast gave the same reply to 8 simple questions, unlike slow"},
		{babbling("a"), sampling("b"), "did not reply as slow did"},
	} {
		slow, fast := slowAndFast(t, errands(t, 1, nil), test.slow, test.fast)
		for _, runs := range [][]string{{slow, fast}, {fast, slow}} {
			got := wantUnsound(t, test.reason, runs...)
			wantAgreement(t, got, 0, 8)
			wantEqual(t, "the faults of the sound run", got.query(`runs.#(name=="slow").unsound_answers`), "[]")
		}
	}
}

func TestModelsThatKnowNothingMustReplyAlike(t *testing.T) {
	t.Parallel()
	trace := errands(t, 0, nil)
	slow, fast := slowAndFast(t, trace, babbling("a"), babbling("a"))
	wantAgreement(t, wantSound(t, slow, fast), 8, 8)

	// Each trial has its own cache marks, to which these models give other replies.
	slow, fast = slowAndFast(t, trace, babbling("a"), babbling("a"), "--no-pin")
	wantEqual(t, "the excused", wantSound(t, slow, fast).query("runs.1.agreement.excused"), "12")

	slow, fast = slowAndFast(t, trace, babbling("a"), babbling("b"))
	wantUnsound(t, "did not reply as slow did", slow, fast)
	wantUnsound(t, "did not reply as slow did", fast, slow)

	slow, fast = slowAndFast(t, trace, sampling("a"), sampling("b"))
	wantEqual(t, "the agreement", wantSound(t, slow, fast).query("runs.#.agreement"), "[null,null]")
}

func TestAnswersThatWereNotCheckedAreSaidToBe(t *testing.T) {
	t.Parallel()
	trace := errands(t, 0, nil)
	url := serveScripted(t, "m", knowledgeable(babbling("a")))
	slow := replayTimed(t, trace, "slow", url, 2*time.Second, "--no-preflight")
	fast := replayTimed(t, trace, "fast", url, time.Second)
	wantEqual(t, "the agreement", wantSound(t, slow, fast).query("runs.#.agreement"), "[null,null]")
	wantText(t, succeed(t, "compare", slow, fast).stdout, "answers not checked")
	wantNoText(t, succeed(t, "compare", fast, replayTimed(t, trace, "b", url, time.Second)).stdout, "not checked")
	gated := exitWith(t, exitGate, "compare", slow, fast, "--gate", "agreement>=50%")
	wantText(t, gated.stderr, "too few samples: agreement>=50%: the answers of fast were not checked")

	broken := replayTimed(t, trace, "fast", serveScripted(t, "m", banana), time.Second)
	wantUnsound(t, "nothing else shows that it works", slow, broken)
}

func TestAModelThatFailsTheQuizMayStillMatchItsCapture(t *testing.T) {
	t.Parallel()
	classifier := func(string) string { return saying("safe") }
	trace := errands(t, 1, classifier)
	same := replayTimed(t, trace, "fast", serveScripted(t, "m", classifier), time.Second)
	wantEqual(t, "the faults", succeed(t, "compare", "--json", trace, same).query("runs.1.unsound_answers"), "[]")
	broken := replayTimed(t, trace, "fast", serveScripted(t, "m", banana), time.Second)
	wantUnsound(t, "nothing else shows that it works", trace, broken)
}

func TestRepliesToTheTraceAreCompared(t *testing.T) {
	t.Parallel()
	trace := errands(t, 0, nil)
	const otherCalls = "fast made the same tool calls as slow in 0 of 12 replies, where 12 were expected"
	for _, test := range []struct {
		slow, fast scriptedModel
		reason     string
	}{
		{calling("weather", "Rome"), calling("time", "Rome"), otherCalls},
		{calling("weather", "Rome"), calling("weather", "Oslo"), otherCalls},
		{babbling("a"), babbling("b"), "fast gave nearly the same text as slow in 0 of 12 replies"},
		{babbling("a"), banana, "over and over in 12 more of 12 replies than slow"},
	} {
		slow, fast := slowAndFast(t, trace, knowledgeable(test.slow), knowledgeable(test.fast), "--no-pin")
		wantAgreement(t, wantUnsound(t, test.reason, slow, fast), 8, 20)
	}
}

func TestAGateCanAskForMoreAgreementThanSoundnessNeeds(t *testing.T) {
	t.Parallel()
	// This has other replies to errands 1, 10 and 11.
	quantized := func(errand string) string {
		if strings.HasPrefix(errand, "errand 1") {
			return babbling("b")(errand)
		}
		return babbling("a")(errand)
	}
	trace := errands(t, 0, nil)
	slow, fast := slowAndFast(t, trace, knowledgeable(babbling("a")), knowledgeable(quantized), "--no-pin")
	wantAgreement(t, wantSound(t, slow, fast), 17, 20)
	succeed(t, "compare", slow, fast, "--gate", "agreement>=85%,agreement>=-15%")
	failed := exitWith(t, exitGate, "compare", slow, fast, "--gate", "agreement>=86%")
	wantText(t, failed.stderr, "regression: agreement>=86%: fast agrees with slow in 17 of 20 replies")
	wantText(t, exitWith(t, exitUsage, "compare", slow, fast, "--gate", "agreement>=90").stderr, "at most 100%")
	wantText(t, exitWith(t, exitUsage, "compare", slow, fast, "--gate", "agreement<=90%").stderr, "use >=")
}

func TestAnotherSoundModelIsNotCalledBroken(t *testing.T) {
	t.Parallel()
	trace := errands(t, 0, nil)
	one := serveScripted(t, "m", knowledgeable(babbling("a")))
	another := serveScripted(t, "n", knowledgeable(babbling("b")))
	slow := replayTimed(t, trace, "slow", one, 2*time.Second, "--no-pin")
	fast := replayTimed(t, trace, "fast", another, time.Second, "--no-pin")
	got := wantSound(t, slow, fast)
	wantAgreement(t, got, 8, 20)
	wantText(t, got.stderr, "names another model")
}

func TestAnEngineMayDisagreeAsOftenAsTheBaselineDoesWithItself(t *testing.T) {
	t.Parallel()
	sampled := errands(t, 1, nil)
	slow, fast := slowAndFast(t, sampled, knowledgeable(sampling("a")), knowledgeable(sampling("b")), "--no-pin")
	got := wantSound(t, slow, fast)
	wantAgreement(t, got, 8, 8)
	wantText(t, got.stderr, "12 of 12 replies of fast differ from those of slow, which may be by chance")

	twice := []string{"--no-pin", "--rounds", "2"}
	greedy := errands(t, 0, nil)
	slow, fast = slowAndFast(t, greedy, knowledgeable(sampling("a")), knowledgeable(sampling("b")), twice...)
	got = wantSound(t, slow, fast)
	wantEqual(t, "the excused", got.query("runs.1.agreement.excused"), "24")
	wantNoText(t, got.stderr, "by chance")

	// Here the rounds show that sampling does not change the calls.
	rome := knowledgeable(calling("weather", "Rome"))
	slow, fast = slowAndFast(t, sampled, rome, knowledgeable(calling("weather", "Oslo")), twice...)
	wantUnsound(t, "in 0 of 24 replies, where 24 were expected", slow, fast)
}

func TestTheCaptureShowsWhichRunIsWrong(t *testing.T) {
	t.Parallel()
	rome := knowledgeable(calling("weather", "Rome"))
	oslo := knowledgeable(calling("weather", "Oslo"))
	const reason = "fast made the same tool calls as the capture in 0 of 12 replies"
	slow, fast := slowAndFast(t, errands(t, 1, rome), rome, oslo, "--no-pin")
	wantUnsound(t, reason, slow, fast)
	reversed := wantUnsound(t, reason, fast, slow)
	wantEqual(t, "the faults of the sound run", reversed.query("runs.1.unsound_answers"), "[]")

	trace := errands(t, 0, rome)
	slow, fast = slowAndFast(t, trace, rome, oslo, "--no-pin")
	wantAgreement(t, succeed(t, "compare", "--json", trace, slow), 12, 12)
	wantAgreement(t, wantUnsound(t, "in 0 of 12 replies", trace, fast), 0, 12)

	// The replies of another model excuse nothing.
	slow, fast = slowAndFast(t, errands(t, 0, calling("time", "Bern")), rome, oslo, "--no-pin")
	wantUnsound(t, "fast made the same tool calls as slow in 0 of 12 replies", slow, fast)
}

func TestDifferencesAreShownOnlyFromTextThatWasKept(t *testing.T) {
	t.Parallel()
	const key = "sk-proj-Zq8Xw2Lk5Vb9Nm3Rt7Yh1Ud4Fs6Gj0PaCe"
	rome := knowledgeable(calling("weather", "Rome"))
	oslo := knowledgeable(calling("weather", "Oslo "+key))
	trace := errands(t, 0, rome)

	slow, fast := slowAndFast(t, trace, rome, oslo, "--no-pin")
	for _, baseline := range []string{slow, trace} {
		wantNoText(t, succeed(t, "compare", baseline, fast).stdout, "Rome", "Oslo", "differs most")
	}
	wantNoText(t, fmt.Sprintf("%+v", testenv.Rows(t, fast)), "Oslo", "weather")
	testenv.Check(t, filepath.WalkDir(fast, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			wantNoText(t, string(testenv.Read(t, path)), "Oslo", "weather", "Paris")
		}
		return err
	}))

	slow, fast = slowAndFast(t, trace, rome, oslo, "--no-pin", "--keep-text")
	for _, baseline := range []string{slow, trace} {
		shown := succeed(t, "compare", baseline, fast).stdout
		wantText(
			t,
			shown,
			`weather({"task":"errand 0","city":"Rome"})`,
			`fast: weather({"task":"errand 0","city":"Oslo`,
		)
		wantNoText(t, shown, key, "errand 3")
	}
}
