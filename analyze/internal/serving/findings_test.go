package serving

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// stream returns a request whose tokens come evenly after the first. Its times are in milliseconds.
func stream(sent, first, step, tokens int64) *Request {
	var chunks []int64
	for token := range tokens {
		chunks = append(chunks, first+token*step)
	}
	r := request(sent, chunks...)
	r.Output = tokens
	r.HasTPOT = true
	return r
}

// inWaves returns requests that are all sent at once, and served so many at a time. Each has a prefill of 10 ms, and
// then 100 steps.
func inWaves(count, width, step int64) (requests []*Request) {
	for i := range count {
		requests = append(requests, stream(0, 10+i/width*(10+100*step), step, 101))
	}
	return requests
}

// later delays some requests by so many milliseconds.
func later(delay int64, requests ...*Request) []*Request {
	for _, r := range requests {
		r.Sent += delay * ms
		r.End += delay * ms
	}
	return requests
}

func inputOf(launch string, setup traces.Setup, requests []*Request) Input {
	words := strings.Fields(launch)
	return Input{
		Run:        estimated(requests...),
		Kind:       engine.Named(words[0]),
		Deployment: engine.Deployment{Launch: words},
		Setup:      setup,
	}
}

// adviceOf returns the id and the advice of each finding, a line each.
func adviceOf(findings []Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, string(f.ID)+": "+f.Advice)
	}
	return strings.Join(lines, "\n")
}

func checkFinding(t *testing.T, findings []Finding, want string) {
	t.Helper()
	got := adviceOf(findings)
	if !strings.HasPrefix(got, want) || len(findings) > 1 || want == "" && got != "" {
		t.Fatalf("got %q, want only %q", got, want)
	}
}

func TestEveryFindingHasItsFileAndIsInTheManual(t *testing.T) {
	manual := string(testenv.Read(t, filepath.Join(testenv.Root(), "docs", "findings.md")))
	for _, r := range rules {
		if _, err := os.Stat(string(r.id) + ".go"); err != nil {
			t.Errorf("%s has no file of its name", r.id)
		}
		if !strings.Contains(manual, "| `"+string(r.id)+"` |") {
			t.Errorf("%s is not in docs/findings.md", r.id)
		}
	}
}

func TestOneSlotCostsTheWaitBehindDecoding(t *testing.T) {
	found := Find(inputOf("llama.cpp -np 1 -c 2048", traces.Setup{MaxBatch: new(int64(1))}, inWaves(5, 1, 10)))
	checkFinding(t, found, "batch_full: Change -np from 1 to 5, and change -c from 2048 to 10240.")
	// Four, three, two and then one wait for a second of decoding.
	if want := (4 + 3 + 2 + 1) * 1000 * ms; found[0].Cost != want {
		t.Errorf("the cost is %d, want %d", found[0].Cost, want)
	}
	// Without the queue, each first token would take its 10 ms, and not a mean of 2,030.
	if want := 1 - 10.0/2030; math.Abs(found[0].MaxGain-want) > 1e-6 {
		t.Errorf("the gain is at most %g, want %g", found[0].MaxGain, want)
	}
}

func TestAFullBatchIsAFaultOnlyIfAWiderOneWouldBeFaster(t *testing.T) {
	for _, test := range []struct {
		name string
		// A lone stream takes 10 ms a step, and a full batch of four takes fullStep.
		requests, fullStep, limit int64
		want                      string
	}{
		{"steps that hardly grow", 12, 11, 4, "batch_full: Change --max-num-seqs from 4 to 12."},
		{"steps that grow with their streams", 12, 40, 4, ""},
		{"nobody waits", 4, 11, 4, ""},
		{"the cap is not reached", 12, 11, 256, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			requests := append(inWaves(1, 1, 10), later(5000, inWaves(test.requests, 4, test.fullStep)...)...)
			checkFinding(t, Find(inputOf("vllm serve", traces.Setup{MaxBatch: &test.limit}, requests)), test.want)
		})
	}
}

