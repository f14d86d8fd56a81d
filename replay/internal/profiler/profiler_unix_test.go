//go:build unix

package profiler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/launch"
)

const (
	key       = "sk-the-key-0123456789"
	sglangEnv = "SGLANG_ENABLE_NVTX_SCHEDULER=1 SGLANG_ENABLE_NVTX_FORWARD=1"
	eachRange = " --sample=none --capture-range=cudaProfilerApi --capture-range-end=repeat --output=profile"
	tracing   = "--trace=cuda,nvtx,osrt --cuda-graph-trace=node --trace-fork-before-exec=true " +
		"--osrt-backtrace-threshold=1000000000"
)

// fakeServer is an engine's profiler routes. Each answers "a profile", and then fails if it is the failing one.
type fakeServer struct {
	failing string
	calls   []string
}

func (s *fakeServer) Post(ctx context.Context, path, body string, reply io.Writer) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.calls = append(s.calls, path+body)
	_, err := io.WriteString(reply, "a profile")
	if path == s.failing {
		return errors.New("HTTP 404")
	}
	return err
}

// nsysScript stands in for nsys. It logs its arguments, knows the session "mine", and exports the file beside it.
const nsysScript = `#!/bin/sh
echo "$*" >> "$0.log"
case $1 in
sessions) echo "1021 Launched mine" ;;
start) echo "${5#--output=}" | sed 's/%%/%/g' > "$0.report" ;;
stop) [ -e "$0.mute" ] || { echo report > "$(cat "$0.report")"; chmod 644 "$(cat "$0.report")"; } ;;
export) cp "$0.sqlite" "$5" 2>/dev/null ;;
esac
`

// installNsys returns the path of a fake nsys, whose export holds the key, and ranges of the given names.
func installNsys(t *testing.T, ranges ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nsys")
	testenv.Check(t, os.WriteFile(path, []byte(nsysScript), 0o700))
	db, err := sqlite3.Open(path + ".sqlite")
	testenv.Check(t, err)
	testenv.Check(t, db.Exec(`
		CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
		CREATE TABLE NVTX_EVENTS (text TEXT, textId INTEGER);
		INSERT INTO StringIds (value) VALUES (`+sqlite3.Quote(key)+`)`))
	for _, name := range ranges {
		testenv.Check(t, db.Exec("INSERT INTO NVTX_EVENTS (text) VALUES ("+sqlite3.Quote(name)+")"))
	}
	testenv.Check(t, db.Close())
	return path
}

func nsysCalls(t *testing.T, nsys string) []string {
	t.Helper()
	return strings.Split(strings.TrimSpace(string(testenv.Read(t, nsys+".log"))), "\n")
}

// started chooses a profiler, and starts a recording in a folder whose name nsys could take for a pattern.
func started(t *testing.T, setup Setup, kind string) (Profiler, string) {
	t.Helper()
	profiler, err := setup.Choose(engine.Named(kind))
	testenv.Check(t, err)
	dir := filepath.Join(t.TempDir(), "100%")
	testenv.Check(t, os.Mkdir(dir, 0o700))
	testenv.Check(t, profiler.Start(t.Context(), dir))
	return profiler, dir
}

func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

// checkFiles checks the names of the files in a folder, and that only their owner can read them.
func checkFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testenv.Check(t, err)
	var names []string
	for _, entry := range entries {
		info, err := entry.Info()
		testenv.Check(t, err)
		check(t, "the mode of "+entry.Name(), info.Mode().Perm(), 0o600)
		names = append(names, entry.Name())
	}
	check(t, "the files", names, want)
}

