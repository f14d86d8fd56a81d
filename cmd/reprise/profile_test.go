//go:build linux && !race

package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// newMark returns a variable for an engine's environment, by which its processes can be found.
func newMark() string { return "MARK=" + rand.Text() }

// wantNoProcessWith fails the test if any process has the mark.
func wantNoProcessWith(tb testing.TB, mark string) {
	tb.Helper()
	for _, path := range glob(tb, "/proc/[0-9]*/environ") {
		environment, _ := os.ReadFile(path) // The process may have ended, or be another user's.
		if bytes.Contains(environment, []byte(mark)) {
			tb.Errorf("%s is left behind", filepath.Dir(path))
		}
	}
}

// profiledLlama returns the arguments of a replay that launches and profiles llama-server, as the target "a".
func profiledLlama(tb testing.TB, runs string, flags ...string) []string {
	tb.Helper()
	address := testenv.ReservedAddress(tb)
	replay := []string{"replay", smallWorkload(tb), "--profile", "--target", "a=http://" + address, "-o", runs}
	return slices.Concat(replay, flags, []string{"--"}, testenv.LlamaCommand(tb, address))
}

// sendTimes asks SQLite itself for the Unix time of each call to send in an export of nsys, in order.
func sendTimes(tb testing.TB, export string) []int64 {
	tb.Helper()
	db, err := sqlite3.OpenFlags(export, sqlite3.OPEN_READONLY)
	testenv.Check(tb, err)
	query, _, err := db.Prepare(`
		SELECT utcEpochNs + start
		FROM OSRT_API JOIN StringIds ON id = nameId, TARGET_INFO_SESSION_START_TIME
		WHERE value = 'send' ORDER BY 1`)
	testenv.Check(tb, err)
	var times []int64
	for query.Step() {
		times = append(times, query.ColumnInt64(0))
	}
	testenv.Check(tb, errors.Join(query.Err(), query.Close(), db.Close()))
	return times
}

// nsysRecording is a run of llama-server with a profiled round of 8 requests, one at a time.
type nsysRecording struct {
	run, export string
	// log is what the replay said.
	log string
}

func recordLlamaServer(tb testing.TB, flags ...string) nsysRecording {
	tb.Helper()
	testenv.Program(tb, "nsys")
	// nsys would take the percent sign for a pattern, unless it is escaped.
	runs := filepath.Join(tb.TempDir(), "100%")
	flags = append(flags, "--concurrency", "1", "--warmup", "2", "--profile-requests", "8")
	log := succeed(tb, profiledLlama(tb, runs, flags...)...).stderr
	run := filepath.Join(runs, "a")
	exports := glob(tb, run, "profiles", "*", "profile.sqlite")
	if len(exports) != 1 {
		tb.Fatalf("got %q, want one export:\n%s", exports, log)
	}
	return nsysRecording{run: run, export: exports[0], log: log}
}

// TestNsysAroundLlamaServer leaves the clocks to BenchmarkNsysClock, since a client on a busy machine reads late.
func TestNsysAroundLlamaServer(t *testing.T) {
	t.Setenv("REPRISE_API_KEY_B", "SECRET-0123456789")
	mark := newMark()
	r := recordLlamaServer(t, "--env", mark, "--env", "OWN=SECRET-0123456789")
	wantNoProcessWith(t, mark)
	wantText(t, r.log, "(0600)", "overhead, against the same 8 requests")
	wantEqual(t, "measured requests", inspected(t, r.run).Requests, 10)

	// The report holds the key, which cannot be taken out of it, so only the export may be left.
	wantEqual(t, "the profile's files", glob(t, r.run, "profiles", "*", "*"), []string{r.export})
	info, err := os.Stat(r.export)
	testenv.Check(t, err)
	wantEqual(t, "the export's mode", info.Mode().Perm(), 0o600)
	wantEqual(t, "the export holds a key", bytes.Contains(testenv.Read(t, r.export), []byte("SECRET-01")), false)

	rows := profiledRows(t, r.run)
	wantEqual(t, "profiled requests", len(rows), 8)
	sends := len(sendTimes(t, r.export))
	if sends < 8*24 {
		t.Errorf("the profile has %d sends, want at least one for each of 8 times 24 tokens", sends)
	}
	wantText(t, succeed(t, "analyze", r.run).stderr, "no GPU activity")
	wantText(t, succeed(t, "analyze", r.export, "--run", testenv.Record(t, rows...)).stderr, "no GPU activity")
}

