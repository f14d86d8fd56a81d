//go:build linux && !race

package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/cmd/reprise/internal/excerpt"
	"github.com/reprise/reprise/internal/testenv"
)

var (
	// walkthroughStep matches a block of the walk-through's commands.
	walkthroughStep = regexp.MustCompile("(?s)```bash\n(.*?)```")
	// walkthroughReport matches a block of one command, and the block after it that shows the start of its output.
	walkthroughReport = regexp.MustCompile("(```bash\n(reprise .*)\n```\n\n```text\n)([^`]*(?:`[^`]+)*)```")
)

func readWalkthrough(t *testing.T) string {
	t.Helper()
	return string(testenv.Read(t, filepath.Join(testenv.Root(), "docs", "walkthrough.md")))
}

// runInBash runs a script in a folder, which is also its home, and returns its output. It stops at the first command
// that fails, and then ends the jobs that are left.
func runInBash(t *testing.T, dir, script string) string {
	t.Helper()
	const endJobs = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "bash"), "-e", "-c", endJobs+script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"}
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v:\n%s%s", err, stdout, &stderr)
	}
	return string(stdout)
}

// The page is its own golden file. Each block of output keeps its number of paragraphs.
func TestGoldenWalkthrough(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testenv.Check(t, os.CopyFS(dir, os.DirFS(testenv.Testdata("inputs/walkthrough"))))
	var commands []string
	page := walkthroughReport.ReplaceAllStringFunc(readWalkthrough(t), func(blocks string) string {
		match := walkthroughReport.FindStringSubmatch(blocks)
		opening, command, output := match[1], match[2], match[3]
		commands = append(commands, strings.Fields(command)[1])
		var shown strings.Builder
		paragraphs := strings.Count(output, "\n\n") + 1
		_, err := excerpt.NewWriter(&shown, paragraphs).Write([]byte(runInBash(t, dir, command)))
		testenv.Check(t, err)
		return opening + shown.String() + "```"
	})
	wantEqual(t, "the commands with output", commands, []string{"inspect", "analyze", "compare", "predict", "compare"})
	testenv.Golden(t, "../../docs/walkthrough.md", page)
}

func TestTheWalkthroughsPredictionHoldsWhatWasMeasured(t *testing.T) {
	t.Parallel()
	predicted := runOnStoredInputs(t, "predict walkthrough/prod --load 2 --json "+
		"--measured walkthrough/tried/llama-fix-cache_off --measured walkthrough/busy/llama")
	measured := runOnStoredInputs(t, "inspect walkthrough/check/llama --json")
	ranges := gjson.Parse(predicted.query("ranges")).Array()
	wantEqual(t, "the number of ranges", len(ranges), 10)
	keyOf := strings.NewReplacer(".", "_ns.", "throughput", "output_tokens_per_s")
	for _, r := range ranges {
		value := gjson.Parse(measured.query(keyOf.Replace(r.Get("id").Str))).Num
		if value < r.Get("low").Num || value > r.Get("high").Num {
			t.Errorf("%g was measured, outside %s", value, r.Raw)
		}
	}
}

// The engine is real. A tiny model and shorter pauses keep the test quick.
func TestTheWalkthroughRunsOnLlamaServer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	engine := testenv.ReservedAddress(t)
	_, port, err := net.SplitHostPort(engine)
	testenv.Check(t, err)
	dir := t.TempDir()
	words := testenv.LlamaCommand(t, engine)
	testenv.Check(t, os.Symlink(words[slices.Index(words, "-m")+1], filepath.Join(dir, "smollm.gguf")))

	var script strings.Builder
	for _, step := range walkthroughStep.FindAllStringSubmatch(readWalkthrough(t), -1) {
		script.WriteString(step[1])
	}
	runInBash(t, dir, strings.NewReplacer(
		"--port 8000", "--offline --port "+port,
		"127.0.0.1:8000", engine,
		"127.0.0.1:8080", testenv.ReservedAddress(t),
		"sleep 0.5", "sleep 0.05",
	).Replace(script.String()))

	fixed := filepath.Join(dir, "tried", "llama-fix-cache_off")
	wantEqual(t, "the tokens cached with the fault", inspected(t, filepath.Join(dir, "tried", "llama")).Cached, 0)
	if s := inspected(t, fixed); s.Requests != 20 || s.Failed > 0 || s.Cached < s.Input/2 {
		t.Errorf("with the fix, got %+v; want 20 requests, no failure, and most of the input cached", s)
	}
	wantEqual(t, "the predicted requests", inspected(t, filepath.Join(dir, "predicted")).Requests, 40)
	wantEqual(t, "the requests that check them", inspected(t, filepath.Join(dir, "check", "llama")).Requests, 40)
}
