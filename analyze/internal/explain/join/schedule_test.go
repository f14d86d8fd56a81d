package join

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/testenv"
)

func span(startMs, endMs int64) timeline.Interval {
	return timeline.Interval{Start: startMs * ms, End: endMs * ms}
}

// placeOnOne places requests among the steps of a single replica.
func placeOnOne(all []*steps.Step, requests []*Request, clock Clock) (*Schedule, error) {
	placed, err := Place([]steps.Replica{{Final: all}}, requests, clock)
	if err != nil {
		return nil, err
	}
	return placed.replicas[0], nil
}

// batch is three requests on an engine that labels its steps.
//
//	step  ms     a           b           c
//	0     10-20  100 tokens
//	1     21-25  decode
//	2     26-46  decode      209 tokens
//	3     46-66  decode      149 tokens  50 tokens
//	4     68-72              decode      decode
//	5     80-84  (seven requests of another client)
//
// Each token arrives 1 ms after its step.
type batch struct {
	steps   []*steps.Step
	a, b, c *Request
}

func newBatch() *batch {
	return &batch{
		steps: []*steps.Step{
			{Interval: span(10, 20), Labelled: true, Phase: steps.Prefill, Requests: 1, Tokens: 100},
			{Interval: span(21, 25), Labelled: true, Phase: steps.Decode, Requests: 1, Tokens: 1},
			{Interval: span(26, 46), Labelled: true, Phase: steps.Mixed, Requests: 2, Tokens: 210},
			{Interval: span(46, 66), Labelled: true, Phase: steps.Mixed, Requests: 3, Tokens: 200},
			{Interval: span(68, 72), Labelled: true, Phase: steps.Decode, Requests: 2, Tokens: 2},
			{Interval: span(80, 84), Labelled: true, Phase: steps.Decode, Requests: 7, Tokens: 7},
		},
		a: &Request{Sent: 8 * ms, FirstToken: 21 * ms, LastToken: 67 * ms, Uncached: 100},
		b: &Request{Sent: 22 * ms, FirstToken: 67 * ms, LastToken: 73 * ms, Uncached: 358},
		c: &Request{Sent: 23 * ms, FirstToken: 67 * ms, LastToken: 73 * ms, Uncached: 50},
	}
}

// schedule gives the requests to Place in another order than they were served in.
func (b *batch) schedule(t *testing.T) *Schedule {
	t.Helper()
	s, err := placeOnOne(b.steps, []*Request{b.c, b.a, b.b}, Clock{})
	testenv.Check(t, err)
	return s
}

// parts holds the milliseconds of each part of a latency that has any.
type parts = map[Part]int64

func checkCut(t *testing.T, name string, cut func(*Request, Visit), r *Request, want parts) {
	t.Helper()
	got := parts{}
	cut(r, func(part Part, _ int, ns int64) {
		if ns != 0 {
			got[part] += ns / ms
		}
	})
	if !maps.Equal(got, want) {
		t.Errorf("%s: got %v ms, want %v", name, got, want)
	}
}

