package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

// A number between these, in seconds, counts from the Unix epoch: 2001 to 2115.
const (
	earliestEpoch = 1e9
	latestEpoch   = 4.6e9
)

// Spreadsheets count days from the end of 1899.
const (
	day                 = 24 * time.Hour
	spreadsheetEpoch    = 25569
	spreadsheetYear2000 = 36526
)

var unitWords = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "secs": time.Second, "seconds": time.Second,
	"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
	"us": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
	"ns": time.Nanosecond, "nanos": time.Nanosecond, "nanoseconds": time.Nanosecond,
}

// clock reads one kind of time of a file, such as its send times.
type clock struct {
	// unit is 0 until the option, the field's name or the first value has shown it. usual is the format's, for a first
	// value that is no Unix time.
	unit, usual time.Duration
	numbers     decimals

	// order is empty until the option or a row has shown it.
	order     DateOrder
	orderTold bool
	// lastDate and lastMidnight are the day of the row before, as it was written and as it was read.
	lastDate     string
	lastMidnight time.Time
	// lastTimeOfDay is the time of the row before, if it had no day.
	lastTimeOfDay traces.Optional[time.Duration]
}

// newClock returns a clock for a format whose relative times have the usual unit, or for any file if that is 0.
func (f *file) newClock(usual time.Duration) *clock {
	return &clock{unit: f.TimeUnit, usual: usual, numbers: f.numbers, order: f.DateOrder, orderTold: f.DateOrder != ""}
}

// epochUnit returns the unit in which a number is a Unix time, or 0 if there is none.
func epochUnit(value float64) time.Duration {
	for unit := time.Second; unit > 0; unit /= 1000 {
		seconds := value * unit.Seconds()
		if seconds >= earliestEpoch && seconds < latestEpoch {
			return unit
		}
	}
	return 0
}

// read returns the timing of a request that was sent at the cell's time.
func (c *clock) read(when cell) (traces.Timing, error) {
	text := when.text()
	if isMissing(text) {
		return traces.Timing{}, errors.New("the time is missing")
	}
	if when.isText() && looksLikeDate(text) {
		return c.readDate(text)
	}
	number, err := c.numbers.number(when)
	if err != nil {
		return traces.Timing{}, err
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsInf(value, 0) {
		return traces.Timing{}, fmt.Errorf("%s is not a time", quoted(text))
	}
	c.unit = cmp.Or(c.unit, epochUnit(value), c.usual)
	if c.unit == 0 {
		return traces.Timing{}, fatalf("the unit of the time %s is not known; "+
			"give it with --time-unit s, ms, us or ns, or d for a spreadsheet's dates", quoted(text))
	}
	sent, ok := scaled(number, c.unit)
	if c.unit == day && value >= spreadsheetYear2000 {
		sent -= spreadsheetEpoch * day
	}
	if !ok || sent.Abs() >= latestEpoch*time.Second {
		return traces.Timing{}, fmt.Errorf("the time %s is out of range in units of %v; see --time-unit",
			quoted(text), c.unit)
	}
	if sent < earliestEpoch*time.Second {
		return traces.Timing{Clock: traces.RelativeClock, Sent: int64(sent)}, nil
	}
	digits, _, exponential := strings.Cut(strings.ToLower(number), "e")
	if exponential && len(digits) <= len("1.23456") && len(digits) > len("1.2") {
		return traces.Timing{}, fatalf(
			"the time %s has lost its last digits, probably to a spreadsheet's rounding; export the column as text",
			quoted(text))
	}
	return traces.Timing{Clock: traces.UTCClock, Sent: int64(sent)}, nil
}

// since returns how long after a request's send the cell's time is. It is unknown for an empty cell.
func (c *clock) since(sent traces.Timing, when cell) (traces.Optional[time.Duration], error) {
	if isMissing(when.text()) {
		return traces.Optional[time.Duration]{}, nil
	}
	later, err := c.read(when)
	if err != nil {
		return traces.Optional[time.Duration]{}, err
	}
	if later.Clock != sent.Clock || later.Sent < sent.Sent {
		return traces.Optional[time.Duration]{}, fmt.Errorf("%s is not a time after the start", quoted(when.text()))
	}
	return traces.Some(time.Duration(later.Sent - sent.Sent)), nil
}
