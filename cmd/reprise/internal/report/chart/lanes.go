package chart

import (
	"encoding/json"
	"math"
	"slices"
)

// Bar is a stretch of the x axis in a chart of lanes.
type Bar struct {
	// Lane is the index of the top lane that it covers.
	Lane int
	// Lanes is how many lanes it covers. Zero means one.
	Lanes    int
	From, To float64
	// Series is the index of the series that gives it its colour.
	Series int
	// Item is the index of the item that it stands for.
	Item int
}

// MarshalJSON writes the fields as an array, because a chart can have tens of thousands of bars.
func (b Bar) MarshalJSON() ([]byte, error) {
	return json.Marshal([]Figure{
		Figure(b.Lane), Figure(b.Lanes), Figure(b.From), Figure(b.To), Figure(b.Series), Figure(b.Item),
	})
}

// Item is what one or more bars stand for.
type Item struct {
	// Text is the tooltip. If it is empty, the tooltip gives the bar's series and length.
	Text string `json:"text,omitempty"`
	// Beside is written to the right of the bar.
	Beside string `json:"beside,omitempty"`
	// Detail is shown with Text below a timeline, once the bar is chosen.
	Detail string `json:"detail,omitempty"`
	// Series is the index of the series that gives the item its colour in a timeline.
	Series int `json:"series,omitempty"`
	// Bucket, unless empty, lets a [Place] pick out the item's bars in a timeline.
	Bucket string `json:"bucket,omitempty"`
	// PartOf, unless nil, is the index of the item that a click on this one chooses.
	PartOf *int `json:"partOf,omitempty"`
	// Tables, unless nil, show below the chart after a click on the bar.
	Tables [][]ItemRow `json:"tables,omitempty"`
}

// EncodedSize returns the bytes that the item adds to a page.
func (i Item) EncodedSize() int {
	encoded, _ := json.Marshal(i) // An item holds only texts and whole numbers.
	return len(encoded)
}

// ItemRow is one row of an item's table: a label, a time, and a small bar. The first row of a table is a whole, and the
// others are its parts.
type ItemRow struct {
	// Word is the label, as [Chart.Word] returns it.
	Word int    `json:"word"`
	Time string `json:"time"`
	// Colour is that of the small bar. Empty means grey.
	Colour Colour `json:"colour,omitempty"`
	// Percent is the length of the small bar.
	Percent int `json:"percent,omitempty"`
}

// NewLanes starts a chart of bars in lanes. Add its bars, and then call [Chart.FinishLanes].
func NewLanes(title, xLabel string, series ...Series) *Chart {
	return &Chart{
		Title:     title,
		Wide:      true,
		X:         Axis{Label: xLabel, Min: Figure(math.Inf(1)), Max: Figure(math.Inf(-1))},
		Series:    series,
		LaneNames: map[int]string{},
	}
}

// AddSeries adds a series and returns its index.
func (c *Chart) AddSeries(s Series) int {
	c.Series = append(c.Series, s)
	return len(c.Series) - 1
}

// SeriesLike returns the index of the series with the name and the colour of s, and adds s if there is none.
func (c *Chart) SeriesLike(s Series) int {
	isLike := func(other Series) bool { return other.Name == s.Name && other.Colour == s.Colour }
	index := slices.IndexFunc(c.Series, isLike)
	if index < 0 {
		return c.AddSeries(s)
	}
	return index
}

// AddItem adds an item and returns its index.
func (c *Chart) AddItem(item Item) int {
	c.Items = append(c.Items, item)
	return len(c.Items) - 1
}

// AddBar adds a bar, and extends the lanes and the x axis to hold it.
func (c *Chart) AddBar(bar Bar) {
	bar.Lanes = max(1, bar.Lanes)
	c.Bars = append(c.Bars, bar)
	c.Lanes = max(c.Lanes, bar.Lane+bar.Lanes)
	c.X.Min = min(c.X.Min, Figure(bar.From))
	c.X.Max = max(c.X.Max, Figure(bar.To))
}

// Word returns the index of a label in Words, and adds the label if it is new.
func (c *Chart) Word(label string) int {
	if !slices.Contains(c.Words, label) {
		c.Words = append(c.Words, label)
	}
	return slices.Index(c.Words, label)
}

// FinishLanes sizes the chart and returns it, or returns nil if its bars cover nothing.
// Each lane gets laneHeight pixels. Many lanes get fewer, unless every one has a name to show.
func (c *Chart) FinishLanes(laneHeight int) *Chart {
	const axisHeight, maxHeight = 52, 520
	if len(c.Bars) == 0 || c.X.Max <= c.X.Min {
		return nil
	}
	c.Y.Max = Figure(c.Lanes)
	c.Height = axisHeight + c.Lanes*laneHeight
	if len(c.LaneNames) < c.Lanes {
		c.Height = min(c.Height, maxHeight)
	}
	c.hideUnusedSeries()
	return c
}

// hideUnusedSeries takes the series that have no bar out of the legend.
func (c *Chart) hideUnusedSeries() {
	used := make([]bool, len(c.Series))
	for _, bar := range c.Bars {
		used[bar.Series] = true
	}
	for _, track := range c.Tracks {
		for _, item := range track.Items {
			used[c.Items[item].Series] = true
		}
	}
	for i := range c.Series {
		if !used[i] {
			c.Series[i].Name = ""
		}
	}
}