func TestChoose(t *testing.T) {
	const (
		session    = "*profiler.Session"
		ownRoutes  = "*profiler.routes"
		outOfReach = "the engine was not started under nsys"
	)
	nsys := installNsys(t)
	for _, test := range []struct {
		name, kind string
		setup      Setup
		// want is the type of the profiler, or the error.
		want             string
		wantInstructions bool
	}{
		{name: "launched here", kind: "tgi", setup: Setup{Command: []string{"./dockerless", "x"}}, want: session},
		{name: "in the user's session", kind: "vllm", setup: Setup{Session: "mine"}, want: session},
		{name: "by hand", kind: "tgi", setup: Setup{ByHand: true}, want: "profiler.byHand"},
		{name: "it returns its profile", kind: "simulated", setup: Setup{Command: []string{"sim"}}, want: ownRoutes},
		{name: "running, with routes", kind: "sglang", want: ownRoutes, wantInstructions: true},
		{name: "running, with newer routes", kind: "tensorrt-llm", want: ownRoutes, wantInstructions: true},
		{name: "running, without", kind: "tgi", want: outOfReach, wantInstructions: true},
		{
			name:             "in a container",
			kind:             "tgi",
			setup:            Setup{Command: []string{"sh", "-c", "cd x && /usr/bin/docker run tgi"}},
			want:             outOfReach,
			wantInstructions: true,
		},
	} {
		test.setup.Nsys = nsys
		profiler, err := test.setup.Choose(engine.Named(test.kind))
		got := fmt.Sprintf("%T", profiler)
		if err != nil {
			got = err.Error()
		}
		check(t, test.name, got, test.want)
		hasInstructions := test.setup.Instructions(engine.Named(test.kind)).Before != nil
		check(t, test.name+": whether it has instructions", hasInstructions, test.wantInstructions)
	}
}

func TestInstructions(t *testing.T) {
	var running Setup
	check(t, "with routes that need a flag", running.Instructions(engine.Named("vllm")), Instructions{
		Before: []string{"VLLM_WORKER_MULTIPROC_METHOD=spawn nsys profile " + tracing + eachRange +
			" ENGINE_COMMAND --profiler-config.profiler cuda"},
		ByRoutes: true,
	})
	inSession := "nsys launch " + tracing + " --session-new=reprise ENGINE_COMMAND &"
	byHand := Instructions{
		Before: []string{
			inSession,
			"nsys start --session=reprise --sample=none --output=profile   # once the engine is ready and warm",
		},
		After: []string{
			"nsys stop --session=reprise",
			"nsys export --type sqlite --output profile.sqlite profile.nsys-rep" +
				"   # after the last round; one export serves every load",
		},
	}
	check(t, "without routes", running.Instructions(engine.Generic), byHand)
	check(t, "a version before its routes", running.Instructions(engine.Named("tensorrt-llm")), byHand)
	check(t, "for SGLang's labels", running.Instructions(engine.Named("sglang")).Before[:2],
		[]string{"python3 -m pip install nvtx", sglangEnv + " " + inSession})
}

func TestRoutes(t *testing.T) {
	for kind, before := range map[string][]string{
		"sglang": {
			"python3 -m pip install nvtx",
			sglangEnv + " nsys profile " + tracing + eachRange + " ENGINE_COMMAND",
		},
		"tensorrt-llm": {"nsys profile " + tracing + eachRange + " ENGINE_COMMAND"},
	} {
		t.Run("the profile stays with "+kind, func(t *testing.T) {
			server := &fakeServer{}
			profiler, dir := started(t, Setup{Server: server}, kind)
			recording, err := profiler.Stop(t.Context(), dir)
			testenv.Check(t, err)
			check(t, "the calls", server.calls,
				[]string{`/start_profile{"activities":["CUDA_PROFILER"]}`, "/stop_profile"})
			check(t, "the commands that start it", recording.Before, before)
			checkFiles(t, dir)
		})
	}
	t.Run("each load has a report of its own", func(t *testing.T) {
		profiler, dir := started(t, Setup{Server: &fakeServer{}}, "vllm")
		// These are the names that nsys 2026.1 gives.
		for _, want := range []string{
			"nsys export --type sqlite --output profile.1.sqlite profile.1.nsys-rep",
			"nsys export --type sqlite --output profile.2.sqlite profile.2.nsys-rep",
		} {
			recording, err := profiler.Stop(t.Context(), dir)
			testenv.Check(t, err)
			check(t, "the export", recording.After[len(recording.After)-1], want)
			check(t, "the commands that start it", recording.Before, nil)
			testenv.Check(t, profiler.Start(t.Context(), dir))
		}
	})
	t.Run("the engine returns it", func(t *testing.T) {
		profiler, dir := started(t, Setup{Server: &fakeServer{}}, "simulated")
		_, err := profiler.Stop(t.Context(), dir)
		testenv.Check(t, err)
		checkFiles(t, dir, "profile.sqlite")
		check(t, "the profile", string(testenv.Read(t, dir+"/profile.sqlite")), "a profile")
	})
	t.Run("half a profile is not kept", func(t *testing.T) {
		profiler, dir := started(t, Setup{Server: &fakeServer{failing: "/stop_profile"}}, "simulated")
		_, err := profiler.Stop(t.Context(), dir)
		check(t, "the error", fmt.Sprint(err), "HTTP 404")
		checkFiles(t, dir)
	})
}