func TestAStepOwnsTheGapBeforeItIfARequestWaitedInIt(t *testing.T) {
	got := newBatch().schedule(t).Spans()
	want := []timeline.Interval{span(10, 20), span(20, 25), span(25, 46), span(46, 66), span(66, 72), span(80, 84)}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStepsThatOverlapShareNoTime(t *testing.T) {
	b := newBatch()
	b.steps[5].Start = 70 * ms
	if got, want := b.schedule(t).Span(5), span(72, 84); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBatchCountsTheRequestsThatDecode(t *testing.T) {
	s := newBatch().schedule(t)
	for step, want := range []int64{0, 1, 1, 1, 2, 7} {
		if got := s.Batch(step); got != want {
			t.Errorf("step %d: got %d, want %d", step, got, want)
		}
	}
}

func TestLatenciesAreCutAtTheSteps(t *testing.T) {
	b := newBatch()
	s := b.schedule(t)
	checkCut(t, "a's TTFT", s.CutTTFT, b.a, parts{BeforeFirstStep: 2, OwnPrefill: 10, Delivery: 1})
	checkCut(t, "b's TTFT", s.CutTTFT, b.b, parts{BeforeFirstStep: 3, OwnPrefill: 41, Delivery: 1})
	checkCut(t, "c's TTFT", s.CutTTFT, b.c, parts{BeforeFirstStep: 2, BehindPrefill: 21, OwnPrefill: 20, Delivery: 1})
	checkCut(t, "a's decode", s.CutDecode, b.a, parts{DecodeSteps: 4, BehindPrefill: 41, Delivery: 1})
	checkCut(t, "b's decode", s.CutDecode, b.b, parts{DecodeSteps: 5, Delivery: 1})
	if got := b.a.DecodeSteps(); got != 3 {
		t.Errorf("a has %d decode steps, want 3", got)
	}
}

func TestAStepOfUnknownPhaseIsNotBlamedForAStall(t *testing.T) {
	b := newBatch()
	b.steps[2].Phase = steps.UnknownPhase
	checkCut(t, "a's decode", b.schedule(t).CutDecode, b.a, parts{DecodeSteps: 25, BehindPrefill: 20, Delivery: 1})
}

func TestALateFirstTokenIsOfThePrefillBeforeIt(t *testing.T) {
	b := newBatch()
	b.a.FirstToken = 26 * ms
	checkCut(t, "a's TTFT", b.schedule(t).CutTTFT, b.a, parts{BeforeFirstStep: 2, OwnPrefill: 10, Delivery: 6})
}

func TestWithoutCountsAPromptBeginsAfterTheOneBefore(t *testing.T) {
	b := newBatch()
	b.b.Uncached = 0
	b.c.Uncached = 0
	s := b.schedule(t)
	checkCut(t, "b's TTFT", s.CutTTFT, b.b, parts{BeforeFirstStep: 3, OwnPrefill: 41, Delivery: 1})
	checkCut(t, "c's TTFT", s.CutTTFT, b.c, parts{BeforeFirstStep: 2, BehindPrefill: 21, OwnPrefill: 20, Delivery: 1})
	if _, known := s.Share(b.c); known {
		t.Error("c's share is known, want it unknown")
	}
}

// Each case has one request, among three steps of 100 tokens that also prefill for other clients.
func TestAPromptAmongStrangers(t *testing.T) {
	all := []*steps.Step{
		{Interval: span(10, 20), Phase: steps.Prefill, Tokens: 100},
		{Interval: span(20, 30), Phase: steps.Prefill, Tokens: 100},
		{Interval: span(35, 45), Phase: steps.Prefill, Tokens: 100},
	}
	for _, test := range []struct {
		name    string
		request Request
		want    parts
	}{
		{
			name:    "the gap before its first step is no part of that step",
			request: Request{Sent: 32 * ms, FirstToken: 46 * ms, Uncached: 100},
			want:    parts{BeforeFirstStep: 3, OwnPrefill: 10, Delivery: 1},
		},
		{
			name:    "it cannot join a step that has begun",
			request: Request{Sent: 15 * ms, FirstToken: 31 * ms, Uncached: 150},
			want:    parts{BehindPrefill: 5, OwnPrefill: 10, Delivery: 1},
		},
		{
			name:    "it begins late enough to reach the step of its first token",
			request: Request{Sent: 10 * ms, FirstToken: 46 * ms, Uncached: 50},
			want:    parts{BehindPrefill: 10, OwnPrefill: 25, Delivery: 1},
		},
	} {
		r := &test.request
		r.LastToken = r.FirstToken
		s, err := placeOnOne(all, []*Request{r}, Clock{})
		testenv.Check(t, err)
		checkCut(t, test.name, s.CutTTFT, r, test.want)
	}
}

func TestPromptsAreLaidEndToEnd(t *testing.T) {
	type tokens struct{ left, own, all int64 }
	b := newBatch()
	// The step had room for only 50 of these, so the rest were cached.
	b.c.Uncached = 80
	s := b.schedule(t)
	for _, test := range []struct {
		name    string
		request *Request
		step    int
		want    tokens
	}{
		{name: "a", request: b.a, step: 0, want: tokens{left: 100, own: 100, all: 100}},
		{name: "b", request: b.b, step: 2, want: tokens{left: 358, own: 209, all: 209}},
		{name: "b", request: b.b, step: 3, want: tokens{left: 149, own: 149, all: 199}},
		{name: "c", request: b.c, step: 2, want: tokens{left: 50, own: 0, all: 209}},
		{name: "c", request: b.c, step: 3, want: tokens{left: 50, own: 50, all: 199}},
	} {
		var got tokens
		got.left, got.own, got.all = s.Prefilled(test.request, test.step)
		if got != test.want {
			t.Errorf("%s in step %d: got %+v, want %+v", test.name, test.step, got, test.want)
		}
	}
}

func TestStepsAreSharedByTokens(t *testing.T) {
	const us = 1000
	b := newBatch()
	// Another client's request takes a third of step 4. A token of step 2 or 3 takes 100 µs.
	b.steps[4].Requests = 3
	s := b.schedule(t)
	for _, test := range []struct {
		name    string
		request *Request
		want    int64
	}{
		{name: "a", request: b.a, want: (10_000 + 5_000 + 100 + 100) * us},
		{name: "b", request: b.b, want: (20_900 + 14_900 + 2_000) * us},
		{name: "c", request: b.c, want: (5_000 + 2_000) * us},
	} {
		if got, known := s.Share(test.request); got != test.want || !known {
			t.Errorf("%s: got %d ns (known: %v), want %d", test.name, got, known, test.want)
		}
	}
}

func TestMembership(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*batch)
		want   string
	}{
		{name: "the labels agree", change: func(*batch) {}, want: "exact"},
		{name: "a stranger in an earlier step", change: func(b *batch) { b.steps[2].Requests++ }, want: "exact"},
		{name: "a stranger in its last step", change: func(b *batch) { b.steps[4].Requests++ }, want: "inferred"},
		{name: "a step without a label", change: func(b *batch) { b.steps[3].Labelled = false }, want: "inferred"},
		{name: "no count of its prompt", change: func(b *batch) { b.c.Uncached = 0 }, want: "unknown"},
		{name: "no count of its step", change: func(b *batch) { b.steps[3].Tokens = 0 }, want: "unknown"},
	} {
		b := newBatch()
		test.change(b)
		if got := b.schedule(t).Membership(b.c); got != test.want {
			t.Errorf("%s: c's membership is %s, want %s", test.name, got, test.want)
		}
	}
}

