package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// ledgerChart has a lane for each GPU and for each of its phases, divided among the buckets.
func ledgerChart(gpus []analyze.GPU) *chart.Chart {
	const maxGPUs, laneHeight = 16, 28
	c := ledgerLanes{Chart: chart.NewLanes("Where the time went", "share of the time (%)")}
	c.Note = "Cool colours are work, and warm ones idle time."
	c.seriesOf = addBucketSeries(c.Chart, gpus)
	for _, gpu := range firstN(gpus, maxGPUs) {
		c.addLane(fmt.Sprint("GPU ", gpu.ID), gpu.Ledger)
		for _, phase := range stepPhases {
			total := ledgerTotal(gpu.Phases[phase])
			if total > 0 && total < gpu.Window {
				c.addLane(fmt.Sprintf("GPU %d %s", gpu.ID, phase), gpu.Phases[phase])
			}
		}
	}
	return c.FinishLanes(laneHeight)
}

// ledgerLanes is a ledger chart that is being built.
type ledgerLanes struct {
	*chart.Chart
	// seriesOf gives the index of each bucket's series.
	seriesOf map[string]int
}

// addBucketSeries gives the largest buckets of work and of idle time a series each, and returns the index of every
// bucket's series. The rest of each kind share one, which gets the palette's last colour.
func addBucketSeries(c *chart.Chart, gpus []analyze.GPU) map[string]int {
	const noRequest = "no_request"
	seriesOf := map[string]int{}
	add := func(sums map[string]time.Duration, restName string, palette func(int) chart.Colour, colours int) {
		last := colours - 1
		var series int
		names := largestFirst(sums)
		// The host's own code is the idle time that matters most, so it has the first colour in every report.
		if i := slices.Index(names, "host_code"); i > 0 {
			names = slices.Concat(names[i:i+1], names[:i], names[i+1:])
		}
		for i, name := range names {
			if i < last {
				series = c.AddSeries(chart.Series{Name: shorten(name, 40), Colour: palette(i)})
			} else if i == last {
				series = c.AddSeries(chart.Series{Name: restName, Colour: palette(last)})
			}
			seriesOf[name] = series
		}
	}
	add(sumBuckets(gpus, busyBuckets), "other busy", chart.Busy, chart.BusyColours)
	idle := sumBuckets(gpus, idleBuckets)
	// Waiting for requests is no fault, so it gets no warm colour.
	if _, waited := idle[noRequest]; waited {
		seriesOf[noRequest] = c.AddSeries(chart.Series{Name: noRequest, Colour: chart.Grey})
		delete(idle, noRequest)
	}
	add(idle, "other idle", chart.Idle, chart.IdleColours)
	return seriesOf
}

func (c ledgerLanes) addLane(name string, l analyze.Ledger) {
	bySeries := make([]time.Duration, len(c.Series))
	for bucket, owned := range l.Buckets {
		bySeries[c.seriesOf[bucket]] += owned
	}
	total := ledgerTotal(l)
	lane := c.Lanes
	c.LaneNames[lane] = name + ", " + human.Duration(total)
	from := 0.0
	for series, owned := range bySeries {
		if owned <= 0 {
			continue
		}
		bucket := c.Series[series].Name
		text := fmt.Sprintf("%s: %s, %s\n%s",
			bucket, human.Duration(owned), percentOf(owned, total), bucketMeanings[bucket])
		item := c.AddItem(chart.Item{Text: text})
		to := from + 100*share(owned, total)
		c.AddBar(chart.Bar{Lane: lane, From: from, To: to, Series: series, Item: item})
		from = to
	}
}
