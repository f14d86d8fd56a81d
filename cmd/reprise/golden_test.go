package main

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/reprise/reprise/internal/testenv"
)

// goldenCommands maps the name of each set of golden files to the command line that makes it.
var goldenCommands = map[string]string{
	"inspect/capture":  "inspect capture",
	"inspect/run":      "inspect llamacpp/cached --slo ttft=20ms,tpot=2ms",
	"inspect/workload": "inspect chat.parquet",
	"inspect/crash":    "inspect crash/fragile --workload long",
	"inspect/slowest":  "inspect capture --requests --top 5",
	"inspect/request":  "inspect capture --request 6mvx6kcu7kky62vhw3ez",

	"inspect/sessions":         "inspect llamacpp/uncached --sessions",
	"inspect/untimed-sessions": "inspect chat.parquet --sessions",

	"inspect/agent-log": "inspect imports/claude-code/projects",
	"inspect/benchmark": "inspect imports/aiperf",
	"analyze/benchmark": "analyze imports/sglang/two-runs.jsonl.gz --load 4",
	"compare/unpaired":  "compare imports/vllm/rate5.json.gz imports/vllm/appended.json.gz --load rate=5",

	"inspect/fleet":   "inspect fleet/scattered",
	"inspect/workers": "inspect fleet/router",
	"compare/fleet":   "compare fleet",

	"compare/fixes":       "compare tried",
	"compare/trial":       "compare profiled --slo ttft=20ms,tpot=7ms --price 4.50",
	"compare/llamacpp":    "compare llamacpp",
	"compare/answers":     "compare answers --gate agreement>=80%",
	"compare/unequal":     "compare capture llamacpp/cached",
	"compare/sweep":       "compare sweep --slo ttft=150ms",
	"compare/crash":       "compare crash",
	"compare/failed-gate": "compare profiled --gate tpot.p50<=+10%,ttft.p99<=1s",

	"predict/fleet":  "predict chat.parquet --measured sweep/quick --concurrency 16 --replicas 2 --confirm",
	"predict/sizing": "predict capture --measured sweep --load 20 --slo ttft=150ms --price quick=4.50 --price slow=1",

	"analyze/profile":              "analyze profiles/readback.sqlite",
	"analyze/cpu-split":            "analyze profiles/cpu-split.sqlite --log profiles/cpu-split.log",
	"analyze/ranks":                "analyze profiles/ranks.sqlite",
	"analyze/slow-link":            "analyze profiles/slow-link",
	"analyze/stages":               "analyze profiles/stages.sqlite --layer-split 8,4",
	"analyze/run":                  "analyze profiled/faulty",
	"analyze/on-a-cpu":             "analyze vllm-cpu",
	"analyze/replicas":             "analyze replicas",
	"analyze/request-of-a-replica": "analyze replicas --request 7a45267f-gc8ou685kh-2",
	"analyze/run-alone":            "analyze llamacpp/uncached",
	"analyze/request":              "analyze profiled/faulty --request 0fb563cc-g27ojwwstmz-4",
	"analyze/difference":           "analyze profiled/faulty --baseline profiled/healthy",
	"analyze/difference-of-runs":   "analyze llamacpp/uncached --baseline llamacpp/cached",
	"analyze/difference-of-gpus":   "analyze profiles/readback.sqlite --baseline profiles/ranks.sqlite",

	"analyze/log-alone":   "analyze --log logs/vllm-eager.log",
	"analyze/log-crash":   "analyze --log logs/vllm-crash.log",
	"analyze/log-offload": "analyze --log logs/ollama-offload.log",

	"analyze/floors": "analyze profiles/tuned.json.gz --model-config profiles/tuned-config.json",
	"analyze/difference-of-floors": "analyze profiles/untuned.json.gz --baseline profiles/tuned.json.gz " +
		"--model-config profiles/tuned-config.json",
	"analyze/limit":            "analyze smollm/f16 --hardware bandwidth=20GB/s,fp16=0.2",
	"analyze/beaten-limit":     "analyze llamacpp/uncached --model-config llama-3.2-1b.json --hardware A10",
	"compare/limit":            "compare smollm --hardware CPU,bandwidth=20GB/s",
	"compare/limit-of-a-sweep": "compare sweep --model-config llama-3.2-1b.json --hardware 2xH100",

	"analyze/difference-of-prompts": "analyze prompt-change/after --baseline prompt-change/before",
	"analyze/difference-of-depths":  "analyze profiles/deep.json --baseline profiles/shallow.json",
	"analyze/difference-of-windows": "analyze profiles/fused.json --baseline profiles/unfused.json",
}

