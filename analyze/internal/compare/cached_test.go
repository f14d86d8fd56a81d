package compare

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/traces"
)

func TestAReplayThatLosesItsCapturesCacheHitsIsUnequalWork(t *testing.T) {
	// Each request has 1,000 input tokens.
	capture := func(cached int64) *Side {
		return makeSide("side", makeRows(100, func(_ int, row *traces.Row) {
			row.Reply.Usage.Cached = traces.Some(cached)
		}))
	}
	replay := func(cached int64) *Side {
		side := capture(cached)
		side.run.Replay = &Replay{Status: traces.Complete}
		return side
	}
	// In one session, each request but the first also holds the 100 tokens of the reply before it.
	chat := func(cached int64) *Side {
		return makeSide("side", makeRows(100, func(_ int, row *traces.Row) {
			row.Reply.Usage.Cached = traces.Some(cached)
			row.Order.Session = "chat"
		}))
	}
	for _, test := range []struct {
		name            string
		baseline, other *Side
		// want is empty for equal work.
		want string
	}{
		{"far fewer hits", capture(660), replay(370), "had 37% and 66% of their input cached"},
		{"the same, with the replay first", replay(370), capture(660), "had 66% and 37% of their input cached"},
		{"a few less", capture(660), replay(570), ""},
		{"the recorded replies and a few more", chat(660), replay(470), ""},
		{"the recorded replies and many more", chat(660), replay(450), "had 45% and 66%"},
		{"a better cache", capture(370), replay(660), ""},
		{"two replays", replay(660), replay(370), ""},
		{"a capture that does not say", makeSide("side", makeRows(100)), replay(0), ""},
	} {
		got := strings.Join(judgeBy(t, "e2e.p50", test.baseline, test.other).Runs[1].Unequal, "\n")
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
