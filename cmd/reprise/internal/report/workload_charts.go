package report

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// workloadColour is the colour of a trace that is shown alone.
var workloadColour = chart.Busy(0)

// arrivalCharts shows the rate of requests and, if the trace tells, how many were in flight.
func arrivalCharts(a *analyze.Arrivals) []*chart.Chart {
	rate := chart.Series{Colour: workloadColour, Mark: chart.Columns}
	inFlight := chart.Series{Colour: chart.Busy(1), Mark: chart.Columns}
	for _, period := range a.Timeline {
		rate.Add(float64(period.Start), period.PerSecond)
		if period.InFlight != nil {
			inFlight.Add(float64(period.Start), *period.InFlight)
		}
	}
	periodLength := a.Timeline[1].Start
	end := chart.Figure(a.Timeline[len(a.Timeline)-1].Start + periodLength)
	rate.X = append(rate.X, end)
	inFlight.X = append(inFlight.X, end)

	rateChart := chart.XY("Arrivals", sinceStart, chart.Quantity{Name: "requests per second"}, rate)
	inFlightChart := chart.XY("Requests in flight", sinceStart, chart.Quantity{Name: "requests, on average"}, inFlight)
	rateChart.Wide = inFlightChart == nil
	return []*chart.Chart{rateChart, inFlightChart}
}

func lengthCharts(requests []timedRequest) []*chart.Chart {
	return []*chart.Chart{
		lengthChart("Input lengths", inputTokens.values(requests)),
		lengthChart("Output lengths", outputTokens.values(requests)),
	}
}

func lengthChart(title string, lengths []float64) *chart.Chart {
	bins := chart.Histogram(lengths)
	bins.Colour = workloadColour
	x := chart.Quantity{Name: "tokens", Scale: chart.Log}
	y := chart.Quantity{Name: "requests", Whole: true}
	return chart.XY(title, x, y, bins)
}

// cacheChart shows the reuse that a cache of each size would get, and what the engine's own cache got.
func cacheChart(s *analyze.Summary) *chart.Chart {
	curve := chart.Series{Name: "an LRU cache of that size", Colour: workloadColour}
	for _, point := range s.CacheCurve {
		curve.Add(float64(point.CacheTokens), 100*share(point.ReusedTokens, *s.InputTokens))
	}
	own := chart.Series{Name: "the engine's own cache", Colour: chart.Idle(1), Dashed: true}
	if s.CachedTokens != nil {
		served := 100 * share(*s.CachedTokens, *s.InputTokens)
		own.Add(float64(curve.X[0]), served)
		own.Add(float64(curve.X[len(curve.X)-1]), served)
	}
	x := chart.Quantity{Name: "cache size in tokens", Scale: chart.Log}
	y := chart.Quantity{Name: "input reused (%)"}
	c := chart.XY("Reuse by the size of the cache", x, y, curve, own)
	c.Wide = true
	return c
}

// sessionChart gives each of the first sessions a lane, with a bar for each of its requests. It returns nil if no
// session has more than one request.
func sessionChart(requests []timedRequest) *chart.Chart {
	const maxSessions, maxBars, laneHeight = 60, 6000, 20
	requests = firstRound(requests)
	var shown []timedRequest
	sessions := 0
	longest := 0.0
	for _, r := range requests {
		sessions = max(sessions, int(r.session))
		if r.session > 0 && r.session <= maxSessions && len(shown) < maxBars {
			shown = append(shown, r)
			longest = max(longest, r.end())
		}
	}
	if sessions == len(requests) {
		return nil
	}
	unitName, unit := chart.TimeUnit(longest)
	c := chart.NewLanes("Sessions", sinceStart.Name+" ("+unitName+")")
	c.Y.Label = "sessions"
	c.Note = "Drag to zoom."
	if sessions > maxSessions {
		c.Note = fmt.Sprintf("The first %d of %s. Drag to zoom.", maxSessions, human.Count(int64(sessions)))
	}
	addSessionBars(c, shown, min(sessions, maxSessions), unit)
	return c.FinishLanes(laneHeight)
}

// addSessionBars draws each session's whole span, and then its requests on top. The axis counts in unit nanoseconds.
func addSessionBars(c *chart.Chart, requests []timedRequest, sessions int, unit float64) {
	between := c.AddSeries(betweenRequests)
	for lane, span := range sessionSpans(requests, sessions) {
		text := fmt.Sprintf("session %d lasts %s", lane+1, nanoseconds(int64(span.end-span.start)))
		item := c.AddItem(chart.Item{Text: text})
		c.AddBar(chart.Bar{Lane: lane, From: span.start / unit, To: span.end / unit, Series: between, Item: item})
	}
	for _, r := range requests {
		series := c.SeriesLike(requestSeries(r.failed, r.subAgent))
		text := fmt.Sprintf("%s tokens in, %s out", human.Count(int64(r.input)), human.Count(int64(r.output)))
		item := c.AddItem(chart.Item{Text: text})
		c.AddBar(chart.Bar{Lane: int(r.session - 1), From: r.at / unit, To: r.end() / unit, Series: series, Item: item})
	}
}

// betweenRequests is the series of a session's whole span, on which its requests are drawn.
var betweenRequests = chart.Series{Name: "between requests", Colour: chart.Rule}

// requestSeries returns the series of a session's request.
func requestSeries(failed, ofSubAgent bool) chart.Series {
	switch {
	case failed:
		return chart.Series{Name: "failed or cancelled", Colour: chart.Bad}
	case ofSubAgent:
		return chart.Series{Name: "sub-agent's request", Colour: chart.Idle(1)}
	default:
		return chart.Series{Name: "request", Colour: workloadColour}
	}
}

// sessionSpan runs from a session's first request to the end of its last reply, in nanoseconds.
type sessionSpan struct {
	start, end float64
}

func sessionSpans(requests []timedRequest, sessions int) []sessionSpan {
	spans := make([]sessionSpan, sessions)
	// Going backwards leaves each span with the start of its earliest request.
	for _, r := range slices.Backward(requests) {
		span := &spans[r.session-1]
		span.start = r.at
		span.end = max(span.end, r.end())
	}
	return spans
}
