//go:build linux && !race

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/testenv"
)

// codeBlocks returns the manual's blocks in one language.
func codeBlocks(t *testing.T, language string) []string {
	t.Helper()
	fenced := regexp.MustCompile("(?s)```" + language + "\n(.*?)```")
	var blocks []string
	for _, page := range manualPages(t) {
		for _, match := range fenced.FindAllSubmatch(testenv.Read(t, page), -1) {
			blocks = append(blocks, string(match[1]))
		}
	}
	return blocks
}

// manualCommands returns each distinct command line of reprise in the manual.
func manualCommands(t *testing.T) []string {
	t.Helper()
	lines := regexp.MustCompile(`(?m)^reprise .*`).FindAllString(strings.Join(codeBlocks(t, "sh"), ""), -1)
	if len(lines) < 40 {
		t.Fatalf("found only %q, want at least 40 commands", lines)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// manualSetting is what the manual's commands expect to find.
type manualSetting struct {
	// engine is the URL of a running engine, and replica that of another.
	engine, replica string
	// files is a folder with the traces, runs and profiles that the manual names.
	files string
	// requestID is that of a profiled request in runs/vllm.
	requestID string
}

// newManualSetting makes the files, from a simulated engine and from stored runs, and changes to their folder.
func newManualSetting(t *testing.T) manualSetting {
	t.Helper()
	useBucket(t)
	onPath(t, "vllm", `exec reprise sim --listen "$OWN_ADDRESS" --decode 1ms`)
	onPath(t, "docker",
		`if [ "$1" = run ]; then vllm >/dev/null 2>&1 & echo $! >engine.pid; else kill "$(cat engine.pid)"; fi`)
	engine := launchSim(t, "--decode", "4ms", "--noise", "0.3")
	files := t.TempDir()
	t.Chdir(files)

	proxy := launchCapture(t, engine, "prod")
	// The second dozen repeats the first, which gives the cache something to hit.
	sendChats(t, proxy.url, 12)
	sendChats(t, proxy.url, 12)
	proxy.interrupt()
	succeed(t, "convert", "prod", "-o", "s3://traces/prod/all.parquet")
	// The manual's SQL joins a run to the capture that it replayed.
	succeed(t, "replay", "prod", "--target", "replayed="+engine, "-o", "runs")
	for _, name := range []string{"vllm", "sglang", "old", "new"} {
		testenv.Check(t, os.CopyFS(filepath.Join("runs", name), os.DirFS(storedHealthyRun)))
	}
	testenv.Check(t, os.CopyFS("runs/llamacpp", os.DirFS(storedFaultyRun)))
	testenv.Check(t, os.CopyFS("profiled/vllm", os.DirFS(storedFaultyRun)))
	testenv.Check(t, os.CopyFS(".", os.DirFS(testenv.Testdata("inputs/prompt-change"))))
	testenv.Check(t, os.CopyFS("tried", os.DirFS(testenv.Testdata("inputs/tried"))))
	for _, name := range []string{"engine.nsys-rep", "old.sqlite", "new.sqlite"} {
		testenv.Check(t, os.Link(glob(t, "runs/vllm/profiles/*/profile.sqlite")[0], name))
	}
	config := testenv.Read(t, testenv.Testdata("inputs/llama-3.2-1b.json"))
	testenv.Check(t, os.WriteFile("config.json", config, 0o600))
	log := testenv.Read(t, testenv.Testdata("inputs/logs/vllm-eager.log"))
	testenv.Check(t, os.WriteFile("engine.log", log, 0o600))
	for name, stored := range map[string]string{
		"spans.json":  "otel/openinference.json.gz",
		"before.json": "vllm/rate5.json.gz",
		"after.json":  "vllm/conc4.json.gz",
	} {
		testenv.Check(t, os.WriteFile(name, testenv.Read(t, testenv.Testdata("inputs/imports/"+stored)), 0o600))
	}
	testenv.Check(t, os.CopyFS("guidellm", os.DirFS(testenv.Testdata("inputs/imports/guidellm"))))
	testenv.Check(t, os.CopyFS("sweep/vllm", os.DirFS(testenv.Testdata("inputs/sweep/quick"))))
	testenv.Check(t, os.CopyFS("search", os.DirFS(testenv.Testdata("inputs/sweep"))))
	for name, group := range map[string]int{"low": 1, "high": 4, "asked": 2} {
		testenv.Check(t, os.WriteFile(name+".csv", testenv.Read(t, oneAtATime(t, name, 0.01, group)), 0o600))
	}
	succeed(t, "generate", "chat", "--sessions", "3", "-o", "mooncake.jsonl")
	requestID := profiledRows(t, "runs/vllm")[0].ID
	return manualSetting{engine: engine, replica: launchSim(t), files: files, requestID: requestID}
}

func TestTheManualsCommandsRun(t *testing.T) {
	setting := newManualSetting(t)
	// The parent has set the environment, so the subtests cannot be marked as parallel.
	var running errgroup.Group
	running.SetLimit(4)
	for _, line := range manualCommands(t) {
		running.Go(func() error {
			name := line[len("reprise "):min(len(line), 40)]
			t.Run(name, func(t *testing.T) { setting.run(t, line) })
			return nil
		})
	}
	testenv.Check(t, running.Wait())

	const wantRows = "import duckdb, sys; assert duckdb.sql(sys.argv[1]).fetchall()"
	for _, query := range codeBlocks(t, "sql") {
		runProgram(t, testenv.Python(t, "duckdb"), "-c", wantRows, query)
	}
}

// run runs one line in a copy of the files.
func (s manualSetting) run(t *testing.T, line string) {
	dir := t.TempDir()
	testenv.Check(t, os.CopyFS(dir, os.DirFS(s.files)))
	for _, output := range []string{"runs/", "tried/", "sweep/", "search/", "profiled/"} {
		if strings.Contains(line, "-o "+output) {
			testenv.Check(t, os.RemoveAll(filepath.Join(dir, output)))
		}
	}
	plan := writeExample(t, "shootout.yaml", "rounds: 2", "rounds: 1")
	testenv.Check(t, os.Rename(plan, filepath.Join(dir, "shootout.yaml")))

	ownAddress := testenv.ReservedAddress(t)
	line = s.adapt(line, ownAddress)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "exec "+line)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "OWN_ADDRESS="+ownAddress, "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir)
	if strings.HasPrefix(line, "reprise capture") {
		launchCommand(t, cmd).interrupt()
		return
	}
	output, err := cmd.CombinedOutput()
	// These runs are too short for a gate on a high percentile, and may say so.
	tooFewForGate := cmd.ProcessState.ExitCode() == exitGate && bytes.Contains(output, []byte("too few"))
	if err != nil && !tooFewForGate {
		t.Errorf("%s: %v\n%s", line, err, output)
	}
}

// adapt gives a line this test's addresses and times. A server that the line starts gets ownAddress.
func (s manualSetting) adapt(line, ownAddress string) string {
	engine := s.engine
	if strings.Contains(line, " -- ") {
		engine = "http://" + ownAddress
	}
	if strings.HasPrefix(line, "reprise capture") {
		line += " --listen " + ownAddress
	}
	return strings.NewReplacer(
		"http://127.0.0.1:8000", engine,
		"http://127.0.0.1:8002", s.replica,
		"http://127.0.0.1:30000", engine,
		"127.0.0.1:8080", ownAddress,
		"~/.claude/projects", testenv.Testdata("inputs/imports/claude-code/projects"),
		"--request ID", "--request "+s.requestID,
		"runs/vllm --try", "tried/llama --try",
		"--plan fixes.yaml", "--plan shootout.yaml",
		"--from 40s", "--from 0s",
		"--from 1h", "--from 0s",
		"--sample 0.2", "--sample 0.9",
		"2026-05-17T14:30:00Z", time.Now().Format(time.RFC3339),
		"engine.nsys-rep --run prod/", "engine.nsys-rep --run runs/vllm",
	).Replace(line)
}