func TestFirstTokensMustComeFromPrefill(t *testing.T) {
	// Steps end every 10 ms, and only the one that ends at 20 ms prefills.
	var all []*steps.Step
	for i := range int64(6) {
		all = append(all, &steps.Step{Interval: span(10*i, 10*i+10), Phase: steps.Decode})
	}
	all[1].Phase = steps.Prefill
	skewed := Clock{Skew: 5 * ms}
	for _, test := range []struct {
		name         string
		firstTokenMs []int64
		clock        Clock
		// wantError is empty if the run is accepted.
		wantError string
	}{
		{name: "four in five", firstTokenMs: []int64{21, 21, 21, 21, 41}},
		{name: "three in four", firstTokenMs: []int64{21, 21, 21, 41}, wantError: "only 3 of the run's 4"},
		{name: "outside the profile", firstTokenMs: []int64{61}},
		{name: "a step late", firstTokenMs: []int64{31}},
		{name: "two steps late by the lag", firstTokenMs: []int64{41}, clock: Clock{Lag: 20 * ms}},
		{name: "three witnesses of a skew", firstTokenMs: []int64{21, 21, 21}, clock: skewed},
		{name: "two witnesses of a skew", firstTokenMs: []int64{21, 21}, clock: skewed, wantError: "only 2 of the run's 2"},
		{name: "late with a skew", firstTokenMs: []int64{31, 31, 31}, clock: skewed, wantError: "only 0 of the run's 3"},
	} {
		var requests []*Request
		for _, at := range test.firstTokenMs {
			requests = append(requests, &Request{FirstToken: at * ms, LastToken: at * ms})
		}
		_, err := placeOnOne(all, requests, test.clock)
		if test.wantError == "" && err != nil {
			t.Errorf("%s: got %v, want no error", test.name, err)
		}
		if test.wantError != "" && (err == nil || !strings.Contains(err.Error(), test.wantError)) {
			t.Errorf("%s: got %v, want an error with %q", test.name, err, test.wantError)
		}
	}
}
