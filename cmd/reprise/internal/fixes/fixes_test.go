package fixes

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/plan"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// launched returns the manifest of a round on a llama-server that was started by some words.
func launched(command ...string) traces.Manifest {
	return traces.Manifest{
		Command:  "replay",
		Engine:   traces.Engine{Name: "llama.cpp", Launch: &traces.Launch{Command: command}},
		Settings: traces.Settings{Target: "old", Workload: "prod", Load: "concurrency=4", Round: 1},
		Recipe:   &traces.Recipe{Workload: []string{"trace=/traces/prod"}, URL: "http://127.0.0.1:1", Dir: "/engines"},
	}
}

// runOf returns a run with a writer for each manifest, and no rows.
func runOf(t *testing.T, manifests ...traces.Manifest) *traces.Trace {
	t.Helper()
	dir := t.TempDir()
	for _, m := range manifests {
		recorder, err := traces.NewRecorder(dir, m, traces.RecorderOptions{})
		testenv.Check(t, err)
		testenv.Check(t, recorder.Close(traces.Complete))
	}
	return testenv.Open(t, dir)
}

func planFor(t *testing.T, run *traces.Trace, findings ...analyze.Finding) *Plan {
	t.Helper()
	original, err := ReadOriginal(run)
	testenv.Check(t, err)
	return original.Plan(findings)
}

func written(t *testing.T, p *Plan) string {
	t.Helper()
	var text strings.Builder
	testenv.Check(t, p.Write(&text))
	return text.String()
}

// readBack returns what replay makes of a plan.
func readBack(t *testing.T, p *Plan) plan.Plan {
	t.Helper()
	path := testenv.Write(t, "fixes.yaml", []byte(written(t, p)))
	read, err := plan.Read(path, plan.Flags{Given: func(string) bool { return false }})
	testenv.Check(t, err)
	return read
}

func flagTo(name, value string) analyze.Setting {
	return analyze.Setting{Kind: analyze.FlagSetting, Name: name, Value: &value}
}

