package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
)

// oneAtATime returns a table of an engine that serves one request at a time, in ten steps of so many seconds. The
// requests come in groups of a size, ten seconds apart.
func oneAtATime(t *testing.T, name string, step float64, group int) string {
	t.Helper()
	table := "timestamp,input_tokens,output_tokens,ttft_s,latency_s\n"
	for i := range 24 {
		waited := float64(i%group) * 10 * step
		table += fmt.Sprintf("%d,50,10,%.4f,%.4f\n", 1_800_000_000+i/group*10, waited+step, waited+10*step)
	}
	return testenv.Write(t, name+".csv", []byte(table))
}

// measuredSerial returns the flags for two loads of such an engine.
func measuredSerial(t *testing.T, name string, step float64) []string {
	t.Helper()
	return []string{
		"--measured",
		name + "=" + oneAtATime(t, "low", step, 1),
		"--measured",
		name + "=" + oneAtATime(t, "high", step, 4),
	}
}

// evenRequests returns a trace of 25 such requests a second.
func evenRequests(t *testing.T) string {
	t.Helper()
	return generated(t, "requests --requests 200 --rate 25 --arrivals constant --input-tokens 50 --output-tokens 10")
}

func TestTheFewestReplicasAndTheCheapestEngine(t *testing.T) {
	t.Parallel()
	// A replica of quick takes 10 requests a second, and one of slow under 6.
	command := slices.Concat(
		[]string{"predict", evenRequests(t), "--slo", "ttft=1s", "--price", "quick=3.6", "--price", "2"},
		measuredSerial(t, "quick", 0.01),
		measuredSerial(t, "slow", 0.018),
	)
	got := succeed(t, append(command, "--json")...)
	wantEqual(
		t,
		"the ranking",
		got.query("engines.#.[engine,replicas,cost_per_hour]"),
		`[["slow",5,10],["quick",3,10.8]]`,
	)
	wantEqual(t, "the first", got.query("[predicted,replicas,requests,fit.limits.max_batch]"), "[true,5,200,1]")
	wantEqual(t, "the replicas at other loads", got.query("engines.1.sizing.curve.#(multiple==3).fewest_replicas"), "8")
	wantAbout := func(key string, want float64) {
		t.Helper()
		if value := gjson.Get(got.stdout, key).Num; math.Abs(value/want-1) > 0.06 {
			t.Errorf("%s is %v, want about %v", key, value, want)
		}
	}
	wantAbout("engines.1.sizing.headroom.value", 30.0/25)
	wantAbout("engines.1.cost_per_million_tokens", 10.8/3600/250*1e6)

	tooFew := succeed(t, slices.Concat(
		[]string{
			"predict",
			evenRequests(t),
			"--slo",
			"ttft=1s",
			"--replicas",
			"2",
		},
		measuredSerial(t, "quick", 0.01),
	)...)
	wantText(t, tooFew.stdout, "2 replicas of quick would miss the SLO", "it takes 3")
	tooStrict := succeed(t, slices.Concat(
		[]string{"predict", evenRequests(t), "--slo", "tpot=5ms"}, measuredSerial(t, "quick", 0.01))...)
	wantText(t, tooStrict.stdout, "No number of replicas of quick meets the SLO")
}

func TestAnEngineThatCannotMeetTheSLODoesNotSpoilTheRanking(t *testing.T) {
	t.Parallel()
	flags := []string{"predict", evenRequests(t), "--slo", "tpot=20ms,ttft=1s", "--price", "quick=9", "--price", "1"}
	engines := slices.Concat(
		measuredSerial(t, "quick", 0.01), measuredSerial(t, "slow", 0.018), measuredSerial(t, "hopeless", 0.03))
	got := succeed(t, slices.Concat(flags, engines, []string{"--json"})...)
	const want = `[["slow",5],["quick",27],["hopeless",null]]`
	wantEqual(t, "the ranking", got.query("engines.#.[engine,cost_per_hour]"), want)
}

func TestAWiderBatchIsAWhatIfBeyondWhatWasMeasured(t *testing.T) {
	t.Parallel()
	command := slices.Concat([]string{"predict", evenRequests(t), "--slo", "ttft=1s"}, measuredSerial(t, "quick", 0.01))
	got := succeed(t, append(command, "--max-batch", "1,16", "--confirm", "--json")...)
	wantEqual(
		t,
		"the best setting",
		got.query("[replicas,limits.max_batch,fit.limits.max_batch,beyond_measured_batch]"),
		"[1,16,1,true]",
	)
	wantText(t, got.query("measure"), "reprise replay ", " --concurrency ")
	// Both commands are ones that replay takes.
	for _, key := range []string{"measure", "confirm"} {
		line := strings.ReplaceAll(gjson.Get(got.stdout, key).Str, "URL", instantEngine(t))
		words := strings.Fields(line)
		succeed(t, append(words[1:len(words)-1], t.TempDir(), "--dry-run", "--no-preflight")...)
	}
}