func TestALaunchedSession(t *testing.T) {
	nsys := installNsys(t, "execute_context_1(90)_generation_0(0)")
	server := &fakeServer{}
	command := []string{"vllm", "serve", "m"}
	profiler, dir := started(t, Setup{Server: server, Command: command, Nsys: nsys}, "vllm")
	session := profiler.(*Session)
	recording, err := session.Stop(t.Context(), dir)
	testenv.Check(t, err)
	session.ShutDown()

	spec := session.Wrap(launch.Spec{Command: command, Env: []string{"A=1"}}, "0.13.0")
	check(t, "the command", strings.Join(spec.Command, " "),
		nsys+" launch --session-new="+session.name+" "+tracing+" vllm serve m --profiler-config.profiler cuda")
	check(t, "the environment", spec.Env, []string{"VLLM_WORKER_MULTIPROC_METHOD=spawn", "A=1"})
	check(t, "the calls of nsys", nsysCalls(t, nsys), []string{
		"start --session=" + session.name + " --sample=none --cpuctxsw=none --output=" + dir + "%/profile.nsys-rep",
		"stop --session=" + session.name,
		"export --type sqlite --output " + dir + "/profile.sqlite " + dir + "/profile.nsys-rep",
		"shutdown --session=" + session.name,
	})
	check(t, "the calls of the engine", server.calls, []string{"/start_profile", "/stop_profile"})
	check(t, "the recording", recording, Recording{Private: true})
	checkFiles(t, dir, "profile.nsys-rep", "profile.sqlite")
}

func TestASessionSaysWhatItsProfileLacks(t *testing.T) {
	server := &fakeServer{failing: "/start_profile"}
	setup := Setup{Server: server, Session: "mine", Nsys: installNsys(t), Keys: []string{key}}
	profiler, dir := started(t, setup, "vllm")
	recording, err := profiler.Stop(t.Context(), dir)
	testenv.Check(t, err)
	check(t, "the warnings", recording.Warnings, []string{
		"only the export is kept, since nsys's own report would hold API keys",
		"its steps have no labels (HTTP 404), so batches are inferred; start vLLM 0.13 or later with " +
			"--profiler-config.profiler cuda, and record between calls to its /start_profile and /stop_profile",
	})
	checkFiles(t, dir, "profile.sqlite")
	if strings.Contains(string(testenv.Read(t, dir+"/profile.sqlite")), key) {
		t.Error("the export holds the key")
	}
}

