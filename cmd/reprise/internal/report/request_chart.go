package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// requestLanes is a chart of requests over steps that is being built. Its first series are those of latencyParts.
type requestLanes struct {
	*chart.Chart
	// links leads to each of the slowest requests, by its id.
	links map[string]chart.Link
	// stepItem is the index of the one empty item that all steps share.
	stepItem int
}

// requestChart puts requests in lanes, above the steps that served them. It also returns the links to the slowest
// requests, by their ids.
func requestChart(d *analyze.Diagnosis) (*chart.Chart, map[string]chart.Link) {
	const laneHeight = 16
	c := &requestLanes{
		Chart: chart.NewLanes("Requests over steps", "time in the profile (s)", partSeries()...),
		links: map[string]chart.Link{},
	}
	c.ID = "requests"
	c.stepItem = c.AddItem(chart.Item{})
	if len(d.Steps.List) == 0 {
		c.Title = "Requests"
		c.X.Label = sinceStart.Name + " (s)"
	}
	shown := c.addRequests(d.Requests)
	c.Note = "Drag to zoom; click a request."
	if shown < len(d.Requests) {
		c.Note = fmt.Sprintf("%s of %s, the slowest among them. Drag to zoom; click one.",
			human.Count(int64(shown)), human.Count(int64(len(d.Requests))))
	}
	c.addSteps(d.Steps.List)
	if shown == 0 || c.FinishLanes(laneHeight) == nil {
		return nil, nil
	}
	return c.Chart, c.links
}

// phaseSeries returns the series of the steps of a phase.
func phaseSeries(phase string) chart.Series {
	switch phase {
	case "prefill":
		return chart.Series{Name: "prefill step", Colour: chart.Step(0)}
	case "mixed":
		return chart.Series{Name: "mixed step", Colour: chart.Step(1)}
	case "decode":
		return chart.Series{Name: "decode step", Colour: chart.Step(2)}
	default:
		return chart.Series{Name: "other step", Colour: chart.Faint}
	}
}

// addRequests draws the slowest requests, and others from all along the run while there are lanes for them.
// It returns how many it drew.
func (c *requestLanes) addRequests(all []analyze.RequestLatency) int {
	const maxSlowest, maxOthers, maxLanes = 40, 1000, 160
	slowest := slowestToStart(all, maxSlowest)
	chosen := slices.Clone(slowest)
	for _, i := range chart.Evenly(len(all), maxOthers) {
		if !slices.Contains(slowest, &all[i]) {
			chosen = append(chosen, &all[i])
		}
	}
	slices.SortStableFunc(chosen, func(a, b *analyze.RequestLatency) int { return cmp.Compare(a.At, b.At) })

	shown := 0
	var busyUntil []time.Duration // by lane
	for _, r := range chosen {
		lane := slices.IndexFunc(busyUntil, func(until time.Duration) bool { return until <= r.At })
		if lane < 0 {
			if len(busyUntil) >= maxLanes && !slices.Contains(slowest, r) {
				continue
			}
			lane = len(busyUntil)
			busyUntil = append(busyUntil, 0)
		}
		busyUntil[lane] = r.At + r.EndToEnd
		item := c.addRequest(lane, r)
		if r == slowest[0] {
			c.Chosen = item
		}
		if slices.Contains(slowest, r) {
			around := span{r.At, r.At + r.EndToEnd}.widened()
			c.links[r.ID] = c.AddPlace(chart.Place{From: around.from.Seconds(), To: around.to.Seconds(), Item: &item})
		}
		shown++
	}
	if shown > 0 {
		c.LaneNames[len(busyUntil)/2] = "requests"
	}
	return shown
}

// addRequest draws the parts of a request's TTFT and then its decode, and returns the index of its item.
func (c *requestLanes) addRequest(lane int, r *analyze.RequestLatency) int {
	item := c.AddItem(chart.Item{
		Text: fmt.Sprintf("Request %s: %s in %s",
			shorten(r.ID, 64), human.Counted(r.OutputTokens, "token"), human.Duration(r.EndToEnd)),
		Tables: slices.Concat(
			c.breakdownTables("To the first token", r.TTFT),
			c.breakdownTables("From then on", r.Decode)),
	})
	at := r.At
	for series, part := range latencyParts {
		end := at + part.of(r.TTFT.Parts)
		if end > at {
			c.AddBar(chart.Bar{Lane: lane, From: at.Seconds(), To: end.Seconds(), Series: series, Item: item})
		}
		at = end
	}
	// The stalls of a decode are not placed in time, so it is one bar. The steps below show them.
	end := at + r.Decode.Total
	c.AddBar(chart.Bar{Lane: lane, From: at.Seconds(), To: end.Seconds(), Series: decodePart, Item: item})
	return item
}

// breakdownTables divides a time by what the request waited for and, if a profile shows that, by what the GPU did.
func (c *requestLanes) breakdownTables(title string, b analyze.Breakdown) [][]chart.ItemRow {
	const maxOwners = 3
	var parts []timePart
	for _, part := range latencyParts {
		parts = append(parts, timePart{part.text, part.colour, part.of(b.Parts)})
	}
	tables := [][]chart.ItemRow{partsTable(c.Chart, title, b.Total, parts)}
	if len(b.Owners) == 0 {
		return tables
	}
	largest := firstN(largestFirst(b.Owners), maxOwners)
	var owners []timePart
	for _, owner := range largest {
		owners = append(owners, timePart{label: shorten(owner, 40), took: b.Owners[owner]})
	}
	owners = append(owners, timePart{label: "the rest", took: ownedByOthers(b, largest)})
	return append(tables, partsTable(c.Chart, "The same, by the GPU's ledger", b.Total, owners))
}

// timePart is a part of some time.
type timePart struct {
	label  string
	colour chart.Colour
	took   time.Duration
}

// partsTable returns a table for an item of a chart: a whole, and then its parts that took any time.
func partsTable(c *chart.Chart, title string, whole time.Duration, parts []timePart) []chart.ItemRow {
	rows := []chart.ItemRow{{Word: c.Word(title), Time: human.Duration(whole)}}
	for _, part := range parts {
		if part.took > 0 {
			rows = append(rows, chart.ItemRow{
				Word:    c.Word(part.label),
				Time:    human.Duration(part.took),
				Colour:  part.colour,
				Percent: int(100 * share(part.took, whole)),
			})
		}
	}
	return rows
}

// addSteps draws the steps in a band below the requests. If there are too many, neighbours share a bar, which has
// the phase of the longest of them.
func (c *requestLanes) addSteps(steps []analyze.Step) {
	const maxBars = 10_000
	// The gap above the band and its height grow with the requests' lanes, which get thinner as they multiply.
	gap := min(c.Lanes, 1+c.Lanes/40)
	top := c.Lanes + gap
	height := max(2, c.Lanes/10)
	for neighbours := range slices.Chunk(steps, 1+len(steps)/maxBars) {
		longest := slices.MaxFunc(neighbours, func(a, b analyze.Step) int { return cmp.Compare(a.Span, b.Span) })
		series := c.SeriesLike(phaseSeries(longest.Phase))
		last := neighbours[len(neighbours)-1]
		c.AddBar(chart.Bar{
			Lane:   top,
			Lanes:  height,
			From:   neighbours[0].At.Seconds(),
			To:     (last.At + last.Span).Seconds(),
			Series: series,
			Item:   c.stepItem,
		})
	}
	if len(steps) > 0 {
		c.LaneNames[top+height/2] = "steps"
	}
}
