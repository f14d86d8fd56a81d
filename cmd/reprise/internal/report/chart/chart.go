// Package chart describes the charts of an HTML report, and thins their data so that a page stays small however
// large its source is.
//
// A chart is series over two axes, made by [XY], or bars in lanes, made by [NewLanes], or a timeline, made by
// [NewTimeline]. It encodes as the JSON that the scripts in assets draw. The package knows nothing of requests or GPUs.
package chart

import (
	"strconv"
	"time"
)

// Chart is one figure of a page. A nil chart has nothing to show, and a page leaves it out.
type Chart struct {
	// Title and Note make the caption.
	Title string `json:"-"`
	Note  string `json:"-"`
	// ID, unless empty, lets links lead to the chart. No other chart of the page may have it.
	ID string `json:"-"`
	// Wide gives the chart the page's whole width.
	Wide bool `json:"-"`
	// Linked makes the chart zoom together with the other linked charts beside it.
	Linked bool `json:"-"`

	// Height is in pixels.
	Height int      `json:"height"`
	X      Axis     `json:"x"`
	Y      Axis     `json:"y"`
	Series []Series `json:"series"`
	// ZoomGroup is the key that linked charts share. The page sets it.
	ZoomGroup string `json:"sync,omitempty"`

	// Lanes counts the lanes. It is zero for a chart over two axes, which has none of the fields below.
	Lanes int `json:"lanes"`
	// LaneNames labels some of the lanes, by their index from the top.
	LaneNames map[int]string `json:"laneNames,omitempty"`
	Bars      []Bar          `json:"bars,omitempty"`
	Items     []Item         `json:"items,omitempty"`
	// Chosen is the index of the item whose tables show before any click.
	Chosen int `json:"chosen"`
	// Words holds the labels of the items' rows, each once.
	Words []string `json:"words,omitempty"`
	// Places holds what links lead to.
	Places []Place `json:"places,omitempty"`

	// Tracks is empty except in a timeline, where it takes the place of the lanes and the bars.
	Tracks []*Track `json:"tracks,omitempty"`
	// Detailed lists the stretches of a timeline in which nothing is summed, in seconds.
	Detailed [][2]float64 `json:"detailed,omitempty"`
}

// Place is a part of a chart that a link shows.
type Place struct {
	// Text says what is there.
	Text string `json:"text,omitempty"`
	// From and To are the part of the x axis that is shown. If they are equal, all of it is.
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// Item, unless nil, is the index of the item that is chosen.
	Item *int `json:"item,omitempty"`
	// Marked, unless nil, is the stretch of a timeline that is pointed out, and Group is that of its tracks.
	Marked *[2]float64 `json:"marked,omitempty"`
	Group  string      `json:"group,omitempty"`
	// At is where an arrow points within Marked.
	At float64 `json:"at,omitempty"`
	// Bucket, unless empty, picks out the items that have it. The group's other bars are drawn pale.
	Bucket string `json:"bucket,omitempty"`
}

// Link leads to a place. The zero value leads nowhere.
type Link struct {
	// Chart is the chart's ID, and Place indexes its places.
	Chart string
	Place int
}

// AddPlace adds a place to a chart that has an ID, and returns the link to it.
func (c *Chart) AddPlace(place Place) Link {
	c.Places = append(c.Places, place)
	return Link{Chart: c.ID, Place: len(c.Places) - 1}
}

// WithNote sets the note and returns the chart, which may be nil.
func (c *Chart) WithNote(note string) *Chart {
	if c != nil {
		c.Note = note
	}
	return c
}

// Figure is a number that is encoded with no more digits than a chart can show.
type Figure float64

// MarshalJSON writes nine significant digits.
func (f Figure) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(f), 'g', 9, 64), nil
}

// Axis is the label and the range of one direction.
type Axis struct {
	// Label includes the unit.
	Label string `json:"label,omitempty"`
	Min   Figure `json:"min"`
	Max   Figure `json:"max"`
	// Log makes the scale logarithmic.
	Log bool `json:"log,omitempty"`
	// Whole puts ticks at whole numbers only.
	Whole bool `json:"whole,omitempty"`
}

// Mark is how a series is drawn.
type Mark string

// These are the marks.
const (
	Line   Mark = ""
	Points Mark = "points"
	// Path is a line with its points.
	Path Mark = "path"
	// Columns are upright bars. Their series has one more X than Y, for the end of the last column.
	Columns Mark = "bars"
)

// Series is the values that share a colour. In a chart of lanes it has only a name and a colour.
type Series struct {
	// Name is empty for a series that the legend leaves out.
	Name   string   `json:"name"`
	Colour Colour   `json:"colour"`
	Mark   Mark     `json:"mark,omitempty"`
	Dashed bool     `json:"dashed,omitempty"`
	X      []Figure `json:"x,omitempty"`
	Y      []Figure `json:"y,omitempty"`
	// Labels, unless nil, has a text for the tooltip of each point.
	Labels []string `json:"labels,omitempty"`
}

// Point is one value of a series.
type Point struct {
	X, Y float64
}

// Add appends a point.
func (s *Series) Add(x, y float64) {
	s.X = append(s.X, Figure(x))
	s.Y = append(s.Y, Figure(y))
}

// AddPoints appends several points.
func (s *Series) AddPoints(points []Point) {
	for _, point := range points {
		s.Add(point.X, point.Y)
	}
}

// TimeUnit returns the name of the unit that suits durations of up to longest nanoseconds, and its nanoseconds.
func TimeUnit(longest float64) (name string, ns float64) {
	switch {
	case longest >= float64(3*time.Hour):
		return "h", float64(time.Hour)
	case longest >= float64(10*time.Minute):
		return "min", float64(time.Minute)
	case longest >= float64(2*time.Second):
		return "s", float64(time.Second)
	default:
		return "ms", float64(time.Millisecond)
	}
}
