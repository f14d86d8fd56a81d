package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

const (
	oneTarget   = "targets: {a: 'http://127.0.0.1:1'}\n"
	oneWorkload = "workloads: [{generate: chat}]\n"
)

// parseFlags reads the flags of a workload, and --rounds.
func parseFlags(t *testing.T, line string) Flags {
	t.Helper()
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := Flags{Given: set.Changed}
	flags.Workload.Define(set)
	set.Func("rounds", "", flags.Rounds.Set)
	testenv.Check(t, set.Parse(strings.Fields(line)))
	return flags
}

func writePlan(t *testing.T, text string) string {
	t.Helper()
	return testenv.Write(t, "plan.yaml", []byte(text))
}

func mustRead(t *testing.T, text string, flags Flags) Plan {
	t.Helper()
	p, err := Read(writePlan(t, text), flags)
	testenv.Check(t, err)
	return p
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestPrecedence(t *testing.T) {
	type options = replay.Options
	const causal = replay.TimingCausal
	for _, test := range []struct {
		name string
		// top, own and flags are the settings at the plan's top, in its workload and on the command line.
		top, own, flags string
		want            options
	}{
		{name: "nothing is set"},
		{name: "the top applies", top: "scale: 2", want: options{Scale: 2}},
		{name: "a workload overrides the top", top: "scale: 2", own: "scale: 3", want: options{Scale: 3}},
		{name: "a flag overrides both", top: "scale: 2", own: "scale: 3", flags: "--scale 4", want: options{Scale: 4}},
		{
			name: "different settings add up", top: "scale: 2", own: "No_Pin: yes", flags: "--timeout 1s",
			want: options{Scale: 2, NoPin: true, Timeout: time.Second},
		},
		{name: "a workload turns a switch off", top: "prime: on", own: "prime: off"},
		{name: "a flag turns a switch off", own: "prime: true", flags: "--prime=false"},
		{name: "a list is replaced whole", top: "load: [1, 2]", own: "load: 3", want: options{Loads: []float64{3}}},
		{name: "a count replaces a time", top: "warmup: 30s", own: "warmup: 5", want: options{WarmupRequests: 5}},
		{
			name: "limits in the file add up", top: "slo: {ttft: 1s, tpot: 1s}", own: "slo: tpot=2s",
			want: options{SLO: traces.SLO{TTFT: time.Second, TPOT: 2 * time.Second}},
		},
		{
			name: "a flag replaces all limits", top: "slo: {ttft: 1s}", flags: "--slo tpot=2s",
			want: options{SLO: traces.SLO{TPOT: 2 * time.Second}},
		},
		{
			name: "a workload closes the loop", top: "load: 2, speed: 2, max-idle: 1s, timing: recorded",
			own: "concurrency: 4", want: options{Concurrencies: []int{4}},
		},
		{
			name: "a flag closes the loop", own: "load: 2, speed: 2", flags: "--concurrency 8",
			want: options{Concurrencies: []int{8}},
		},
		{name: "a load opens the loop", top: "concurrency: 4", own: "load: 2", want: options{Loads: []float64{2}}},
		{
			name: "a speed opens the loop", own: "concurrency: 4", flags: "--speed 2",
			want: options{Speeds: []float64{2}},
		},
		{
			name: "recorded timing opens the loop", own: "concurrency: 4", flags: "--timing recorded",
			want: options{Timing: replay.TimingRecorded},
		},
		{
			name: "causal timing leaves the loop closed", own: "concurrency: 4", flags: "--timing causal --speed 2",
			want: options{Timing: causal, Concurrencies: []int{4}, Speeds: []float64{2}},
		},
		{
			name: "a closed loop keeps causal timing", top: "timing: causal, load: 2, max-idle: 1s",
			own: "concurrency: 4", want: options{Timing: causal, Concurrencies: []int{4}, MaxIdle: time.Second},
		},
		{
			name: "a load opens a causal loop", own: "timing: causal, concurrency: 4", flags: "--load 3",
			want: options{Timing: causal, Loads: []float64{3}},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			text := fmt.Sprintf("{targets: {a: 'http://127.0.0.1:1'}, workloads: [{generate: chat, %s}], %s}",
				test.own, test.top)
			p := mustRead(t, text, parseFlags(t, test.flags))
			wantEqual(t, "the options", p.Workloads[0].Options, test.want)
		})
	}
}

