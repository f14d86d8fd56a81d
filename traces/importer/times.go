package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/reprise/reprise/traces"
)

// A number between these, in seconds, counts from the Unix epoch: 2001 to 2115.
const (
	earliestEpoch = 1e9
	latestEpoch   = 4.6e9
)

// clock reads the times of one file.
type clock struct {
	// unit is 0 until the option, the format, the column's name or a value has shown it.
	unit     time.Duration
	order    DateOrder
	decimals decimals
}

func (f *file) newClock(unit time.Duration, usualMark byte) *clock {
	return &clock{unit: cmp.Or(f.TimeUnit, unit), order: f.DateOrder, decimals: decimals{f.DecimalMark, usualMark}}
}

var unitWords = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "secs": time.Second, "seconds": time.Second,
	"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
	"us": time.Microsecond, "µs": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
	"ns": time.Nanosecond, "nanos": time.Nanosecond, "nanoseconds": time.Nanosecond,
}

// unitInName is the unit that is the last word of a name such as "began (ms)", or 0.
func unitInName(name string) time.Duration {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 {
		return 0
	}
	return unitWords[words[len(words)-1]]
}

// unitAfter matches a plain name that is base, perhaps with a unit, as in "time_ms".
func unitAfter(name, base string) (unit time.Duration, ok bool) {
	rest, ok := strings.CutPrefix(name, base)
	if unit = unitWords[rest]; rest == "s" && base == "timestamp" { // a plural
		return 0, ok
	}
	return unit, ok && (unit != 0 || rest == "" || rest == "utc")
}

