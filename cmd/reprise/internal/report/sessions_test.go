package report

import (
	"io"
	"testing"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

func viewOfSessions(top int, sessions ...analyze.Session) view {
	return func(w io.Writer, style page.Style) error { return Sessions(w, "prod", sessions, nil, top, style) }
}

func TestSessionsPutEachFigureUnderItsHeader(t *testing.T) {
	long := analyze.Session{
		Name: "acme", Round: 2, Offset: new(7 * ms), Turns: 9, Failed: 1, SubAgents: 3,
		Duration: new(800 * ms), Model: new(400 * ms), Queue: new(100 * ms), ToolsOrThinking: new(300 * ms),
		InputTokens: count(5000), OutputTokens: count(60), CacheHitShare: new(0.7), IdealReuseShare: new(0.9),
	}
	unlisted := analyze.Session{Duration: new(200 * ms), Model: new(200 * ms), ToolsOrThinking: new(0 * ms)}
	got := markdown(t, viewOfSessions(1, long, unlisted, analyze.Session{}))
	wantText(t, got, "prod: 1 of 3 sessions, the longest first",
		"Of the time of the 2 sessions with full timings, "+
			"60.0% went to the model, 10.0% to its queue, and 30.0% to tools",
		"sub-agents overlap counts once", "no recorded end come last")
	wantTable(t, got,
		"| session | round | began | lasted | model | queue | tools or thinking | turns | failed | sub-agents | input "+
			"| cached | ideal | output |",
		"| 1 | 2 | 7.00 ms | 800 ms | 50.0% | 12.5% | 37.5% | 9 | 1 | 3 | 5,000 | 70.0% | 90.0% | 60 |")
}

func TestSessionsSayWhatTheTraceDoesNotShow(t *testing.T) {
	withoutQueue := analyze.Session{Duration: new(4 * ms), Model: new(ms), ToolsOrThinking: new(3 * ms)}
	wantText(t, markdown(t, viewOfSessions(9, withoutQueue)),
		"25.0% went to the model or its queue, and 75.0% to tools")
	wantText(t, markdown(t, viewOfSessions(9, analyze.Session{})), "the most input first", "cannot be divided")
	wantText(t, markdown(t, viewOfSessions(9)), "prod: no sessions", "--session-column")
}
