package chart

import (
	"math"
	"slices"
	"time"
)

// Track is one row of a timeline. Its bars are in order and do not overlap. A timeline has about a hundred thousand
// bars, so they are held as lists of small whole numbers, which encode briefly.
type Track struct {
	// Group heads the tracks that belong together, and Name labels this one.
	Group string `json:"group"`
	Name  string `json:"name"`
	// Nested marks one level of a stack. Such a track is shown only while it adds something to the view.
	Nested bool `json:"nested,omitempty"`

	// Gaps holds the nanoseconds from the end of the bar before, or from 0, to the start of each bar.
	Gaps []int64 `json:"gaps"`
	// Lengths holds each bar's nanoseconds, and Items the index of what it stands for.
	Lengths []int64 `json:"lengths"`
	Items   []int   `json:"items"`
	// Sums describes the bars that stand for several, by their indices.
	Sums map[int]Sum `json:"sums,omitempty"`

	// end is where the last bar ends.
	end time.Duration
}

// Sum is how many stretches a bar stands for, and how many thousandths of the bar they fill.
type Sum [2]int

// NewTimeline starts a timeline. Add its tracks and their bars, and then call [Chart.FinishTimeline].
func NewTimeline(id, title, xLabel string, from, to time.Duration) *Chart {
	// The axis is encoded with few digits, so its ends are rounded outwards.
	const digits = 8
	unit := math.Pow(10, math.Ceil(math.Log10(max(from.Abs(), to.Abs(), 1).Seconds()))-digits)
	return &Chart{
		ID:    id,
		Title: title,
		Wide:  true,
		X: Axis{
			Label: xLabel,
			Min:   Figure(math.Floor(from.Seconds()/unit) * unit),
			Max:   Figure(math.Ceil(to.Seconds()/unit) * unit),
		},
		Y: Axis{Max: 1},
	}
}

// AddTrack adds a track below the others, and returns it.
func (c *Chart) AddTrack(group, name string) *Track {
	track := &Track{Group: group, Name: name}
	c.Tracks = append(c.Tracks, track)
	return track
}

// FinishTimeline drops the tracks without bars, and returns the chart, or nil if none is left.
func (c *Chart) FinishTimeline() *Chart {
	c.Tracks = slices.DeleteFunc(c.Tracks, func(t *Track) bool { return len(t.Items) == 0 })
	if len(c.Tracks) == 0 {
		return nil
	}
	c.hideUnusedSeries()
	return c
}

// Add appends a bar. It leaves out any part that overlaps the bar before.
func (t *Track) Add(from, to time.Duration, item int) {
	if len(t.Items) > 0 {
		from = max(from, t.end)
	}
	if to <= from {
		return
	}
	t.Gaps = append(t.Gaps, int64(from-t.end))
	t.Lengths = append(t.Lengths, int64(to-from))
	t.Items = append(t.Items, item)
	t.end = to
}

// AddSum appends a bar that stands for count stretches, which together last for covered.
func (t *Track) AddSum(from, to time.Duration, item, count int, covered time.Duration) {
	if t.Sums == nil {
		t.Sums = map[int]Sum{}
	}
	t.Sums[len(t.Items)] = Sum{count, int(math.Round(1000 * float64(covered) / float64(to-from)))}
	t.Add(from, to, item)
}
