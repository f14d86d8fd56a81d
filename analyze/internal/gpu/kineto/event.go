package kineto

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/rawjson"
)

// event has the members of a trace event that are read. They point into the text that was parsed.
type event struct {
	// In GPU work, pid is the device.
	phase, category, name, pid, tid, args rawjson.Value
	// span is from ts and dur. It means nothing unless timed is set, which says that both are numbers.
	span  timeline.Interval
	timed bool
}

// parse reads the object that text begins with, and returns its length, or 0 if it is not whole and valid.
func (e *event) parse(text []byte) (length int) {
	var ts, dur rawjson.Value
	length = rawjson.ReadObject(text, func(key []byte, value rawjson.Value) {
		switch string(key) {
		case "ph":
			e.phase = value
		case "cat":
			e.category = value
		case "name":
			e.name = value
		case "pid":
			e.pid = value
		case "tid":
			e.tid = value
		case "ts":
			ts = value
		case "dur":
			dur = value
		case "args":
			e.args = value
		}
	})
	if dur != nil {
		start, startOK := nanoseconds(ts)
		duration, durationOK := nanoseconds(dur)
		e.span = timeline.Interval{Start: start, End: start + duration}
		e.timed = startOK && durationOK
	}
	return length
}

// arg returns a member of the event's args, or nil.
func (e *event) arg(name string) (found rawjson.Value) {
	rawjson.ReadObject(e.args, func(key []byte, value rawjson.Value) {
		if string(key) == name {
			found = value
		}
	})
	return found
}

// integer returns the whole part of a number, which may be written as a string. It is 0 for a missing value.
func integer(value rawjson.Value) int64 {
	n, err := strconv.Atoi(string(value))
	if err != nil {
		return gjson.ParseBytes(value).Int()
	}
	return int64(n)
}

// firstElement returns the first element of an array, or nil.
func firstElement(array rawjson.Value) rawjson.Value {
	for element := range array.Elements() {
		return element
	}
	return nil
}

// nanoseconds reads microseconds as a decimal, since a float64 cannot hold a time to the nanosecond.
func nanoseconds(value rawjson.Value) (ns int64, ok bool) {
	if value.IsString() {
		value = value.Unquoted()
	}
	digits, negative := bytes.CutPrefix(value, []byte("-"))
	whole, fraction := leadingNumber(digits)
	if len(fraction) == len(digits) || whole >= timeline.MaxTime/1000 {
		return 0, false
	}
	ns = whole * 1000
	fraction = bytes.TrimPrefix(fraction, []byte("."))
	for i, c := range fraction {
		digit := int64(c - '0')
		switch {
		case digit > 9:
			f, err := strconv.ParseFloat(string(value), 64) // It has an exponent, if it is a number at all.
			return int64(math.Round(f * 1000)), err == nil && math.Abs(f) < timeline.MaxTime/1000
		case i < len(nanosecondsOfDigit):
			ns += digit * nanosecondsOfDigit[i]
		case i == len(nanosecondsOfDigit) && digit >= 5 && !negative:
			ns++
		}
	}
	if negative {
		return -ns, true
	}
	return ns, true
}

// nanosecondsOfDigit is what the first digits after a microsecond's point are worth.
var nanosecondsOfDigit = [...]int64{100, 10, 1}

// leadingNumber returns the number that text begins with, and the rest. It stops after 18 digits, which fit an int64.
func leadingNumber(text []byte) (n int64, rest []byte) {
	i := 0
	for ; i < min(len(text), 18) && text[i]-'0' <= 9; i++ {
		n = 10*n + int64(text[i]-'0')
	}
	return n, text[i:]
}