func TestOneWorkloadsSettingsDoNotReachTheNext(t *testing.T) {
	p := mustRead(t, oneTarget+"load: [1, 2]\nworkloads: [{trace: a, load: 3, block-size: 16}, b]",
		parseFlags(t, "--time-column t"))
	wantEqual(t, "the second's loads", p.Workloads[1].Loads, []float64{1, 2})
	wantEqual(t, "the first's block size", p.Sources[0].Input.BlockSize, 16)
	wantEqual(t, "the second's block size", p.Sources[1].Input.BlockSize, 0)
	wantEqual(t, "the second's time column", p.Sources[1].Input.TimeColumn, "t")
}

func TestRounds(t *testing.T) {
	for _, test := range []struct {
		file, flags string
		want        int
	}{
		{want: 1},
		{file: "rounds: 3", want: 3},
		{flags: "--rounds 2", want: 2},
		{file: "rounds: auto", want: 10},
		{file: "rounds: auto", flags: "--rounds 4", want: 4},
		{file: "rounds: 3", flags: "--rounds 1", want: 1},
	} {
		p := mustRead(t, oneTarget+oneWorkload+test.file, parseFlags(t, test.flags))
		wantEqual(t, fmt.Sprintf("%q with %q", test.file, test.flags), p.Rounds, test.want)
	}
}

func TestOnlyAnUnshardedFileResumesByItself(t *testing.T) {
	flags := parseFlags(t, "")
	wantEqual(t, "a file resumes", mustRead(t, oneTarget+oneWorkload, flags).Resume, true)
	p, err := ForTrace("prod", nil, flags)
	testenv.Check(t, err)
	wantEqual(t, "a trace resumes", p.Resume, false)
	testenv.Check(t, flags.SetShard("0/2"))
	testenv.Check(t, flags.SetStartAt("4000000000"))
	wantEqual(t, "a sharded file resumes", mustRead(t, oneTarget+oneWorkload, flags).Resume, false)
}

func TestWorkloadsAreNamedAndFound(t *testing.T) {
	absolute := filepath.Join(t.TempDir(), "far.csv")
	path := writePlan(t, oneTarget+fmt.Sprintf(`workloads:
  - near/prod
  - {trace: '%s'}
  - {name: cloud, trace: "s3://traces/prod"}
  - {generate: [chat, --sessions 3]}`, absolute))
	p, err := Read(path, parseFlags(t, ""))
	testenv.Check(t, err)
	var names, paths []string
	for i, w := range p.Workloads {
		names = append(names, w.Name)
		paths = append(paths, p.Sources[i].Path)
	}
	wantEqual(t, "names", names, []string{"prod", "far.csv", "cloud", "chat"})
	near := filepath.Join(filepath.Dir(path), "near", "prod")
	wantEqual(t, "paths", paths, []string{near, absolute, "s3://traces/prod", ""})
	wantEqual(t, "generated sessions", p.Sources[3].Scenario.Sessions, 3)
}

func TestAWorkloadsOwnSettingsOverrideMergedOnes(t *testing.T) {
	p := mustRead(t, oneTarget+`workloads:
  first: &base {generate: chat, scale: 2, no_pin: true}
  second: {scale: 3, <<: *base}
  third: {<<: [{scale: 4}, *base]}
---
`, parseFlags(t, ""))
	wantEqual(t, "the second", p.Workloads[1],
		replay.Workload{
			Name:    "second",
			Recipe:  []string{"generate=chat", "no-pin=true", "scale=3"},
			Options: replay.Options{Scale: 3, NoPin: true},
		})
	wantEqual(t, "the third", p.Workloads[2].Options, replay.Options{Scale: 4, NoPin: true})
}

// clearKeys keeps the keys of whoever runs the tests out of them.
func clearKeys(t *testing.T) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "REPRISE_API_KEY") {
			t.Setenv(name, "")
		}
	}
}