func TestAPredictedRunIsMarkedEverywhereAndPassesNoGate(t *testing.T) {
	t.Parallel()
	runs := t.TempDir()
	first, second := filepath.Join(runs, "first"), filepath.Join(runs, "second")
	command := slices.Concat([]string{"predict", evenRequests(t), "--replicas", "3"}, measuredSerial(t, "quick", 0.01))
	predicted := succeed(t, append(command, "-o", first, "--json")...)
	succeed(t, append(command, "-o", second)...)
	const figures = "[requests,ttft_ns,tpot_ns,chunk_gap_ns,fleet.replicas.#]"
	wantEqual(t, "the stored run", succeed(t, "inspect", first, "--json").query(figures), predicted.query(figures))

	for _, line := range [][]string{
		{"inspect", first}, {"inspect", first, "--requests"}, {"analyze", first}, {"compare", first, second},
	} {
		html := filepath.Join(t.TempDir(), "report.html")
		wantText(t, succeed(t, append(line, "--html", html)...).stdout, "[predicted]")
		wantText(t, string(testenv.Read(t, html)), "<mark>predicted</mark>")
		wantText(t, succeed(t, append(line, "--json")...).stdout, `"predicted": true`)
	}
	gate := exitWith(
		t,
		exitGate,
		"compare",
		first,
		second,
		"--gate",
		"e2e.p50<=+50%",
		"--inconclusive",
		"pass",
		"--json",
	)
	wantEqual(t, "the reason", gate.query("gate.failures.0.reason"), `"predicted"`)

	asTable := testenv.Write(t, "run.csv", []byte(succeed(t, "inspect", first, "--csv").stdout))
	for _, copied := range []string{first, asTable, converted(t, ".parquet", first)} {
		wantText(
			t,
			exitWith(t, exitFailed, "predict", evenRequests(t), "--measured", copied).stderr,
			"it is a prediction",
		)
	}
	wantText(t, exitWith(t, exitFailed, append(command, "-o", first)...).stderr, "exists")
}

func TestGuessesNewBudgetsAndOverloadsAreSaid(t *testing.T) {
	t.Parallel()
	got := succeed(t, slices.Concat(
		[]string{"predict", evenRequests(t), "--batch-tokens", "16,64", "--slo", "ttft=1s"}, measuredSerial(t, "quick", 0.01))...)
	wantText(t, strings.Join(strings.Fields(got.stdout), " "),
		"beyond the measured token budget", "one replica restarted with", "the fit guessed a batch of up to 1")
	overloaded := succeed(t, slices.Concat([]string{"predict", evenRequests(t)}, measuredSerial(t, "quick", 0.01))...)
	wantText(t, overloaded.stdout, "That is an overload")
}

func TestOneLoadIsSaidToBeTooLittle(t *testing.T) {
	t.Parallel()
	got := succeed(t, "predict", evenRequests(t), "--measured", oneAtATime(t, "low", 0.01, 1))
	wantText(t, got.stdout, "Do not rely on this yet: only one load was measured", "--concurrency 1,")
}

func TestMistakesInAPredictionAreNamed(t *testing.T) {
	t.Parallel()
	trace := evenRequests(t)
	measured := oneAtATime(t, "low", 0.01, 1)
	for want, flags := range map[string]string{
		"for one load":      "--load 1,2",
		"add --slo":         "--max-batch 1,2",
		"--routing must be": "--routing random",
		"from 1 to 4,096":   "--replicas 5000",
		"the engines are":   "--price other=1",
		"empty caches":      "--cache as-is",
	} {
		command := append([]string{"predict", trace, "--measured", measured}, strings.Fields(flags)...)
		wantText(t, exitWith(t, exitUsage, command...).stderr, want)
	}
	wantText(t, exitWith(t, exitFailed, "predict", trace, "--measured", trace).stderr, "an end-to-end latency")
	wantText(
		t,
		exitWith(t, exitFailed, "predict", trace, "--measured", measured, "--load", "999", "--repeat", "99").stderr,
		"at most 3,000,000",
	)
	tooLong := succeed(t, "predict", trace, "--measured", measured, "--kv-tokens", "55")
	wantText(t, tooLong.stderr, "200 requests do not fit")
}

// This test is not parallel. Round-robin routing goes by the order in which requests leave, which a busy machine
// changes.
func TestPredictedCacheHitsAreThoseOfFourSimulatedEngines(t *testing.T) {
	var engines []string
	for range 4 {
		engines = append(engines, launchSim(t, "--decode", "1ms", "--prefill", "2us"))
	}
	trace := generated(t, "chat --sessions 50 --rate 7 --turns 5 --think uniform:100ms,500ms --output-tokens 8 "+
		"--input-tokens 200 --first-input 400 --reply-speed 500")
	share := func(o outcome) float64 {
		return gjson.Get(o.stdout, "cached_tokens").Num / gjson.Get(o.stdout, "input_tokens").Num
	}
	var shares []float64
	for _, routing := range []string{"session", "round-robin"} {
		runs := t.TempDir()
		succeed(t, "replay", trace, "--target", "fleet="+strings.Join(engines, ","), "--routing", routing, "-o", runs)
		run := filepath.Join(runs, "fleet")
		measured := share(succeed(t, "inspect", run, "--json"))
		predicted := share(succeed(t,
			"predict", trace, "--measured", run, "--replicas", "4", "--routing", routing, "--json"))
		t.Logf("%s: %.1f%% measured, %.1f%% predicted", routing, 100*measured, 100*predicted)
		if math.Abs(predicted-measured) > 0.03 {
			t.Errorf("with %s routing %.3f was predicted, and %.3f measured", routing, predicted, measured)
		}
		shares = append(shares, measured)
	}
	if shares[0] < shares[1]+0.1 {
		t.Errorf("the routing hardly matters to this trace: %v", shares)
	}
}