func (c *clock) read(text string) (traces.Timing, error) {
	if isMissing(text) {
		return traces.Timing{}, errors.New("the time is missing")
	}
	if looksLikeDate(text) {
		return c.readDate(text)
	}
	number, err := c.decimals.read(text)
	if err != nil {
		return traces.Timing{}, err
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsInf(value, 0) {
		return traces.Timing{}, fmt.Errorf("%s is not a time", quoted(text))
	}
	for unit := time.Second; c.unit == 0 && unit > 0; unit /= 1000 {
		if seconds := value * unit.Seconds(); seconds >= earliestEpoch && seconds < latestEpoch {
			c.unit = unit
		}
	}
	if c.unit == 0 {
		return traces.Timing{}, fatal{fmt.Errorf("the unit of the time %s is not known; give it with --time-unit s, ms, us or ns", quoted(text))}
	}
	ns, _, ok := scaled(number, int64(c.unit))
	if !ok || math.Abs(float64(ns)) >= latestEpoch*1e9 {
		return traces.Timing{}, fmt.Errorf("the time %s is out of range in units of %v; see --time-unit", quoted(text), c.unit)
	}
	if ns < earliestEpoch*1e9 {
		return traces.Timing{Clock: traces.RelativeClock, Sent: ns}, nil
	}
	if digits, _, exponential := strings.Cut(strings.ToLower(number), "e"); exponential && len(digits) <= len("1.23456") && len(digits) > len("1.2") {
		return traces.Timing{}, fatal{fmt.Errorf("the time %s has lost its last digits, as in a spreadsheet; export the column as text", quoted(text))}
	}
	return traces.Timing{Clock: traces.UTCClock, Sent: ns}, nil
}

func looksLikeDate(text string) bool {
	return strings.ContainsAny(text, ":/") || strings.Count(text, "-") >= 2 || compactDate.MatchString(text) ||
		strings.Count(text, ".") == 2 && dottedDate.MatchString(text) || strings.ContainsFunc(text, func(r rune) bool { return r > 'e' && r <= 'z' })
}

var (
	compactDate = regexp.MustCompile(`^(20\d\d)([01]\d)([0-3]\d)[T _]?([0-2]\d)([0-5]\d)([0-5]\d)([.,]\d+)?(Z?)$`)
	dottedDate  = regexp.MustCompile(`^\d{1,2}\.\d{1,2}\.\d{2,4}$`)
	timeOfDay   = regexp.MustCompile(`(?i)(?:^|(?-i:[ T_:@]+))(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)? ?(?:Z|UTC|GMT)? ?(?:([-+]\d\d?):?(\d\d)?)?(?: \(?UTC\)?)?( \d{4})?$`)
	dateWord    = regexp.MustCompile(`\d+|[A-Za-z]+`)
)

// readDate takes a date without a zone for UTC, and a time of day alone for a relative time.
func (c *clock) readDate(text string) (traces.Timing, error) {
	errDate := func() error {
		return fmt.Errorf("%s is not a date and time that can be read; write it like 2024-05-17 14:30:00.25", quoted(text))
	}
	at, ok := isoDate(text)
	if !ok {
		if len(text) > 80 {
			return traces.Timing{}, errDate()
		}
		date := compactDate.ReplaceAllString(strings.Join(strings.Fields(text), " "), "$1-$2-$3 $4:$5:$6$7$8")
		var sinceMidnight time.Duration
		if parts := timeOfDay.FindStringSubmatch(date); parts != nil {
			if sinceMidnight, ok = clockTime(parts); !ok {
				return traces.Timing{}, errDate()
			}
			if date = strings.TrimSuffix(date, parts[0]) + parts[8]; date == "" && parts[3] != "" {
				return traces.Timing{Clock: traces.RelativeClock, Sent: int64(sinceMidnight)}, nil
			}
		}
		var err error
		if at, ok, err = c.day(date, text); err != nil {
			return traces.Timing{}, err
		}
		at = at.Add(sinceMidnight)
	}
	if !ok || at.Unix() < 0 || at.Unix() >= latestEpoch {
		return traces.Timing{}, errDate()
	}
	return traces.Timing{Clock: traces.UTCClock, Sent: at.UnixNano()}, nil
}

func isoDate(text string) (at time.Time, ok bool) {
	if len(text) < len(time.DateTime) || text[4] != '-' {
		return at, false
	}
	layout := time.DateTime
	if text[10] == 'T' {
		layout = time.RFC3339
	}
	at, err := time.Parse(layout, text)
	return at, err == nil
}

// clockTime is the UTC time of day in a match of timeOfDay.
func clockTime(parts []string) (d time.Duration, ok bool) {
	number := func(text string) time.Duration {
		n, _ := strconv.Atoi(text) // it is digits, or empty
		return time.Duration(n)
	}
	hour, minute, second := number(parts[1]), number(parts[2]), number(parts[3])
	if ok = hour < 24 && minute < 60 && second <= 60; parts[5] != "" {
		if ok, hour = ok && hour <= 12, hour%12; strings.EqualFold(parts[5], "p") {
			hour += 12
		}
	}
	zoneMinutes := number(parts[7])
	if strings.HasPrefix(parts[6], "-") {
		zoneMinutes = -zoneMinutes
	}
	return (hour-number(parts[6]))*time.Hour + (minute-zoneMinutes)*time.Minute + second*time.Second + number((parts[4] + "000000000")[:9]), ok
}

// day reads a date without its time. whole is the value, for errors.
func (c *clock) day(date, whole string) (midnight time.Time, ok bool, err error) {
	var numbers []int
	month, yearFirst := 0, false
	for _, word := range dateWord.FindAllString(strings.ToLower(date), -1) {
		if n, err := strconv.Atoi(word); err == nil {
			yearFirst, numbers = yearFirst || len(numbers) == 0 && len(word) == 4, append(numbers, n)
		} else if named := monthNamed(word); named != 0 {
			month = named
		} else if !fillerWord.MatchString(word) {
			return midnight, false, nil
		}
	}
	var year, day int
	switch {
	case month != 0 && len(numbers) == 2 && yearFirst:
		year, day = numbers[0], numbers[1]
	case month != 0 && len(numbers) == 2:
		day, year = numbers[0], numbers[1]
	case month != 0 || len(numbers) != 3:
		return midnight, false, nil
	case yearFirst:
		year, month, day = numbers[0], numbers[1], numbers[2]
	default:
		if day, month, err = c.dayAndMonth(numbers[0], numbers[1], strings.Contains(date, "."), whole); err != nil {
			return midnight, false, err
		}
		year = numbers[2]
	}
	if year < 100 {
		year += 2000
	}
	midnight = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return midnight, year < 3000 && int(midnight.Month()) == month && midnight.Day() == day, nil
}

var fillerWord = regexp.MustCompile(`^(st|nd|rd|th|of|at|(mon|tue|wed|thu|fri|sat|sun)[a-z]*)$`)

func monthNamed(word string) int {
	for month := time.January; month <= time.December && len(word) >= 3; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), word) {
			return int(month)
		}
	}
	return 0
}

// dayAndMonth keeps to the order that the file first showed.
func (c *clock) dayAndMonth(a, b int, dotted bool, whole string) (day, month int, err error) {
	switch {
	case c.order != "" || a == b:
	case b > 12:
		c.order = MonthFirst
	case a > 12 || dotted:
		c.order = DayFirst
	default:
		return 0, 0, &ambiguity{
			text: fmt.Sprintf("%s could have the day or the month first; say which with --date-order dmy or --date-order mdy", quoted(whole)),
			readings: func(o Options) [2]Options {
				other := o
				o.DateOrder, other.DateOrder = DayFirst, MonthFirst
				return [2]Options{o, other}
			},
		}
	}
	if c.order == MonthFirst {
		return b, a, nil
	}
	return a, b, nil
}