// BenchmarkNsysClock holds the clock of nsys against the replayer's. It reports the median time between the
// engine's call to send and the client's stamp on that chunk, which should be under 1 ms. It also shifts the run
// by 0 and by 5 ms, and reports how far analyze is off in finding the shift, which should be under 0.5 ms.
func BenchmarkNsysClock(b *testing.B) {
	var gaps []time.Duration
	var worstError time.Duration
	notFound := 0
	for b.Loop() {
		r := recordLlamaServer(b)
		rows := profiledRows(b, r.run)
		gaps = append(gaps, sendToChunkGaps(rows, sendTimes(b, r.export))...)
		for _, shift := range []time.Duration{0, 5 * time.Millisecond} {
			shifted := slices.Clone(rows)
			for i := range shifted {
				shifted[i].Time.Sent += int64(shift)
			}
			got := succeed(b, "analyze", r.export, "--run", testenv.Record(b, shifted...), "--json")
			skew := gjson.Get(got.stdout, "latency.clock_skew_ns")
			if skew.Type == gjson.Number {
				worstError = max(worstError, (time.Duration(skew.Int()) - shift).Abs())
			} else {
				notFound++
			}
		}
	}
	slices.Sort(gaps)
	b.ReportMetric(gaps[len(gaps)/2].Seconds()*1000, "send-to-chunk-ms")
	b.ReportMetric(worstError.Seconds()*1000, "shift-error-ms")
	b.ReportMetric(float64(notFound), "shifts-not-found")
}

// sendToChunkGaps pairs each chunk with its call to send. The first call of a reply sends its headers.
func sendToChunkGaps(rows []traces.Row, sends []int64) []time.Duration {
	var gaps []time.Duration
	for _, row := range rows {
		headers, _ := slices.BinarySearch(sends, row.Time.Sent)
		for i, chunk := range row.Time.Chunks {
			received := row.Time.Sent + int64(chunk)
			gaps = append(gaps, time.Duration(received-sends[headers+1+i]).Abs())
		}
	}
	return gaps
}

// writeScript writes a shell script that can be run.
func writeScript(t *testing.T, name, script string) string {
	t.Helper()
	path := testenv.Write(t, name, []byte("#!/bin/sh\n"+script+"\n"))
	// While the file was open for writing, another test's fork may have inherited it, which would make it "busy".
	// A copy that another process writes cannot be.
	runnable := filepath.Join(t.TempDir(), name)
	runProgram(t, "install", "-m", "700", path, runnable)
	return runnable
}

// nsysWith returns a program that is nsys, except that it first runs a script for one subcommand.
func nsysWith(t *testing.T, subcommand, script string) string {
	t.Helper()
	const wrapper = `if [ "$1" = %s ]; then %s; fi; exec '%s' "$@"`
	return writeScript(t, "nsys", fmt.Sprintf(wrapper, subcommand, script, testenv.Program(t, "nsys")))
}

// wantRunWithoutProfile runs a profiled replay that must fail with a phrase, and checks that its measured round is
// kept and its engine is gone. meanwhile, unless nil, is called while it runs.
func wantRunWithoutProfile(t *testing.T, nsys, want string, meanwhile func(replayer *process, run string)) {
	t.Helper()
	runs := t.TempDir()
	run := filepath.Join(runs, "a")
	mark := newMark()
	replayer := launch(t, profiledLlama(t, runs, "--nsys", nsys, "--env", mark)...)
	if meanwhile != nil {
		meanwhile(replayer, run)
	}
	replayer.wantExit(exitFailed)
	wantText(t, replayer.log, want)
	wantNoProcessWith(t, mark)

	diagnosis := succeed(t, "analyze", run, "--json")
	wantEqual(t, "requests explained", diagnosis.query("requests.#"), "12")
	wantText(t, diagnosis.stderr, "this report has no GPU data")
	wantEqual(t, "the status", succeed(t, "inspect", run, "--json").query("replay.status"), `"complete"`)
}

func TestAMissingNsysKeepsTheRun(t *testing.T) {
	t.Parallel()
	wantRunWithoutProfile(t, filepath.Join(t.TempDir(), "missing"), "no nsys is installed", nil)
}

func TestAFailedExportKeepsTheRun(t *testing.T) {
	t.Parallel()
	wantRunWithoutProfile(t, nsysWith(t, "export", "echo disk full; exit 1"), "(disk full); the report is kept", nil)
}

func TestCtrlCInAProfiledRoundKeepsTheRun(t *testing.T) {
	t.Parallel()
	// This nsys never stops a recording, so no profile can be finished before the signal, however late that comes.
	nsys := nsysWith(t, "stop", "exec sleep 600")
	wantRunWithoutProfile(t, nsys, "interrupted", func(replayer *process, run string) {
		eventually(t, "a request is profiled", func() bool { return len(profiledRows(t, run)) > 0 })
		replayer.signal(os.Interrupt)
	})
}

// launchInSession starts llama-server in a new session of nsys, and returns once it is healthy.
func launchInSession(t *testing.T) (url, session string) {
	t.Helper()
	nsys := testenv.Program(t, "nsys")
	address := testenv.ReservedAddress(t)
	session = "test" + rand.Text()
	args := []string{"launch", "--session-new", session, "--trace", "osrt"}
	engine := exec.Command(nsys, append(args, testenv.LlamaCommand(t, address)...)...)
	testenv.Check(t, engine.Start())
	go func() { _ = engine.Wait() }() // The shutdown of its session ends it.
	t.Cleanup(func() { testenv.Check(t, exec.Command(nsys, "shutdown", "--session", session).Run()) })
	url = "http://" + address
	eventually(t, "the engine is healthy", func() bool {
		_, err := call{url: url + "/health"}.send(t.Context())
		return err == nil
	})
	return url, session
}