func TestFlagsOverrideTheTargetsOfAFile(t *testing.T) {
	clearKeys(t)
	path := writePlan(t, oneWorkload+`targets:
  - {name: launched, url: "http://127.0.0.1:1", model: m,
     command: serve -v, stop: [halt], env: {A: 1}, ready_timeout: 1m}
  - {name: running, url: "http://127.0.0.1:2", model: m, engine: vllm}`)
	launched := replay.Target{
		Name: "launched", URL: "http://127.0.0.1:1", Model: "m", Dir: filepath.Dir(path),
		Command: []string{"sh", "-c", "serve -v"}, Stop: []string{"halt"}, Env: []string{"A=1"},
		ReadyTimeout: time.Minute,
	}
	running := replay.Target{Name: "running", URL: "http://127.0.0.1:2", Model: "m", Engine: "vllm", Dir: launched.Dir}
	flags := parseFlags(t, "")
	p, err := Read(path, flags)
	testenv.Check(t, err)
	wantEqual(t, "without flags", p.Targets, []replay.Target{launched, running})

	flags.Targets = TargetFlags{
		Models:       []string{"RUNNING= own ", "all"},
		Engines:      []string{"launched=sglang"},
		Env:          []string{"B=2"},
		Stop:         "kill",
		ReadyTimeout: time.Hour,
	}
	launched.Model = "all"
	launched.Engine = "sglang"
	launched.Env = []string{"A=1", "B=2"}
	launched.Stop = []string{"sh", "-c", "kill"}
	launched.ReadyTimeout = time.Hour
	running.Model = "own"
	p, err = Read(path, flags)
	testenv.Check(t, err)
	wantEqual(t, "with flags", p.Targets, []replay.Target{launched, running})
}

func TestPrecedenceOfKeys(t *testing.T) {
	clearKeys(t)
	t.Setenv("PLANNED", "planned")
	for _, test := range []struct {
		// forAll and forTarget are the values of the two environment variables.
		forAll, forTarget string
		inFile            string
		flags             []string
		want              string
	}{
		{},
		{forAll: "all\n", want: "all"},
		{forAll: "all", forTarget: "own", want: "own"},
		{forTarget: "own", inFile: "api-key-env: PLANNED", want: "planned"},
		{inFile: "api-key-env: PLANNED", flags: []string{"flag"}, want: "flag"},
		{flags: []string{"my.llm-2=named", "flag"}, want: "named"},
		{flags: []string{"YWJjZA=="}, want: "YWJjZA=="},
	} {
		t.Setenv("REPRISE_API_KEY", test.forAll)
		t.Setenv("REPRISE_API_KEY_MY_LLM_2", test.forTarget)
		flags := parseFlags(t, "")
		flags.Targets.Keys = test.flags
		p := mustRead(t, oneWorkload+"targets: [{name: my.llm-2, url: 'http://127.0.0.1:1', "+test.inFile+"}]", flags)
		if p.Targets[0].APIKey != test.want {
			t.Errorf("got %q for %+v", p.Targets[0].APIKey, test)
		}
	}
}

func TestMistakesInTheFlagsAreFlagErrors(t *testing.T) {
	const address = "a=http://127.0.0.1:1"
	for _, test := range []struct {
		targets TargetFlags
		command []string
		flags   string
		want    string
	}{
		{targets: TargetFlags{Addresses: []string{"http://127.0.0.1:1"}}, want: "must be NAME=URL"},
		{
			targets: TargetFlags{Addresses: []string{address, "b" + address}},
			command: []string{"serve"},
			want:    "one --target",
		},
		{targets: TargetFlags{Addresses: []string{address}, Stop: "halt"}, want: "go with a command"},
		{targets: TargetFlags{Addresses: []string{address}, Keys: []string{"b=SECRET"}}, want: "not that of a target"},
		{flags: "--concurrency 2 --load 2", want: "leave out --load"},
	} {
		flags := parseFlags(t, test.flags)
		flags.Targets = test.targets
		_, err := ForTrace("prod", test.command, flags)
		_, isFlagError := errors.AsType[FlagError](err)
		if !isFlagError || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want a FlagError with %q and no key", err, test.want)
		}
	}
}

// aliasBomb returns a few lines of YAML that stand for billions of nodes.
func aliasBomb() string {
	text := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for letter := 'b'; letter < 'l'; letter++ {
		text += fmt.Sprintf("%c: &%c [%s]\n", letter, letter, strings.Repeat(fmt.Sprintf("*%c,", letter-1), 9))
	}
	return text
}

