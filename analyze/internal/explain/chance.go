package explain

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/analyze/internal/compare/stats"
	"github.com/reprise/reprise/analyze/internal/serving"
)

// latency returns one of a request's times, if it has that.
type latency func(*serving.Request) (ns float64, known bool)

func timeToFirstToken(r *serving.Request) (ns float64, known bool) {
	return float64(r.TTFT()), true
}

func timePerToken(r *serving.Request) (ns float64, known bool) {
	return float64(r.DecodeTime()) / float64(r.Output-1), r.DecodeTime() > 0 && r.Output > 1
}

// judge says whether the candidate's mean latency differs from that of its likes by more than chance would, at 95%.
func (m match) judge(of latency) compare.Verdict {
	// An engine drifts by minDifference from one hour to the next, which two captures cannot show.
	const minGroups, minDifference = 5, 0.03
	before := meanOf(m.baseline, of)
	after := meanOf(m.candidate, of)
	groups := min(before.groups, after.groups)
	if groups < minGroups {
		return compare.TooFewSamples
	}
	margin := stats.RiskOf(1).StudentT(groups-1) * math.Sqrt(before.variance+after.variance)
	switch {
	case math.Abs(after.value-before.value) <= max(margin, minDifference*before.value):
		return compare.NoClearDifference
	case after.value < before.value:
		return compare.Better
	default:
		return compare.Worse
	}
}

// mean is that of some requests' latencies, with its own variance over so many groups of them.
type mean struct {
	value, variance float64
	groups          int
}

// meanOf takes requests that may repeat. One that does weighs more, but is still one sample. Requests that queued
// together are alike, so the variance goes by groups of consecutive ones.
func meanOf(requests []*serving.Request, of latency) mean {
	const maxGroups = 10
	uses := map[*serving.Request]float64{}
	var distinct []*serving.Request
	var sum, count float64
	for _, r := range requests {
		ns, known := of(r)
		if !known {
			continue
		}
		if uses[r] == 0 {
			distinct = append(distinct, r)
		}
		uses[r]++
		sum += ns
		count++
	}
	m := mean{value: sum / count, groups: min(len(distinct), maxGroups)}

	slices.SortStableFunc(distinct, func(a, b *serving.Request) int { return cmp.Compare(a.Sent, b.Sent) })
	deviations := make([]float64, m.groups)
	for i, r := range distinct {
		ns, _ := of(r)
		deviations[i*m.groups/len(distinct)] += uses[r] / count * (ns - m.value)
	}
	for _, deviation := range deviations {
		m.variance += deviation * deviation * float64(m.groups) / float64(m.groups-1)
	}
	return m
}
