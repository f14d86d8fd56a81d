package report

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// Sessions says where the time of all a trace's sessions went, and lists the first top of them. Only text has their
// names, since clients choose those, and the other formats are made to be shared.
// It reads the trace's requests only for a chart.
func Sessions(
	w io.Writer, name string, sessions []analyze.Session, requests iter.Seq2[analyze.Request, error], top int,
	style page.Style,
) error {
	p := page.New(style)
	if len(sessions) == 0 {
		p.Title(name+": no sessions", page.Origin{})
		p.Paragraph("No request names a session, or continues the messages of another. " +
			"For a table, --session-column names the column that has them.")
		return p.Write(w)
	}
	order := "the longest"
	if sessions[0].Duration == nil {
		order = "those with the most input"
	}
	shown := firstN(sessions, top)
	title := fmt.Sprintf("%s: %s of %s, %s first",
		name, human.Count(int64(len(shown))), human.Counted(int64(len(sessions)), "session"), order)
	p.Title(title, page.Origin{
		Simulated: slices.ContainsFunc(sessions, func(s analyze.Session) bool { return s.Simulated }),
		Predicted: slices.ContainsFunc(sessions, func(s analyze.Session) bool { return s.Predicted }),
	})
	totals := sumSessionTimes(sessions)
	p.Lead(totals.text())
	p.Gap()
	table := sessionTable(shown, style.Format)
	if p.ShowsCharts() {
		drawn, links, err := longSessionsChart(shown, requests)
		if err != nil {
			return err
		}
		p.Charts(drawn)
		table.LinkRows(links)
	}
	p.Table(table)
	if notes := sessionNotes(shown, totals); len(notes) > 0 {
		p.Gap()
		p.Paragraph(strings.Join(notes, " "))
	}
	return p.Write(w)
}

// sessionNotes returns the sentences that it takes to read a list of sessions.
func sessionNotes(shown []analyze.Session, totals sessionTimes) []string {
	var notes []string
	if totals.knowsQueue {
		notes = append(notes,
			"The time in the queue is what the engine reported, or else an estimate that tends to be too low.")
	}
	if slices.ContainsFunc(shown, func(s analyze.Session) bool { return s.SubAgents > 0 && s.Model != nil }) {
		notes = append(notes, "Time in which sub-agents overlap counts once.")
	}
	if totals.divided > 0 && totals.untimed > 0 {
		notes = append(notes, "Sessions in which a request has no recorded end come last, whatever their length.")
	}
	return notes
}

// sessionTimes sums the sessions whose time could be divided.
type sessionTimes struct {
	// untimed counts those without a duration.
	all, divided, untimed         int64
	model, queue, toolsOrThinking time.Duration
	knowsQueue                    bool
}

func sumSessionTimes(sessions []analyze.Session) sessionTimes {
	t := sessionTimes{all: int64(len(sessions))}
	for _, s := range sessions {
		if s.Duration == nil {
			t.untimed++
		}
		if s.Model == nil {
			continue
		}
		t.divided++
		t.model += *s.Model
		t.queue += *s.Duration - *s.Model - *s.ToolsOrThinking
		t.toolsOrThinking += *s.ToolsOrThinking
		t.knowsQueue = t.knowsQueue || s.Queue != nil
	}
	return t
}

func (t sessionTimes) text() string {
	whole := t.model + t.queue + t.toolsOrThinking
	subject := "all their time"
	if t.divided < t.all {
		subject = "the time of the " + human.Counted(t.divided, "session") + " with full timings"
	}
	switch {
	case whole == 0:
		return "The trace does not show how long the engine took, so their time cannot be divided."
	case t.knowsQueue:
		return fmt.Sprintf("Of %s, %s went to the model, %s to its queue, and %s to tools or thinking.",
			subject, percentOf(t.model, whole), percentOf(t.queue, whole), percentOf(t.toolsOrThinking, whole))
	default:
		return fmt.Sprintf("Of %s, %s went to the model or its queue, and %s to tools or thinking.",
			subject, percentOf(t.model, whole), percentOf(t.toolsOrThinking, whole))
	}
}

func sessionTable(sessions []analyze.Session, format page.Format) *page.Table {
	table := page.NewTable(page.Left("session"), page.Right("round"), page.Right("began"), page.Right("lasted"),
		page.Right("model"), page.Right("queue"), page.Right("tools or thinking"),
		page.Right("turns"), page.Right("failed"), page.Right("sub-agents"),
		page.Right("input"), page.Right("cached"), page.Right("ideal"), page.Right("output"))
	hasRounds := slices.ContainsFunc(sessions, func(s analyze.Session) bool { return s.Round > 1 })
	for i, s := range sessions {
		label := strconv.Itoa(i + 1)
		if format == page.Text {
			label = shorten(s.Name, 36)
		}
		round := unknown
		if hasRounds {
			round = human.Count(s.Round)
		}
		table.Add(label, round, optional(s.Offset, human.Duration), optional(s.Duration, human.Duration),
			partOfSession(s.Model, s), partOfSession(s.Queue, s), partOfSession(s.ToolsOrThinking, s),
			human.Count(s.Turns), countUnlessZero(s.Failed), countUnlessZero(s.SubAgents),
			tokenCount(s.InputTokens, s.Estimated), optional(s.CacheHitShare, percent),
			optional(s.IdealReuseShare, percent), tokenCount(s.OutputTokens, s.Estimated))
	}
	dropUnknownColumns(table)
	return table
}

func partOfSession(part *time.Duration, s analyze.Session) string {
	return optional(part, func(d time.Duration) string { return percentOf(d, *s.Duration) })
}

// countUnlessZero leaves a zero out, so that a list in which all are zero needs no such column.
func countUnlessZero(n int64) string {
	if n == 0 {
		return unknown
	}
	return human.Count(n)
}
