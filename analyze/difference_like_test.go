package analyze_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// idlePrompt is a request to an idle engine, which takes 0.1 ms for each token that it has not cached.
type idlePrompt struct {
	input, cached int64
	isLater       bool
	// delay is added to that time.
	delay time.Duration
}

// captureOf returns the diagnosis of some prompts that were sent a minute apart. Their ids begin with the name.
func captureOf(t *testing.T, name string, prompts []idlePrompt) *analyze.Diagnosis {
	t.Helper()
	var rows []traces.Row
	for i, p := range prompts {
		ttft := time.Duration(p.input-p.cached)*ms/10 + p.delay
		row := traces.Row{
			ID:    fmt.Sprint(name, i),
			Order: traces.Order{Session: name},
			Time: traces.Timing{
				Clock:      traces.UTCClock,
				Sent:       int64(i+1) * int64(time.Minute),
				FirstToken: traces.Some(ttft),
				Chunks:     []time.Duration{ttft, ttft + 10*ms, ttft + 20*ms},
				End:        traces.Some(ttft + 20*ms),
			},
			Reply: traces.Reply{
				Outcome: traces.OK,
				Usage: traces.Usage{
					Input: traces.Some(p.input), Cached: traces.Some(p.cached), Output: traces.Some[int64](3),
				},
			},
		}
		if p.isLater {
			row.Order.DependsOn = []string{fmt.Sprint(name, i-1)}
		}
		rows = append(rows, row)
	}
	run := testenv.Open(t, testenv.Record(t, rows...))
	d, err := analyze.Profile(t.Context(), nil, analyze.ProfileOptions{Run: run})
	testenv.Check(t, err)
	return d
}

// likeForLike returns the diagnosis of one capture against an earlier one.
func likeForLike(t *testing.T, before, after []idlePrompt) *analyze.Diagnosis {
	t.Helper()
	d := captureOf(t, "after", after)
	testenv.Check(t, d.Against(captureOf(t, "before", before)))
	expectFigure(t, "the basis", d.Difference.Basis, analyze.ByLikeRequests)
	return d
}

func cycles(times int, prompts ...idlePrompt) (all []idlePrompt) {
	for range times {
		all = append(all, prompts...)
	}
	return all
}

// extrasOf lists the causes that make a difference, the largest first.
func extrasOf(e *analyze.Explanation) string {
	var extras []string
	for _, cause := range e.Causes {
		if cause.Extra != 0 {
			extras = append(extras, fmt.Sprint(cause.Name, " ", cause.Extra))
		}
	}
	return strings.Join(extras, ", ")
}

func TestAChangeToThePromptIsExplainedLikeForLike(t *testing.T) {
	// A clock of 20 tokens now starts each prompt, so a later turn no longer finds its first 1,000 in the cache.
	before := cycles(10, idlePrompt{input: 1000}, idlePrompt{input: 1200, cached: 1000, isLater: true})
	after := cycles(20, idlePrompt{input: 1020}, idlePrompt{input: 1220, isLater: true})
	d := likeForLike(t, before, after).Difference

	expectFigure(t, "requests", d.Requests, 40)
	expectFigure(t, "the TTFT before", d.TTFT.Baseline, (100*ms+20*ms)/2)
	expectFigure(t, "the TTFT after", d.TTFT.Candidate, (102*ms+122*ms)/2)
	expectFigure(t, "the causes", extrasOf(d.TTFT), "cache_hits 50ms, prompt_length 2ms")
	expectFigure(t, "the verdict on TTFT", d.Likeness.TTFT, analyze.Worse)
	expectFigure(t, "the verdict on TPOT", d.Likeness.TPOT, analyze.NoClearDifference)

	was := d.Likeness.Baseline
	expectFigure(t, "requests before", was.Requests, 20)
	expectAbout(t, "input before", was.InputTokens, 1100)
	expectAbout(t, "output before", was.OutputTokens, 3)
	expectAbout(t, "later turns before", was.LaterTurnShare, 0.5)
	expectAbout(t, "cache hits before", *was.CacheHitShare, 1000.0/2200)
	expectAbout(t, "others in flight before", was.OthersInFlight, 0)
	expectAbout(t, "cache hits after", *d.Likeness.Candidate.CacheHitShare, 0)
	expectFigure(t, "the verdict on undoing it", likeForLike(t, after, before).Difference.Likeness.TTFT, analyze.Better)
}

