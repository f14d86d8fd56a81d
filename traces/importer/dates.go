package importer

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

// longestDate bounds the text that is tried as a date.
const longestDate = 100

var (
	compactDate = regexp.MustCompile(`^(20\d\d)([01]\d)([0-3]\d)[T _]?([0-2]\d)([0-5]\d)([0-5]\d)([.,]\d+)?(Z?)$`)
	dottedDate  = regexp.MustCompile(`^\d{1,2}\.\d{1,2}\.\d{2,4}(,? |$)`)
	// timeOfDay matches the end of a date in capitals: the time, AM or PM, the zone, and a year that comes last.
	timeOfDay = regexp.MustCompile(`(?:^|[ _:@]+|T)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:([AP])\.? ?M\.?)? ?` +
		`(?:Z|UTC|GMT)? ?(?:([-+]\d\d?):?(\d\d)?)?(?: \(.*\)| UTC)?( \d{4})?$`)
	// dayFiller matches all of a day but its numbers and its month.
	dayFiller = regexp.MustCompile(`(\d)(?:ST|ND|RD|TH)|\b(?:OF|AT|(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*)\b|[-/.,年月日년월일]`)

	// respellings bring other ways to write a time to the one that timeOfDay reads.
	respellings = []struct {
		from *regexp.Regexp
		to   string
	}{
		{compactDate, "$1-$2-$3 $4:$5:$6$7$8"},
		{regexp.MustCompile(`(?:上午|午前|오전) ?([\d:.]+)`), " $1 AM"},
		{regexp.MustCompile(`(?:下午|午後|오후) ?([\d:.]+)`), " $1 PM"},
		{regexp.MustCompile(`(\d{4},? \d\d?)\.(\d\d)\.(\d\d)`), "$1:$2:$3"},
		{regexp.MustCompile(`[日일]`), " "},
		{regexp.MustCompile(`\bSEPT\b`), "SEP"},
	}
	// zoneNames leaves out the abbreviations that mean several zones, such as CST and IST.
	zoneNames = strings.NewReplacer(" PST", " -08", " PDT", " -07", " MST", " -07", " MDT", " -06", " CDT", " -05",
		" EST", " -05", " EDT", " -04", " CET", " +01", " CEST", " +02", " EET", " +02", " EEST", " +03",
		" JST", " +09", " KST", " +09")

	isoLayouts = []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00"}
	// plainDayLayouts are the ways to write a day that show their own order, once only spaces part them.
	plainDayLayouts = []string{
		"2006 1 2", "2006 Jan 2", "2006 January 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"2 Jan 06", "2 January 06", "Jan 2 06", "January 2 06",
	}
	orderedDayLayouts = map[DateOrder][]string{
		DayFirst:   {"2 1 2006", "2 1 06"},
		MonthFirst: {"1 2 2006", "1 2 06"},
		YearFirst:  {"06 1 2"},
	}
)

// looksLikeDate reports whether a time is written as a date or a time of day, and not as a number.
func looksLikeDate(text string) bool {
	isLetter := func(r rune) bool { return r > 'e' && r <= 'z' }
	return strings.ContainsAny(text, ":/") || strings.Count(text, "-") >= 2 || strings.ContainsFunc(text, isLetter) ||
		strings.HasPrefix(text, "20") && compactDate.MatchString(text) ||
		strings.Count(text, ".") >= 2 && dottedDate.MatchString(text)
}

// parseAny reads text in the first of the layouts that fits it.
func parseAny(layouts []string, text string) (at time.Time, ok bool) {
	for _, layout := range layouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return at, false
}

// readDate reads a date, which is UTC unless it has a zone. A time of day alone is a relative time.
func (c *clock) readDate(text string) (traces.Timing, error) {
	if at, ok := parseAny(isoLayouts, text); ok {
		return dated(at, text)
	}
	if len(text) > longestDate {
		return traces.Timing{}, notADate(text)
	}
	date, sinceMidnight, ok := cutTimeOfDay(respelled(text))
	if !ok {
		return traces.Timing{}, notADate(text)
	}
	if date == "" {
		return c.timeOfDayAlone(sinceMidnight, text)
	}
	if date != c.lastDate {
		midnight, err := c.readDay(date, text)
		if err != nil {
			return traces.Timing{}, err
		}
		c.lastDate = date
		c.lastMidnight = midnight
	}
	return dated(c.lastMidnight.Add(sinceMidnight), text)
}