func TestPreemptionsThatRecurShowAFullKVCache(t *testing.T) {
	for preemptions, want := range map[float64]string{
		2: "",
		// Four requests of 1,101 tokens, with a quarter to spare, need 6,144: three times as many.
		9: "kv_full: Change --num-gpu-blocks-override from 16 to 48.",
	} {
		in := inputOf("vllm --num-gpu-blocks-override 16", traces.Setup{KVTokens: new(int64(2048))}, inWaves(4, 4, 10))
		j := &judge{Input: in, streamed: in.Run.Streamed(), occupancy: in.Run.occupancy}
		j.metrics.Preemptions = &preemptions
		var found []Finding
		if f := findKVFull(j); f != nil {
			f.ID = "kv_full"
			found = append(found, *f)
		}
		checkFinding(t, found, want)
	}
}

func TestLongPromptsThatPauseAStreamCallForSmallerChunks(t *testing.T) {
	for promptTokens, want := range map[int64]string{
		8192: "prefill_stalls: Change -b from 8192 to 2048.",
		// Such a step is too small to divide.
		1000: "",
	} {
		// After every 50 of its tokens, the stream pauses while a prompt is prefilled for 500 ms.
		requests := []*Request{nil}
		chunks := []int64{10}
		for now := int64(10); len(chunks) < 300; chunks = append(chunks, now) {
			if len(chunks)%50 != 0 {
				now += 10
				continue
			}
			prompt := stream(now, now+500, 10, 1)
			prompt.Input = promptTokens
			prompt.Computed = promptTokens
			requests = append(requests, prompt)
			now += 500
		}
		requests[0] = request(0, chunks...)
		requests[0].Input = 10
		requests[0].Computed = 10
		found := Find(inputOf("llama.cpp -b 8192", traces.Setup{}, requests))
		checkFinding(t, found, want)
		if want != "" && found[0].Cost != 5*490*ms {
			t.Errorf("the cost is %d, want five pauses of 490 ms", found[0].Cost)
		}
	}
}

func TestASleepIsUnexplainedAndNoPrefill(t *testing.T) {
	slept := stream(10_000, 14_200, 10, 20)
	run := estimated(stream(0, 200, 10, 20), slept)
	if slept.UnexplainedWait != 4000*ms {
		t.Errorf("%d ms are unexplained, want 4000", slept.UnexplainedWait/ms)
	}
	checkParts(t, slept, 0, 200)
	got := run.observeUnexplained(Metrics{}).Text
	if !strings.HasPrefix(got, "In 1 of 2 requests, a delay of up to 4s has no cause") {
		t.Errorf("got the observation %q, want one of those 4 s", got)
	}
}

func TestMetricsAloneShowEvictionFromACacheOfKnownSize(t *testing.T) {
	// Ten prompts of 1,000 tokens could each have reused 896, of which hashes are sure of 800.
	for hitShare, want := range map[float64]int64{0.3: 5000, 0.89: 0} {
		requests := inWaves(10, 1, 10)
		for _, r := range requests {
			r.Reusable = traces.Some[int64](896)
			r.reuse = reuse{settled: true, needed: 9000}
		}
		j := &judge{Input: inputOf("vllm", traces.Setup{KVTokens: new(int64(8000))}, requests)}
		j.metrics.PrefixHitShare = &hitShare
		if lost, _ := j.findEvicted(); lost.total() != want {
			t.Errorf("with hits of %g, %d tokens were lost, want %d", hitShare, lost.total(), want)
		}
	}
}

func TestTheLongestPromptsQueueIsNotItsPrefill(t *testing.T) {
	longest := stream(20, 3020, 10, 2)
	longest.Input = 1010
	longest.Computed = 1010
	estimated(stream(0, 40, 10, 400), longest)
	checkParts(t, longest, 2920, 80)
}

func TestAPauseIsUnexplainedOnlyIfNoPromptWasWaiting(t *testing.T) {
	for waits, want := range map[bool]int64{false: 990 * ms, true: 0} {
		paused := request(0, 40, 50, 60, 1060, 1070, 1080)
		paused.HasTPOT = true
		requests := []*Request{paused}
		if waits {
			requests = append(requests, request(60, 1060))
		}
		estimated(requests...)
		if paused.UnexplainedPauses != want {
			t.Errorf("with a prompt waiting %v: %d ns are unexplained, want %d", waits, paused.UnexplainedPauses, want)
		}
	}
}