func TestMistakesInAFileNameTheirLine(t *testing.T) {
	const both = oneTarget + oneWorkload
	for want, text := range map[string]string{
		`plan.yaml:3: "concurency" is no setting`:  both + "concurency: 8",
		`plan.yaml:3: "trace" is no setting`:       both + "trace: prod",
		`plan.yaml:3: max_idle cannot be "5"`:      both + "max_idle: 5",
		`plan.yaml:3: prime cannot be "none"`:      both + "prime: none",
		"plan.yaml:3: load takes plain values":     both + "load: [[1]]",
		"plan.yaml:3: rounds takes a number":       both + "rounds: 0",
		"plan.yaml:3: targets is given twice":      both + oneTarget,
		"plan.yaml:1: a plan needs a list":         oneTarget,
		"plan.yaml:2: api_key: a plan holds no":    oneWorkload + "targets: [{name: a, api_key: SECRET}]",
		"plan.yaml:2: api-key-env: no variable":    oneWorkload + "targets: [{name: a, api-key-env: SECRET-0}]",
		"plan.yaml:2: port: a target has only":     oneWorkload + "targets: [{name: a, port: 1}]",
		"plan.yaml:2: a target needs a name":       oneWorkload + "targets: [{name: a}]",
		"plan.yaml:2: a workload needs trace":      oneTarget + "workloads: [{name: w}]",
		"plan.yaml:2: give a workload a trace or":  oneTarget + "workloads: [{trace: a, generate: chat}]",
		"plan.yaml:2: generate takes":              oneTarget + "workloads: [{generate: poems}]",
		"plan.yaml: --replies live needs":          both + "replies: live",
		"leave out --load":                         both + "load: 2\nconcurrency: 2",
		"plan.yaml: not valid YAML: line 2":        oneTarget + "\tworkloads:",
		"plan.yaml: a plan is YAML with workloads": "- a list",
		"more than one YAML document":              both + "---\n" + oneWorkload,
		"at most 1 MiB":                            both + strings.Repeat("#", 1<<20),
		"too large":                                aliasBomb(),
	} {
		_, err := Read(writePlan(t, text), parseFlags(t, ""))
		_, isFlagError := errors.AsType[FlagError](err)
		message := fmt.Sprint(err)
		if isFlagError || !strings.Contains(message, want) || strings.Contains(message, "SECRET") {
			t.Errorf("got %v, want %q, with no key and as no FlagError", err, want)
		}
	}
}

func TestShards(t *testing.T) {
	for _, test := range []struct {
		text, variable string
		// want is zero for a refusal.
		want replay.Shard
	}{
		{text: "1/4", want: replay.Shard{Index: 1, Count: 4}},
		{text: "1/4", variable: "3", want: replay.Shard{Index: 1, Count: 4}},
		{text: "4", variable: "3", want: replay.Shard{Index: 3, Count: 4}},
		{text: "4"},
		{text: "0/0"},
		{text: "a/4"},
	} {
		t.Setenv(IndexVariable, test.variable)
		var flags Flags
		err := flags.SetShard(test.text)
		if flags.Shard != test.want || (err != nil) != (test.want.Count == 0) {
			t.Errorf("got %+v and %v for %+v", flags.Shard, err, test)
		}
	}
}

func TestStartTimes(t *testing.T) {
	// The zero time stands for a refusal.
	for text, want := range map[string]time.Time{
		"2026-05-17T16:30:00+02:00": time.Date(2026, 5, 17, 14, 30, 0, 0, time.UTC),
		"@1800000000.5":             time.Unix(1_800_000_000, 5e8),
		"1800000000":                time.Unix(1_800_000_000, 0),
		"2026-05-17T14:30:00":       {},
		"0":                         {},
	} {
		var flags Flags
		err := flags.SetStartAt(text)
		if !flags.StartAt.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%s: got %v and %v, want %v", text, flags.StartAt, err, want)
		}
	}
}

func TestATrialsNameHasOnlyWhatTellsItApart(t *testing.T) {
	one := []replay.Workload{{}}
	sweep := []replay.Workload{{Options: replay.Options{Loads: []float64{1, 2}}}}
	search := []replay.Workload{{Options: replay.Options{SLO: traces.SLO{TTFT: time.Second}}}}
	for _, test := range []struct {
		plan  replay.Plan
		load  string
		round int
		want  string
	}{
		{plan: replay.Plan{Workloads: one}, load: "load=1", round: 1, want: "a"},
		{plan: replay.Plan{Workloads: one}, load: "load=2", round: 1, want: "a, load=2"},
		{plan: replay.Plan{Workloads: one}, load: "load=1", round: 0, want: "a, profiled round"},
		{plan: replay.Plan{Workloads: sweep}, load: "load=1", round: 1, want: "a, load=1"},
		{plan: replay.Plan{Workloads: search}, load: "load=1", round: 1, want: "a, load=1"},
		{plan: replay.Plan{Workloads: search}, round: 1, want: "a"},
		{plan: replay.Plan{Workloads: []replay.Workload{{}, {}}, Rounds: 2}, round: 1, want: "a, w, round 1"},
	} {
		trial := replay.Trial{Target: "a", Workload: "w", Load: test.load, Round: test.round}
		wantEqual(t, "the name", TrialName(test.plan, trial), test.want)
	}
}