func notADate(text string) error {
	return fmt.Errorf("%s is not a date and time that reprise can read; write it like 2024-05-17 14:30:00.25",
		quoted(text))
}

// dated returns the timing of a request that was sent at a date, which was written as text.
func dated(at time.Time, text string) (traces.Timing, error) {
	if at.Unix() < 0 || at.Unix() >= latestEpoch {
		return traces.Timing{}, notADate(text)
	}
	return traces.Timing{Clock: traces.UTCClock, Sent: at.UnixNano()}, nil
}

func respelled(date string) string {
	date = strings.ToUpper(strings.ToValidUTF8(date, " "))
	date = zoneNames.Replace(strings.Join(strings.Fields(date), " "))
	for _, respelling := range respellings {
		date = respelling.from.ReplaceAllString(date, respelling.to)
	}
	return date
}

// cutTimeOfDay splits a date into its day and its time in UTC. A date without a time is at midnight.
func cutTimeOfDay(text string) (day string, sinceMidnight time.Duration, ok bool) {
	parts := timeOfDay.FindStringSubmatch(text)
	if parts == nil {
		return text, 0, true
	}
	clock, seconds, half, zoneHours, zoneMinutes, year := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	day = strings.TrimSuffix(text, parts[0]) + year
	if half != "" {
		half += "M"
	}
	at, ok := parseAny([]string{"15:04:05", "3:04:05PM", "15:04", "3:04PM"}, clock+seconds+half)
	zone, _ := time.ParseDuration(zoneHours + "h0" + zoneMinutes + "m") // Without a zone it is 0.
	midnight := time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
	// Alone, 12:30 could be minutes and seconds.
	return day, at.Sub(midnight) - zone, ok && (day != "" || seconds != "")
}

func (c *clock) timeOfDayAlone(sinceMidnight time.Duration, text string) (traces.Timing, error) {
	const longestStep = 20 * time.Hour
	if c.lastTimeOfDay.Valid && (sinceMidnight-c.lastTimeOfDay.Value).Abs() > longestStep {
		return traces.Timing{}, fatalf("%s seems to be on another day than the row before; add a column named date, "+
			"or write the date with the time", quoted(text))
	}
	c.lastTimeOfDay = traces.Some(sinceMidnight)
	return traces.Timing{Clock: traces.RelativeClock, Sent: int64(sinceMidnight)}, nil
}

// readDay reads a date without its time. Errors quote the whole text.
func (c *clock) readDay(date, text string) (time.Time, error) {
	day := strings.Join(strings.Fields(dayFiller.ReplaceAllString(date, "$1 ")), " ")
	if midnight, ok := parseAny(plainDayLayouts, day); ok {
		return midnight, nil
	}
	dayFirst, fitsDayFirst := parseAny(orderedDayLayouts[DayFirst], day)
	monthFirst, fitsMonthFirst := parseAny(orderedDayLayouts[MonthFirst], day)
	order := c.order
	switch {
	case order != "":
	case dayFirst.Equal(monthFirst):
		order = DayFirst // Either will do, and this row does not show the order.
	case !fitsDayFirst:
		order = MonthFirst
		c.order = order
	case !fitsMonthFirst || strings.Contains(date, "."):
		order = DayFirst
		c.order = order
	default:
		return time.Time{}, doubtfulOrder(text)
	}
	midnight, ok := parseAny(orderedDayLayouts[order], day)
	if !ok {
		return midnight, notADate(text)
	}
	const month = 31 * 24 * time.Hour
	last := c.lastMidnight
	hasShortYear := !strings.Contains(day, midnight.Format("2006"))
	jumps := !last.IsZero() && last.Year() != midnight.Year() && midnight.Sub(last).Abs() > month
	if hasShortYear && jumps && !c.orderTold {
		return midnight, fatalf("%s is in a different year from the previous row, so the dates may start with the year; "+
			"give --date-order ymd, dmy or mdy", quoted(text))
	}
	return midnight, nil
}

func doubtfulOrder(text string) error {
	return &ambiguity{
		text: fmt.Sprintf("%s could have the day or the month first; "+
			"say which with --date-order dmy or --date-order mdy", quoted(text)),
		readings: func(o Options) [2]Options {
			other := o
			o.DateOrder = DayFirst
			other.DateOrder = MonthFirst
			return [2]Options{o, other}
		},
	}
}