func TestGoldenReports(t *testing.T) {
	for name, line := range goldenCommands {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			markdown := filepath.Join(t.TempDir(), "report.md")
			html := filepath.Join(t.TempDir(), "report.html")
			asText := runOnStoredInputs(t, line, "--markdown", markdown, "--html", html)
			asJSON := runOnStoredInputs(t, line, "--json")

			testenv.Golden(t, name+".txt", transcript(line, asText))
			testenv.Golden(t, name+".json", roundFractions(asJSON.stdout))
			testenv.Golden(t, name+".md", string(testenv.Read(t, markdown)))
			testenv.Golden(t, name+".html", roundFractions(withoutAssets(testenv.Read(t, html))))
			if asJSON.status != asText.status {
				t.Errorf("the exit status is %d with --json, and %d without", asJSON.status, asText.status)
			}
		})
	}
}

func TestGoldenCSV(t *testing.T) {
	for _, name := range []string{
		"inspect/capture", "inspect/crash", "inspect/sessions", "inspect/untimed-sessions",
		"compare/trial", "compare/sweep", "compare/crash", "compare/failed-gate",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			asCSV := runOnStoredInputs(t, goldenCommands[name], "--csv")
			testenv.Golden(t, name+".csv", roundFractions(asCSV.stdout))
		})
	}
}

func TestGoldenExports(t *testing.T) {
	t.Parallel()
	const line = "analyze profiled/faulty --to 620ms"
	pprof := filepath.Join(t.TempDir(), "gpu.pb.gz")
	perfetto := filepath.Join(t.TempDir(), "gpu.pftrace")
	chrome := filepath.Join(t.TempDir(), "gpu.json")
	runOnStoredInputs(t, line, "--pprof", pprof, "--perfetto", perfetto)
	runOnStoredInputs(t, line, "--perfetto", chrome)

	ledger, err := profile.ParseData(testenv.Read(t, pprof))
	testenv.Check(t, err)
	testenv.Golden(t, "export/pprof.txt", ledger.String())
	testenv.Golden(t, "export/perfetto.hex", hex.Dump(testenv.Read(t, perfetto)))
	testenv.Golden(t, "export/chrome.json", string(testenv.Read(t, chrome)))
}

// runOnStoredInputs runs a command line in testdata/inputs, so that no output holds a path of the machine.
func runOnStoredInputs(t *testing.T, line string, moreArgs ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "reprise", append(strings.Fields(line), moreArgs...)...)
	cmd.Dir = testenv.Testdata("inputs")
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	status := cmd.ProcessState.ExitCode()
	if status != exitDone && status != exitGate {
		t.Fatalf("reprise %s: %v\n%s", line, err, &stderr)
	}
	return outcome{status, stdout.String(), stderr.String()}
}

var (
	wroteFile    = regexp.MustCompile(`(?m)^wrote .*\n`)
	longFraction = regexp.MustCompile(`\b\d+\.\d{10,}`)
	htmlAssets   = regexp.MustCompile(`(?s)<(style|script)>.*?</(?:style|script)>`)
	longTrack    = regexp.MustCompile(`("gaps"|"lengths"|"items"):\[[\d,-]{100,}\]`)
	scriptDigest = regexp.MustCompile(`sha256-.*?=`)
)

// transcript shows a command, what it printed on each stream, and its exit status.
func transcript(line string, got outcome) string {
	stderr := wroteFile.ReplaceAllString(got.stderr, "")
	return fmt.Sprintf("$ reprise %s\n%s-- stderr --\n%s-- exit status %d --\n", line, got.stdout, stderr, got.status)
}

// roundFractions keeps ten digits of long fractions, because processors that fuse a multiplication
// with an addition differ in the last ones.
func roundFractions(text string) string {
	return longFraction.ReplaceAllStringFunc(text, func(number string) string {
		value, _ := strconv.ParseFloat(number, 64) // The pattern matches only numbers.
		return strconv.FormatFloat(value, 'g', 10, 64)
	})
}

// withoutAssets empties the style sheet and the script, which are the same in every page.
// The charts' data stays, but a checksum stands for each long list of a timeline's bars.
func withoutAssets(page []byte) string {
	page = htmlAssets.ReplaceAll(page, []byte("<$1></$1>"))
	page = longTrack.ReplaceAllFunc(page, func(member []byte) []byte {
		key, list, _ := bytes.Cut(member, []byte(":"))
		count := bytes.Count(list, []byte(",")) + 1
		return fmt.Appendf(nil, `%s:"%d numbers, CRC %08x"`, key, count, crc32.ChecksumIEEE(list))
	})
	return scriptDigest.ReplaceAllString(string(page), "sha256-DIGEST")
}
