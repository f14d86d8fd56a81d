package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/traces"
)

// Likeness describes two sides whose requests differ, and were each set against their like.
type Likeness struct {
	Baseline, Candidate Traffic
	// TTFT and TPOT say how the candidate's mean stands against that of its likes.
	TTFT, TPOT compare.Verdict
}

// Traffic is all the streamed requests of one side, whether or not they have a like. All but the count are means.
type Traffic struct {
	Requests      int64
	Input, Output float64
	// LaterTurns is the share of the requests that continue a conversation.
	LaterTurns float64
	// Cached and Reusable are shares of the input. Each is nil if it is known of no request.
	Cached, Reusable *float64
	// Others is the other requests that were in flight when one was sent.
	Others float64
	TTFT   float64
}

// kind is what two requests should share in order to be alike, beside the length of their prompts.
type kind struct {
	model   string
	isLater bool
}

func kindOf(r *serving.Request) kind { return kind{model: r.Model, isLater: r.IsLaterTurn} }

// matchLikes sets each of the candidate's requests against a few of the baseline's that are of its kind, and nearest to
// it in the length of the prompt. The baseline is thus weighted to the candidate's mix. What the cache held plays no
// part in the choice, since that is what a change to a prompt affects. Both sides must have streamed requests.
func matchLikes(baseline, candidate *serving.Run) match {
	// Several likes for each request keep one stray time from counting often. maxPairs bounds their memory.
	const maxLikes, maxPairs = 8, 200_000
	requests := candidate.Streamed()
	likes := min(max(1, maxPairs/len(requests)), maxLikes)
	pool := newLikePool(baseline)
	var m match
	for i, own := range requests {
		near := nearest(pool.ofKind(kindOf(own)), own.Input, likes)
		for n := range likes {
			// Where many are equally near, they take turns.
			m.baseline = append(m.baseline, near[(i*likes+n)%len(near)])
			m.candidate = append(m.candidate, own)
		}
	}
	return m
}

// likePool holds a side's streamed requests, with each list in the order of their prompts' lengths.
type likePool struct {
	byKind map[kind][]*serving.Request
	byTurn map[bool][]*serving.Request
	all    []*serving.Request
}

func newLikePool(side *serving.Run) likePool {
	p := likePool{byKind: map[kind][]*serving.Request{}, byTurn: map[bool][]*serving.Request{}, all: side.Streamed()}
	slices.SortStableFunc(p.all, func(a, b *serving.Request) int { return cmp.Compare(a.Input, b.Input) })
	for _, r := range p.all {
		k := kindOf(r)
		p.byKind[k] = append(p.byKind[k], r)
		p.byTurn[k.isLater] = append(p.byTurn[k.isLater], r)
	}
	return p
}

// ofKind returns the requests of a kind, or else those of any model, or else all.
func (p likePool) ofKind(k kind) []*serving.Request {
	switch {
	case len(p.byKind[k]) > 0:
		return p.byKind[k]
	case len(p.byTurn[k.isLater]) > 0:
		return p.byTurn[k.isLater]
	default:
		return p.all
	}
}

// nearest returns about n of some sorted requests whose prompts are nearest to a length, and all that tie with those.
// It takes none that is farther than the very nearest by over a tenth of the length.
func nearest(sorted []*serving.Request, input int64, n int) []*serving.Request {
	firstFrom := func(length int64) int {
		return sort.Search(len(sorted), func(i int) bool { return sorted[i].Input >= length })
	}
	at := firstFrom(input)
	var distances []int64
	for _, r := range sorted[max(0, at-n):min(len(sorted), at+n)] {
		distances = append(distances, max(r.Input-input, input-r.Input))
	}
	slices.Sort(distances)
	reach := min(distances[min(n, len(distances))-1], distances[0]+input/10)
	return sorted[firstFrom(input-reach):firstFrom(input+reach+1)]
}

// describeLikeness describes two sides that [matchLikes] matched, and warns of what the matching could not even out.
func describeLikeness(baseline, candidate *serving.Run, m match) (*Likeness, []string) {
	const unlikeLengths, unlikeLoads = 0.1, 1.5
	l := &Likeness{
		Baseline:  describeTraffic(baseline),
		Candidate: describeTraffic(candidate),
		TTFT:      m.judge(timeToFirstToken),
		TPOT:      m.judge(timePerToken),
	}
	var warnings []string
	var gap, input float64
	for i, own := range m.candidate {
		gap += math.Abs(float64(own.Input - m.baseline[i].Input))
		input += float64(max(own.Input, m.baseline[i].Input))
	}
	switch {
	case input == 0:
		warnings = append(warnings, "the prompts' lengths are not known, so the requests may not be alike")
	case gap > unlikeLengths*input:
		warnings = append(warnings, fmt.Sprintf(
			"even the best-matched prompts differ in length by %.0f%%, so prompt length causes part of the difference",
			100*gap/input))
	case math.Abs(l.Candidate.Input-l.Baseline.Input) > unlikeLengths*l.Baseline.Input:
		warnings = append(warnings, fmt.Sprintf("the mean prompt has %.0f tokens, against %.0f in the baseline; "+
			"only prompts of similar length are compared, so the result leaves out the effect of the change in length",
			l.Candidate.Input, l.Baseline.Input))
	}
	before, after := 1+l.Baseline.Others, 1+l.Candidate.Others
	if max(before, after) > unlikeLoads*min(before, after) {
		warnings = append(warnings, fmt.Sprintf("on average, %.1f other requests were in flight when a request was sent, "+
			"against %.1f in the baseline; unless the engine's speed caused that, the load causes part of the difference",
			l.Candidate.Others, l.Baseline.Others))
	}
	return l, warnings
}

func describeTraffic(side *serving.Run) Traffic {
	var sends, ends []int64
	for _, r := range side.Requests {
		sends = append(sends, r.Sent)
		ends = append(ends, r.End)
	}
	slices.Sort(sends)
	slices.Sort(ends)
	upTo := func(times []int64, at int64) int {
		return sort.Search(len(times), func(i int) bool { return times[i] > at })
	}
	streamed := side.Streamed()
	t := Traffic{
		Requests: int64(len(streamed)),
		Cached:   shareOfInput(streamed, func(r *serving.Request) traces.Optional[int64] { return r.Cached }),
		Reusable: shareOfInput(streamed, func(r *serving.Request) traces.Optional[int64] { return r.Reusable }),
	}
	n := float64(len(streamed))
	for _, r := range streamed {
		t.Input += float64(r.Input) / n
		t.Output += float64(r.Output) / n
		t.TTFT += float64(r.TTFT()) / n
		t.Others += float64(max(0, upTo(sends, r.Sent)-upTo(ends, r.Sent)-1)) / n
		if r.IsLaterTurn {
			t.LaterTurns += 1 / n
		}
	}
	return t
}

// shareOfInput goes by the requests of which the part is known. It returns nil if there are none.
func shareOfInput(requests []*serving.Request, part func(*serving.Request) traces.Optional[int64]) *float64 {
	var sum, input float64
	for _, r := range requests {
		if part(r).Valid {
			sum += float64(min(part(r).Value, r.Input))
			input += float64(r.Input)
		}
	}
	if input == 0 {
		return nil
	}
	return new(sum / input)
}
