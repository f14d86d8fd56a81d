package report

import (
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/traces"
)

// maxChartedRows is how many of the first rows of a list get a lane.
const maxChartedRows = 40

// listLanes is a chart with a lane for each of the first rows of a list. Every lane starts at 0.
type listLanes struct {
	*chart.Chart
	// unit is the nanoseconds in a unit of the x axis.
	unit float64
	// links leads to the lane of each row that has one, by the row's index.
	links map[int]chart.Link
}

func newListLanes(title, xName string, longest time.Duration) listLanes {
	unitName, unit := chart.TimeUnit(float64(longest))
	c := listLanes{Chart: chart.NewLanes(title, xName+" ("+unitName+")"), unit: unit, links: map[int]chart.Link{}}
	c.ID = "list"
	c.Note = "Click one, here or in the table."
	return c
}

// addLane starts the lane of a row, and returns the index of its item.
func (c listLanes) addLane(row int, name string, item chart.Item) int {
	index := c.AddItem(item)
	c.LaneNames[len(c.links)] = name
	c.links[row] = c.AddPlace(chart.Place{Item: &index})
	return index
}

func (c listLanes) addBar(lane int, during span, series chart.Series, item int) {
	c.AddBar(chart.Bar{
		Lane:   lane,
		From:   float64(during.from) / c.unit,
		To:     float64(during.to) / c.unit,
		Series: c.SeriesLike(series),
		Item:   item,
	})
}

// finish returns the chart and the links of the rows, or neither if nothing was drawn.
func (c listLanes) finish() (*chart.Chart, map[int]chart.Link) {
	const laneHeight = 20
	if c.FinishLanes(laneHeight) == nil {
		return nil, nil
	}
	return c.Chart, c.links
}

// slowRequestsChart divides each of the slowest requests at its first token.
func slowRequestsChart(requests []analyze.Request) (*chart.Chart, map[int]chart.Link) {
	if len(requests) == 0 || requests[0].EndToEnd == nil {
		return nil, nil
	}
	c := newListLanes("The slowest requests", "time since it was sent", *requests[0].EndToEnd)
	for row, r := range firstN(requests, maxChartedRows) {
		if r.EndToEnd == nil {
			break
		}
		parts := []timePart{{"without a known first token", chart.Grey, *r.EndToEnd}}
		if r.TTFT != nil {
			parts = []timePart{
				{"to the first token", chart.Idle(1), *r.TTFT},
				{"from then on", chart.Busy(1), *r.EndToEnd - *r.TTFT},
			}
		}
		item := c.addLane(row, shorten(r.ID, 24), chart.Item{
			Text:   "Request " + shorten(r.ID, 64) + ": " + tokensText(&r),
			Tables: [][]chart.ItemRow{partsTable(c.Chart, "End-to-end", *r.EndToEnd, parts)},
		})
		var at time.Duration
		for _, part := range parts {
			c.addBar(row, span{at, at + part.took}, chart.Series{Name: part.label, Colour: part.colour}, item)
			at += part.took
		}
	}
	return c.finish()
}

func tokensText(r *analyze.Request) string {
	return tokenCount(r.InputTokens, r.Estimated) + " tokens in, " + tokenCount(r.OutputTokens, r.Estimated) + " out"
}

// longSessionsChart draws each of the longest sessions with its requests, which it finds among all of the trace's.
func longSessionsChart(
	sessions []analyze.Session, requests iter.Seq2[analyze.Request, error],
) (*chart.Chart, map[int]chart.Link, error) {
	const maxBars = 20_000
	if sessions[0].Duration == nil {
		return nil, nil, nil
	}
	type sessionKey struct {
		name  string
		round int64
	}
	c := newListLanes("The longest sessions", "time since its first request", *sessions[0].Duration)
	rowOf := map[sessionKey]int{}
	for row, s := range firstN(sessions, maxChartedRows) {
		if s.Duration == nil {
			break
		}
		rowOf[sessionKey{s.Name, s.Round}] = row
		item := c.addLane(row, strconv.Itoa(row+1), chart.Item{
			Text:   fmt.Sprintf("Session %d: %s", row+1, human.Counted(s.Turns, "turn")),
			Tables: [][]chart.ItemRow{partsTable(c.Chart, "It lasted", *s.Duration, sessionParts(s))},
		})
		c.addBar(row, span{0, *s.Duration}, betweenRequests, item)
	}
	for r, err := range requests {
		if err != nil {
			return nil, nil, err
		}
		row, listed := rowOf[sessionKey{r.Session, r.Round}]
		if !listed || !isMeasured(&r) || r.Offset == nil || r.EndToEnd == nil {
			continue
		}
		if len(c.Bars) == maxBars {
			c.Note += fmt.Sprintf(" Only the first %s requests are drawn.", human.Count(maxBars))
			break
		}
		from := *r.Offset - *sessions[row].Offset
		item := c.AddItem(chart.Item{Text: tokensText(&r), PartOf: new(row)})
		c.addBar(row, span{from, from + *r.EndToEnd}, requestSeries(hasFailed(&r), r.Agent != ""), item)
	}
	drawn, links := c.finish()
	return drawn, links, nil
}

func sessionParts(s analyze.Session) []timePart {
	if s.Model == nil {
		return nil
	}
	return []timePart{
		{"in the model", workloadColour, *s.Model},
		{"in the queue", chart.Idle(1), *s.Duration - *s.Model - *s.ToolsOrThinking},
		{"in tools or thinking", chart.Grey, *s.ToolsOrThinking},
	}
}

func isMeasured(r *analyze.Request) bool {
	return r.Phase == "" || r.Phase == traces.PhaseMeasured
}

// hasFailed counts a cancelled request too.
func hasFailed(r *analyze.Request) bool {
	return r.Outcome == traces.Failed || r.Outcome == traces.Cancelled
}