func TestASessionLooksForLabelsInItsExport(t *testing.T) {
	for _, test := range []struct {
		kind   string
		ranges []string
		// wantRemedy is part of the warning. It is empty if there should be none.
		wantRemedy string
	}{
		{kind: "sglang", ranges: []string{"scheduler.run_batch", "step[DECODE bs=3]"}},
		{kind: "sglang", ranges: []string{"scheduler.run_batch"}, wantRemedy: "SGLANG_ENABLE_NVTX_FORWARD=1"},
		{kind: "sglang", ranges: []string{"step[IDLE bs=0]"}, wantRemedy: "SGLANG_ENABLE_NVTX_FORWARD=1"},
		{kind: "sglang", wantRemedy: "the Python package nvtx"},
		{kind: "vllm", ranges: []string{"ncclAllReduce"}, wantRemedy: "--profiler-config.profiler cuda"},
		{kind: "tensorrt-llm", ranges: []string{"[Executor] _forward_step 7: 0 ctx reqs, 2 gen reqs"}},
		{kind: "tensorrt-llm", wantRemedy: "PyTorch backend"},
		{kind: "tgi"},
	} {
		t.Run(fmt.Sprint(test.kind, test.ranges), func(t *testing.T) {
			setup := Setup{Server: &fakeServer{}, Session: "mine", Nsys: installNsys(t, test.ranges...)}
			profiler, dir := started(t, setup, test.kind)
			recording, err := profiler.Stop(t.Context(), dir)
			testenv.Check(t, err)
			got := strings.Join(recording.Warnings, "\n")
			if (got == "") != (test.wantRemedy == "") || !strings.Contains(got, test.wantRemedy) {
				t.Errorf("got the warnings %q, want %q", got, test.wantRemedy)
			}
		})
	}
}

func TestSGLangIsLaunchedWithItsLabelsOn(t *testing.T) {
	command := []string{"sglang", "serve"}
	profiler, _ := started(t, Setup{Command: command, Nsys: installNsys(t)}, "sglang")
	spec := profiler.(*Session).Wrap(launch.Spec{Command: command}, "1.0.1")
	check(t, "the environment", strings.Join(spec.Env, " "), sglangEnv)
}

func TestASessionThatFails(t *testing.T) {
	t.Run("is not there", func(t *testing.T) {
		setup := Setup{Session: "other", Nsys: installNsys(t)}
		profiler, err := setup.Choose(engine.Generic)
		testenv.Check(t, err)
		err = profiler.Start(t.Context(), t.TempDir())
		check(t, "the error", fmt.Sprint(err),
			"nsys has no session \"other\"; `nsys sessions list` shows the sessions")
		check(t, "the calls of nsys", nsysCalls(t, setup.Nsys), []string{"sessions list"})
	})
	t.Run("writes no report", func(t *testing.T) {
		nsys := installNsys(t)
		testenv.Check(t, os.WriteFile(nsys+".mute", nil, 0o600))
		profiler, dir := started(t, Setup{Session: "mine", Nsys: nsys}, "tgi")
		_, err := profiler.Stop(t.Context(), dir)
		check(t, "the error", fmt.Sprint(err),
			"nsys wrote no report; if it left a .qdstrm file, its QdstrmImporter makes one of that")
	})
	t.Run("cannot export", func(t *testing.T) {
		nsys := installNsys(t)
		testenv.Check(t, os.Remove(nsys+".sqlite"))
		profiler, dir := started(t, Setup{Session: "mine", Nsys: nsys}, "tgi")
		_, err := profiler.Stop(t.Context(), dir)
		check(t, "the error", fmt.Sprint(err),
			"nsys export failed (exit status 1); the report is kept as "+dir+"/profile.nsys-rep")
		checkFiles(t, dir, "profile.nsys-rep")
	})
}

func TestAnInterruptedRecordingIsStillEnded(t *testing.T) {
	nsys := installNsys(t)
	server := &fakeServer{}
	profiler, dir := started(t, Setup{Server: server, Session: "mine", Nsys: nsys}, "vllm")
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err := profiler.Stop(ctx, dir)
	check(t, "the error", fmt.Sprint(err), "it was cut short")
	check(t, "the calls of the engine", server.calls, []string{"/start_profile", "/stop_profile"})
	if calls := nsysCalls(t, nsys); !slices.Equal(calls[2:], []string{"cancel --session=mine"}) {
		t.Errorf("nsys got %q, want the recording cancelled after its start", calls)
	}
	checkFiles(t, dir)
}