func TestAnotherMixOfRequestsIsNoDifference(t *testing.T) {
	short, long := idlePrompt{input: 1000}, idlePrompt{input: 5000}
	later := idlePrompt{input: 5000, cached: 4800, isLater: true}
	d := likeForLike(t, cycles(10, short, short, long, later), cycles(10, short, long, long, long, later))

	expectFigure(t, "the TTFT as it was", d.Difference.Likeness.Baseline.TTFT, (2*100+500+20)*ms/4)
	expectFigure(t, "the TTFT at the new mix", d.Difference.TTFT.Baseline, (100+3*500+20)*ms/5)
	expectFigure(t, "the causes", extrasOf(d.Difference.TTFT), "")
	expectFigure(t, "the verdict", d.Difference.Likeness.TTFT, analyze.NoClearDifference)
	expectWarning(t, d, "the mean prompt has 4200 tokens, against 3000 in the baseline")
}

func expectWarning(t *testing.T, d *analyze.Diagnosis, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(d.Warnings, "\n"), want) {
		t.Errorf("got the warnings %q, want %q", d.Warnings, want)
	}
}

func TestPromptsThatAllGrewAreSetAgainstTheLongestFew(t *testing.T) {
	var before []idlePrompt
	for i := range int64(20) {
		before = append(before, idlePrompt{input: 1000 + 10*i})
	}
	d := likeForLike(t, before, cycles(10, idlePrompt{input: 2000}))
	// The eight longest have 1,120 to 1,190 tokens, or 1,155 in the mean.
	expectFigure(t, "the causes", extrasOf(d.Difference.TTFT), "prompt_length 84.5ms")
	expectFigure(t, "the verdict", d.Difference.Likeness.TTFT, analyze.Worse)
	expectWarning(t, d, "even the best-matched prompts differ in length by 42%")
}

func TestFourRequestsAreTooFewForAVerdict(t *testing.T) {
	d := likeForLike(t, cycles(4, idlePrompt{input: 1000, cached: 900}), cycles(40, idlePrompt{input: 1000}))
	expectFigure(t, "the verdict", d.Difference.Likeness.TTFT, analyze.TooFewSamples)
}

func TestTwoSamplesOfOneTrafficRarelyDifferClearly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Each delay lasts for ten requests, as that of a queue would.
	sample := func() (prompts []idlePrompt) {
		for range 12 {
			delay := time.Duration(random.ExpFloat64() * float64(200*ms))
			for range 10 {
				prompts = append(prompts, idlePrompt{input: 500 + random.Int64N(1000), delay: delay})
			}
		}
		return prompts
	}
	differing := 0
	for range 40 {
		if likeForLike(t, sample(), sample()).Difference.Likeness.TTFT != analyze.NoClearDifference {
			differing++
		}
	}
	// At a level of 95%, six or more of 40 have a chance of 1.4%.
	if differing >= 6 {
		t.Errorf("%d of 40 pairs of samples differ clearly, want about 2", differing)
	}
}

func TestASleepInOneCaptureIsNeitherPrefillNorTransport(t *testing.T) {
	before := cycles(10, idlePrompt{input: 1000})
	after := append(cycles(9, idlePrompt{input: 1000}), idlePrompt{input: 1000, delay: 4 * time.Second})
	expectFigure(t, "the causes", extrasOf(likeForLike(t, before, after).Difference.TTFT), "unexplained 400ms")
}
