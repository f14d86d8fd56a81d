package importer

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

// These keep sums far from overflow.
const (
	maxCount    = 1 << 40
	maxDuration = 1 << 60
)

var (
	// digitSpacing drops the spaces and apostrophes that group digits, in UTF-8 and in Windows-1252.
	digitSpacing = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "\u2009", "", "'", "", "’", "", "_", "",
		"\xa0", "", "\x92", "")
	// grouped matches a number whose digits may be grouped by points or by commas.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}((\.\d{3})+(,\d+)?|(,\d{2})*(,\d{3})+(\.\d+)?)$`)
)

// decimals reads the numbers of one file. A JSON number has one meaning, and only text can leave doubt.
type decimals struct {
	// told is the decimal mark that the user gave, or 0. usual is the one that the file's form suggests.
	told, usual byte
}

// withPoint rewrites a number with a decimal point and no grouping. doubtful is set if, like 1,234, it has one mark
// that could be either. That mark is then a decimal one only if it is the given mark.
func withPoint(text string, mark byte) (number string, doubtful bool) {
	text = digitSpacing.Replace(text)
	if !grouped.MatchString(text) {
		return strings.Replace(text, ",", ".", 1), false
	}
	first := text[strings.IndexAny(text, ".,")]
	doubtful = strings.Count(text, ".")+strings.Count(text, ",") == 1
	if !doubtful || first != mark {
		text = strings.ReplaceAll(text, string(first), "")
	}
	return strings.Replace(text, ",", ".", 1), doubtful
}

// number returns a cell's number with a decimal point and no grouping.
func (d decimals) number(c cell) (string, error) {
	text := c.text()
	if !c.isText() || !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' }) {
		return text, nil
	}
	number, doubtful := withPoint(text, cmp.Or(d.told, d.usual))
	at := strings.LastIndexAny(text, ".,")
	switch {
	case d.told == 0 && doubtful && text[at] != d.usual:
		return "", doubtfulMark(text)
	case d.told != 0 && at >= 0 && strings.Contains(number, ".") != (text[at] == d.told):
		return "", fmt.Errorf("%s does not have %q as its decimal mark", quoted(text), d.told)
	}
	return number, nil
}

// count reads a number of tokens. Since that is whole, the texts 4,808 and 4.808 are the same wherever they come from,
// and the mark is in doubt only for the likes of 2.000.
func (d decimals) count(c cell) (traces.Optional[int64], error) {
	text := c.text()
	if isMissing(text) {
		return traces.Optional[int64]{}, nil
	}
	number := text
	if c.isText() && strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' }) {
		var doubtful bool
		number, doubtful = withPoint(text, d.told)
		if doubtful && d.told == 0 && strings.HasSuffix(text, string(d.usual)+"000") {
			return traces.Optional[int64]{}, doubtfulMark(text)
		}
	}
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || n < 0 || n > maxCount || n != math.Trunc(n) {
		return traces.Optional[int64]{}, fmt.Errorf("%s is not a count", quoted(text))
	}
	return traces.Some(int64(n)), nil
}

// ownDuration reads a length of time that has its unit with it, such as 1.5s.
func ownDuration(c cell) (length time.Duration, ok bool) {
	text := c.text()
	if !strings.HasSuffix(text, "s") {
		return 0, false
	}
	length, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	return length, err == nil && length >= 0 && length <= maxDuration
}

// duration reads a length of time in the given unit, unless it has its own.
func (d decimals) duration(c cell, unit time.Duration) (traces.Optional[time.Duration], error) {
	if length, ok := ownDuration(c); ok {
		return traces.Some(length), nil
	}
	return d.timeUpTo(c, unit, maxDuration)
}

// stamp reads the seconds on a tool's own clock, which may count from the Unix epoch.
func (d decimals) stamp(c cell) (traces.Optional[time.Duration], error) {
	return d.timeUpTo(c, time.Second, latestEpoch*time.Second)
}

func (d decimals) timeUpTo(c cell, unit, most time.Duration) (traces.Optional[time.Duration], error) {
	number, err := d.number(c)
	if err != nil || isMissing(c.text()) {
		return traces.Optional[time.Duration]{}, err
	}
	ns, ok := scaled(number, unit)
	if !ok || ns < 0 || ns > most {
		return traces.Optional[time.Duration]{}, fmt.Errorf("%s is not a length of time", quoted(c.text()))
	}
	return traces.Some(ns), nil
}

// scaled returns so many units, to the nearest nanosecond. A float does not hold a date that exactly, so the whole
// units and their fraction are scaled apart.
func scaled(number string, unit time.Duration) (ns time.Duration, ok bool) {
	value, err := strconv.ParseFloat(number, 64)
	inRange := math.Abs(value*float64(unit)) < math.MaxInt64/1.01 // NaN is not.
	if err != nil || !inRange {
		return 0, false
	}
	if strings.ContainsAny(number, "eEpP") {
		number = strconv.FormatFloat(value, 'f', -1, 64)
	}
	wholeText, fractionText, _ := strings.Cut(number, ".")
	whole, _ := strconv.ParseInt(wholeText, 10, 64) // It is 0 in a number such as .5.
	fraction, _ := strconv.ParseFloat("0."+fractionText, 64)
	rest := math.Round(math.Copysign(fraction, value) * float64(unit))
	return time.Duration(whole)*unit + time.Duration(rest), true
}

func doubtfulMark(text string) error {
	return &ambiguity{
		text: fmt.Sprintf(
			"%s may or may not have decimals; give the file's decimal mark with --decimal point or --decimal comma",
			quoted(text)),
		readings: func(o Options) [2]Options {
			other := o
			o.DecimalMark = '.'
			other.DecimalMark = ','
			return [2]Options{o, other}
		},
	}
}
