package report

import (
	"testing"

	"github.com/reprise/reprise/analyze"
)

func TestADifferenceOfLikeRequestsNamesACauseOnlyIfItIsClear(t *testing.T) {
	d := &analyze.Difference{
		Basis: analyze.ByLikeRequests, Requests: 21,
		TTFT: &analyze.Explanation{
			Baseline: 100 * ms, Candidate: 300 * ms, Causes: []analyze.Cause{cause("cache_hits", 0, 200*ms)},
		},
		Likeness: &analyze.Likeness{
			Baseline: analyze.Traffic{
				Requests: 11, LaterTurnShare: 0.12, InputTokens: 13, CacheHitShare: new(0.14), OutputTokens: 15,
				OthersInFlight: 1.6, TTFT: 170 * ms,
			},
			Candidate: analyze.Traffic{
				Requests: 21, LaterTurnShare: 0.22, InputTokens: 23, OutputTokens: 25,
				OthersInFlight: 2.6, TTFT: 300 * ms,
			},
		},
	}
	for verdict, want := range map[analyze.Verdict]string{
		analyze.Worse:             "; the largest cause is cache_hits, at +200 ms.",
		analyze.NoClearDifference: ": no clear difference, given how the requests vary.",
		analyze.TooFewSamples:     ", but too few requests are alike to rule out chance.",
	} {
		d.Likeness.TTFT = verdict
		wantText(t, markdown(t, viewOfDifference(d)), "Mean TTFT is 300 ms against 100 ms (3.00 times as long)"+want)
	}
	wantTable(t, markdown(t, viewOfDifference(d)), "|  | baseline | this one |",
		"| streamed requests | 11 | 21 |",
		"| later turns | 12.0% | 22.0% |",
		"| mean input tokens | 13 | 23 |",
		"| cache hits | 14.0% | - |",
		"| mean output tokens | 15 | 25 |",
		"| others in flight | 1.6 | 2.6 |",
		"| mean TTFT | 170 ms | 300 ms |")
}