func finding(id string, maxGain float64, setting analyze.Setting) analyze.Finding {
	return analyze.Finding{ID: id, MaxGain: maxGain, GainOf: analyze.GainOfTTFT, Setting: &setting}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestEachSettingGetsATargetOfItsOwn(t *testing.T) {
	m := launched("llama-server", "--parallel", "1", "--no-cache-prompt", "model.gguf", "--cache-ram", "0")
	m.Engine.Launch.Env = []string{"LLAMA_ARG_CACHE_RAM=0"}
	slots := flagTo("-np", "4")
	slots.Aliases = []string{"--parallel"}
	slots.With = []analyze.Setting{flagTo("-c", "8192")}
	read := readBack(t, planFor(t, runOf(t, m),
		finding("slots", 0.5, slots),
		analyze.Finding{ID: "without_a_setting"},
		finding("switch", 0.25, analyze.Setting{
			Kind: analyze.FlagSetting, Name: "--no-cache-prompt", Current: new("true"), LeaveOut: true,
		}),
		finding("pair", 0.125, analyze.Setting{
			Kind: analyze.FlagSetting, Name: "--cache-ram", Aliases: []string{"LLAMA_ARG_CACHE_RAM"},
			Current: new("0"), LeaveOut: true,
		}),
		finding("variable", 0, analyze.Setting{Kind: analyze.EnvSetting, Name: "N", Value: new("2")}),
	))

	var launches, fixes []string
	for _, target := range read.Targets {
		launches = append(launches, fmt.Sprint(target.Name, target.Command[1:], target.Env))
		fixes = append(fixes, fmt.Sprint(target.Fix))
	}
	wantEqual(t, "the launches", launches, []string{
		"old[--parallel 1 --no-cache-prompt model.gguf --cache-ram 0] [LLAMA_ARG_CACHE_RAM=0]",
		"old-fix-slots[--parallel 4 --no-cache-prompt model.gguf --cache-ram 0 -c 8192] [LLAMA_ARG_CACHE_RAM=0]",
		"old-fix-switch[--parallel 1 model.gguf --cache-ram 0] [LLAMA_ARG_CACHE_RAM=0]",
		"old-fix-pair[--parallel 1 --no-cache-prompt model.gguf] []",
		"old-fix-variable[--parallel 1 --no-cache-prompt model.gguf --cache-ram 0] [LLAMA_ARG_CACHE_RAM=0 N=2]",
	})
	wantEqual(t, "the fixes", fixes, []string{
		"<nil>",
		"&{[slots] -np 4, -c 8192 old 0.5 ttft.mean}",
		"&{[switch] without --no-cache-prompt old 0.25 ttft.mean}",
		"&{[pair] without --cache-ram old 0.125 ttft.mean}",
		"&{[variable] N=2 old 0 ttft.mean}",
	})
}

func TestFindingsWithOneSettingShareATargetAndAddTheirGains(t *testing.T) {
	run := runOf(t, launched("llama-server"))
	a, b := finding("a", 0.1, flagTo("-c", "9")), finding("b", 0.20001, flagTo("-c", "9"))
	ofFailures := finding("c", 0.4, flagTo("-c", "9"))
	ofFailures.GainOf = analyze.GainOfFailures
	read := readBack(t, planFor(t, run, a, b, ofFailures))
	wantEqual(t, "the targets", len(read.Targets), 2)
	wantEqual(t, "the findings", read.Targets[1].Fix.Findings, []string{"a", "b", "c"})
	wantEqual(t, "the gain, rounded up", read.Targets[1].Fix.MaxGain, 0.3001)

	b.MaxGain = 0.95
	wantEqual(t, "the most that can be gained", readBack(t, planFor(t, run, a, b)).Targets[1].Fix.MaxGain, 1)
}

func TestASettingThatMightNotReachTheEngineIsSkipped(t *testing.T) {
	inFile := analyze.Setting{Kind: analyze.FileSetting, Name: "size", Value: new("4")}
	for _, test := range []struct {
		line    string
		setting analyze.Setting
		want    string
	}{
		{"./start.sh", flagTo("-np", "4"), "(-np 4), since the command does not show the engine's own arguments"},
		{"llama-server -np 4", flagTo("-np", "4"), "(-np 4), since it would not change the command"},
		{"llama-server", inFile, "(size 4), since it goes in the engine's file of options"},
	} {
		p := planFor(t, runOf(t, launched("sh", "-c", test.line)), finding("id", 0.5, test.setting))
		wantEqual(t, "the settings", p.Settings(), 0)
		wantEqual(t, "the reason", p.Skipped, []string{"the plan does not try the setting for id " + test.want})
	}
}

func TestThePlanRepeatsTheTrial(t *testing.T) {
	awkward := []string{"llama-server", "--alias", "a: b # c\n\x1b[2J", "", "true", "{x}", "1e3", "*a", "$(b)"}
	first := launched(awkward...)
	first.Settings.Target = strings.Repeat("n", 64)
	first.Recipe.Workload = append(first.Recipe.Workload, "scale=0.5", "prime=true")
	first.Recipe.Model = "null"
	first.Recipe.Stop = []string{"sh", "-c", "kill $(cat pid)"}
	first.Recipe.ReadyTimeout = 90 * time.Second
	second := first
	second.Settings.Round = 2
	profiled := launched("nsys", "launch", "llama-server")
	profiled.Profile = &traces.Profile{}

	p := planFor(t, runOf(t, first, second, profiled), finding("id", 0.5, flagTo("-np", "4")))
	read := readBack(t, p)
	wantEqual(t, "the rounds", read.Rounds, 2)
	wantEqual(t, "the trace", read.Sources[0].Path, "/traces/prod")
	wantEqual(t, "the workload", read.Workloads[0].Name, "prod")
	options := read.Workloads[0].Options
	wantEqual(t, "its options", fmt.Sprint(options.Concurrencies, options.Scale, options.Prime), "[4] 0.5 true")

	target := read.Targets[0]
	wantEqual(t, "the command", target.Command, awkward)
	wantEqual(t, "the stop command", target.Stop, first.Recipe.Stop)
	wantEqual(t, "the rest", []string{target.URL, target.Model, target.Dir, target.ReadyTimeout.String()},
		[]string{"http://127.0.0.1:1", "null", "/engines", "1m30s"})
	wantEqual(t, "a name of 64 bytes", read.Targets[1].Name, strings.Repeat("n", 57)+"-fix-id")
	wantEqual(t, "an escape in the file", strings.Contains(written(t, p), "\x1b"), false)
}

func TestEachKeyThatTheRunHidesComesFromAVariable(t *testing.T) {
	const hidden = redact.Placeholder
	m := launched("llama-server", "--api-key", hidden, hidden, "--options", `{"token": `+hidden+`}`)
	m.Engine.Launch.Env = []string{"HF_TOKEN=" + hidden}
	m.Recipe.HasKey = true
	m.Recipe.URL = ""
	p := planFor(t, runOf(t, m), finding("id", 0.5, flagTo("-np", "4")))
	wantEqual(t, "the variables", p.Variables(),
		[]string{"ENGINE_URL", "REPRISE_API_KEY", "ENGINE_KEY", "TOKEN", "HF_TOKEN"})

	t.Setenv("ENGINE_URL", "http://127.0.0.1:1/private")
	t.Setenv("REPRISE_API_KEY", "first")
	t.Setenv("ENGINE_KEY", "second")
	t.Setenv("TOKEN", "third")
	t.Setenv("HF_TOKEN", "fourth")
	target := readBack(t, p).Targets[1]
	wantEqual(t, "the command", target.Command,
		[]string{"llama-server", "--api-key", "first", "second", "--options", `{"token": "third"}`, "-np", "4"})
	wantEqual(t, "the environment", target.Env, []string{"HF_TOKEN=fourth"})
	wantEqual(t, "the requests' key", target.APIKey, "first")
	wantEqual(t, "the address", target.URL, "http://127.0.0.1:1/private")
}

func TestARunThatCannotBeRepeatedIsRefused(t *testing.T) {
	notLaunched := launched()
	notLaunched.Engine.Launch = nil
	withoutRecipe := launched("llama-server")
	withoutRecipe.Recipe = nil
	for want, m := range map[string]traces.Manifest{
		"needs the engine's command": notLaunched, "which trace the run replayed": withoutRecipe,
	} {
		_, err := ReadOriginal(runOf(t, m))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
