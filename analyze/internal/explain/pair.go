package explain

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/analyze/internal/explain/diff"
	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/traces"
)

// Pair is the sides of two engines over the same requests, or over like ones.
type Pair struct {
	Baseline, Candidate *diff.Side
	// Warnings says where the two did not do the same work.
	Warnings []string
	// Likeness is nil if the requests are the same.
	Likeness *Likeness
}

// PairJoined pairs the explained requests of two runs that were each joined to a profile.
func PairJoined(baseline, candidate *Joined) (Pair, error) {
	m, err := matchRequests(baseline.Explained(), candidate.Explained())
	if err != nil {
		return Pair{}, err
	}
	pair := Pair{Baseline: baseline.sideOf(m.baseline), Candidate: candidate.sideOf(m.candidate), Warnings: m.warnings}
	return pair, nil
}

// PairRuns pairs the measured rounds of two runs by estimates of their parts. If few of their requests are the same,
// it pairs like ones.
func PairRuns(baselineTrace, candidateTrace *traces.Trace) (Pair, error) {
	baseline, err := serving.Read(baselineTrace, summary.IsMeasured)
	if err != nil {
		return Pair{}, err
	}
	candidate, err := serving.Read(candidateTrace, summary.IsMeasured)
	if err != nil {
		return Pair{}, errors.Join(err, baseline.Close())
	}
	pair, err := pairEstimates(baseline, candidate)
	return pair, errors.Join(err, baseline.Close(), candidate.Close())
}

func pairEstimates(baseline, candidate *serving.Run) (Pair, error) {
	// Above maxQueuedShare, estimates cannot tell prefill from queueing well enough.
	const maxQueuedShare = 0.05
	bothReport := reportsEveryPrefill(baseline) && reportsEveryPrefill(candidate)
	if !bothReport {
		// Both sides must be estimated alike.
		for _, r := range slices.Concat(baseline.Requests, candidate.Requests) {
			r.ReportedPrefill = 0
		}
	}
	baseline.Estimate()
	candidate.Estimate()
	tellsQueueing := bothReport || max(baseline.QueuedShare(), candidate.QueuedShare()) <= maxQueuedShare

	fewest := min(len(baseline.Streamed()), len(candidate.Streamed()))
	if fewest == 0 {
		return Pair{}, errors.New("one of the two runs has no request that was streamed to its end, so it has no TTFT")
	}
	m, err := matchRequests(baseline.Streamed(), candidate.Streamed())
	pair := Pair{Warnings: m.warnings}
	if err != nil || 10*len(m.candidate) < fewest {
		m = matchLikes(baseline, candidate)
		pair.Likeness, pair.Warnings = describeLikeness(baseline, candidate, m)
	}
	pair.Baseline = sideOfRun(m.baseline, tellsQueueing)
	pair.Candidate = sideOfRun(m.candidate, tellsQueueing)
	if pair.Likeness != nil {
		diff.MarkLonger(pair.Baseline, pair.Candidate)
	}
	return pair, nil
}

func reportsEveryPrefill(run *serving.Run) bool {
	return !slices.ContainsFunc(run.Streamed(), func(r *serving.Request) bool { return r.ReportedPrefill == 0 })
}

// match holds the requests that two sides have in common, in the same order on both.
type match struct {
	baseline, candidate []*serving.Request
	warnings            []string
}

// matchRequests keeps the requests that both sides have, and warns if their work was unequal.
func matchRequests(baseline, candidate []*serving.Request) (match, error) {
	byKey := map[compare.Key]*serving.Request{}
	for _, r := range baseline {
		byKey[r.Key] = r
	}
	var m match
	var input, output compare.TokenGap
	for _, own := range candidate {
		other := byKey[own.Key]
		if other == nil {
			continue
		}
		m.baseline = append(m.baseline, other)
		m.candidate = append(m.candidate, own)
		input.Add(own.Input, other.Input, summary.UnseenSharing)
		output.Add(own.Output, other.Output, 0)
	}
	common := len(m.baseline)
	if common == 0 {
		return m, errors.New(
			"the two runs have no request in common that can be explained in both; give replays of one trace")
	}
	if most := max(len(baseline), len(candidate)); 10*common < 9*most {
		m.warnings = append(m.warnings,
			fmt.Sprintf("only %d of %d requests are in both runs, so the load on the engine may differ", common, most))
	}
	if input.Share() > compare.TokenTolerance || output.Share() > compare.TokenTolerance {
		m.warnings = append(m.warnings, fmt.Sprintf(
			"unequal work: prompts differ by %.1f%% and replies by %.1f%%; "+
				"tokens that only one run computed are counted under cache_hits",
			100*input.Share(), 100*output.Share()))
	}
	return m, nil
}
