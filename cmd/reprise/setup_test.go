//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
)

// spaces matches what aligns the columns of a table.
var spaces = regexp.MustCompile(" +")

// engineWithPages answers every POST alike, and a GET with what pages gives for its path and the POSTs so far.
func engineWithPages(t *testing.T, pages func(posts int64) map[string]string) string {
	t.Helper()
	const reply = `{"choices":[{"message":{"content":"a"},"finish_reason":"length"}],` +
		`"usage":{"prompt_tokens":50,"completion_tokens":9}}`
	var posts atomic.Int64
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		page, found := pages(posts.Load())[r.URL.Path]
		switch {
		case r.Method == http.MethodPost:
			posts.Add(1)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, reply)
		case found:
			_, _ = io.WriteString(w, page)
		default:
			http.NotFound(w, r)
		}
	})
}

// speculatingVLLM has blocks of 16 tokens. For each request it drafts 4 tokens, and accepts 3.
func speculatingVLLM(t *testing.T, blocks int) string {
	t.Helper()
	const metrics = `vllm:cache_config_info{block_size="16",num_gpu_blocks="%d",cache_dtype="auto"} 1
vllm:spec_decode_num_drafts_total %d
vllm:spec_decode_num_draft_tokens_total %d
vllm:spec_decode_num_accepted_tokens_total %d
`
	return engineWithPages(t, func(posts int64) map[string]string {
		return map[string]string{
			"/health":    "",
			"/v1/models": `{"data":[{"id":"m","owned_by":"vllm"}]}`,
			"/metrics":   fmt.Sprintf(metrics, blocks, posts, 4*posts, 3*posts),
		}
	})
}

func TestARunKeepsItsSetupAndCompareShowsWhatDiffers(t *testing.T) {
	t.Parallel()
	runs := t.TempDir()
	succeed(t, "replay", smallWorkload(t), "--concurrency", "1", "--no-preflight", "-o", runs,
		"--target", "large="+speculatingVLLM(t, 1000), "--target", "small="+speculatingVLLM(t, 100))

	small := filepath.Join(runs, "small")
	wantEqual(t, "the stored KV cache", testenv.Open(t, small).Manifests()[0].Engine.Setup.KVTokens, new(int64(1600)))
	diagnosis := succeed(t, "analyze", small, "--json")
	wantEqual(t, "the KV cache", diagnosis.query("setup.kv_tokens"), "1600")
	wantEqual(t, "the acceptance rate", diagnosis.query("speculation.acceptance_rate"), "0.75")
	wantEqual(t, "the acceptance length", diagnosis.query("speculation.acceptance_length"), "4")
	wantText(t, succeed(t, "analyze", small).stdout, "acceptance rate 75.0%, acceptance length 4")

	comparison := spaces.ReplaceAllString(succeed(t, "compare", runs).stdout, " ")
	wantText(t, comparison, "KV cache, in tokens 16,000 1,600 differs\n", "KV type auto auto\n")
}

func TestOllamasRouteShowsWeightsOnTheCPU(t *testing.T) {
	t.Parallel()
	titles := map[int]string{0: `[]`, 600: `["About 40% of the model's weights are on the CPU"]`, 1000: `[]`}
	for onGPU, want := range titles {
		url := engineWithPages(t, func(int64) map[string]string {
			return map[string]string{
				"/":            "",
				"/v1/models":   `{"data":[{"id":"m"}]}`,
				"/api/version": `{"version":"0.13.5"}`,
				"/api/ps":      fmt.Sprintf(`{"models":[{"name":"m","size":1000,"size_vram":%d}]}`, onGPU),
			}
		})
		runs := t.TempDir()
		succeed(t, "replay", smallWorkload(t), "--concurrency", "1", "--no-preflight", "-o", runs, "--target", "o="+url)
		diagnosis := succeed(t, "analyze", filepath.Join(runs, "o"), "--json")
		wantEqual(t, "the findings", diagnosis.query(`findings.#(id=="weights_on_cpu")#.title`), want)
	}
}

// loggingPlan launches an engine that crashes as it starts, and one that serves after a log of vLLM's.
const loggingPlan = `
workloads: [{trace: TRACE, concurrency: 1, no-preflight: true}]
targets:
  - {name: eager, url: "http://ADDRESS", command: "cat LOGS/vllm-eager.log; exec reprise sim --listen ADDRESS"}
  - {name: long, url: "http://ADDRESS", command: "cat LOGS/vllm-crash.log; exit 1"}
`

func TestALaunchedEnginesLogGivesItsSetupAndTheCauseOfItsCrash(t *testing.T) {
	const cause = "KV cache too small: 131072 tokens need 16.0 GiB of memory, and 5.5 GiB is available"
	runs := t.TempDir()
	text := strings.NewReplacer("TRACE", smallWorkload(t), "ADDRESS", testenv.ReservedAddress(t),
		"LOGS", testenv.Testdata("inputs/logs")).Replace(loggingPlan)
	wantText(t, succeed(t, "replay", "--plan", testenv.Write(t, "plan.yaml", []byte(text)), "-o", runs).stderr, cause)

	eager := succeed(t, "analyze", filepath.Join(runs, "eager"), "--json")
	wantEqual(t, "the KV cache", eager.query("setup.kv_tokens"), "150016")
	wantEqual(t, "the crash of the engine that served", eager.query("setup.crash"), "null")
	wantEqual(t, "the slowdowns", eager.query("slowdowns.#.id"), `["eager_mode"]`)

	stored := testenv.Open(t, filepath.Join(runs, "long")).Manifests()[0].Engine.Setup
	wantEqual(t, "the stored cause", stored.Crash, new(cause))
	comparison := spaces.ReplaceAllString(succeed(t, "compare", runs).stdout, " ")
	wantText(t, comparison, "long [crashed]", "KV cache too small", "text synthetic unknown\n")
	wantNoText(t, succeed(t, "analyze", filepath.Join(runs, "long")).stdout, "Verdict")
}

func TestALogAloneSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	cut := testenv.Write(t, "cut.log", []byte("INFO [api_server.py:1] vLLM API server version 0.14.1\n"))
	got := succeed(t, "analyze", "--log", cut, "--json")
	wantEqual(t, "the crash", got.query("setup.crash"), "null")
	wantText(t, got.query("warnings"), "the log ends before the engine says that it is ready")

	other := testenv.Write(t, "other.log", []byte("GET /index.html 200\n"))
	wantText(t, exitWith(t, exitFailed, "analyze", "--log", other).stderr, "no line that reprise recognises from vLLM")
}