func TestAProfiledRoundAttachesToASession(t *testing.T) {
	t.Parallel()
	engine, session := launchInSession(t)
	runs := t.TempDir()
	replay := []string{"replay", smallWorkload(t), "--target", "a=" + engine, "-o", runs, "--resume"}
	succeed(t, replay...)

	withoutSession := exitWith(t, exitFailed, append(replay, "--profile")...)
	wantText(t, withoutSession.stderr,
		"nsys start --session=reprise", " --profile --nsys-session a=by-hand --resume -o "+runs)
	wrongSession := exitWith(t, exitFailed, append(replay, "--profile", "--nsys-session", session+"x")...)
	wantText(t, wrongSession.stderr, "has no session")

	succeed(t, append(replay, "--profile", "--nsys-session", session)...)
	exports := glob(t, runs, "a", "profiles", "*", "profile.sqlite")
	if len(exports) != 1 || len(sendTimes(t, exports[0])) < 12*24 {
		t.Errorf("got %q, want one export with a send for each of 12 times 24 tokens", exports)
	}
}

// routedEngine is a simulated engine behind vLLM's routes for profiling.
type routedEngine struct {
	url string
	// hasRoutes is set once those routes exist.
	hasRoutes atomic.Bool
	// posts has the path of each POST, one after the other.
	posts lockedBuffer
}

func startRoutedEngine(t *testing.T) *routedEngine {
	t.Helper()
	upstream, err := url.Parse(launchSim(t))
	testenv.Check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	e := &routedEngine{}
	e.url = startServer(t, func(w http.ResponseWriter, r *http.Request) {
		// The proxy could not read the rest of the body once it has begun to answer.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method == http.MethodPost {
			_, _ = io.WriteString(&e.posts, r.URL.Path)
		}
		if !strings.HasSuffix(r.URL.Path, "_profile") {
			proxy.ServeHTTP(w, r)
		} else if !e.hasRoutes.Load() {
			http.NotFound(w, r)
		}
	})
	return e
}

func TestAnEnginesOwnRoutesBoundTheRound(t *testing.T) {
	t.Parallel()
	engine := startRoutedEngine(t)
	runs := t.TempDir()
	replay := []string{
		"replay", smallWorkload(t), "--target", "a=" + engine.url, "--engine", "vllm",
		"--profile", "--profile-requests", "3", "-o", runs, "--resume",
	}
	wantText(t, exitWith(t, exitFailed, replay...).stderr,
		"--capture-range=cudaProfilerApi", "ENGINE_COMMAND --profiler-config.profiler cuda")

	engine.hasRoutes.Store(true)
	wantText(t, succeed(t, replay...).stderr, "Copy the export")
	round := "/start_profile" + strings.Repeat(chatPath, 3) + "/stop_profile"
	if !strings.HasSuffix(engine.posts.String(), round) {
		t.Errorf("the engine got %s, want that to end in %s", engine.posts.String(), round)
	}
	wantText(t, succeed(t, "analyze", filepath.Join(runs, "a")).stderr, "on the engine's side")

	// The round is sent again for as long as its folder has no profile.
	wantEqual(t, "resumed trials without a profile", strings.Count(succeed(t, replay...).stderr, "already complete"), 1)
	folder := glob(t, runs, "a/profiles/*")[0]
	testenv.Check(t, os.WriteFile(filepath.Join(folder, "profile.1.sqlite"), nil, 0o600))
	wantEqual(t, "resumed trials with one", strings.Count(succeed(t, replay...).stderr, "already complete"), 2)
}

func TestResumingProfilesAgainOnlyForAnotherLength(t *testing.T) {
	t.Parallel()
	runs := t.TempDir()
	run := filepath.Join(runs, "a")
	replay := []string{"replay", smallWorkload(t), "--target", "a=" + launchSim(t), "-o", runs, "--resume", "--profile"}
	for _, step := range []struct {
		name, requests string
		resumedTrials  int
	}{
		{name: "the first replay", requests: "3", resumedTrials: 0},
		{name: "the same again", requests: "3", resumedTrials: 2},
		{name: "a longer round", requests: "5", resumedTrials: 1},
	} {
		log := succeed(t, append(replay, "--profile-requests", step.requests)...).stderr
		wantEqual(t, "resumed trials of "+step.name, strings.Count(log, "already complete"), step.resumedTrials)
		wantEqual(t, "profiled requests after "+step.name, strconv.Itoa(len(profiledRows(t, run))), step.requests)
		wantEqual(t, "GPUs after "+step.name, succeed(t, "analyze", run, "--json").query("gpus.#"), "1")
	}
	wantEqual(t, "profiles set aside", len(glob(t, run, "unfinished/*/profiles/*/profile.sqlite")), 1)
}
