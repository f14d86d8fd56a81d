package compare

import (
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/traces"
)

func TestUnequalWorkIsNamed(t *testing.T) {
	late := func(_ int, row *traces.Row) { row.Time.Due = traces.Some(-26 * ms) }
	salted := func(_ int, row *traces.Row) { row.Request.SaltTokens = 30 }
	synthetic := func(_ int, row *traces.Row) { row.Request.Synthetic = true }
	for _, test := range []struct {
		name string
		// rows are held against makeRows(100).
		rows []traces.Row
		// want is empty for equal work.
		want            string
		wantInvalidated scope
	}{
		{name: "slower", rows: makeRows(100, slower(1.5))},
		{name: "more rounds", rows: makeRows(300, inRoundsOf(100))},
		{name: "2% more output", rows: makeRows(100, withOutput(102))},
		{name: "the largest template", rows: makeRows(100, withInput(1128))},
		{name: "a twentieth late", rows: makeRows(100, first(5, late))},
		{
			name: "a salt, and as many tokens again that it splits",
			rows: makeRows(100, synthetic, withInput(1060), salted),
		},
		{
			name:            "3% more output",
			rows:            makeRows(100, withOutput(103)),
			want:            "output tokens differ by 3.0% request by request (b 10300, a 10000)",
			wantInvalidated: replyLengthMeasures,
		},
		{
			name:            "outputs that cancel, under load",
			rows:            makeRows(100, slower(3), withOutput(110), first(50, withOutput(90))),
			want:            "output tokens differ by 10.0% request by request (b 10000, a 10000)",
			wantInvalidated: allMeasures,
		},
		{
			name: "more than a template",
			rows: makeRows(100, withInput(1129)),
			want: "input tokens differ by 12.9% request by request (b 112900, a 100000), " +
				"after allowing for a template offset of 0 tokens",
			wantInvalidated: allMeasures,
		},
		{
			name: "made-up prompts have no template",
			rows: makeRows(100, synthetic, withInput(1030)),
			want: "input tokens differ by 3.0% request by request (b 103000, a 100000), " +
				"after allowing for a template offset of 0 tokens",
			wantInvalidated: allMeasures,
		},
		{name: "one prompt is 128 tokens and a quarter shorter", rows: makeRows(100, first(1, withInput(622)))},
		{
			name: "one prompt is shorter still",
			rows: makeRows(100, first(1, withInput(621))),
			want: "1 of 100 prompts were over a quarter shorter on b, " +
				"which may have truncated them to fit its context",
			wantInvalidated: allMeasures,
		},
		{
			name: "one prompt is longer",
			rows: makeRows(100, first(1, withInput(2000))),
			want: "1 of 100 prompts were over a quarter shorter on a, " +
				"which may have truncated them to fit its context",
			wantInvalidated: allMeasures,
		},
		{
			name:            "fewer requests",
			rows:            makeRows(90),
			want:            "b and a have 90 and 100 requests, of which 90 are the same",
			wantInvalidated: allMeasures,
		},
		{
			name:            "one request twice, in place of another",
			rows:            makeRows(100, first(1, func(_ int, row *traces.Row) { row.Trial.SourceID = "2" })),
			want:            "b and a have 100 and 100 requests, of which 100 are the same",
			wantInvalidated: allMeasures,
		},
		{
			name:            "no requests",
			want:            "b and a have no request in common; compare replays of one trace",
			wantInvalidated: allMeasures,
		},
		{
			name: "cancellations",
			rows: makeRows(100, first(2, withOutcome(traces.Cancelled))),
			want: "2 of 100 requests succeeded on only one of b and a, " +
				"so their percentiles cover different requests",
			wantInvalidated: allMeasures,
		},
		{
			name: "an estimated count",
			rows: makeRows(100, first(1, func(_ int, row *traces.Row) { row.Reply.Usage.OutputEstimated = true })),
			want: "1 of 100 requests lack the engine's own token counts on one of b and a, " +
				"so equal work cannot be shown",
			wantInvalidated: allMeasures,
		},
		{
			name:            "another load",
			rows:            makeRows(100, func(_ int, row *traces.Row) { row.Trial.Load = "load=2" }),
			want:            "b and a ran at load=2 and load=1",
			wantInvalidated: allMeasures,
		},
		{
			name:            "over a twentieth late",
			rows:            makeRows(100, first(6, late)),
			want:            "the requests to b were not sent on schedule: 6 of 100 were sent more than 25ms late",
			wantInvalidated: allMeasures,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			b := makeSide("b", test.rows)
			checkWork([]*Side{makeSide("a", makeRows(100)), b})
			var want []string
			if test.want != "" {
				want = []string{test.want}
			}
			if !slices.Equal(b.run.Unequal, want) || b.invalidated != test.wantInvalidated {
				t.Errorf("got %q in scope %d, want %q in scope %d",
					b.run.Unequal, b.invalidated, want, test.wantInvalidated)
			}
		})
	}
}

func TestReplaysMustShareTheirSettings(t *testing.T) {
	a := makeSide("a", makeRows(5))
	a.run.Replay = &Replay{Settings: traces.Settings{Cache: "fresh", Replies: "recorded"}}
	b := makeSide("b", makeRows(5))
	b.run.Replay = &Replay{Settings: traces.Settings{Cache: "keep", Replies: "live", Prime: true}}
	checkWork([]*Side{a, b})
	want := []string{
		"b and a ran with --cache keep and fresh",
		"b and a ran with --replies live and recorded",
		"only one of b and a ran with --prime",
	}
	if !slices.Equal(b.run.Unequal, want) {
		t.Errorf("got %q, want %q", b.run.Unequal, want)
	}
}

func TestTheTemplateOffsetGoesByTheShortestPrompts(t *testing.T) {
	// The prompts get shorter, from 2,000 tokens to 100. Only the shortest quarter has the template's true 7 tokens.
	var pairs []pair
	for input := int64(2000); input > 0; input -= 100 {
		extra := int64(-40)
		if input <= 500 {
			extra = 7
		}
		pairs = append(pairs, pair{own: &request{input: input + extra}, other: &request{input: input}})
	}
	if got := templateOffset(pairs); got != 7 {
		t.Errorf("got %d, want 7", got)
	}
	for _, p := range pairs {
		p.own.input = 200
	}
	if got := templateOffset(pairs); got != 0 {
		t.Errorf("prompts that were all cut to one length gave %d, want 0", got)
	}
}

func TestOverlapNeedsOverATenthOfTheRequests(t *testing.T) {
	outlastsTheGap := func(_ int, row *traces.Row) { row.Time.End.Value = time.Second + ms }
	for crowded, want := range map[int]bool{10: false, 11: true} {
		if got := makeSide("a", makeRows(100, first(crowded, outlastsTheGap))).overlapped; got != want {
			t.Errorf("with %d of 100 requests crowded, overlapped is %v, want %v", crowded, got, want)
		}
	}
}
